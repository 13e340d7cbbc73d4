GOLANGCI_LINT := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.12.2

.PHONY: build test test-race test-long test-commands lint bench

build:
	go build -o bin/permille ./cmd/permille

test:
	scripts/with-cluster $(MAKE) -k -j3 test-race test-long test-commands

# The race detector makes long simulations, and tests that start many processes, too slow.
LONG := OnACluster|StatementsAddUp|Simulated|TheAuditStops|AReplay|Corrections|AnOutageFilled|AFindingIs|Verdicts
test-race:
	go test -race -timeout 18m -skip '$(LONG)' ./client ./internal/...
test-long:
	go test -timeout 18m -run '$(LONG)' ./internal/node ./internal/platform
test-commands:
	go test -timeout 18m ./cmd/...

lint:
	go vet ./...
	go run $(GOLANGCI_LINT) run

# All the benchmarks, or some by name: make bench ONLY="hot report" SEED=7
SEED ?= 1
bench: build
	go run ./bench -seed $(SEED) $(ONLY)
