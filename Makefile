GOLANGCI_LINT := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.12.2

.PHONY: build test lint bench

build:
	go build -o bin/permille ./cmd/permille

test:
	scripts/with-cluster go test -race -timeout 15m ./...
	go test -run Simulated ./internal/platform # too slow for the race detector

lint:
	go vet ./...
	go run $(GOLANGCI_LINT) run

# All the benchmarks, or some by name: make bench ONLY="hot report" SEED=7
SEED ?= 1
bench: build
	go run ./bench -seed $(SEED) $(ONLY)
