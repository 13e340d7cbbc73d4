package report

import (
	"fmt"
	"math"
	"slices"

	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/warehouse"
)

// source is some of the facts, perhaps with more columns.
type source struct {
	only string
	note string // for a formula

	// table returns the SQL of a source that no rollup can stand for.
	table func(*Query, period) string
	// age returns the SQL of a column of days.
	age func(*Query) string
}

const isNewUser = "type = 'new_user'"

var (
	allFacts     = &source{}
	viewers      = &source{only: validOf(event.Impression), table: func(*Query, period) string { return warehouse.WithPeople }}
	actives      = &source{only: validOf(event.Activity), table: viewers.table}
	newUsersEver = &source{only: isNewUser, note: ", running over time"}
	cohorts      = &source{only: isNewUser, note: ", age being the days from its time to today", age: func(q *Query) string {
		return fmt.Sprintf("%d - %s", q.today, q.eventDaySQL())
	}}
	comebacks = &source{only: isNewUser, note: ", age being the days from its time to its person's activity in its app", table: comebacksSQL, age: func(q *Query) string {
		return "active_day - " + q.eventDaySQL()
	}}
)

// comebacksSQL has each fact once for every day of retention on which its person was active in its app.
// The first join spares grouping all the other days.
func comebacksSQL(q *Query, back period) string {
	since := int64(0)
	if q.from != nil && q.clock == "time" {
		since = (*q.from - calendar.Day(back) - 1).Start()
	}
	return fmt.Sprintf(`(SELECT * FROM %s AS firsts JOIN (SELECT person AS active, app AS active_app, %s AS active_day FROM %[1]s AS visits
		JOIN (SELECT person AS new, app AS new_app, %[2]s AS new_day FROM %[1]s WHERE %[5]s AND time >= %[4]d) AS news ON person = new AND app = new_app
		WHERE %[3]s AND time >= %[4]d AND %[2]s - new_day IN (1, 7, 30) GROUP BY active, active_app, active_day HAVING sum(sign) > 0) AS returns
		ON person = active AND app = active_app)`, warehouse.WithPeople, q.eventDaySQL(), actives.only, since, isNewUser)
}

// days is a range of a report's days. Either end may be open.
type days struct{ from, to *calendar.Day }

// piece is a table, and the conditions that pick a range of days from it.
type piece struct {
	table      string
	conditions []string
}

// pieces returns the least that must be read to find a source's facts on some days.
func (q *Query) pieces(s *source, within days, back period) []piece {
	inRange := q.during(within, back)
	if s.table != nil {
		return []piece{{s.table(q, back), inRange}}
	}
	dimensions, span := q.grain()
	if s.age != nil {
		span = min(span, calendar.DayMillis)
	}
	local := min(span, calendar.DayMillis) // the longest step that tells the zone's days apart
	if !q.offsets(back).areZero() {
		local = min(span, warehouse.Quarter)
	}
	fine, coarse := rollupFor(dimensions, local), rollupFor(dimensions, span)
	unrolled := piece{warehouse.UnrolledFacts, inRange}
	switch {
	case coarse == warehouse.RolledFacts || q.raw:
		return []piece{{"facts", inRange}}
	case span <= calendar.DayMillis || coarse == fine:
		return []piece{{fine, inRange}, unrolled}
	}
	// Whole days of UTC come from a rollup by day, and only the hours at each end from a finer one.
	pieces, first, end := []piece{unrolled}, int64(math.MinInt64), int64(math.MaxInt64)
	if within.from != nil {
		day := *within.from - calendar.Day(back)
		if first = day.Start(); q.zone.Day(first) < day {
			first += calendar.DayMillis
		}
		pieces = append(pieces, piece{fine, append(slices.Clip(inRange), fmt.Sprint(q.clock, " < ", first))})
	}
	if within.to != nil {
		day := *within.to - calendar.Day(back)
		if end = (day + 1).Start(); q.zone.Day(end-1) > day {
			end -= calendar.DayMillis
		}
		pieces = append(pieces, piece{fine, append(slices.Clip(inRange), fmt.Sprint(q.clock, " >= ", max(end, first)))})
	}
	return append(pieces, piece{coarse, []string{fmt.Sprintf("%s > %d AND %[1]s < %[3]d", q.clock, max(first, math.MinInt64+2)-1, end)}})
}

// grain returns the dimensions that the report tells apart, and the shortest span of time.
func (q *Query) grain() (dimensions []string, span int64) {
	used := slices.Clone(q.by)
	for _, f := range q.filters {
		used = append(used, f.dimension)
	}
	span = math.MaxInt64
	for _, dimension := range used {
		if dimension.millis != 0 {
			span = min(span, dimension.millis)
		} else {
			dimensions = append(dimensions, dimension.Name)
		}
	}
	return dimensions, span
}

// rollupFor returns the smallest table that can stand for the facts that are rolled up.
func rollupFor(dimensions []string, span int64) string {
	for _, rollup := range slices.Backward(warehouse.Rollups) {
		if rollup.Covers(dimensions, span) {
			return rollup.Name
		}
	}
	return warehouse.RolledFacts
}

// during returns the conditions that a fact lies in some days. The plain bounds let the database skip files; no zone is a whole day from UTC.
func (q *Query) during(within days, back period) (conditions []string) {
	day, offsets := q.spanSQL(calendar.DayMillis, back), q.offsets(back)
	bound := func(comparison string, first, margin calendar.Day) {
		start := (first - calendar.Day(back)).Start()
		if len(offsets) == 1 {
			conditions = append(conditions, fmt.Sprint(q.clock, comparison, start-offsets.first()))
		} else {
			conditions = append(conditions, fmt.Sprint(q.clock, comparison, start+margin.Start()), fmt.Sprint(day, comparison, int64(first)))
		}
	}
	if within.from != nil {
		bound(" >= ", *within.from, -1)
	}
	if within.to != nil {
		bound(" < ", *within.to+1, 1)
	}
	return conditions
}
