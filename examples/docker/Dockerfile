# From the checkout's root: docker build -f examples/docker/Dockerfile -t caddy-connect-verify .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags '-s -w' -tags nobadger,nomysql,nopgx -o /out/caddy ./cmd/caddy

FROM alpine:3.22
RUN adduser -D -H -u 10001 caddy && install -d -o caddy -g caddy -m 0700 /data
COPY --from=build /out/caddy /usr/bin/caddy
# Without redis, the store is here: mount a volume that lasts.
ENV XDG_DATA_HOME=/data XDG_CONFIG_HOME=/data
VOLUME /data
USER 10001:10001
EXPOSE 8080
ENTRYPOINT ["caddy"]
CMD ["run", "--config", "/etc/caddy/Caddyfile"]
