package client

import (
	"context"
	"net/http"
)

// Status is a cluster as one of its nodes sees it. On one machine its lists are empty.
type Status struct {
	Nodes       []Node      `json:"nodes"`
	Partitions  []Partition `json:"partitions"`
	HotVisitors []HotKey    `json:"hot_visitors"`
	HotAccounts []HotKey    `json:"hot_accounts" doc:"The tops of trees of accounts"`
}

// Node is a running member of a cluster.
type Node struct {
	Name        string `json:"name" doc:"New at each start"`
	Description string `json:"description" doc:"Its host's name, and where it listens"`
}

// Partition is one part of a stage's work.
type Partition struct {
	Stage       string  `json:"stage" enum:"visitor,ledger,warehouse"`
	Partition   int     `json:"partition"`
	Node        string  `json:"node"`
	State       string  `json:"state" doc:"running, restoring, unclaimed, or what holds it up"`
	Lag         int64   `json:"lag" doc:"Kafka offsets yet to be read. A record holds many events"`
	DelayMillis int64   `json:"delay_ms" doc:"How long its latest record had waited, while it lags"`
	PerSecond   float64 `json:"per_second" doc:"Events, or rows, over about the last 10 s"`
}

// HotKey is a visitor or an account with many events.
type HotKey struct {
	ID        string  `json:"id"`
	PerSecond float64 `json:"per_second" doc:"Estimated from a sample"`
}

// Status returns the lag and load of each partition, and the hottest keys.
func (c *Client) Status(ctx context.Context) (*Status, error) {
	return call[Status](ctx, c, request{method: http.MethodGet, path: "/v1/status"})
}
