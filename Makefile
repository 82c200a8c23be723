.DEFAULT_GOAL := help
.PHONY: help build release demo test test-oldest test-components test-release test-long test-cassettes test-llama test-compose savings placement replay bench bench-crowd scale chaos soak lint

# Go's test cache can't see a change in Envoy, Redis or a binary that a test builds.
GO_TEST := go test -count=1
# Given no package, go test prints the tables as they come, and without the clutter of -v.
MEASURE := scripts/with-servers go test -C internal/bench
# Starts a command with TRADEWIND_DATA made absolute. The argument says what the directory must hold.
WITH_DATA = @test -d "$$TRADEWIND_DATA" || { \
	echo "Set TRADEWIND_DATA to the directory that holds $(1): make $@ TRADEWIND_DATA=DIR" >&2; exit 1; }; \
	TRADEWIND_DATA="$$(CDPATH= cd -- "$$TRADEWIND_DATA" && pwd)"

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-15s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build bin/tradewind
	CGO_ENABLED=0 go build -trimpath -o bin/tradewind .

release: ## Write release archives and their checksums to dist/ (VERSION=v1.2.3)
	scripts/release $(VERSION)

demo: build ## Run Envoy in front of three mock clouds (flags in ARGS)
	bin/tradewind demo --download-envoy $(ARGS)

test: ## Run the tests on real Envoy and Redis, fetching whichever is missing
	scripts/with-servers $(GO_TEST) ./...

test-oldest: ## Run the end-to-end tests on the oldest supported Envoy
	scripts/with-servers --oldest-envoy $(GO_TEST) ./internal/e2e/...

test-components: ## Test against real Kubernetes, gdnsd, promtool, Chromium and HiGHS, fetching whichever is missing
	scripts/with-tools kubernetes gdnsd promtool chromium highs -- scripts/with-servers \
		$(GO_TEST) -tags components -run Component ./internal/e2e ./internal/fleet ./internal/placement

test-release: ## Install from a release archive and from a git URL, and run the demo
	scripts/with-servers $(GO_TEST) -tags release -timeout 30m -run Release ./internal/e2e

test-long: ## Run the tests that take up to 40 minutes
	scripts/with-servers $(GO_TEST) -tags long -timeout 40m -run Long ./internal/e2e

test-cassettes: ## Replay the recorded provider replies under TRADEWIND_DATA
	$(call WITH_DATA,cassettes/) \
		scripts/with-servers $(GO_TEST) -tags cassettes -run Cassettes ./internal/e2e

test-llama: ## Route to a real llama.cpp server that runs the model in TRADEWIND_GGUF
	scripts/with-llama scripts/with-servers $(GO_TEST) -tags llama -run Llama ./internal/e2e

test-compose: ## Run docker-compose.yaml on your Docker engine (STAND_INS=1: on one of its own)
	$(if $(filter 1,$(STAND_INS)),scripts/with-servers scripts/with-stand-ins) \
		$(GO_TEST) -tags compose -timeout 30m -run ComposeStack ./internal/e2e

savings: ## Simulate the default strategy against its rivals on the traces under TRADEWIND_DATA
	$(call WITH_DATA,the traces (see docs/savings.md)) \
		$(GO_TEST) -v -tags savings -timeout 30m -run Savings ./internal/rivals

placement: ## Compare the planner with HiGHS, and replay the pre-emption traces under TRADEWIND_DATA
	$(call WITH_DATA,the prices and traces (see docs/placement.md)) scripts/with-tools highs -- \
		$(GO_TEST) -v -tags placement -timeout 60m -run Placement ./internal/placement ./internal/fleet

scale: ## Time commands, reloads and the dashboard at a size and at ten times it
	scripts/with-tools chromium -- scripts/with-servers $(GO_TEST) -v -tags scale -timeout 60m -run Scale ./internal/e2e

replay: ## Check the simulator against real Envoy, extprocs and Redis, in about four minutes
	scripts/with-servers $(GO_TEST) -tags replay -v -run '^TestReplay' ./internal/e2e

bench: ## Measure CPU, latency and memory beside plain Envoy, and beside the peer with ARGS="-peer FILE"
	$(MEASURE) -tags bench -timeout 2h -run Overhead $(ARGS)

bench-crowd: ## Hold 5,000 streams, and send forty 30 MB uploads at once
	$(MEASURE) -tags bench -timeout 30m -run Crowd $(ARGS)

chaos: ## Break backends and the gateway's own parts under load, for about 17 minutes (flags in ARGS)
	$(MEASURE) -tags chaos -timeout 2h $(ARGS)

soak: ## Look for leaks over 15 minutes of mixed traffic (flags in ARGS)
	$(MEASURE) -tags soak -timeout 2h $(ARGS)

lint: ## Lint the Go, Lua and shell code, fetching any missing linter
	scripts/lint
