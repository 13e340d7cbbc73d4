package warehouse

import (
	"fmt"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/ledger"
)

// Table declares the columns that a kind of row is stored in.
type Table[Row any] struct {
	Name    string
	Columns []Column[Row]
}

// Column holds texts or 64-bit integers: it has either Text or Int. None is ever null.
// Times are Unix milliseconds, and amounts are micros.
type Column[Row any] struct {
	Name   string
	Text   func(*Row) string
	Int    func(*Row) int64
	Varied bool // its values are scattered, so no encoding would pay
	Splits bool // it has few texts, and most queries want only some, so rows are best stored apart by it
}

type (
	factColumn    = Column[event.Fact]
	postingColumn = Column[ledger.Posting]
	rejectColumn  = Column[event.Reject]
)

// Facts has a row for every accepted event, and two for every correction.
var Facts = Table[event.Fact]{Name: "facts", Columns: append(textColumns(), []factColumn{
	{Name: "seq", Int: func(f *event.Fact) int64 { return f.Seq }},
	{Name: "correction", Int: func(f *event.Fact) int64 { return f.Correction }},
	{Name: "sign", Int: (*event.Fact).Sign},
	{Name: "type", Text: func(f *event.Fact) string { return f.Type.String() }, Splits: true},
	{Name: "status", Text: func(f *event.Fact) string { return f.Status.String() }},
	{Name: "reason", Text: func(f *event.Fact) string { return f.Reason.String() }},
	{Name: "marks", Int: func(f *event.Fact) int64 { return int64(f.Marks) }},
	{Name: "run", Text: runOf},
	{Name: "time", Int: func(f *event.Fact) int64 { return f.Time }},
	{Name: "time_error", Int: func(f *event.Fact) int64 { return f.StatedTime - f.Time }},
	{Name: "served", Int: func(f *event.Fact) int64 { return f.Served }},
	{Name: "visitor_field", Text: func(f *event.Fact) string { return f.VisitorField.String() }},
	{Name: "visitor_key", Int: func(f *event.Fact) int64 { return VisitorKey(f.Visitor()) }, Varied: true},
	{Name: "person_key", Int: personKey},
	{Name: "pricing", Text: func(f *event.Fact) string { return event.PricingNames[f.Pricing] }},
	{Name: "price", Int: func(f *event.Fact) int64 { return int64(f.Price) }},
	{Name: "value", Int: func(f *event.Fact) int64 { return int64(f.Value) }},
	{Name: "quantity", Int: func(f *event.Fact) int64 { return f.Quantity }},
	{Name: "touched", Int: func(f *event.Fact) int64 { return f.Touched }},
	{Name: "credit", Int: func(f *event.Fact) int64 { return int64(f.Credit) }},
	{Name: "cash", Int: func(f *event.Fact) int64 { return int64(f.Cash) }},
	{Name: "bonus", Int: func(f *event.Fact) int64 { return int64(f.Bonus) }},
	{Name: "earmarked_cash", Int: func(f *event.Fact) int64 { return int64(f.EarmarkedCash) }},
	{Name: "earmarked_bonus", Int: func(f *event.Fact) int64 { return int64(f.EarmarkedBonus) }},
	{Name: "overdelivery", Int: func(f *event.Fact) int64 { return int64(f.Overdelivery) }},
	{Name: "refund", Int: func(f *event.Fact) int64 { return int64(f.Refund) }},
	{Name: "received", Int: func(f *event.Fact) int64 { return f.Origin.Received }},
	{Name: "source", Text: func(f *event.Fact) string { return f.Origin.Source }},
	{Name: "import", Text: func(f *event.Fact) string { return f.Origin.Import }},
	{Name: "file", Text: func(f *event.Fact) string { return f.Origin.File }},
	{Name: "file_line", Int: func(f *event.Fact) int64 { return f.FileLine }},
	{Name: "public", Int: func(f *event.Fact) int64 { return flag(f.Origin.Public) }},
}...)}

// Visitor is the SQL for a fact's visitor.
var Visitor = func() string {
	var cases strings.Builder
	for _, field := range event.VisitorFields {
		fmt.Fprintf(&cases, " WHEN '%s' THEN %[1]q", field)
	}
	return "CASE visitor_field" + cases.String() + " ELSE '' END"
}()

// Members is the SQL for a table of each visitor that is part of a person.
const Members = `(SELECT "user" AS member, "to" AS person FROM facts WHERE type = 'person' GROUP BY "user", "to" HAVING sum(quantity) > 0)`

