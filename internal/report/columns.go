package report

import (
	"cmp"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/money"
	"github.com/permille/permille/internal/table"
)

// term is a sum over a period.
type term struct {
	sum
	back period
}

// column is a metric in one period, or its change from the second of two to the first.
type column struct {
	table.Column
	metric  Metric
	periods []period
}

// layOut gives each metric its columns.
func (q *Query) layOut(compare bool) error {
	if compare && (q.from == nil || q.to == nil) {
		return invalid("a comparison needs both from and to, to know the days before")
	}
	for _, m := range q.metrics {
		if q.columns = append(q.columns, column{table.Column{Name: m.Name, Kind: m.Kind}, m, []period{0}}); compare {
			back := period(*q.to - *q.from + 1)
			q.columns = append(q.columns, column{table.Column{Name: m.Name + "_before", Kind: m.Kind}, m, []period{back}},
				column{table.Column{Name: m.Name + "_change", Kind: table.Ratio}, m, []period{0, back}})
		}
	}
	return nil
}

// Columns are the dimensions and then the metrics.
func (q *Query) Columns() (columns []table.Column) {
	for _, dimension := range q.by {
		columns = append(columns, table.Column{Name: dimension.Name, Kind: table.Text})
	}
	for _, c := range q.columns {
		columns = append(columns, c.Column)
	}
	return columns
}

// format spells a cell, to the nearest millionth. A ratio with nothing to divide by has no value.
func (c column) format(valueOf func(term) *big.Int) string {
	m := c.metric
	if m.per == nil && len(c.periods) == 1 {
		return formatSum(m.Kind, valueOf(term{m.sum, c.periods[0]}))
	}
	var values [2]big.Rat
	for i, back := range c.periods {
		if m.per == nil {
			values[i].SetInt(valueOf(term{m.sum, back}))
		} else if divisor := valueOf(term{*m.per, back}); divisor.Sign() != 0 {
			values[i].SetFrac(new(big.Int).Mul(valueOf(term{m.sum, back}), big.NewInt(m.times)), divisor)
		} else {
			return ""
		}
	}
	value, before := &values[0], &values[1]
	if len(c.periods) == 2 {
		if before.Sign() == 0 {
			return ""
		}
		value.Mul(value.Quo(value.Sub(value, before), before), big.NewRat(million, 1))
	}
	nearest, _ := new(big.Int).SetString(value.FloatString(0), 10)
	return money.FormatSum(nearest)
}

func formatSum(kind table.Kind, total *big.Int) string {
	if kind == table.Count {
		return total.String()
	}
	return money.FormatSum(total)
}

// sortSQL returns a value that sorts as the column does.
func (c column) sortSQL(nameOf func(term) string) string {
	value := func(back period) string {
		if c.metric.per == nil {
			return nameOf(term{c.metric.sum, back})
		}
		return quotient(nameOf(term{c.metric.sum, back}), nameOf(term{*c.metric.per, back}))
	}
	if len(c.periods) == 2 {
		return quotient(value(c.periods[0]), value(c.periods[1]))
	}
	return value(c.periods[0])
}

func quotient(a, b string) string {
	return fmt.Sprintf("(%s / nullif(%s, 0))", a, b)
}

// ordering is a place among the Columns, and a direction.
type ordering struct {
	column     int
	descending bool
}

// arrange reads the order of the rows. Unless told, a metric has its largest first.
func (q *Query) arrange(sort []string, top int) error {
	var names []string
	for _, c := range q.Columns() {
		names = append(names, c.Name)
	}
	if q.top = top; top < 0 {
		return invalid("top is %d; it must be at least 1", top)
	} else if top > 0 && len(sort) == 0 {
		sort = names[len(q.by):][:1]
	}
	for _, text := range sort {
		name, direction, _ := strings.Cut(strings.ToLower(strings.TrimSpace(text)), ":")
		at := slices.Index(names, name)
		switch {
		case at < 0:
			return invalid("%s to sort by (this report has %s)", fault.Unknown("column", name, names), strings.Join(names, ", "))
		case cmp.Or(direction, "asc") != "asc" && direction != "desc":
			return invalid("the order of %s is %s; it must be asc or desc", name, fault.Quote(direction))
		case slices.ContainsFunc(q.order, func(o ordering) bool { return o.column == at }):
			return invalid("the report is sorted by %s twice", name)
		}
		q.order = append(q.order, ordering{at, direction == "desc" || direction == "" && at >= len(q.by)})
	}
	return nil
}
