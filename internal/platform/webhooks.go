package platform

import (
	"cmp"
	"context"
	"slices"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/ledger"
	"github.com/permille/permille/internal/notify"
	"github.com/permille/permille/internal/setup"
)

const maxWebhooks = 10 // of one owner

// webhook names one of the caller's, or of an advertiser that it may see.
func (c Caller) webhook(cat *catalog.Catalog, advertiser, id string) (w *catalog.Webhook, err error) {
	if w = (&catalog.Webhook{ID: id, Advertiser: cmp.Or(advertiser, c.Advertiser)}); w.Advertiser != "" {
		_, err = c.advertiser(cat, w.Advertiser)
	}
	return w, err
}

// SetWebhook saves one, in place of any that its owner has under that id.
func (p *Platform) SetWebhook(ctx context.Context, caller Caller, request client.Webhook) (*client.Webhook, error) {
	w, err := caller.webhook(p.runtime.Catalog(), request.Advertiser, request.ID)
	if err != nil {
		return nil, err
	}
	if w.To, w.Events = catalog.Destination(request.To), slices.Compact(slices.Sorted(slices.Values(request.Events))); w.Events == nil {
		w.Events = ledger.NoticeEvents
	}
	if err := setup.CheckID(w.ID); err != nil {
		return nil, fault.New(fault.InvalidRequest, "the webhook's id %v", err)
	} else if w.To.Kind == notify.Email {
		return nil, fault.New(fault.InvalidRequest, "the kind of a webhook is %s, %s or %s", notify.Webhook, notify.Slack, notify.WeCom)
	} else if err := notify.Check(w.To, reachOf(w.Advertiser)); err != nil {
		return nil, fault.New(fault.InvalidRequest, "%v", err)
	}
	err = p.amend(ctx, caller.Name, func(cat *catalog.Catalog) (*catalog.Change, error) {
		others := slices.DeleteFunc(cat.WebhooksFor(w.Advertiser), func(other *catalog.Webhook) bool { return other.Advertiser != w.Advertiser })
		if old := cat.Webhooks[w.Key()]; old != nil {
			w.Created = old.Created
			return changeOfWebhook(w, "update"), nil
		} else if len(others) >= maxWebhooks {
			return nil, fault.New(fault.TooLarge, "one owner may have %d webhooks; delete one first", maxWebhooks)
		}
		w.Created = p.now().UnixMilli()
		return changeOfWebhook(w, "create"), nil
	})
	return new(showWebhook(w)), err
}

func changeOfWebhook(w *catalog.Webhook, action string) *catalog.Change {
	step := catalog.Step{Action: action, Kind: "webhook", ID: w.ID, Advertiser: w.Advertiser, Details: []string{"to: " + notify.Name(w.To)}}
	return &catalog.Change{Webhooks: []*catalog.Webhook{w}, Steps: []catalog.Step{step}}
}

// DeleteWebhook deletes one. What has not reached it yet never will.
func (p *Platform) DeleteWebhook(ctx context.Context, caller Caller, advertiser, id string) (*client.Webhook, error) {
	w, err := caller.webhook(p.runtime.Catalog(), advertiser, id)
	if err != nil {
		return nil, err
	}
	err = p.amend(ctx, caller.Name, func(cat *catalog.Catalog) (*catalog.Change, error) {
		if cat.Webhooks[w.Key()] == nil {
			return nil, errUnknown("webhook", id)
		}
		*w = *cat.Webhooks[w.Key()]
		w.Deleted = true
		change := changeOfWebhook(w, "delete")
		for _, call := range cat.Calls {
			if call.Advertiser == w.Advertiser && call.Webhook == w.ID {
				change.Calls = append(change.Calls, ended(call))
			}
		}
		return change, nil
	})
	return new(showWebhook(w)), err
}

// Webhooks lists them by owner and id.
func (p *Platform) Webhooks(caller Caller, advertiser string, paging Paging) (*client.Page[client.Webhook], error) {
	cat := p.runtime.Catalog()
	scope, err := caller.narrow(cat, advertiser)
	if err != nil {
		return nil, err
	}
	return pageOf(cat.Webhooks, paging, func(w *catalog.Webhook) bool { return scope.Holds(cat, w.Advertiser) }, showWebhook)
}

func showWebhook(w *catalog.Webhook) client.Webhook {
	return client.Webhook{ID: w.ID, Advertiser: w.Advertiser, To: showDestination(w.To), Events: w.Events}
}
