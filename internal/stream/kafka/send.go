package kafka

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/stream"
	"github.com/permille/permille/internal/visitor"
)

const (
	maxUnsentBytes = 32 << 20
	// ackTime is how long Kafka has to acknowledge a record. The client goes on trying after that.
	ackTime = 10 * time.Second
)

var runPool = sync.Pool{New: func() any { return new([maxPartitions]factRun) }}

// Send implements stream.Runtime.
func (r *Runtime) Send(ctx context.Context, batch *event.Batch) (stream.Receipt, error) {
	records, size := r.split(batch), int64(0)
	if batch.Release != nil {
		batch.Release()
	}
	for _, record := range records {
		if size += int64(len(record.Value)); len(record.Value) > maxRecordBytes/2 { // it grows a little on its way
			return nil, fault.New(fault.TooLarge, "an event is too large to be logged")
		}
	}
	size = min(size, maxUnsentBytes)
	if !r.unsent.TryAcquire(size) {
		soon, cancel := context.WithTimeout(ctx, ackTime)
		defer cancel()
		if err := r.unsent.Acquire(soon, size); err != nil && ctx.Err() != nil {
			return nil, ctx.Err()
		} else if err != nil {
			return nil, errUnacknowledged
		}
	}
	return r.produce(records, func() { r.unsent.Release(size) }), nil
}

// split returns a batch's events as records for their visitors' partitions. Its rejects all go to one, to stay in order.
func (r *Runtime) split(batch *event.Batch) (records []*kgo.Record) {
	events, version := r.topics.input(visitorStage), r.Catalog().Version
	runs := runPool.Get().(*[maxPartitions]factRun)
	defer runPool.Put(runs)
	cut := func(partition int32, atBytes int) {
		if run := &runs[partition]; len(run.data) >= atBytes {
			records = append(records, message{factsKind, version, run.drain()}.record(events, partition))
		}
	}
	for i := range batch.Facts {
		partition := r.topics.partitionOf(visitor.Shard(&batch.Facts[i].Event))
		runs[partition].add(&batch.Facts[i])
		cut(partition, cutBytes)
	}
	for partition := range int32(events.partitions) {
		cut(partition, 1)
	}
	for rest := batch.Rejects; len(rest) > 0; {
		count := 0
		for size := 0; count < len(rest) && size < cutBytes; count++ {
			size += len(rest[count].Text) + len(rest[count].Cause) + len(rest[count].Header)
		}
		part := event.Batch{Origin: batch.Origin, Rejects: rest[:count]}
		records, rest = append(records, message{rejectsKind, version, part.Append(nil)}.record(events, 0)), rest[count:]
	}
	return records
}

var errUnacknowledged = fault.New(fault.Unavailable, "Kafka has not acknowledged the data; send it again")

// produce sends records outside any transaction. It calls ended, if there is one, once all are stored or have failed.
func (r *Runtime) produce(records []*kgo.Record, ended func()) stream.Receipt {
	done, left, deadline := make(chan struct{}), len(records)+1, time.Now().Add(ackTime)
	var mu sync.Mutex
	var failure error
	settle := func(_ *kgo.Record, err error) {
		mu.Lock()
		defer mu.Unlock()
		if err != nil {
			failure = unavailable("Kafka refused the data", err)
		}
		if left--; left == 0 {
			if close(done); ended != nil {
				ended()
			}
		}
	}
	for _, record := range records {
		r.client.TryProduce(context.Background(), record, settle)
	}
	settle(nil, nil)
	return func(ctx context.Context) error {
		select {
		case <-done:
			return failure
		default:
		}
		select {
		case <-done:
			return failure
		case <-time.After(time.Until(deadline)):
			return errUnacknowledged
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// unavailable shows the cause only in the log. It is not wrapped, since a timeout of ours is not the caller's.
func unavailable(message string, cause error) error {
	return fmt.Errorf("%w: %s", fault.New(fault.Unavailable, "%s", message), cause.Error())
}

var errStopping = fault.New(fault.Unavailable, "the server is stopping")

// receive waits for a value, for as long as the caller and the runtime last.
func receive[T any](ctx context.Context, r *Runtime, from <-chan T) (value T, err error) {
	select {
	case value = <-from:
	case <-ctx.Done():
		err = ctx.Err()
	case <-r.life.Done():
		err = errStopping
	}
	return value, err
}
