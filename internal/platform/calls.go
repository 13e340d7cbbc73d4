package platform

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/ledger"
	"github.com/permille/permille/internal/notify"
	"github.com/permille/permille/internal/state"
)

// A claim's calls all end within tryTime, even if no webhook answers.
const callsClaimed, callsAtOnce = 256, 16

// CallWebhooks makes calls of the ledger's new notices, and tries each call whose time has come. Any number of nodes
// may do so at once: only one of them can make the change to the catalog that takes a notice, or claims a call.
func (p *Platform) CallWebhooks(ctx context.Context) (err error) {
	for more := p.runtime.Leads() && len(p.runtime.Catalog().Webhooks) > 0; more && err == nil; {
		var taken bool
		var claimed []*catalog.Call
		if taken, err = p.takeNotices(ctx); err == nil {
			claimed, err = p.claimCalls(ctx)
		}
		if err == nil && claimed != nil {
			err = p.makeCalls(ctx, claimed)
		}
		more = taken || len(claimed) == callsClaimed
	}
	return err
}

// noticed returns a copy of how many of each shard's notices have been taken.
func noticed(cat *catalog.Catalog) *[state.Shards]int64 {
	return new(*cmp.Or(cat.Upkeep.Noticed, new([state.Shards]int64)))
}

func (p *Platform) takeNotices(ctx context.Context) (found bool, err error) {
	query := ledger.Query{NoticesAfter: map[state.Shard]int64{}}
	for shard, count := range noticed(p.runtime.Catalog()) {
		query.NoticesAfter[state.Shard(shard)] = count
	}
	standing, err := p.read(ctx, query)
	if err != nil || standing.Notices == nil {
		return false, err
	}
	return true, p.amend(ctx, scheduler, func(cat *catalog.Catalog) (*catalog.Change, error) {
		change, number := &catalog.Change{Upkeep: new(*cat.Upkeep)}, 0
		change.Upkeep.Noticed = noticed(cat)
		for _, n := range standing.Notices {
			if n.Number != change.Upkeep.Noticed[n.Shard]+1 { // another node was first
				continue
			}
			change.Upkeep.Noticed[n.Shard]++
			encoded, _ := json.Marshal(n) // it holds only texts and numbers
			for _, w := range cat.WebhooksFor(n.Advertiser) {
				if slices.Contains(w.Events, n.Event) && n.Time >= w.Created-time.Minute.Milliseconds() { // clocks differ
					for number++; cat.Calls[number] != nil; {
						number++
					}
					change.Calls = append(change.Calls, &catalog.Call{
						Delivery: catalog.Delivery{ID: newID(), Due: n.Time}, Number: number, Webhook: w.ID, Advertiser: w.Advertiser, Notice: encoded,
					})
				}
			}
		}
		return change, nil
	})
}

func ended(call *catalog.Call) *catalog.Call {
	return &catalog.Call{Number: call.Number, Ended: true}
}

func (p *Platform) claimCalls(ctx context.Context) (claimed []*catalog.Call, err error) {
	err = p.amend(ctx, scheduler, func(cat *catalog.Catalog) (*catalog.Change, error) {
		now, change := p.now().UnixMilli(), &catalog.Change{}
		due := slices.DeleteFunc(slices.Collect(maps.Values(cat.Calls)), func(call *catalog.Call) bool { return call.NextTry > now })
		slices.SortFunc(due, func(a, b *catalog.Call) int { return cmp.Or(cmp.Compare(a.Tries, b.Tries), cmp.Compare(a.Due, b.Due)) })
		claimed = nil
		for _, call := range due[:min(len(due), callsClaimed)] {
			call = new(*call)
			if call.To = cat.Webhooks[(&catalog.Webhook{ID: call.Webhook, Advertiser: call.Advertiser}).Key()].To; call.Tries > len(retryWaits) {
				p.recordCall(change, call, client.DeliveryFailed, lastTryCut)
				call = ended(call)
			} else {
				call.Tries, call.NextTry, claimed = call.Tries+1, now+claimTime.Milliseconds(), append(claimed, call)
			}
			change.Calls = append(change.Calls, call)
		}
		if change.Calls == nil {
			return nil, nil
		}
		return change, nil
	})
	return claimed, err
}

// makeCalls makes a try at each, and records it.
func (p *Platform) makeCalls(ctx context.Context, calls []*catalog.Call) (err error) {
	trying, cutShort := forTrying(ctx)
	defer cutShort()
	var sends errgroup.Group
	sends.SetLimit(callsAtOnce)
	failures, currency := make([]error, len(calls)), p.runtime.Catalog().Settings.Currency
	for i, call := range calls {
		sends.Go(func() error {
			failures[i] = p.sender.Send(trying, call.To, reachOf(call.Advertiser), messageOf(call, currency))
			return nil
		})
	}
	_ = sends.Wait()
	for i, failure := range failures {
		if failure != nil {
			slog.Warn("a webhook was not reached", "webhook", calls[i].Webhook, "advertiser", calls[i].Advertiser, "delivery", calls[i].ID, "cause", failure)
		}
	}
	return keepRecording(ctx, func(ctx context.Context) error {
		return p.amend(ctx, scheduler, func(cat *catalog.Catalog) (*catalog.Change, error) {
			change := &catalog.Change{}
			for i, call := range calls {
				outcome, cause := outcomeOf(failures[i])
				if pending := cat.Calls[call.Number]; pending != nil && pending.ID == call.ID { // else its webhook was deleted meanwhile
					if pending = new(*pending); p.retries(&pending.Delivery, call.Delivery, failures[i]) {
						outcome = client.DeliveryRetrying
					} else {
						pending = ended(call)
					}
					change.Calls = append(change.Calls, pending)
				}
				p.recordCall(change, call, outcome, cause)
			}
			return change, nil
		})
	})
}

func (p *Platform) recordCall(change *catalog.Change, call *catalog.Call, outcome, cause string) {
	p.record(change, &catalog.SavedReport{ID: client.WebhookPrefix + call.Webhook, Advertiser: call.Advertiser}, call.Delivery, outcome, cause)
}

func messageOf(call *catalog.Call, currency string) *notify.Message {
	var n ledger.Notice
	_ = json.Unmarshal(call.Notice, &n) // it was written from one
	m := &notify.Message{ID: call.ID, Fields: map[string]any{"event": n.Event, "time": instant(n.Time), "advertiser": n.Advertiser, "currency": currency}}
	switch limit, left := decimal(n.Limit), decimal(n.Left); n.Event {
	case ledger.LowBalance:
		m.Title, m.Note = "Low balance: "+n.Advertiser, fmt.Sprintf("It has %s %s left to spend, which is under %s.", left, currency, limit)
		m.Fields["available"], m.Fields["low_balance"] = left, limit
	case ledger.ChargeFailed:
		m.Title, m.Note = "Charge failed: "+n.Advertiser, "It had too little money to pay for a valid event in full."
	case ledger.BudgetReached:
		campaign, group, activity := n.Of.Parts()
		m.Title = "Budget reached: " + n.Advertiser
		m.Note = fmt.Sprintf("The %s has spent its %s budget of %s %s.", n.Of.Label(), n.Period, limit, currency)
		maps.Copy(m.Fields, map[string]any{"level": n.Of.Tier.String(), "campaign": campaign, "group": group, "activity": activity, "period": n.Period.String(), "budget": limit})
		if n.Period != ledger.Total {
			m.Fields["day"] = n.Day.String()
		}
	}
	return m
}
