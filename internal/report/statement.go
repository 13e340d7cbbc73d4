package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/permille/permille/internal/warehouse"
)

// statement is a report as SQL. It has a branch for each piece of each source and period, and adds the branches up.
// Users' values go into its arguments, never its text.
type statement struct {
	*Query
	terms []term
	keys  []string
	args  []any
	err   error
	tally bool // people are counted by warehouse.Tally
	many  bool // it may have many groups
}

func (q *Query) newStatement() *statement {
	s := &statement{Query: q, many: q.hasManyRows()}
	for i := range q.by {
		s.keys = append(s.keys, fmt.Sprint("key", i))
	}
	for _, c := range q.columns {
		for _, back := range c.periods {
			for _, sum := range c.metric.sums() {
				s.terms = addNew(s.terms, term{sum, back})
			}
		}
	}
	return s
}

func addNew[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

func (s *statement) nameOf(t term) string { return fmt.Sprint("sum", slices.Index(s.terms, t)) }

// earlier stands for the span of time of all that a running total counts before the report's first day.
const earlier = -1 << 62

// text returns the SQL for a page. Its rows have the keys and then the terms.
func (s *statement) text(page Page) string {
	var sums, shown, spans, others, nonZero, conditions []string
	for i, dimension := range s.by {
		if dimension.millis != 0 {
			spans = append(spans, s.keys[i])
		} else {
			others = append(others, s.keys[i])
		}
	}
	for i, t := range s.terms {
		sums = append(sums, fmt.Sprintf("coalesce(sum(part%d), 0) AS own%[1]d", i))
		value := fmt.Sprint("own", i)
		if t.source == newUsersEver && spans != nil {
			value = fmt.Sprintf("sum(%s) OVER (%s%s)", value, clause("PARTITION BY ", others, ", "), clause(" ORDER BY ", spans, ", "))
			conditions = addNew(conditions, fmt.Sprint(spans[0], " <> ", earlier))
		}
		shown = append(shown, value+" AS "+s.nameOf(t))
	}
	for _, c := range s.columns {
		var operands []string
		for _, sum := range c.metric.sums() {
			operands = append(operands, fmt.Sprintf("own%d <> 0", slices.Index(s.terms, term{sum, c.periods[0]})))
		}
		nonZero = addNew(nonZero, strings.Join(operands, " AND "))
	}
	text := fmt.Sprintf("SELECT %s FROM (%s)%s", strings.Join(slices.Concat(s.keys, sums), ", "), s.branches(), clause(" GROUP BY ", s.keys, ", "))
	text = fmt.Sprintf("SELECT *, %s FROM (%s)", strings.Join(shown, ", "), text)
	if s.keys != nil && s.columns != nil {
		conditions = append(conditions, "("+strings.Join(nonZero, " OR ")+")", s.after(page.After))
	}
	selected := slices.Clone(s.keys)
	for _, t := range s.terms {
		selected = append(selected, s.nameOf(t))
	}
	return fmt.Sprintf("SELECT %s FROM (%s)%s%s", strings.Join(selected, ", "), text, clause(" WHERE ", conditions, " AND "), s.sorted(page))
}

// after is the condition that a row comes after a cursor's.
func (s *statement) after(cells []string) string {
	if cells == nil || s.order != nil {
		return ""
	} else if len(cells) != len(s.by) {
		s.err = invalid("the cursor is from another report")
		return ""
	}
	var marks []string
	for i, dimension := range s.by {
		marks = append(marks, s.argument(dimension, cells[i]))
	}
	return fmt.Sprintf("(%s) > (%s)", strings.Join(s.keys, ", "), strings.Join(marks, ", "))
}

// sorted returns the clauses that order the rows and cut a page from them. Ties go by the keys.
func (s *statement) sorted(page Page) string {
	var order []string
	for _, o := range s.order {
		value := fmt.Sprint("key", o.column)
		if o.column >= len(s.by) {
			value = s.columns[o.column-len(s.by)].sortSQL(s.nameOf)
		}
		if o.descending {
			value += " DESC"
		}
		order = append(order, value+" NULLS LAST")
	}
	text := clause(" ORDER BY ", append(order, s.keys...), ", ")
	if skipped, limit, limited := s.cut(page); limited {
		return fmt.Sprintf("%s LIMIT %d OFFSET %d", text, limit, skipped)
	}
	return text
}

// cut returns how many rows come before a page, and the most that it has.
func (q *Query) cut(page Page) (skipped, limit int, limited bool) {
	if q.order != nil {
		skipped = max(page.Skip, 0)
	}
	if left := max(q.top-skipped, 0); q.top > 0 && (page.Limit == 0 || left < page.Limit) {
		return skipped, left, true
	}
	return skipped, page.Limit, page.Limit > 0
}

// reading is a piece of a source in a period.
type reading struct {
	piece
	source  *source
	back    period
	earlier bool
}

func (s *statement) readings() (readings []reading) {
	var done []term
	for _, t := range s.terms {
		if t = (term{sum{source: t.source}, t.back}); slices.Contains(done, t) {
			continue
		}
		done = append(done, t)
		for _, p := range s.pieces(t.source, days{s.from, s.to}, t.back) {
			readings = append(readings, reading{p, t.source, t.back, false})
		}
		if t.source == newUsersEver && s.from != nil {
			for _, p := range s.pieces(t.source, days{to: new(*s.from - 1)}, t.back) {
				readings = append(readings, reading{p, t.source, t.back, true})
			}
		}
	}
	return readings
}

func (s *statement) branches() string {
	var branches []string
	for _, r := range s.readings() {
		terms := slices.DeleteFunc(slices.Clone(s.terms), func(t term) bool { return t.source != r.source || t.back != r.back })
		if !s.many || r.source.table != nil {
			branches = append(branches, s.branch(r, terms, ""))
			continue
		}
		// Each condition gets a branch, so that the groups of the most frequent facts are narrow, and stay in memory.
		for len(terms) > 0 {
			when := terms[0].when
			alike := func(t term) bool { return t.when == when }
			branches = append(branches, s.branch(r, slices.DeleteFunc(slices.Clone(terms), func(t term) bool { return !alike(t) }), s.condition(terms[0].sum)))
			terms = slices.DeleteFunc(terms, alike)
		}
	}
	return strings.Join(branches, " UNION ALL ")
}

// hasManyRows guesses whether the report has 100,000 or more in a large shop.
func (q *Query) hasManyRows() bool {
	digits := 0
	for _, dimension := range q.by {
		digits += max(dimension.digits, 1)
	}
	for _, f := range q.filters {
		digits -= f.dimension.digits
	}
	return digits >= 5
}

// branch gives what a reading adds to some terms. It has two levels. The inner one adds up plain columns by the
// groupings, so that the terms' conditions run on a few groups and not on every fact; or picks the facts by the one that they share.
func (s *statement) branch(r reading, terms []term, shared string) string {
	var inner, values []string
	outer, groups := slices.Clone(s.keys), slices.Clone(s.keys)
	for i, dimension := range s.by {
		value := s.valueSQL(dimension, r.back)
		if r.earlier && dimension.millis != 0 {
			value = fmt.Sprintf("CAST(%d AS BIGINT)", earlier)
		}
		inner, values = append(inner, value+" AS "+s.keys[i]), append(values, value)
	}
	for i, t := range s.terms {
		value := "0"
		if slices.Contains(terms, t) {
			for column := range strings.SplitSeq(t.columns, " + ") {
				inner = addNew(inner, fmt.Sprintf("sum(%s) AS total_%[1]s", column))
			}
			if value = "total_" + strings.ReplaceAll(t.columns, " + ", " + total_"); t.people && s.tally {
				counted := append([]string{fmt.Sprint(i), "person"}, values...) // one tally serves every term
				inner, value = append(inner, fmt.Sprintf("sum(%s) AS people", warehouse.Tally(strings.Join(counted, ", ")))), "people"
			} else if t.people {
				groups, value = addNew(groups, "person"), "if("+value+" > 0, 1, 0)"
			} else if when := s.condition(t.sum); when != shared {
				value = fmt.Sprintf("if(%s, %s, 0)", when, value)
				for _, column := range groupings {
					if strings.Contains(when, column) {
						groups = addNew(groups, column)
					}
				}
			}
		}
		outer = append(outer, fmt.Sprintf("%s AS part%d", value, i))
	}
	r.conditions = append(slices.Clip(r.conditions), typesIn(terms).sql(), shared)
	return fmt.Sprintf("SELECT %s FROM (SELECT %s FROM %s%s)", strings.Join(outer, ", "),
		strings.Join(slices.Concat(inner, groups[len(s.keys):]), ", "), s.rows(r), clause(" GROUP BY ", groups, ", "))
}

// typesIn returns the types of fact that can add to any of some terms.
func typesIn(terms []term) (types typeSet) {
	for _, t := range terms {
		if types |= t.types; t.types == 0 {
			return 0
		}
	}
	return types
}

func (s *statement) condition(of sum) string {
	return strings.ReplaceAll(of.when, inModel, creditIs(s.model))
}

// rows returns a reading's table, and a WHERE clause that keeps the facts that the report is about.
func (s *statement) rows(r reading) string {
	conditions := append([]string{"true", r.source.only}, r.conditions...)
	for _, f := range s.filters {
		var marks []string
		for _, value := range f.values {
			marks = append(marks, s.argument(f.dimension, value))
		}
		conditions = append(conditions, fmt.Sprintf("%s IN (%s)", s.valueSQL(f.dimension, r.back), strings.Join(marks, ", ")))
	}
	if r.source.age != nil {
		r.table = fmt.Sprintf("(SELECT *, %s AS age FROM %s)", r.source.age(s.Query), r.table)
	}
	return r.table + clause(" WHERE ", conditions, " AND ")
}

func (s *statement) valueSQL(dimension Dimension, back period) string {
	if dimension.millis != 0 {
		return s.spanSQL(dimension.millis, back)
	}
	return fmt.Sprintf("%q", dimension.Name)
}

func (s *statement) argument(dimension Dimension, value string) string {
	var arg any = value
	if dimension.millis != 0 && s.err == nil {
		arg, s.err = s.parseSpan(dimension, value)
	}
	s.args = append(s.args, arg)
	return "?"
}

// clause joins those of some items that are not empty after a keyword, if there are any.
func clause(keyword string, items []string, between string) string {
	if items = slices.DeleteFunc(slices.Clone(items), func(item string) bool { return item == "" }); len(items) == 0 {
		return ""
	}
	return keyword + strings.Join(items, between)
}
