// Package local runs the stages on one machine.
//
// Every write is a record in one log, acknowledged once it is synced. Three goroutines hand records on
// in that order: the first appends them, the second runs both stages, the third writes Parquet. Now and
// then a checkpoint saves the stages' state, the list of Parquet files and the log position in one step.
// After a crash, all that came later is dropped and the log's tail is run again.
package local

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/ledger"
	"github.com/permille/permille/internal/state"
	"github.com/permille/permille/internal/stream"
	"github.com/permille/permille/internal/stream/statedb"
	"github.com/permille/permille/internal/stream/wal"
	"github.com/permille/permille/internal/warehouse/lake"
)

// Options say where and how a runtime works. None of them changes an answer.
type Options struct {
	FS          vfs.FS
	Dir         string // must exist, and be used by no other process
	MemoryBytes int64  // for state
	Now         func() time.Time

	// CheckpointBytes of log start a checkpoint, which bounds the time that a restart takes.
	CheckpointBytes int64
}

// Runtime is a stream.Runtime.
type Runtime struct {
	options Options
	log     *wal.Log
	state   *statedb.DB
	lake    *lake.Lake
	catalog atomic.Pointer[catalog.Catalog]
	watcher atomic.Pointer[stream.Watcher]

	amending sync.Mutex
	sending  sync.RWMutex // held for writing only to close toLog
	closed   bool

	queued   *queueRoom
	toLog    chan *job
	toStages chan *job
	toLake   chan *job
	workers  sync.WaitGroup

	stages      stages
	checkpoints checkpoints

	halt   context.CancelCauseFunc
	halted context.Context
}

var _ stream.Runtime = (*Runtime)(nil)

// Open loads the last checkpoint, runs the log's tail again, and starts taking records.
func Open(options Options) (_ *Runtime, err error) {
	const queueLength = 1024 // queueRoom bounds their size
	r := &Runtime{
		options: options, queued: newQueueRoom(),
		toLog: make(chan *job, queueLength), toStages: make(chan *job, queueLength), toLake: make(chan *job, queueLength),
	}
	r.halted, r.halt = context.WithCancelCause(context.Background())
	if r.log, err = wal.Open(options.FS, options.FS.PathJoin(options.Dir, "log")); err != nil {
		return nil, err
	}
	if r.state, err = statedb.Open(options.FS, options.FS.PathJoin(options.Dir, "state"), options.MemoryBytes); err != nil {
		return nil, err
	}
	if err := r.restore(); err != nil {
		return nil, errors.Join(err, r.state.Close())
	}
	r.workers.Go(r.appendRecords)
	r.workers.Go(r.runStages)
	r.workers.Go(r.writeRows)
	if err := r.recover(); err != nil {
		r.halt(err)
		return nil, r.Close()
	}
	return r, nil
}

// Warm spares a server's first senders a stall. A short command would only lose time by it.
func (r *Runtime) Warm() { r.state.Warm() }

// Lake holds the rows that the stages produce.
func (r *Runtime) Lake() *lake.Lake { return r.lake }

// ScanState visits all that the stages remember. Nothing may have been sent since Open.
func (r *Runtime) ScanState(visit func(state.Key, []byte) bool) error {
	return r.state.Scan(state.Key{}, visit)
}

// Catalog implements stream.Runtime.
func (r *Runtime) Catalog() *catalog.Catalog { return r.catalog.Load() }

// Refresh implements stream.Runtime.
func (r *Runtime) Refresh(context.Context) error { return nil }

// Amend implements stream.Runtime.
func (r *Runtime) Amend(ctx context.Context, change *catalog.Change) error {
	r.amending.Lock()
	defer r.amending.Unlock()
	if change.Version != r.Catalog().Version+1 {
		return fault.New(fault.Conflict, "the catalog was changed meanwhile; try again")
	}
	j, err := r.submit(ctx, &job{record: &record{Time: r.now(), Change: change}})
	if err != nil {
		return err
	}
	if err := r.wait(context.WithoutCancel(ctx), j); err != nil { // the next change must see this one
		return err
	} else if j.answer.Refusal != nil {
		return j.answer.Refusal
	}
	return nil
}

// Watch implements stream.Runtime.
func (r *Runtime) Watch(watcher stream.Watcher) { r.watcher.Store(&watcher) }

// Informed implements stream.Runtime.
func (r *Runtime) Informed() bool { return r.halted.Err() == nil }

// Leads implements stream.Runtime.
func (r *Runtime) Leads() bool { return true }

// Settle implements stream.Runtime.
func (r *Runtime) Settle(ctx context.Context) { _, _ = r.Read(ctx, ledger.Query{}) }

// Send implements stream.Runtime.
func (r *Runtime) Send(ctx context.Context, batch *event.Batch) (stream.Receipt, error) {
	j, err := r.submit(ctx, &job{record: &record{Time: batch.Origin.Received, batch: batch}})
	if err != nil {
		return nil, err
	}
	outcome := j.outcome // alone, so that a receipt does not keep the batch in memory
	return func(ctx context.Context) error { return r.await(ctx, outcome) }, nil
}

// Execute implements stream.Runtime.
func (r *Runtime) Execute(ctx context.Context, command *ledger.Command) (ledger.Answer, error) {
	j, err := r.do(ctx, &job{record: &record{Time: r.now(), Command: command}})
	if err != nil {
		return ledger.Answer{}, err
	}
	if command.Refund == nil && !j.answer.Repeated {
		// A later build may run the command again. Log the answer before anyone acts on it.
		if _, err := r.do(ctx, &job{record: &record{Answer: &givenAnswer{Record: j.number, Answer: j.answer}}}); err != nil {
			return ledger.Answer{}, err
		}
	}
	return j.answer, nil
}

// Read implements stream.Runtime.
func (r *Runtime) Read(ctx context.Context, query ledger.Query) (ledger.Standing, error) {
	j, err := r.do(ctx, &job{query: &query})
	if err != nil {
		return ledger.Standing{}, err
	}
	return j.standing, nil
}

// Barrier implements stream.Runtime.
func (r *Runtime) Barrier(ctx context.Context) error {
	_, err := r.do(ctx, &job{barrier: true})
	return err
}

// Tidy implements stream.Tidier.
func (r *Runtime) Tidy(ctx context.Context, table state.Table) error {
	r.sending.RLock()
	defer r.sending.RUnlock()
	if r.closed {
		return nil
	}
	return r.state.Tidy(ctx, table)
}

// Halted implements stream.Runtime.
func (r *Runtime) Halted() <-chan struct{} { return r.halted.Done() }

// Err implements stream.Runtime.
func (r *Runtime) Err() error { return context.Cause(r.halted) }

// Close finishes what is queued and saves a checkpoint, so that the next start has nothing to run again.
func (r *Runtime) Close() error {
	r.sending.Lock()
	r.closed = true
	close(r.toLog)
	r.sending.Unlock()
	r.workers.Wait()

	if r.Err() == nil {
		r.finalCheckpoint()
	}
	r.checkpoints.running.Wait()
	r.lake.Close()
	return errors.Join(r.Err(), r.log.Close(), r.state.Close())
}

func (r *Runtime) now() int64 { return r.options.Now().UnixMilli() }
