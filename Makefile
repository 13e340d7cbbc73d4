GOLANGCI_LINT := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.12.2

.PHONY: build test test-all test-race lint bench

build:
	go build -o bin/permille ./cmd/permille

test:
	scripts/with-cluster $(MAKE) test-all test-race

test-all:
	go test -timeout 18m ./...

# The race detector is slow, so it gets the tests in which goroutines meet.
test-race:
	go test -race -short ./internal/stream/... ./internal/notify ./internal/frequency
	go test -race -run 'AtOnce|Node|ToldToStop|Stalled|WebhooksHear|Crash|Aborted|TheFunnel|AnAdLeaves|AFolderGives' ./internal/node

lint:
	go vet ./...
	go run $(GOLANGCI_LINT) run

# All the benchmarks, or some by name: make bench ONLY="hot report" SEED=7
SEED ?= 1
bench: build
	go run ./bench -seed $(SEED) $(ONLY)
