package stream

import (
	"context"
	"time"
)

// Cluster is a Runtime that is divided among nodes.
type Cluster interface {
	Runtime

	// Status says who works on what, and how it goes.
	Status(ctx context.Context) (*Status, error)

	// Tail passes the records of someone else's topic to take, as lines, until ctx ends or something fails. The nodes
	// that use one reader's name share the topic, and go on from the last lines for which take returned nil.
	Tail(ctx context.Context, reader, topic string, take func(lines string) error) error
}

// Status is a cluster as one of its nodes sees it. Rates are events, or rows, a second.
type Status struct {
	Nodes                    []Node
	Partitions               []Partition
	HotVisitors, HotAccounts []HotKey
}

// Node is a running member of a cluster.
type Node struct{ Name, Description string }

// Partition is one part of a stage.
type Partition struct {
	Stage  string
	Number int
	Node   string
	State  string
	Lag    int64         // in offsets
	Delay  time.Duration // how long its latest record had waited, while it lags
	Rate   float64
}

// HotKey is a visitor, or the top of a tree of accounts, with many events.
type HotKey struct {
	Key  string
	Rate float64
}
