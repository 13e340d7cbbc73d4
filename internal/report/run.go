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
	tallier, can := view.(warehouse.Tallier)
	if s := q.newStatement(); can && slices.ContainsFunc(s.terms, func(t term) bool { return t.people }) {
		s.tally = true
		if err := s.run(ctx, tallier.EachWithTally, page, visit); !errors.Is(err, warehouse.ErrTally) {
			return err
		}
	}
	return q.newStatement().run(ctx, view.Each, page, visit)
}

func (s *statement) run(ctx context.Context, each func(context.Context, string, []any, []any, func() error) error, page Page, visit func([]string) error) error {
	q := s.Query
	text := s.text(page)
	if s.err != nil {
		return s.err
	}
	cells, spans, sums := make([]string, len(q.by)+len(q.columns)), make([]int64, len(q.by)), make([]*big.Int, len(s.terms))
	var targets []any
	for i, dimension := range q.by {
		if targets = append(targets, &cells[i]); dimension.millis != 0 {
			targets[i] = &spans[i]
		}
	}
	for i := range sums {
		targets = append(targets, &sums[i])
	}
	valueOf := func(t term) *big.Int { return sums[slices.Index(s.terms, t)] }
	return each(ctx, text, s.args, targets, func() error {
		for i, dimension := range q.by {
			if dimension.millis != 0 {
				cells[i] = q.formatSpan(dimension, spans[i])
			}
		}
		for i, c := range q.columns {
			cells[len(q.by)+i] = c.format(valueOf)
		}
		return visit(cells)
	})
}

// Totals returns the metrics' cells over all the rows, also those past the top ones.
func (q *Query) Totals(ctx context.Context, view warehouse.View) (totals []string, err error) {
	whole := *q
	whole.by, whole.order, whole.top = nil, nil, 0
	err = whole.Run(ctx, view, Page{}, func(cells []string) error { totals = slices.Clone(cells); return nil })
	return totals, err
}
