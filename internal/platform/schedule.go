package platform

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/notify"
)

// retryWaits are the waits after each failed try but the last.
var retryWaits = []time.Duration{time.Minute, 5 * time.Minute, 30 * time.Minute, 2 * time.Hour, 6 * time.Hour}

const (
	// claimTime is how long other nodes keep off a delivery. It outlasts a try, with room for their clocks to differ.
	claimTime     = 2 * tryTime
	reportsAtOnce = 8
	scheduler     = "scheduler"
	lastTryCut    = "the server stopped during the last try, which may have arrived"
)

// DeliverDue tries each delivery whose time has come. Any number of nodes may call it at once:
// only one of them can make the change to the catalog that claims a delivery.
func (p *Platform) DeliverDue(ctx context.Context) error {
	var group errgroup.Group
	group.SetLimit(reportsAtOnce)
	now := p.now().UnixMilli()
	for key, saved := range p.runtime.Catalog().SavedReports {
		if isDue(saved, now) || slices.ContainsFunc(saved.Pending, func(d catalog.Delivery) bool { return d.NextTry <= now }) {
			group.Go(func() error { return p.deliverDue(ctx, key) })
		}
	}
	return group.Wait()
}

func isDue(saved *catalog.SavedReport, now int64) bool { return saved.Next != 0 && saved.Next <= now }

func (p *Platform) deliverDue(ctx context.Context, key string) error {
	for ctx.Err() == nil {
		saved, claimed, err := p.claim(ctx, key)
		if fault.CodeOf(err) == fault.Conflict { // other nodes are busy delivering, and it stays due
			return nil
		} else if err != nil || claimed == nil {
			return err
		} else if _, err := p.deliver(ctx, saved, claimed); err != nil {
			return err
		}
	}
	return nil
}

// claim takes the deliveries of a report's earliest due time that has any to try.
func (p *Platform) claim(ctx context.Context, key string) (saved *catalog.SavedReport, claimed []catalog.Delivery, err error) {
	err = p.amend(ctx, scheduler, func(cat *catalog.Catalog) (*catalog.Change, error) {
		if claimed = nil; cat.SavedReports[key] == nil {
			return nil, nil
		}
		saved = new(*cat.SavedReports[key])
		now, change := p.now().UnixMilli(), &catalog.Change{SavedReports: []*catalog.SavedReport{saved}}
		waiting := saved.Pending
		if isDue(saved, now) {
			waiting = slices.Concat(waiting, p.advance(cat, change, saved, now))
		}
		saved.Pending = nil
		for _, delivery := range waiting {
			switch {
			case delivery.NextTry > now || claimed != nil && delivery.Due != claimed[0].Due:
			case delivery.Tries > len(retryWaits):
				p.record(change, saved, delivery, client.DeliveryFailed, lastTryCut)
				continue
			default:
				delivery.Tries, delivery.NextTry = delivery.Tries+1, now+claimTime.Milliseconds()
				claimed = append(claimed, delivery)
			}
			saved.Pending = append(saved.Pending, delivery)
		}
		if claimed == nil && change.Steps == nil { // another node was first
			return nil, nil
		}
		return change, nil
	})
	return saved, claimed, err
}

// advance moves a schedule past now, and returns the deliveries of its latest due time.
func (p *Platform) advance(cat *catalog.Catalog, change *catalog.Change, saved *catalog.SavedReport, now int64) []catalog.Delivery {
	first, latest, missed := saved.Next, saved.Next, -1
	for ; isDue(saved, now); missed++ {
		latest, saved.Next = saved.Next, saved.Schedule.Next(saved.Next, ownersZone(cat, saved))
	}
	if missed > 0 {
		for _, delivery := range newDeliveries(saved, first) {
			p.record(change, saved, delivery, client.DeliverySkipped, fmt.Sprintf("no server ran, so only the latest due time was sent; left out, from this one on: %d", missed))
		}
	}
	deliveries := newDeliveries(saved, latest)
	if err := allow(cat, change, saved, now); err != nil {
		for _, delivery := range deliveries {
			p.record(change, saved, delivery, client.DeliverySkipped, err.Error())
		}
		return nil
	}
	return deliveries
}

func newDeliveries(saved *catalog.SavedReport, due int64) (deliveries []catalog.Delivery) {
	for _, to := range saved.To {
		deliveries = append(deliveries, catalog.Delivery{ID: newID(), Due: due, To: to})
	}
	return deliveries
}

func outcomeOf(failure error) (outcome, cause string) {
	if failure != nil {
		return client.DeliveryFailed, failure.Error()
	}
	return client.DeliverySent, ""
}

// retries reports whether a pending delivery gets another try after one, and sets its time.
func (p *Platform) retries(pending *catalog.Delivery, tried catalog.Delivery, failure error) bool {
	switch {
	case errors.Is(failure, notify.ErrTooSoon): // it was no try
		pending.Tries, pending.NextTry = tried.Tries-1, p.now().Add(time.Minute).UnixMilli()
	case failure == nil || notify.IsFinal(failure) || tried.Tries > len(retryWaits):
		return false
	case pending.Tries == tried.Tries: // else another node has taken over
		pending.NextTry = p.now().Add(retryWaits[tried.Tries-1]).UnixMilli()
	}
	return true
}

// settle records how some tries ended, and sets the time of the next for those that get one.
func (p *Platform) settle(ctx context.Context, tried *catalog.SavedReport, deliveries []catalog.Delivery, failures []error) (records []client.Delivery, err error) {
	err = p.amend(ctx, scheduler, func(cat *catalog.Catalog) (*catalog.Change, error) {
		change, saved := &catalog.Change{}, *cmp.Or(cat.SavedReports[tried.Key()], &catalog.SavedReport{})
		saved.Pending, records = slices.Clone(saved.Pending), nil
		for i, delivery := range deliveries {
			outcome, cause := outcomeOf(failures[i])
			// It is not pending if it was sent on request, or removed meanwhile.
			if at := slices.IndexFunc(saved.Pending, func(d catalog.Delivery) bool { return d.ID == delivery.ID }); at >= 0 {
				change.SavedReports = []*catalog.SavedReport{&saved}
				if p.retries(&saved.Pending[at], delivery, failures[i]) {
					outcome = client.DeliveryRetrying
				} else {
					saved.Pending = slices.Delete(saved.Pending, at, at+1)
				}
			}
			records = append(records, p.record(change, tried, delivery, outcome, cause))
		}
		return change, nil
	})
	return records, err
}
