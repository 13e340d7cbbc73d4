package platform

import (
	"context"
	"fmt"
	"strconv"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/warehouse"
)

// listing is a query whose rows are the items of a list, in the order of their seq.
type listing struct {
	columns, table, where string
	args, targets         []any
}

// list returns a page of a listing. item makes an item from the targets.
func list[Item any](ctx context.Context, p *Platform, l listing, paging Paging, item func() Item) (*client.Page[Item], error) {
	view, err := p.view(ctx)
	if err != nil {
		return nil, err
	}
	defer view.Close()
	return listIn(ctx, view, l, paging, item)
}

func listIn[Item any](ctx context.Context, view warehouse.View, l listing, paging Paging, item func() Item) (*client.Page[Item], error) {
	last, err := after[int64](paging)
	if err != nil {
		return nil, err
	}
	var seq int64
	page := newPager[Item](paging)
	query := fmt.Sprintf("SELECT %s, seq FROM %s WHERE %s AND seq > ? ORDER BY seq LIMIT %d", l.columns, l.table, l.where, paging.Limit+1)
	err = view.Each(ctx, query, append(l.args, last), append(l.targets, &seq), func() error { return page.add(item(), seq) })
	return &page.Page, err
}

// Journal lists an advertiser's postings, or everyone's.
func (p *Platform) Journal(ctx context.Context, caller Caller, advertiser string, paging Paging) (*client.Page[client.Posting], error) {
	if advertiser == "" {
		advertiser = caller.Advertiser
	} else if _, err := caller.advertiser(p.runtime.Catalog(), advertiser); err != nil {
		return nil, err
	}
	var posting client.Posting
	var entry, time, day, amount int64
	return list(ctx, p, listing{
		columns: "entry, time, day, amount, kind, advertiser, account, campaign, ref, author, activity, reason",
		targets: []any{
			&entry, &time, &day, &amount, &posting.Kind, &posting.Advertiser, &posting.Account, &posting.Campaign, &posting.Ref, &posting.Author,
			&posting.Activity, &posting.Reason,
		},
		table: "journal", where: "? IN ('', advertiser)", args: []any{advertiser},
	}, paging, func() client.Posting {
		posting.Entry, posting.Time, posting.Day, posting.Amount = strconv.FormatInt(entry, 10), instant(time), calendar.Day(day).String(), decimal(amount)
		if caller.Role == catalog.RoleAdvertiser {
			posting.Author = ""
		}
		return posting
	})
}
