name: connect-verify

services:
  sidecar:
    build:
      context: ../..
      dockerfile: examples/docker/Dockerfile
    environment:
      CONNECT_WEBHOOK_SECRET: ${CONNECT_WEBHOOK_SECRET:?set it to the signing secret}
    # The only published port. Put what ends TLS in front of it.
    ports: ["127.0.0.1:8080:8080"]
    volumes:
      - ./Caddyfile:/etc/caddy/Caddyfile:ro
      - sidecar:/data
    networks: [app, store]
    # Compose stops the sidecar first, so running calls finish and are recorded.
    depends_on: [app, redis]
    # Longer than timeout (30s) plus 10s.
    stop_grace_period: 45s
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8080/healthz"]
    restart: unless-stopped

  app:
    image: python:3.13-alpine
    command: [python, /app.py]
    init: true
    user: nobody
    environment:
      APP_HOST: 0.0.0.0
    volumes:
      - ../python/app.py:/app.py:ro
    networks: [app]
    restart: unless-stopped

  redis:
    image: redis:8-alpine
    # Each write is on disk before it is confirmed, and no id is evicted.
    command: [redis-server, --appendonly, "yes", --appendfsync, always, --maxmemory-policy, noeviction]
    volumes:
      - redis:/data
    networks: [store]
    restart: unless-stopped

networks:
  app:
  store:
    internal: true

volumes:
  sidecar:
  redis:
