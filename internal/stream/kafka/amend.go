package kafka

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/fault"
)

const (
	refreshTime = 3 * time.Second
	// drainTime is how long a change waits for earlier events to be billed. An operator who pauses a campaign
	// during a backlog is better served by a prompt change, under which the rest of the backlog is then billed.
	drainTime = 5 * time.Second
	// voteTime is how long the ledger may stand still for a change with locks.
	voteTime = 15 * time.Second
)

// Catalog implements stream.Runtime.
func (r *Runtime) Catalog() *catalog.Catalog { return r.catalog.latest().catalog }

// Refresh implements stream.Runtime.
func (r *Runtime) Refresh(ctx context.Context) error {
	failure, err := receive(ctx, r, r.catalog.refresh.join(func() error {
		ctx, cancel := context.WithTimeout(r.life, refreshTime)
		defer cancel()
		end, err := r.catalog.end(ctx)
		for err != nil && pause(ctx, 100*time.Millisecond) { // its leader may be changing
			end, err = r.catalog.end(ctx)
		}
		if err != nil {
			return unavailable("Kafka does not answer", err)
		}
		if _, err := r.catalog.await(ctx, func(e *edition) bool { return e.offset >= end }); err != nil {
			return unavailable("this node is still reading a change to the setup", err)
		}
		return nil
	}))
	return errors.Join(failure, err)
}

// Amend implements stream.Runtime.
func (r *Runtime) Amend(ctx context.Context, change *catalog.Change) error {
	if change.Settings != nil || change.Advertisers != nil || change.Campaigns != nil { // the stages read these
		soon, cancel := context.WithTimeout(ctx, drainTime)
		defer cancel()
		if _, err := r.drain(soon, visitorStage, ledgerStage); err != nil && change.Locks != nil {
			return unavailable("processing is too far behind to tell whether this change is allowed; try again", err)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, 4*voteTime)
	defer cancel()
	if _, err := r.catalog.await(ctx, func(e *edition) bool { return e.pending == nil }); err != nil {
		return err
	}
	return r.catalog.propose(ctx, entry{Change: change})
}

// overrule refuses a change for which the votes have not come in, so that the ledger can go on.
func (r *Runtime) overrule(late *proposal) {
	refusal := fault.New(fault.Unavailable, "part of the ledger did not say whether this change is allowed; try again")
	r.produce(r.catalog.records(entry{Vote: &vote{Change: late.ID, Refusal: refusal}}), nil)
}

// rounds lets many callers share one call, which starts after each of them asked for it.
type rounds struct {
	mu      sync.Mutex
	waiting []chan error
	running sync.Mutex
}

func (r *rounds) join(call func() error) <-chan error {
	result := make(chan error, 1)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.waiting = append(r.waiting, result); len(r.waiting) == 1 {
		go r.run(call)
	}
	return result
}

func (r *rounds) run(call func() error) {
	r.running.Lock()
	defer r.running.Unlock()
	r.mu.Lock()
	callers := r.waiting
	r.waiting = nil
	r.mu.Unlock()
	err := call()
	for _, caller := range callers {
		caller <- err
	}
}
