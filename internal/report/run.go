package report

import (
	"context"
	"errors"
	"math/big"
	"slices"

	"github.com/permille/permille/internal/warehouse"
)

// Page selects some of a report's rows. The zero Page is all of them.
type Page struct {
	After []string `json:"after"` // the dimensions' cells in the last row of the page before
	Skip  int      `json:"skip"`  // how many rows came before. A sorted report goes by this
	Limit int      `json:"-"`
}

// Run passes each row's cells to visit, in order. visit must not keep them.
func (q *Query) Run(ctx context.Context, view warehouse.View, page Page, visit func(cells []string) error) error {
	s, cells := q.newStatement(), make([]string, len(q.by)+len(q.columns))
	show := func(g group) error {
		valueOf := func(t term) *big.Int { return g.sums[slices.Index(s.terms, t)] }
		copy(cells, g.keys)
		for i, c := range q.columns {
			cells[len(q.by)+i] = c.format(valueOf)
		}
		return visit(cells)
	}
	leaders, err := s.leaders(ctx, view, page)
	if err == nil && leaders == nil {
		return s.run(ctx, view, page, show)
	}
	for i := 0; i < len(leaders) && err == nil; i++ {
		err = show(leaders[i])
	}
	return err
}

// group is a row of a statement: its dimensions' cells, and its terms.
type group struct {
	keys []string
	sums []*big.Int
}

// run passes on each group. visit must not keep its slices.
func (s *statement) run(ctx context.Context, view warehouse.View, page Page, visit func(group) error) error {
	if tallier, can := view.(warehouse.Tallier); can && slices.ContainsFunc(s.terms, func(t term) bool { return t.people }) {
		tallied := *s
		tallied.tally = true
		if err := tallied.ask(ctx, tallier.EachWithTally, page, visit); !errors.Is(err, warehouse.ErrTally) {
			return err
		}
	}
	return s.ask(ctx, view.Each, page, visit)
}

func (s *statement) ask(ctx context.Context, each func(context.Context, string, []any, []any, func() error) error, page Page, visit func(group) error) error {
	text := s.text(page)
	if s.err != nil {
		return s.err
	}
	g, spans := group{make([]string, len(s.by)), make([]*big.Int, len(s.terms))}, make([]int64, len(s.by))
	var targets []any
	for i, dimension := range s.by {
		if targets = append(targets, &g.keys[i]); dimension.millis != 0 {
			targets[i] = &spans[i]
		}
	}
	for i := range g.sums {
		targets = append(targets, &g.sums[i])
	}
	return each(ctx, text, s.args, targets, func() error {
		for i, dimension := range s.by {
			if dimension.millis != 0 {
				g.keys[i] = s.formatSpan(dimension, spans[i])
			}
		}
		return visit(g)
	})
}

// Totals returns the metrics' cells over all the rows, also those past the top ones.
func (q *Query) Totals(ctx context.Context, view warehouse.View) (totals []string, err error) {
	whole := *q
	whole.by, whole.order, whole.top = nil, nil, 0
	err = whole.Run(ctx, view, Page{}, func(cells []string) error { totals = slices.Clone(cells); return nil })
	return totals, err
}
