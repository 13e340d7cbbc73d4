package report

import (
	"context"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/money"
	"github.com/permille/permille/internal/table"
	"github.com/permille/permille/internal/warehouse"
)

// Page selects some of a report's rows. The zero Page is all of them.
type Page struct {
	After []string // the dimensions' cells in the last row of the page before
	Limit int
}

// Run passes each row's cells to visit, sorted by the dimensions. visit must not keep them.
func (q *Query) Run(ctx context.Context, view warehouse.View, page Page, visit func(cells []string) error) error {
	statement, err := q.build(page)
	if err != nil {
		return err
	}
	cells, spans := make([]string, len(q.by)+len(q.metrics)), make([]int64, len(q.by))
	sums := make([]*big.Int, len(statement.sums))
	var targets []any
	for i, dimension := range q.by {
		if targets = append(targets, &cells[i]); dimension.millis != 0 {
			targets[i] = &spans[i]
		}
	}
	for i := range sums {
		targets = append(targets, &sums[i])
	}
	return view.Each(ctx, statement.text, statement.args, targets, func() error {
		for i, dimension := range q.by {
			if dimension.millis != 0 {
				cells[i] = q.formatSpan(dimension, spans[i])
			}
		}
		for i, metric := range q.metrics {
			cells[len(q.by)+i] = metric.format(sums[statement.operands[i][0]], sums[statement.operands[i][1]])
		}
		return visit(cells)
	})
}

// format spells a sum, or a ratio to the nearest millionth. A ratio with nothing to divide by has no value.
func (m Metric) format(total, divisor *big.Int) string {
	if m.per != nil {
		if divisor.Sign() == 0 {
			return ""
		}
		doubled := new(big.Int).Mul(total, big.NewInt(2*m.times))
		total = doubled.Quo(doubled.Add(doubled, divisor), new(big.Int).Lsh(divisor, 1))
	}
	if m.Kind == table.Count {
		return total.String()
	}
	return money.FormatSum(total)
}

type statement struct {
	text     string
	args     []any
	sums     []string
	operands [][2]int // each metric's sum and divisor, among sums
}

// build makes SQL in two levels. The inner one adds up plain columns by type and status,
// so that the metrics' conditions run on a few groups and not on every fact.
func (q *Query) build(page Page) (*statement, error) {
	s := &statement{}
	var keys, inner, groups, nonZero []string
	for i, dimension := range q.by {
		keys = append(keys, fmt.Sprintf("key%d", i))
		inner = append(inner, q.valueSQL(dimension)+" AS "+keys[i])
	}
	groups = slices.Clone(keys)
	add := func(list *[]string, item string) int {
		if !slices.Contains(*list, item) {
			*list = append(*list, item)
		}
		return slices.Index(*list, item)
	}
	addSum := func(total sum) int {
		var terms []string
		for _, column := range total.columns {
			add(&inner, fmt.Sprintf("sum(%s) AS total_%[1]s", column))
			terms = append(terms, "total_"+column)
		}
		term := strings.Join(terms, " + ")
		total.when = strings.ReplaceAll(total.when, inModel, creditIs(q.model))
		for _, column := range []string{"type", "status", "credit"} {
			if strings.Contains(total.when, column) {
				add(&inner, column)
				add(&groups, column)
			}
		}
		if total.when != "" {
			term = fmt.Sprintf("if(%s, %s, 0)", total.when, term)
		}
		return add(&s.sums, fmt.Sprintf("coalesce(sum(%s), 0)", term))
	}
	for _, metric := range q.metrics {
		total := addSum(metric.sum)
		divisor := total
		if metric.per != nil {
			divisor = addSum(*metric.per)
		}
		s.operands = append(s.operands, [2]int{total, divisor})
		nonZero = append(nonZero, fmt.Sprintf("(%s <> 0 AND %s <> 0)", s.sums[total], s.sums[divisor]))
	}

	conditions, err := q.conditions(s, page.After)
	if err != nil {
		return nil, err
	}
	s.text = fmt.Sprintf("SELECT %s FROM (SELECT %s FROM facts%s%s)%s", strings.Join(slices.Concat(keys, s.sums), ", "),
		strings.Join(inner, ", "), clause(" WHERE ", conditions, " AND "), clause(" GROUP BY ", groups, ", "), clause(" GROUP BY ", keys, ", "))
	if keys != nil {
		s.text += clause(" HAVING ", nonZero, " OR ") + clause(" ORDER BY ", keys, ", ")
	}
	if page.Limit > 0 {
		s.text += fmt.Sprintf(" LIMIT %d", page.Limit)
	}
	return s, nil
}

func clause(keyword string, items []string, between string) string {
	if len(items) == 0 {
		return ""
	}
	return keyword + strings.Join(items, between)
}

func (q *Query) valueSQL(dimension Dimension) string {
	if dimension.millis != 0 {
		return q.spanSQL(dimension.millis)
	}
	return quoted(dimension.Name)
}

// conditions returns the terms of the WHERE clause. Users' values go into the arguments, never the text.
func (q *Query) conditions(s *statement, after []string) (terms []string, err error) {
	argument := func(dimension Dimension, value string) string {
		var arg any = value
		if dimension.millis != 0 && err == nil {
			arg, err = q.parseSpan(dimension, value)
		}
		s.args = append(s.args, arg)
		return "?"
	}
	// The plain bounds on time let the database skip files. No zone is a whole day from UTC.
	if q.from != nil {
		terms = append(terms, fmt.Sprintf("time >= %d AND %s >= %d", (*q.from-1).Start(), q.spanSQL(calendar.DayMillis), *q.from))
	}
	if q.to != nil {
		terms = append(terms, fmt.Sprintf("time < %d AND %s <= %d", (*q.to+2).Start(), q.spanSQL(calendar.DayMillis), *q.to))
	}
	for _, f := range q.filters {
		var marks []string
		for _, value := range f.values {
			marks = append(marks, argument(f.dimension, value))
		}
		terms = append(terms, fmt.Sprintf("%s IN (%s)", q.valueSQL(f.dimension), strings.Join(marks, ", ")))
	}
	if after != nil {
		if len(after) != len(q.by) || len(after) == 0 {
			return nil, invalid("the cursor is from another report")
		}
		var values, marks []string
		for i, dimension := range q.by {
			values, marks = append(values, q.valueSQL(dimension)), append(marks, argument(dimension, after[i]))
		}
		terms = append(terms, fmt.Sprintf("(%s) > (%s)", strings.Join(values, ", "), strings.Join(marks, ", ")))
	}
	return terms, err
}
