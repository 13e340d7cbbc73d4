package platform

import (
	"context"
	"fmt"
	"maps"
	"math/big"
	"slices"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/money"
	"github.com/permille/permille/internal/settle"
	"github.com/permille/permille/internal/warehouse"
)

// Settle works out what channels are owed, and perhaps approves it: all that it lists, or none.
func (p *Platform) Settle(ctx context.Context, caller Caller, request client.SettleRequest) (*client.Settled, error) {
	days, err := calendar.ParseDays(request.Period)
	if err != nil {
		return nil, fault.New(fault.InvalidRequest, "%v", err)
	}
	cat, now := p.runtime.Catalog(), p.now().UnixMilli()
	terms, err := termsOf(cat, request.Channels, days)
	if err != nil {
		return nil, err
	}
	figured, err := inView(ctx, p, func(ctx context.Context, view warehouse.View) (*[]*catalog.Settlement, error) {
		settlements, err := settle.Figure(ctx, view, cat, terms, days, now)
		return &settlements, err
	})
	if err != nil {
		return nil, err
	} else if !request.Approve {
		return showSettled(cat, *figured, now), nil
	}
	err = p.amend(ctx, caller.Name, func(cat *catalog.Catalog) (*catalog.Change, error) {
		shown, change := showSettled(cat, *figured, now), &catalog.Change{}
		for i, item := range shown.Items {
			if item.Status == settle.Ready {
				approved := *(*figured)[i]
				approved.At, approved.Author = now, caller.Name
				change.Settlements = append(change.Settlements, &approved)
				change.Steps = append(change.Steps, catalog.Step{Action: "approve", Kind: "settlement", ID: item.Channel, Details: []string{fmt.Sprintf("%s: %s", days, item.Owed)}})
			} else if item.Status != settle.Approved {
				return nil, fault.New(fault.NotAllowed, "%s cannot be approved, and so none was: %s", item.Channel, item.Note)
			}
		}
		if err := expect(request.Expect, shown.Owed); err != nil || change.Settlements == nil {
			return nil, err
		}
		return change, nil
	})
	return showSettled(p.runtime.Catalog(), *figured, now), err
}

// approvedFor returns a channel's settlement for just these days, if it has one.
func approvedFor(cat *catalog.Catalog, channel string, days calendar.Days) *catalog.Settlement {
	if s := cat.Settlements[(&catalog.Settlement{Terms: catalog.Channel{ID: channel}, Days: days}).Key()]; s != nil && s.Days == days {
		return s
	}
	return nil
}

// termsOf returns the terms of some channels, or of all. For days that have been approved, they are those of that time.
func termsOf(cat *catalog.Catalog, channels []string, days calendar.Days) (terms []catalog.Channel, _ error) {
	named := len(channels) > 0
	if !named {
		channels = slices.Collect(maps.Keys(cat.Channels))
	}
	for _, id := range slices.Compact(slices.Sorted(slices.Values(channels))) {
		channel, err := find("channel", id, cat.Channels)
		switch approved := approvedFor(cat, id, days); {
		case err != nil:
			return nil, err
		case approved != nil:
			terms = append(terms, approved.Terms)
		case channel.Pays != "":
			terms = append(terms, *channel)
		case named:
			return nil, fault.New(fault.NotAllowed, "the channel %s no longer has terms", id)
		}
	}
	if terms == nil {
		return nil, fault.New(fault.NotAllowed, "no channel has terms; give them under channels in the setup file")
	}
	return terms, nil
}

func showSettled(cat *catalog.Catalog, figured []*catalog.Settlement, now int64) *client.Settled {
	var result client.Settled
	var total big.Int
	for _, s := range figured {
		item, owed := settle.Show(cat, s), s.Owed()
		if approved := approvedFor(cat, s.Terms.ID, s.Days); approved == nil {
			item.Status, item.Note = settle.Status(cat, s, now)
		} else if today := item.Owed; approved.Owed() != owed {
			item, owed = settle.Show(cat, approved), approved.Owed()
			item.OwedNow = today
		} else {
			item = settle.Show(cat, approved)
		}
		result.Items = append(result.Items, item)
		total.Add(&total, big.NewInt(int64(owed)))
	}
	result.Owed = money.Currency(cat.Settings.Currency).FormatSum(&total)
	return &result
}

// Settlements lists those that were approved, oldest first.
func (p *Platform) Settlements(channel string, paging Paging) (*client.Page[client.Settlement], error) {
	cat := p.runtime.Catalog()
	if _, err := find("channel", channel, cat.Channels); err != nil && channel != "" {
		return nil, err
	}
	return pageOf(cat.Settlements, paging, func(s *catalog.Settlement) bool { return channel == "" || s.Terms.ID == channel },
		func(s *catalog.Settlement) client.Settlement { return settle.Show(cat, s) })
}
