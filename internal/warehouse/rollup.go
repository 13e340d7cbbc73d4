package warehouse

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/permille/permille/internal/calendar"
)

// Rollup is a table of sums over the facts that have been rolled up. Its columns are some of the facts' own, so a
// query that needs no others reads it, together with UnrolledFacts, just as it would read the facts.
type Rollup struct {
	Name       string
	Dimensions []string
	Step       int64 // its times are rounded down to this
}

// The two parts of the facts. A view has them, and each rollup, as tables.
const (
	RolledFacts   = "rolled_facts"
	UnrolledFacts = "unrolled_facts"
)

// Quarter is the step of an hourly rollup: in every time zone, hours and days start on a quarter of an hour of UTC.
// That has been so since 2012, and earlier facts are kept by the second.
const (
	Quarter       = 15 * calendar.MinuteMillis
	quartersSince = 1325376000000
)

// SourceHours is the smallest rollup.
const SourceHours = "source_hours"

// Rollups are listed from the largest to the smallest.
var Rollups = []Rollup{
	{"keyword_hours", []string{"advertiser", "campaign", "keyword"}, Quarter},
	{"item_days", []string{"advertiser", "item", "creative"}, calendar.DayMillis},
	{"campaign_hours", []string{"advertiser", "campaign"}, Quarter},
	{"query_days", []string{"query"}, calendar.DayMillis},
	{"channel_hours", []string{"app", "channel"}, Quarter},
	{"placement_days", []string{"placement", "geo", "os"}, calendar.DayMillis},
	{"campaign_days", []string{"advertiser", "campaign"}, calendar.DayMillis},
	{"channel_days", []string{"app", "channel"}, calendar.DayMillis},
	{SourceHours, []string{"source", "rule"}, Quarter},
}

// Every rollup has these columns beside its dimensions.
var (
	RollupKinds = []string{"type", "status", "reason", "credit", "marks"}
	RollupTimes = []string{"time", "touched", "received"}
	RollupSums  = []string{"sign", "cash", "bonus", "overdelivery", "refund", "price", "value", "quantity"}
)

// Columns returns all of the rollup's.
func (r Rollup) Columns() []string {
	return slices.Concat(r.Dimensions, RollupKinds, RollupTimes, RollupSums)
}

// Covers reports whether the rollup can tell some dimensions apart, and spans of time of a length.
func (r Rollup) Covers(dimensions []string, span int64) bool {
	return r.Step <= span && !slices.ContainsFunc(dimensions, func(name string) bool {
		return !slices.Contains(r.Dimensions, name) && !slices.Contains(RollupKinds, name)
	})
}

// Rows is the SQL for each row of a source as the rollup would hold it.
func (r Rollup) Rows(source string) string { return r.query("%s", source) }

// Sums is the SQL that adds those rows up.
func (r Rollup) Sums(source string) string { return r.query("sum(%s)", source) + " GROUP BY ALL" }

func (r Rollup) query(amount, source string) string {
	columns := slices.Concat(r.Dimensions, RollupKinds)
	for _, time := range RollupTimes {
		step := fmt.Sprint(r.Step)
		if r.Step == Quarter {
			step = fmt.Sprintf("if(%s < %d, %d, %d)", time, quartersSince, calendar.SecondMillis, Quarter)
		}
		columns = append(columns, fmt.Sprintf("%s - %[1]s %% %s AS %[1]s", time, step))
	}
	for _, name := range RollupSums {
		columns = append(columns, fmt.Sprintf(amount, name)+" AS "+name)
	}
	return "SELECT " + strings.Join(columns, ", ") + " FROM " + source
}

// Part is some of a rollup's rows. It never changes.
type Part struct {
	Rollup string `json:"rollup"`
	Number int64  `json:"number"`
	Rows   int64  `json:"rows"`
}

// Shelf is where a warehouse keeps parts.
type Shelf interface {
	// Write stores a rollup's Sums of a source as a new part, which no view has yet.
	Write(ctx context.Context, rollup Rollup, source string) (Part, error)
	// Source is the SQL that names the rows of some parts of one rollup.
	Source(parts []Part) string
}

// BatchFacts is about how many facts are rolled up at a time, and bounds the rows that are merged at a time.
const BatchFacts = 1 << 20

// Roll adds a source of facts to the rollups. Given their parts, oldest first, it returns those that they are to have.
// The caller must switch to them, and count the facts as rolled up, in one step.
func Roll(ctx context.Context, shelf Shelf, facts string, old []Part) (next []Part, err error) {
	added := make([]Part, len(Rollups))
	for i, rollup := range Rollups {
		source := facts
		for j, finer := range Rollups[:i] {
			if finer.Covers(rollup.Dimensions, rollup.Step) {
				source = shelf.Source(added[j : j+1])
			}
		}
		if added[i], err = shelf.Write(ctx, rollup, source); err != nil {
			return nil, err
		}
		parts := append(PartsOf(rollup, old), added[i])
		if from := mergeFrom(parts); from < len(parts) {
			merged, err := shelf.Write(ctx, rollup, shelf.Source(parts[from:]))
			if err != nil {
				return nil, err
			}
			parts = append(parts[:from], merged)
		}
		next = append(next, parts...)
	}
	return next, nil
}

// PartsOf picks out one rollup's parts.
func PartsOf(rollup Rollup, parts []Part) []Part {
	return slices.DeleteFunc(slices.Clone(parts), func(part Part) bool { return part.Rollup != rollup.Name })
}

// mergeFrom returns the index from which the latest parts are worth merging. A part is merged only with at least
// as many rows as its own, so a row is rewritten a few times at most.
func mergeFrom(parts []Part) int {
	const fewest = 3
	from, later := len(parts), int64(0)
	for i, part := range slices.Backward(parts) {
		if later+part.Rows > BatchFacts {
			break
		} else if len(parts)-i >= fewest && part.Rows <= later {
			from = i
		}
		later += part.Rows
	}
	return from
}

// CheckRollups recounts each rollup from the facts, and describes the days on which they differ.
// Rows are compared in groups, by a hash of their keys, so that it takes little memory.
func CheckRollups(ctx context.Context, view View) (differences []string, err error) {
	var negated, gaps []string
	for _, name := range RollupSums {
		negated, gaps = append(negated, "0 - "+name), append(gaps, "sum("+name+") <> 0")
	}
	for _, rollup := range Rollups {
		keys := strings.Join(slices.Concat(rollup.Dimensions, RollupKinds, RollupTimes), ", ")
		var day calendar.Day
		err := view.Each(ctx, fmt.Sprintf(`SELECT DISTINCT time // %d AS day FROM (%s UNION ALL SELECT %s, %s FROM %s)
			GROUP BY day, hash(%[3]s) %% 4093 HAVING %[6]s ORDER BY day`,
			calendar.DayMillis, rollup.Rows(RolledFacts), keys, strings.Join(negated, ", "), rollup.Name, strings.Join(gaps, " OR ")),
			nil, []any{&day}, func() error {
				differences = append(differences, fmt.Sprintf("the rollup %s differs from the facts on %s", rollup.Name, day))
				return nil
			})
		if err != nil {
			return nil, err
		}
	}
	return differences, nil
}
