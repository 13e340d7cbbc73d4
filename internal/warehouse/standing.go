package warehouse

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/permille/permille/internal/event"
)

// Valid is the condition that a row's status is valid, and ValidNow that an event is as it stands.
// DuckDB tests these on a file's dictionary, and an IN on every row.
const (
	Valid    = "(status <> 'invalid' AND status <> 'duplicate')"
	ValidNow = "(now_status <> 'invalid' AND now_status <> 'duplicate')"
)

// HasBit is the condition that a column has a bit set.
func HasBit(column string, bit int) string { return fmt.Sprintf("%s %% %d >= %d", column, 2*bit, bit) }

// Among is the condition that a column has one of some numbers. Its bounds let the database skip files.
func Among(column string, numbers []int64) string {
	if len(numbers) == 0 {
		return "false"
	}
	var list []byte
	for _, number := range numbers {
		list = strconv.AppendInt(append(list, ','), number, 10)
	}
	return fmt.Sprintf("(%s BETWEEN %d AND %d AND %[1]s IN (%[4]s))", column, slices.Min(numbers), slices.Max(numbers), list[1:])
}

// Numbers returns the one column of a query's rows.
func Numbers(ctx context.Context, view View, query string, args ...any) (numbers []int64, err error) {
	var number int64
	err = view.Each(ctx, query, args, []any{&number}, func() error { numbers = append(numbers, number); return nil })
	return numbers, err
}

// Row scans the one row of a query.
func Row(ctx context.Context, view View, query string, args []any, targets ...any) error {
	return view.Each(ctx, query, args, targets, func() error { return nil })
}

// Recency orders an event's rows. Someone's refund is the last, whichever partition numbered it.
const Recency = "if(reason = 'refunded' AND run = '' AND correction <> 0, 9223372036854775807, correction)"

// OutcomeColumns are those of an event.Outcome. Its amounts come last.
var OutcomeColumns = []string{"status", "reason", "marks", "rule", "cash", "bonus", "earmarked_cash", "earmarked_bonus", "overdelivery", "refund"}

const verdictColumns = 4

// Standing is the SQL for some events' first rows. Each also has its count of revisions, and as now_status and so on,
// the outcome and run of its latest row. The condition may name only seq, type and times, which all of an event's rows have.
func Standing(condition string) string {
	var now, latest string
	for _, name := range append(slices.Clip(OutcomeColumns), "run") {
		now += fmt.Sprintf(", coalesce(new_%s, %[1]s) AS now_%[1]s", name)
		latest += fmt.Sprintf(", arg_max(%s, %s) AS new_%[1]s", name, Recency)
	}
	return fmt.Sprintf(`(SELECT *, coalesce(revised, 0) AS revisions%s FROM (SELECT * FROM facts WHERE correction = 0 AND sign = 1 AND (%s)) AS firsts
		LEFT JOIN (SELECT seq AS corrected, CAST(sum(if(run <> '', 1, 0)) AS BIGINT) AS revised%s FROM facts WHERE correction <> 0 AND sign = 1 AND (%[2]s) GROUP BY seq) AS latest
		ON seq = corrected)`, now, condition, latest)
}

// Stored is an event as it now stands.
type Stored struct {
	event.Fact
	Revisions int64
	Run       string // the label of its latest revision
}

// Selection picks stored events.
type Selection struct {
	Events string // as for Standing
	Where  string // on any of its columns
	Args   []any
	Fields event.FieldSet // with less than all of them, the amounts and the file are left out too
}

// OutcomeTargets returns where to scan the OutcomeColumns, and a function to call after each row.
func OutcomeTargets(o *event.Outcome) (targets []any, decode func()) {
	var status, reason string
	var marks int64
	targets = []any{&status, &reason, &marks, &o.Rule}
	for _, amount := range o.All() {
		targets = append(targets, (*int64)(amount))
	}
	reasons := event.ReasonNames()
	return targets, func() {
		o.Status, o.Reason, o.Marks = event.Status(slices.Index(event.StatusNames, status)), event.Reason(slices.Index(reasons, reason)), event.Marks(marks)
	}
}

// EachStored visits events in the order of their arrival. visit may change one, but must copy it and its Origin to keep it.
func EachStored(ctx context.Context, view View, s Selection, visit func(*Stored) error) error {
	var row Stored
	var origin event.Origin
	var outcome event.Outcome
	var kind, field, pricing string
	var public, timeError int64
	columns := []string{"seq", "revisions", "type", "visitor_field", "pricing", "time", "served", "price", "value", "quantity", "received", "source", `"public"`}
	targets := []any{
		&row.Seq, &row.Revisions, &kind, &field, &pricing, &row.Time, &row.Served, (*int64)(&row.Price), (*int64)(&row.Value), &row.Quantity,
		&origin.Received, &origin.Source, &public,
	}
	outcomeTargets, decode := OutcomeTargets(&outcome)
	for i, name := range OutcomeColumns {
		if i < verdictColumns || s.Fields == event.AllFields {
			columns, targets = append(columns, "now_"+name), append(targets, outcomeTargets[i])
		}
	}
	if s.Fields == event.AllFields {
		columns, targets = append(columns, "now_run", "time_error", `"import"`, "file", "file_line"), append(targets, &row.Run, &timeError, &origin.Import, &origin.File, &row.FileLine)
	}
	visitorFields := map[string]event.Field{}
	for _, field := range event.VisitorFields {
		s.Fields, visitorFields[field.String()] = s.Fields|event.SetOf(field), field
	}
	for field := event.ID; field < event.Rule; field++ {
		if s.Fields&event.SetOf(field) != 0 {
			columns, targets = append(columns, strconv.Quote(field.String())), append(targets, &row.Text[field])
		}
	}
	query := fmt.Sprintf("SELECT %s FROM %s WHERE %s ORDER BY seq", strings.Join(columns, ", "), Standing(s.Events), cmp.Or(s.Where, "true"))
	return view.Each(ctx, query, s.Args, targets, func() error {
		decode()
		row.Take(outcome)
		row.Type, _ = event.ParseType(kind)
		row.VisitorField, row.Pricing = visitorFields[field], event.Pricing(slices.Index(event.PricingNames, pricing))
		row.StatedTime, row.Origin, origin.Public = row.Time+timeError, &origin, public == 1
		return visit(&row)
	})
}
