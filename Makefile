# One build cache serves the provider, the lab and the tools only while they agree on this.
export CGO_ENABLED := 0
# The compiler and the linker spend a third of their time collecting garbage otherwise.
export GOGC ?= 200

VERSION ?= 0.3.0
ROUNDS ?= 3
SEQUENCES ?= 100000
# RUN picks tests by name, as `go test -run` does. KIND picks one kind of the soak.
RUN ?= $(if $(KIND),^Test(A|Faults)/^$(KIND)$$,.)
# The packages with the most labs start first, so that the others run beside them and not before them.
LABS := ./tests/e2e ./tests/soak $(addprefix ./internal/,talos/taloshop talos/confighop hops/charthop hops/kubehop)
PACKAGES ?= $(LABS) ./...
PREFIX ?= $(HOME)/.local
LDFLAGS := -s -w -X github.com/hop-cluster/hop/provider.Version=$(VERSION)
TEST := tests/run -run '$(RUN)'
# Every lab test waits in tests/lab/queue, which starts as many as the CPU allows. Linking takes the CPU that they leave.
# Batch scheduling spares the many labs half of their context switches.
SIDE_BY_SIDE := chrt --batch 0 $(TEST) -count=1 -p 8 -parallel 100 -toolexec nice
VERBOSE := GOTESTSUM_FORMAT=standard-verbose

.PHONY: help build demo tools test test-short test-race test-real real stories soak explore bench lint lint-workflows schema dist install

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-15s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build hop, which is the plugin too, and hop-lab into bin/
	@test -x bin/pulumi-resource-hop || echo "Building; the first time takes about 6 minutes on two cores."
	go build -ldflags '$(LDFLAGS)' -o bin/ ./provider/cmd/hop ./tests/lab/cmd/...
	@test bin/hop -ef bin/pulumi-resource-hop || ln -f bin/hop bin/pulumi-resource-hop

tools:
	@tests/tools/get pulumi control-plane >/dev/null

demo: build tools ## Start a small lab, show a refused edit, and run one hop of each kind
	CILIUM_CHART_DIR= bin/hop-lab run examples/demo/scenario.yaml -- examples/demo/demo.sh

# With many processes on each core, a second thread in each only spins.
test: build tools ## Run the tests, in labs and through the real Pulumi CLI
	@test -n "$$CILIUM_CHART_DIR" || echo "CILIUM_CHART_DIR is not set, so the tests on Cilium's published charts are skipped."
	@GOMAXPROCS=1 $(SIDE_BY_SIDE) $(PACKAGES)

test-short: ## Run the tests that need no lab
	$(TEST) -short ./...

test-race: PACKAGES = ./provider/... ./internal/...
test-race: tools ## Run the tests beside the product under the race detector (needs a C compiler)
	CGO_ENABLED=1 $(SIDE_BY_SIDE) -race $(PACKAGES)

# Real nodes need a quiet machine, so packages take turns.
test-real: PACKAGES = ./tests/contract ./tests/real
test-real: build tools ## Run the contract suite and a Kubernetes hop on one real node (needs root)
	HOP_REAL=containers $(TEST) -count=1 -p 1 -skip 'TestThreeControlPlanes|TestWaysBack|TestRehearsal|TestPackages' $(PACKAGES)

real: build tools ## Run every test on real nodes: Talos, QEMU machines too, and kubeadm (needs root)
	HOP_REAL=all $(VERBOSE) $(TEST) -count=1 -p 1 -timeout 4h ./tests/contract ./tests/real ./tests/lab/realkubeadm ./tests/lab/cmd/hop-lab

stories: build tools ## Carry out the upgrades in examples/ from start to end
	HOP_STORIES=1 $(VERBOSE) $(SIDE_BY_SIDE) ./tests/stories

soak: build tools ## Stop each kind of hop at every change that it makes, and resume it
	HOP_SOAK=1 $(VERBOSE) chrt --batch 0 $(TEST) -count=1 -timeout 12h -parallel 3 ./tests/soak

explore: ## Play random sequences of actions and faults on fake nodes (SEQUENCES=100000)
	$(VERBOSE) tests/run -count=1 -timeout 12h ./tests/explore -args -sequences $(SEQUENCES)

bench: build tools ## Time hop beside talosctl on real and simulated nodes, and time previews (needs root; ROUNDS=3)
	cd tests/bench && HOP_BENCH_ROUNDS=$(ROUNDS) HOP_REAL=containers go test -count=1 -timeout 6h -run Real
	cd tests/bench && HOP_BENCH_ROUNDS=$(ROUNDS) go test -count=1 -timeout 6h -skip Real
	go test -run '^$$' -bench . ./internal/rules/route ./internal/client/gitops

lint: ## Run go vet and golangci-lint on all code
	go vet ./...
	linter=$$(tests/tools/get golangci-lint) && "$$linter/golangci-lint" run ./...

lint-workflows: ## Run actionlint on the GitHub workflows (needs micromamba)
	linter=$$(tests/tools/get actionlint) && "$$linter/actionlint" .github/workflows/*.yml examples/pull-requests/*.yml

schema: ## Generate schema/ and docs/reference.md from the provider
	go run ./schema/generate

dist: ## Build the plugin archives and their checksums into dist/ (PLATFORMS=host for one)
	scripts/dist $(VERSION) dist $(PLATFORMS)

install: build ## Install hop into PREFIX/bin, and as Pulumi's plugin
	scripts/install $(VERSION) '$(PREFIX)/bin'
