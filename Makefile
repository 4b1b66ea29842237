# One build cache serves the provider, the lab and the tools only while they agree on this.
export CGO_ENABLED := 0

VERSION ?= 0.1.0
LDFLAGS := -s -w -X github.com/hop-cluster/hop/provider.Version=$(VERSION)
COMMANDS := $(wildcard ./provider/cmd/* ./tests/lab/cmd/*)

.PHONY: help build test test-short lint

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-12s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build the provider, hop and hop-lab into bin/
	go build -ldflags '$(LDFLAGS)' -o bin/ $(COMMANDS)

test: build ## Run every test, in labs and through the real Pulumi CLI
	go test -timeout 80m ./...

test-short: ## Run the tests that need no lab
	go test -short ./...

lint: ## Run golangci-lint and go vet on all code
	go vet ./...
	PATH="$$(tests/tools/get golangci-lint):$$PATH" golangci-lint run ./...