// Links is the same by keys, and WithPeople the facts that have a visitor, each with that visitor's person as it now stands.
const (
	Links      = `(SELECT visitor_key AS linked, person_key AS joined FROM facts WHERE type = 'person' GROUP BY linked, joined HAVING sum(quantity) > 0)`
	WithPeople = `(SELECT *, coalesce(joined, visitor_key) AS person FROM facts LEFT JOIN ` + Links + ` AS links ON visitor_key = linked WHERE visitor_key <> 0)`
)

func textColumns() (columns []factColumn) {
	varied := event.SetOf(event.ID, event.User, event.Device, event.DeviceMD5, event.DeviceSHA256, event.RequestID,
		event.Query, event.Keyword, event.IP, event.Referrer, event.To, event.Ref, event.Extra)
	for field := event.ID; field < event.FieldCount; field++ {
		columns = append(columns, factColumn{
			Name: field.String(), Text: func(f *event.Fact) string { return f.Text[field] }, Varied: varied&event.SetOf(field) != 0,
		})
	}
	return columns
}

// VisitorKey stands for a visitor where people are counted, since numbers compare far faster than texts. It is 0 for none.
func VisitorKey(visitor string) int64 {
	if visitor == "" {
		return 0
	}
	return int64(xxh3.HashString(visitor))
}

func personKey(f *event.Fact) int64 {
	if f.Type != event.Person {
		return 0
	}
	return VisitorKey(f.Text[event.To])
}

func runOf(f *event.Fact) string {
	if f.Revision == nil {
		return ""
	}
	return f.Revision.Label()
}

func flag(yes bool) int64 {
	if yes {
		return 1
	}
	return 0
}

// Journal has a row for every posting.
var Journal = Table[ledger.Posting]{Name: "journal", Columns: []postingColumn{
	{Name: "seq", Int: func(p *ledger.Posting) int64 { return p.Seq }},
	{Name: "entry", Int: func(p *ledger.Posting) int64 { return p.Entry }},
	{Name: "time", Int: func(p *ledger.Posting) int64 { return p.Time }},
	{Name: "day", Int: func(p *ledger.Posting) int64 { return int64(p.Day) }},
	{Name: "kind", Text: func(p *ledger.Posting) string { return string(p.Kind) }},
	{Name: "advertiser", Text: func(p *ledger.Posting) string { return p.Advertiser }},
	{Name: "account", Text: func(p *ledger.Posting) string { return string(p.Account) }},
	{Name: "campaign", Text: func(p *ledger.Posting) string { return p.Campaign }},
	{Name: "ref", Text: func(p *ledger.Posting) string { return p.Ref }},
	{Name: "author", Text: func(p *ledger.Posting) string { return p.Author }},
	{Name: "amount", Int: func(p *ledger.Posting) int64 { return int64(p.Amount) }},
	{Name: "activity", Text: func(p *ledger.Posting) string { return p.Activity }},
	{Name: "reason", Text: func(p *ledger.Posting) string { return p.Reason }},
	{Name: "expires", Int: func(p *ledger.Posting) int64 { return p.Expires }},
}}

// Rejects has a row for every line that could not be read.
var Rejects = Table[event.Reject]{Name: "rejects", Columns: []rejectColumn{
	{Name: "seq", Int: func(r *event.Reject) int64 { return r.Seq }},
	{Name: "received", Int: func(r *event.Reject) int64 { return r.Origin.Received }},
	{Name: "source", Text: func(r *event.Reject) string { return r.Origin.Source }},
	{Name: "import", Text: func(r *event.Reject) string { return r.Origin.Import }},
	{Name: "file", Text: func(r *event.Reject) string { return r.Origin.File }},
	{Name: "file_line", Int: func(r *event.Reject) int64 { return r.FileLine }},
	{Name: "cause", Text: func(r *event.Reject) string { return r.Cause }},
	{Name: "text", Text: func(r *event.Reject) string { return r.Text }, Varied: true},
	{Name: "form", Text: func(r *event.Reject) string { return r.Form }},
	{Name: "header", Text: func(r *event.Reject) string { return r.Header }},
	{Name: "mends", Int: func(r *event.Reject) int64 { return r.Mends }},
}}

// Changes has a row for every object that a change to the catalog created or updated.
var Changes = Table[Change]{Name: "changes", Columns: []Column[Change]{
	{Name: "seq", Int: func(c *Change) int64 { return c.Seq }},
	{Name: "time", Int: func(c *Change) int64 { return c.Time }},
	{Name: "author", Text: func(c *Change) string { return c.Author }},
	{Name: "action", Text: func(c *Change) string { return c.Action }},
	{Name: "kind", Text: func(c *Change) string { return c.Kind }},
	{Name: "id", Text: func(c *Change) string { return c.ID }, Varied: true},
	{Name: "advertiser", Text: func(c *Change) string { return c.Advertiser }},
	{Name: "details", Text: func(c *Change) string { return strings.Join(c.Details, "\n") }, Varied: true},
}}
