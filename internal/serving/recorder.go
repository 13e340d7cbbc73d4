package serving

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/stream"
)

const (
	// Source is the source of an auction's own requests and bids.
	Source = "auction"

	batchFacts    = 512
	flushInterval = 200 * time.Millisecond
	// maxWaiting batches bound the memory. Past that the facts are dropped, since they cost nobody anything.
	maxWaiting = 256
)

// recorder gathers requests and bids into batches, and sends them to the log in the background.
type recorder struct {
	runtime  stream.Runtime
	now      func() time.Time
	filled   chan struct{}
	flushing *semaphore.Weighted

	mu      sync.Mutex
	waiting []*event.Batch // the last may have room
	dropped int
}

func newRecorder(runtime stream.Runtime, now func() time.Time) *recorder {
	return &recorder{runtime: runtime, now: now, filled: make(chan struct{}, 1), flushing: semaphore.NewWeighted(1)}
}

var blocks = sync.Pool{New: func() any { return new([batchFacts]event.Fact) }}

func newBatch() *event.Batch {
	block := blocks.Get().(*[batchFacts]event.Fact)
	return &event.Batch{Facts: block[:0], Release: func() { blocks.Put(block) }}
}

// add copies one auction's facts.
func (r *recorder) add(facts []event.Fact) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if last := len(r.waiting) - 1; last < 0 || len(r.waiting[last].Facts)+len(facts) > batchFacts {
		if len(r.waiting) == maxWaiting {
			r.dropped++
			return
		} else if last >= 0 {
			select {
			case r.filled <- struct{}{}:
			default:
			}
		}
		r.waiting = append(r.waiting, newBatch())
	}
	batch := r.waiting[len(r.waiting)-1]
	batch.Facts = append(batch.Facts, facts...)
}

// take removes the waiting batches, but for some of the newest.
func (r *recorder) take(spare int) (batches []*event.Batch) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.dropped > 0 {
		slog.Warn("the log is behind, so some auctions' requests and bids were not recorded", "auctions", r.dropped)
	}
	count := max(len(r.waiting)-spare, 0)
	batches, r.waiting, r.dropped = r.waiting[:count], append([]*event.Batch(nil), r.waiting[count:]...), 0
	return batches
}

func (r *recorder) run(ctx context.Context) {
	ticker := time.NewTicker(flushInterval)
	defer ticker.Stop()
	for {
		spare := 0
		select {
		case <-ctx.Done():
			return
		case <-r.filled:
			spare = 1
		case <-ticker.C:
		}
		if err := r.send(ctx, spare); err != nil && ctx.Err() == nil {
			slog.Warn("some auctions' requests and bids could not be recorded", "error", err)
		}
	}
}

func (r *recorder) flush(ctx context.Context) error { return r.send(ctx, 0) }

// sendTime bounds the wait for the log. Batches that have been taken go on even if their caller gives up.
const sendTime = 30 * time.Second

func (r *recorder) send(ctx context.Context, spare int) error {
	if err := r.flushing.Acquire(ctx, 1); err != nil {
		return err
	}
	defer r.flushing.Release(1)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), sendTime)
	defer cancel()
	var receipts []stream.Receipt
	for _, batch := range r.take(spare) {
		batch.Origin = event.Origin{Source: Source, Received: r.now().UnixMilli()}
		for i := range batch.Facts {
			batch.Facts[i].Origin = &batch.Origin
		}
		receipt, err := r.runtime.Send(ctx, batch)
		if err != nil {
			return err
		}
		receipts = append(receipts, receipt)
	}
	for _, receipt := range receipts {
		if err := receipt(ctx); err != nil {
			return err
		}
	}
	return nil
}
