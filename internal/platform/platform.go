// Package platform is what users can do, on whichever runtime and warehouse it is given.
// Every way in (HTTP, and through it the command line) calls these operations.
package platform

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/edge"
	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/notify"
	"github.com/permille/permille/internal/serving"
	"github.com/permille/permille/internal/stream"
	"github.com/permille/permille/internal/warehouse"
)

// Platform is safe for concurrent use.
type Platform struct {
	runtime   stream.Runtime
	warehouse warehouse.Warehouse
	sender    *notify.Sender
	now       func() time.Time
	inbox     string // the folder that holds the sources' folders

	stampers sync.Pool
	amending sync.Mutex
	starting sync.Mutex
	engine   atomic.Pointer[serving.Engine]
	// One upload of each kind is read at a time, which bounds their memory.
	readingSheet, readingFeed, tryingLinks sync.Mutex
	sending                                atomic.Int32 // how many saved reports are being sent on request

	clocks     clocks
	watermarks atomic.Pointer[watermarks]
	folders    folders
	audited    atomic.Int64 // when the last audit of new events began
	auditing   sync.Mutex
	settled    map[string]int64 // for a finding, how many events it had when they were last refunded. auditing guards it
	repairing  sync.Mutex
	expired    atomic.Int64 // when bonus was last looked over
}

// New returns the operations over a runtime and the warehouse that it fills.
func New(runtime stream.Runtime, tables warehouse.Warehouse, sender *notify.Sender, inbox string, now func() time.Time) *Platform {
	return &Platform{
		runtime: runtime, warehouse: tables, sender: sender, inbox: inbox, now: now,
		stampers: sync.Pool{New: func() any { return &edge.Stamper{} }}, settled: map[string]int64{},
	}
}

// Ready reports why the platform cannot work, if it cannot.
func (p *Platform) Ready() error { return p.runtime.Err() }

// TrustedProxies returns the proxies that are believed about whom they forward for.
func (p *Platform) TrustedProxies() []catalog.Network {
	return p.runtime.Catalog().Settings.TrustedProxies
}

// Refresh returns once the catalog has every change that was acknowledged.
func (p *Platform) Refresh(ctx context.Context) error { return p.runtime.Refresh(ctx) }

// catchUpTime is how long an operation waits for what was acknowledged before it.
const catchUpTime = 30 * time.Second

// inTime runs a call that waits for the stages.
func inTime[T any](ctx context.Context, call func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, catchUpTime)
	defer cancel()
	result, err := call(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		err = fault.New(fault.Unavailable, "processing is over %s behind; try again, or ask for stale figures", catchUpTime)
	}
	return result, err
}

// view returns the warehouse once it holds all that has been acknowledged. The caller closes it.
func (p *Platform) view(ctx context.Context) (warehouse.View, error) {
	return inTime(ctx, func(ctx context.Context) (warehouse.View, error) {
		if engine := p.engine.Load(); engine != nil {
			if err := engine.Flush(ctx); err != nil {
				return nil, err
			}
		}
		if err := p.runtime.Barrier(ctx); err != nil {
			return nil, err
		}
		return p.warehouse.View(), nil
	})
}

const maxAmendTries = 20

// amend makes the change that plan gives for the latest catalog, unless it gives none.
// If another node gets in first, plan is called again.
func (p *Platform) amend(ctx context.Context, author string, plan func(*catalog.Catalog) (*catalog.Change, error)) error {
	p.amending.Lock()
	defer p.amending.Unlock()
	for tries := 1; ; tries++ {
		cat := p.runtime.Catalog()
		change, err := plan(cat)
		if err != nil || change == nil {
			return err
		}
		change.Version, change.Author = cat.Version+1, author
		err = p.runtime.Amend(ctx, change)
		if engine := p.engine.Load(); engine != nil && err == nil {
			_ = engine.Refresh(ctx) // so that the caller's next auction has the change. If it fails, the engine tries again
		}
		if fault.CodeOf(err) != fault.Conflict || tries == maxAmendTries {
			return err
		}
	}
}

// find returns the catalog's object with an id, or not_found with the nearest id.
func find[T any](kind, id string, objects map[string]*T) (*T, error) {
	if object := objects[id]; object != nil {
		return object, nil
	}
	return nil, fault.New(fault.NotFound, "%s", fault.Unknown(kind, id, slices.Sorted(maps.Keys(objects))))
}

// newID returns 60 random bits as text.
func newID() string { return strings.ToLower(rand.Text()[:12]) }

func instant(millis int64) time.Time { return time.UnixMilli(millis).UTC() }
