package local

import (
	"context"
	"fmt"

	"golang.org/x/sync/semaphore"

	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/ledger"
	"github.com/permille/permille/internal/warehouse"
)

// job is what the goroutines hand on: a record, or a request that must keep its place among the records.
type job struct {
	record  *record
	payload []byte
	size    int64 // of the payload
	number  int64
	weight  int64
	given   *ledger.Answer // for a command that is run again

	query   *ledger.Query
	barrier bool
	save    bool // start a checkpoint here

	rows       warehouse.Rows
	answer     ledger.Answer
	standing   ledger.Standing
	checkpoint *checkpoint
	outcome    *outcome
}

// outcome tells a job's caller when it has gone as far as the caller cares.
type outcome struct {
	done chan struct{}
	err  error
}

func (j *job) finish(err error) {
	j.outcome.err = err
	close(j.outcome.done)
}

// queueRoom bounds the memory of the records between Send and Parquet.
type queueRoom = semaphore.Weighted

const queueBytes = 48 << 20

func newQueueRoom() *queueRoom { return semaphore.NewWeighted(queueBytes) }

func (r *Runtime) reserve(ctx context.Context, j *job, recordBytes int) error {
	j.outcome = &outcome{done: make(chan struct{})}
	if j.record == nil || j.record.batch == nil {
		return nil // small, and should not wait behind a sender
	}
	j.weight = min(j.record.memoryBytes(recordBytes), queueBytes)
	return r.queued.Acquire(ctx, j.weight)
}

func (r *Runtime) submit(ctx context.Context, j *job) (*job, error) {
	var recordBytes int
	if j.record != nil {
		var err error
		if j.payload, recordBytes, err = j.record.encode(); err != nil {
			return nil, err
		}
		j.size = int64(len(j.payload))
	}
	if err := r.reserve(ctx, j, recordBytes); err != nil {
		return nil, err
	}
	r.sending.RLock()
	defer r.sending.RUnlock()
	if !r.closed {
		select {
		case r.toLog <- j:
			return j, nil
		case <-ctx.Done():
			r.queued.Release(j.weight)
			return nil, ctx.Err()
		}
	}
	r.queued.Release(j.weight)
	return nil, fault.New(fault.Unavailable, "the server is stopping")
}

func (r *Runtime) do(ctx context.Context, j *job) (*job, error) {
	j, err := r.submit(ctx, j)
	if err != nil {
		return nil, err
	}
	return j, r.wait(ctx, j)
}

func (r *Runtime) wait(ctx context.Context, j *job) error { return r.await(ctx, j.outcome) }

func (r *Runtime) await(ctx context.Context, o *outcome) error {
	select {
	case <-o.done:
		return o.err
	case <-ctx.Done():
		return ctx.Err()
	case <-r.Halted():
		return unavailable(r.Err())
	}
}

func unavailable(cause error) error {
	return fmt.Errorf("%w: %w", fault.New(fault.Unavailable, "the data could not be stored"), cause)
}
