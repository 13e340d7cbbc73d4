package platform

import (
	"context"
	"strings"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/books"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/setup"
)

// History lists the changes to the catalog, oldest first.
func (p *Platform) History(ctx context.Context, caller Caller, filter client.HistoryFilter, paging Paging) (*client.Page[client.PastChange], error) {
	cat := p.runtime.Catalog()
	colleagues := map[string]bool{}
	for _, key := range cat.Keys {
		colleagues["key "+key.ID] = key.Role == catalog.RoleAdvertiser && caller.sees(cat, key.Advertiser)
	}
	var change client.PastChange
	var time int64
	var details string
	l := listing{
		columns: "time, author, action, kind, id, advertiser, details",
		targets: []any{&time, &change.Author, &change.Action, &change.Kind, &change.ID, &change.Advertiser, &details},
		table:   "changes", where: "kind NOT IN (?, ?) AND ? IN ('', kind) AND ? IN ('', id)", args: []any{deliveryKind, books.InvoiceKind, filter.Kind, filter.ID},
	}
	if err := l.narrow(cat, caller, filter.Advertiser); err != nil {
		return nil, err
	}
	return list(ctx, p, l, paging, func() client.PastChange {
		change.Time, change.Details = instant(time), strings.FieldsFunc(details, func(c rune) bool { return c == '\n' })
		if caller.Role == catalog.RoleAdvertiser && !colleagues[change.Author] {
			change.Author = "operator"
		}
		return change
	})
}

// narrow keeps the rows of an advertiser's tree, or all that the caller may see.
func (l *listing) narrow(cat *catalog.Catalog, caller Caller, advertiser string) error {
	scope, err := caller.narrow(cat, advertiser)
	if err != nil || scope == setup.Operator {
		return err
	}
	tree := Caller{Role: catalog.RoleAdvertiser, Advertiser: string(scope)}.visible(cat)
	l.where += " AND advertiser IN (?" + strings.Repeat(", ?", len(tree)-1) + ")"
	for _, id := range tree {
		l.args = append(l.args, id)
	}
	return nil
}
