// Package serving runs auctions on a live platform. It keeps the index current, follows what the stages
// decide, seals the winners, and records requests and bids. An auction waits for none of that.
package serving

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/permille/permille/internal/auction"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/frequency"
	"github.com/permille/permille/internal/ledger"
	"github.com/permille/permille/internal/pacing"
	"github.com/permille/permille/internal/stream"
	"github.com/permille/permille/internal/warehouse"
)

// Viewer returns the warehouse with all that has been acknowledged.
type Viewer func(context.Context) (warehouse.View, error)

// Engine is safe for concurrent use.
type Engine struct {
	runtime stream.Runtime
	view    Viewer
	now     func() time.Time
	started int64
	mark    string // starts the ids of this node's auctions

	pacer        pacing.Pacer
	caps         frequency.Caps
	served, seen repeats
	index        atomic.Pointer[auction.Index]
	recorder     *recorder
	desks        sync.Pool
	auctions     atomic.Uint64
	recalled     bool
	people       recollection

	refreshing sync.Mutex
	background sync.WaitGroup
	stop       context.CancelFunc
}

const (
	refreshInterval  = 100 * time.Millisecond
	bookingsInterval = 30 * time.Second
	learnInterval    = time.Hour
	firstLearnTime   = 10 * time.Second
)

// Start returns an engine that is ready for auctions. The catalog must have a token key.
func Start(ctx context.Context, runtime stream.Runtime, view Viewer, now func() time.Time) (*Engine, error) {
	e := &Engine{runtime: runtime, view: view, now: now, started: now().UnixMilli(), mark: string(appendRandom(nil, markBytes))}
	e.recorder, e.desks.New = newRecorder(runtime, now), func() any { return new(desk) }
	e.index.Store(auction.NewIndex(&e.pacer, &e.caps))
	runtime.Watch(func(_ []event.Fact, levels []ledger.Level) { e.pacer.Observe(levels) })
	if err := e.Refresh(ctx); err != nil {
		return nil, err
	}
	first, cancel := context.WithTimeout(ctx, firstLearnTime)
	defer cancel()
	retry := e.learn(first)
	runtime.Watch(e.observe)
	e.followPeople(first)

	ctx, e.stop = context.WithCancel(context.WithoutCancel(ctx))
	e.background.Go(func() { e.recorder.run(ctx) })
	e.background.Go(func() { repeat(ctx, refreshInterval, e.follow) })
	e.background.Go(func() { repeat(ctx, refreshInterval, e.followPeople) })
	e.background.Go(func() { repeat(ctx, bookingsInterval, e.followBookings) })
	e.background.Go(func() { repeat(ctx, retry, e.learn) })
	return e, nil
}

// repeat does some work after a wait, and again after each wait that the work returns.
func repeat(ctx context.Context, wait time.Duration, work func(context.Context) time.Duration) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
			wait = work(ctx)
		}
	}
}

// follow picks up the changes that other nodes make.
func (e *Engine) follow(ctx context.Context) time.Duration {
	if err := e.Refresh(ctx); err != nil && ctx.Err() == nil {
		slog.Error("the auction could not take in a change to the catalog, and will try again", "error", err)
		return time.Second
	}
	return refreshInterval
}

// Refresh returns once auctions use the latest catalog.
func (e *Engine) Refresh(ctx context.Context) error {
	e.refreshing.Lock()
	defer e.refreshing.Unlock()
	old, cat := e.index.Load(), e.runtime.Catalog()
	if old.Catalog == cat {
		return nil
	}
	// The watcher hears of every change to a book, but must first be told how a new one stands, or one with a new budget.
	query := ledger.Query{LevelsAt: e.now().UnixMilli()}
	query.Accounts = unheard(old.Catalog.Advertisers, cat.Advertisers, func(a *catalog.Advertiser) bool {
		return a.MonthlyBudget != catalog.Budget{} || len(a.Activities) > 0
	})
	query.Campaigns = unheard(old.Catalog.Campaigns, cat.Campaigns, func(c *catalog.Campaign) bool {
		return c.MonthlyBudget != catalog.Budget{} || c.BudgetsGroups()
	})
	if len(query.Accounts)+len(query.Campaigns) > 0 {
		if _, err := e.runtime.Read(ctx, query); err != nil {
			return err
		}
	}
	e.index.Store(old.With(cat))
	return nil
}

// unheard returns the ids of the objects that are new, or have changed and have more books than the usual ones.
func unheard[T any](old, now map[string]*T, hasMore func(*T) bool) (ids []string) {
	if reflect.ValueOf(old).UnsafePointer() != reflect.ValueOf(now).UnsafePointer() {
		for id, object := range now {
			if was := old[id]; was == nil || was != object && hasMore(object) {
				ids = append(ids, id)
			}
		}
	}
	return ids
}

// followBookings asks what bookings leave of today's budgets. They took their share long before, so no charge tells of it.
func (e *Engine) followBookings(ctx context.Context) time.Duration {
	cat, query := e.runtime.Catalog(), ledger.Query{LevelsAt: e.now().UnixMilli()}
	for _, bookings := range cat.OpenBookings {
		for _, booking := range bookings {
			query.Campaigns = append(query.Campaigns, booking.Campaign)
			for account := range cat.Lineage(booking.Advertiser) {
				query.Accounts = append(query.Accounts, account.ID)
			}
		}
	}
	slices.Sort(query.Accounts)
	if query.Accounts = slices.Compact(query.Accounts); query.Accounts != nil {
		_, _ = e.runtime.Read(ctx, query) // the ledger keeps the budgets anyway, and the next round asks again
	}
	return bookingsInterval
}

// Flush returns once the requests and bids of the auctions so far are durable.
func (e *Engine) Flush(ctx context.Context) error { return e.recorder.flush(ctx) }

// Close stops the engine, and records what is left.
func (e *Engine) Close(ctx context.Context) error {
	e.stop()
	e.background.Wait()
	return e.Flush(ctx)
}

const markBytes = 3

func appendRandom(text []byte, letters int) []byte {
	const alphabet = "0123456789abcdefghjkmnpqrstvwxyz"
	var bits uint64
	for i := range letters {
		if bits >>= 5; i%12 == 0 {
			bits = rand.Uint64()
		}
		text = append(text, alphabet[bits%32])
	}
	return text
}
