// Package stream is the boundary between the rules of the business and whatever runs them.
//
// A Runtime keeps the logs, feeds the stages, and commits their state, outputs and input position
// together, so that every record takes effect exactly once.
package stream

import (
	"context"

	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/ledger"
	"github.com/permille/permille/internal/state"
)

// Runtime runs the stages. It is safe for concurrent use.
//
// A write that returns an error may still take effect later. Events and commands with a ref can be resent.
type Runtime interface {
	// Catalog returns the latest catalog.
	Catalog() *catalog.Catalog

	// Refresh returns once Catalog has every change that was acknowledged so far, by any node.
	Refresh(ctx context.Context) error

	// Amend makes a change durable and current. It fails with fault.Conflict, and changes nothing,
	// unless change.Version follows the latest catalog's; and with fault.InvalidSetup if one of its locks holds.
	Amend(ctx context.Context, change *catalog.Change) error

	// Send takes over a stamped batch, and blocks while the queue is full. A caller's batches keep their order.
	Send(ctx context.Context, batch *event.Batch) (Receipt, error)

	// Execute puts a command after everything acknowledged so far, and returns its durable answer.
	Execute(ctx context.Context, command *ledger.Command) (ledger.Answer, error)

	// Read returns balances that include everything acknowledged so far.
	Read(ctx context.Context, query ledger.Query) (ledger.Standing, error)

	// Barrier returns once everything acknowledged so far is in the warehouse.
	Barrier(ctx context.Context) error

	// Watch sets who is told what the stages decide from now on, and of the levels that a Read asks for.
	Watch(Watcher)

	// Informed reports whether the watcher is being kept up to date. It is as cheap as an atomic load.
	Informed() bool

	// Settle waits until the watcher has been told of all that was acknowledged, where that is quick.
	Settle(ctx context.Context)

	// Leads reports whether this node is to do the work that one is enough for. For a moment, two may think so.
	Leads() bool

	// Halted is closed when the runtime can no longer work. Err then gives the cause.
	Halted() <-chan struct{}
	Err() error
}

// Tidier is a Runtime whose process may end before its store has merged a bulk load in the background.
type Tidier interface {
	// Tidy returns once reading a table is quick again.
	Tidy(context.Context, state.Table) error
}

// Receipt waits until a batch is durable.
type Receipt func(ctx context.Context) error

// Watcher is told of judged facts and changed levels, in order. It must be quick, and must not keep them.
type Watcher func(facts []event.Fact, levels []ledger.Level)
