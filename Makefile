GOLANGCI_LINT := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.12.2

.PHONY: build test lint bench

build:
	go build -o bin/permille ./cmd/permille

# The race detector makes long simulations, and tests that start many processes, too slow.
LONG := OnACluster|StatementsAddUp|Simulated|TheAuditStops|AReplay|Corrections|AnOutageFilled|AFindingIs|Verdicts
test:
	scripts/with-cluster sh -c "go test -race -timeout 15m -skip '$(LONG)' ./client ./internal/... \
		&& go test -run '$(LONG)' ./internal/node ./internal/platform && go test ./cmd/..."

lint:
	go vet ./...
	go run $(GOLANGCI_LINT) run

# All the benchmarks, or some by name: make bench ONLY="hot report" SEED=7
SEED ?= 1
bench: build
	go run ./bench -seed $(SEED) $(ONLY)
