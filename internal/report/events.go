package report

import (
	"context"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/permille/permille/internal/table"
	"github.com/permille/permille/internal/warehouse"
)

// Part is what one event adds to a figure, with all its corrections and all that is derived from it.
type Part struct {
	Seq     int64
	Amount  string
	Divisor string // only for a ratio
}

// Parts opens the figure of a report that has one metric and no dimensions. It returns the first parts after a seq.
func (q *Query) Parts(ctx context.Context, view warehouse.View, after int64, limit int) (parts []Part, err error) {
	raw := *q
	raw.raw = true
	sums := q.metrics[0].sums()
	for more := true; more && len(parts) < limit; {
		// Finding where a run of facts ends is cheap, and bounds what is added up.
		var last, facts int64
		s := raw.newStatement()
		text := fmt.Sprintf("SELECT coalesce(max(seq), 0), CAST(count(*) AS BIGINT) FROM (SELECT seq FROM (%s) ORDER BY seq LIMIT %d)",
			s.shares(fmt.Sprint("seq > ", after)), factsAtOnce)
		if err := view.Each(ctx, text, s.args, []any{&last, &facts}, func() error { return nil }); err != nil || facts == 0 {
			return parts, err
		}
		var seq int64
		var amount, divisor *big.Int
		s = raw.newStatement()
		text = fmt.Sprintf("SELECT seq, sum(amount), sum(divisor) FROM (%s) GROUP BY seq HAVING sum(amount) <> 0 OR sum(divisor) <> 0 ORDER BY seq LIMIT %d",
			s.shares(fmt.Sprintf("seq > %d AND seq <= %d", after, last)), limit-len(parts))
		err = view.Each(ctx, text, s.args, []any{&seq, &amount, &divisor}, func() error {
			if parts = append(parts, Part{Seq: seq, Amount: sums[0].format(amount)}); len(sums) == 2 {
				parts[len(parts)-1].Divisor = sums[1].format(divisor)
			}
			return nil
		})
		after, more = last, err == nil && facts == factsAtOnce
	}
	return parts, err
}

const factsAtOnce = 20_000

// shares returns the SQL for what each of some facts adds to the metric's sum and divisor. A count of people has each of their events.
func (s *statement) shares(within string) string {
	var branches []string
	for _, r := range s.readings() {
		values := []string{"0", "0"}
		for i, sum := range s.metrics[0].sums() {
			if sum.source == r.source {
				values[i] = fmt.Sprintf("if(%s, %s, 0)", clause("", []string{"true", s.condition(sum)}, " AND "), sum.columns)
			}
		}
		branches = append(branches, fmt.Sprintf("SELECT seq, %s AS amount, %s AS divisor FROM %s AND %s AND (%[1]s <> 0 OR %[2]s <> 0)",
			values[0], values[1], s.rows(r), within))
	}
	return strings.Join(branches, " UNION ALL ")
}

// format spells some of a sum: a count whole, and money or shares of conversions as a decimal.
func (s sum) format(amount *big.Int) string {
	if slices.Contains([]string{"sign", "quantity"}, s.columns) && !strings.Contains(s.when, inModel) {
		return formatSum(table.Count, amount)
	}
	return formatSum(table.Number, amount)
}
