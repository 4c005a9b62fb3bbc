VERSION ?= 0.3.0
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
DIST ?= dist
BENCH ?= .
FUZZTIME ?= 5s

export PATH := $(CURDIR)/bin:$(PATH)

.PHONY: build demo test race sdks lint chaos bench fuzz dist

build:
	CGO_ENABLED=0 go build -o bin/caddy ./cmd/caddy

demo: build
	@python3 scripts/demo.py bin/caddy

# The race detector would make these packages take several times as long. The fault test runs the whole binary under it instead.
HEAVY = ./e2e/... ./internal/store/... ./internal/catchup/... ./internal/keyring/... ./internal/sender/...
# `make lint` runs go vet.
TEST = CONNECT_VERIFY_REQUIRE_ALL=1 CONNECT_VERIFY_REDIS_SERVERS="$$(find "$(CURDIR)/bin" -maxdepth 1 -name '*-server' | xargs)" \
	go test -count=1 -vet=off -timeout 60m

test:
	scripts/get.sh test
	$(TEST) -race $(filter-out $(shell go list $(HEAVY)),$(shell go list ./...))
	CGO_ENABLED=0 $(TEST) -parallel 4 $(HEAVY)

race:
	scripts/get.sh test
	$(TEST) -race ./...

sdks:
	scripts/get.sh sdks
	CONNECT_VERIFY_SDKS=1 go test -count=1 -run Libraries ./internal/sender

lint:
	scripts/get.sh lint
	scripts/lint.sh

chaos:
	CONNECT_VERIFY_CHAOS=long go test -count=1 -timeout 60m -v ./e2e/chaos

bench:
	scripts/get.sh bench
	CGO_ENABLED=0 go build -C bench/bento -buildvcs=false -o ../../bin/bento .
	go test -count=1 -p 1 -timeout 90m -run '^$$' -bench '$(BENCH)' -benchtime 1x ./bench ./e2e/browser

fuzz:
	scripts/fuzz.sh $(FUZZTIME)

dist:
	scripts/get.sh dist
	scripts/dist.sh "$(DIST)" $(VERSION) $(PLATFORMS)
