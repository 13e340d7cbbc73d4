package platform

import (
	"context"
	"strings"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/setup"
)

// History lists the changes to the catalog, oldest first.
func (p *Platform) History(ctx context.Context, caller Caller, filter client.HistoryFilter, paging Paging) (*client.Page[client.PastChange], error) {
	cat := p.runtime.Catalog()
	scope, err := caller.narrow(cat, filter.Advertiser)
	if err != nil {
		return nil, err
	}
	where, args := "? IN ('', kind) AND ? IN ('', id)", []any{filter.Kind, filter.ID}
	if scope != setup.Operator {
		tree := Caller{Role: catalog.RoleAdvertiser, Advertiser: string(scope)}.visible(cat)
		where += " AND advertiser IN (?" + strings.Repeat(", ?", len(tree)-1) + ")"
		for _, id := range tree {
			args = append(args, id)
		}
	}
	colleagues := map[string]bool{}
	for _, key := range cat.Keys {
		colleagues["key "+key.ID] = key.Role == catalog.RoleAdvertiser && caller.sees(cat, key.Advertiser)
	}
	var change client.PastChange
	var time int64
	var details string
	return list(ctx, p, listing{
		columns: "time, author, action, kind, id, advertiser, details",
		targets: []any{&time, &change.Author, &change.Action, &change.Kind, &change.ID, &change.Advertiser, &details},
		table:   "changes", where: where, args: args,
	}, paging, func() client.PastChange {
		change.Time, change.Details = instant(time), strings.FieldsFunc(details, func(c rune) bool { return c == '\n' })
		if caller.Role == catalog.RoleAdvertiser && !colleagues[change.Author] {
			change.Author = "operator"
		}
		return change
	})
}
