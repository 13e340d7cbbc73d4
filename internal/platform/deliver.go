package platform

import (
	"context"
	"encoding/json"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/notify"
)

const (
	tryTime = 5 * time.Minute // to run a report and send it to all its destinations
	// A try that is cut short may have arrived, so it gets time to end, and then time to be recorded.
	graceTime, recordTime = 10 * time.Second, 30 * time.Second

	// deliveryKind marks the rows of the table of changes that record deliveries.
	deliveryKind = "delivery"
)

// SendSavedReport tries each of a saved report's destinations once, now.
func (p *Platform) SendSavedReport(ctx context.Context, caller Caller, name client.SavedName) (*client.Page[client.Delivery], error) {
	defer p.sending.Add(-1)
	if p.sending.Add(1) > reportsAtOnce {
		return nil, fault.New(fault.Busy, "%d reports are being sent; try again", reportsAtOnce)
	}
	var saved *catalog.SavedReport
	now := p.now().UnixMilli()
	err := p.amend(ctx, caller.Name, func(cat *catalog.Catalog) (_ *catalog.Change, err error) {
		if saved, err = caller.savedReport(cat, name); err != nil {
			return nil, err
		} else if saved.To == nil {
			return nil, fault.New(fault.InvalidRequest, "the saved report %s has no destination", fault.Quote(name.ID))
		}
		change := &catalog.Change{}
		if err := allow(cat, change, saved, now); err != nil {
			return nil, fault.New(fault.NotAllowed, "%v", err)
		}
		return change, nil
	})
	if err != nil {
		return nil, err
	}
	deliveries := newDeliveries(saved, now)
	for i := range deliveries {
		deliveries[i].Tries = 1
	}
	records, err := p.deliver(ctx, saved, deliveries)
	return &client.Page[client.Delivery]{Items: records}, err
}

// deliver makes a try at some deliveries of one due time, and records it.
func (p *Platform) deliver(ctx context.Context, saved *catalog.SavedReport, deliveries []catalog.Delivery) ([]client.Delivery, error) {
	trying, cutShort := forTrying(ctx)
	defer cutShort()

	message, err := p.compose(trying, saved, deliveries)
	failures := slices.Repeat([]error{err}, len(deliveries))
	var sends sync.WaitGroup
	for i, delivery := range deliveries {
		if refusal := checkDestination(p.runtime.Catalog(), saved, delivery.To); refusal != nil { // the operator may have withdrawn it
			failures[i] = notify.Final(refusal)
		} else if err == nil {
			own := *message
			own.ID = delivery.ID
			sends.Go(func() { failures[i] = p.sender.Send(trying, delivery.To, reachOf(saved.Advertiser), &own) })
		}
	}
	sends.Wait()

	var records []client.Delivery
	err = keepRecording(ctx, func(ctx context.Context) (err error) {
		records, err = p.settle(ctx, saved, deliveries, failures)
		return err
	})
	for _, r := range records {
		if r.Outcome != client.DeliverySent {
			slog.Warn("a saved report was not delivered", "report", r.Report, "advertiser", r.Advertiser, "delivery", r.ID, "outcome", r.Outcome, "cause", r.Cause)
		}
	}
	return records, err
}

// forTrying returns the context of a try, which outlives ctx by graceTime.
func forTrying(ctx context.Context) (context.Context, context.CancelFunc) {
	trying, cutShort := context.WithTimeout(context.WithoutCancel(ctx), tryTime)
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(graceTime, cutShort) })
	return trying, func() { stop(); cutShort() }
}

// keepRecording records a try even while the server stops, or other nodes get in first: to give up would send it twice.
func keepRecording(ctx context.Context, record func(context.Context) error) error {
	recording, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordTime)
	defer cancel()
	err := record(recording)
	for fault.CodeOf(err) == fault.Conflict && recording.Err() == nil {
		err = record(recording)
	}
	return err
}

// record adds the outcome of a try to a change. It goes to the warehouse with the history, so the catalog does not keep it.
func (p *Platform) record(change *catalog.Change, saved *catalog.SavedReport, delivery catalog.Delivery, outcome, cause string) client.Delivery {
	record := client.Delivery{
		ID: delivery.ID, Report: saved.ID, Advertiser: saved.Advertiser, To: showDestination(delivery.To),
		Due: instant(delivery.Due), Time: instant(p.now().UnixMilli()), Try: delivery.Tries, Outcome: outcome, Cause: cause,
	}
	details, _ := json.Marshal(record) // it holds only texts, numbers and times
	change.Steps = append(change.Steps, catalog.Step{Action: outcome, Kind: deliveryKind, ID: saved.ID, Advertiser: saved.Advertiser, Details: []string{string(details)}})
	return record
}

// Deliveries lists the tries at sending saved reports, oldest first.
func (p *Platform) Deliveries(ctx context.Context, caller Caller, advertiser, report string, paging Paging) (*client.Page[client.Delivery], error) {
	var details string
	l := listing{columns: "details", targets: []any{&details}, table: "changes", where: "kind = ? AND ? IN ('', id)", args: []any{deliveryKind, report}}
	if err := l.narrow(p.runtime.Catalog(), caller, advertiser); err != nil {
		return nil, err
	}
	return list(ctx, p, l, paging, func() (record client.Delivery) {
		_ = json.Unmarshal([]byte(details), &record) // it was written from one
		return record
	})
}
