package report

import (
	"context"
	"math/big"
	"slices"
	"strings"

	"github.com/permille/permille/internal/warehouse"
)

// The leaders' cells go into a query, so there may be only so many.
const (
	maxLeaders     = 2000
	maxLeaderBytes = 128 << 10
)

// leaders returns a page of the largest of many groups, or nil if that takes the whole statement.
// It finds them by the sum that they are sorted by, and then adds up the other terms for them alone.
func (s *statement) leaders(ctx context.Context, view warehouse.View, page Page) (leaders []group, err error) {
	by, found := s.leadingColumn()
	_, limit, _ := s.cut(page)
	if !found || limit == 0 || limit > maxLeaders {
		return nil, nil
	}
	ranking, lead, bytes := *s.Query, term{by.metric.sum, by.periods[0]}, 0
	ranking.columns, ranking.order = []column{by}, []ordering{{len(s.by), true}}
	err = ranking.newStatement().run(ctx, view, page, func(g group) error {
		if g.sums[0].Sign() > 0 { // a group that the ranking leaves out has zero, and so comes later
			sums := slices.Repeat([]*big.Int{new(big.Int)}, len(s.terms))
			sums[slices.Index(s.terms, lead)] = new(big.Int).Set(g.sums[0])
			leaders, bytes = append(leaders, group{slices.Clone(g.keys), sums}), bytes+len(g.name())
		}
		return nil
	})
	if err != nil || len(leaders) < limit || bytes > maxLeaderBytes {
		return nil, err
	}
	return leaders, s.complete(ctx, view, leaders, lead)
}

// leadingColumn returns the one plain sum that many groups are sorted by, largest first, if other terms would cost more.
func (s *statement) leadingColumn() (_ column, found bool) {
	runs := func(t term) bool { return t.source == newUsersEver }
	if !s.many || len(s.terms) < 2 || len(s.order) != 1 || !s.order[0].descending || s.order[0].column < len(s.by) || slices.ContainsFunc(s.terms, runs) {
		return column{}, false
	}
	c := s.columns[s.order[0].column-len(s.by)]
	return c, c.metric.per == nil && len(c.periods) == 1
}

// complete gives some groups all their terms but the one that they have.
func (s *statement) complete(ctx context.Context, view warehouse.View, groups []group, had term) error {
	narrow, named := *s.Query, map[string]group{}
	narrow.columns, narrow.order, narrow.top, narrow.filters = nil, nil, 0, slices.Clone(s.filters)
	for i, dimension := range s.by {
		var values []string
		for _, g := range groups {
			values, named[g.name()] = append(values, g.keys[i]), g
		}
		narrow.filters = append(narrow.filters, filter{dimension, slices.Compact(slices.Sorted(slices.Values(values)))})
	}
	rest := narrow.newStatement()
	rest.terms, rest.many = slices.DeleteFunc(slices.Clone(s.terms), func(t term) bool { return t == had }), true
	return rest.run(ctx, view, Page{}, func(g group) error {
		if wanted, is := named[g.name()]; is {
			for i, t := range rest.terms {
				wanted.sums[slices.Index(s.terms, t)] = new(big.Int).Set(g.sums[i])
			}
		}
		return nil
	})
}

func (g group) name() string { return strings.Join(g.keys, "\xff") } // no text has that byte
