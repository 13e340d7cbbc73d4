// Package report answers questions about the facts. Its dictionary is the one place where each
// dimension and metric is declared: the SQL, the API's listing and the docs all come from it.
package report

import (
	"fmt"
	"slices"

	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/table"
)

// Dimension is something to group or filter by. It is the facts' column of that name, or a span of time.
type Dimension struct {
	Name    string
	Meaning string

	values []string // all that it can have, if they are fixed
	millis int64    // the span
}

// Dimensions lists them all.
var Dimensions = []Dimension{
	{Name: "advertiser", Meaning: "The campaign's owner; for a conversion or return with no campaign, its seller"},
	{Name: "campaign", Meaning: "The campaign; empty for organic events"},
	{Name: "item", Meaning: "The product"},
	{Name: "creative", Meaning: "The banner or other creative"},
	{Name: "keyword", Meaning: "The keyword that matched"},
	{Name: "query", Meaning: "What the shopper searched for"},
	{Name: "app", Meaning: "The app or site"},
	{Name: "channel", Meaning: "Where the traffic came from"},
	{Name: "placement", Meaning: "Where the ad was shown"},
	{Name: "geo", Meaning: "The shopper's region"},
	{Name: "os", Meaning: "The shopper's operating system"},
	{Name: "type", Meaning: "The event's type; or credit, commission or new_user, for what is derived from events", values: slices.Concat(event.TypeNames, event.DerivedNames)},
	{Name: "status", Meaning: "What became of the event", values: event.StatusNames},
	{Name: "reason", Meaning: "The rule that gave it that status", values: event.ReasonNames()},
	{Name: "source", Meaning: "The source that read it; empty for Permille's own layout"},
	{Name: "import", Meaning: "The id of the import that brought it"},
	{Name: "day", Meaning: "The event's day, such as 2026-03-02", millis: calendar.DayMillis},
	{Name: "hour", Meaning: "The event's hour, such as 2026-03-02T10:00+08:00", millis: calendar.HourMillis},
	{Name: "minute", Meaning: "The event's minute, such as 2026-03-02T10:05+08:00", millis: calendar.MinuteMillis},
}

// Metric is a sum over facts, or a ratio of two sums.
type Metric struct {
	Name    string
	Meaning string
	Kind    table.Kind

	sum   sum
	per   *sum  // the divisor of a ratio
	times int64 // a ratio's factor, which leaves it in millionths
}

// sum adds up some columns of the facts that meet a condition on type and status.
type sum struct {
	columns []string
	when    string
}

func count(when string) sum { return sum{[]string{"sign"}, when} }

func valid(t event.Type) sum {
	return count("type = '" + t.String() + "' AND status IN ('billed', 'counted', 'unbilled')")
}

// inModel stands for the condition that a credit holds under the report's model.
const inModel = "{model}"

// Models are the ways to share a sale among its touches.
var Models = map[string]event.CreditKind{"last": event.LastTouch, "first": event.FirstTouch, "linear": event.Linear}

func creditIs(kind event.CreditKind) string {
	return fmt.Sprintf("credit %% %d >= %d", 2*int(kind), kind)
}

func amounts(columns ...string) sum { return sum{columns: columns} }

var (
	impressions = valid(event.Impression)
	clicks      = valid(event.Click)
	spend       = amounts("cash", "bonus")
	sales       = sum{[]string{"value"}, inModel}
)

// Metrics lists them all.
var Metrics = []Metric{
	{Name: "events", Meaning: "All accepted events", Kind: table.Count, sum: count("")},
	{Name: "duplicates", Meaning: "Events that repeat an earlier one", Kind: table.Count, sum: count("status = 'duplicate'")},
	{Name: "invalid", Meaning: "Events that broke a rule, and refunded clicks", Kind: table.Count, sum: count("status = 'invalid'")},
	{Name: "requests", Meaning: "Valid requests", Kind: table.Count, sum: valid(event.Request)},
	{Name: "bids", Meaning: "Valid bids", Kind: table.Count, sum: valid(event.Bid)},
	{Name: "impressions", Meaning: "Valid impressions", Kind: table.Count, sum: impressions},
	{Name: "clicks", Meaning: "Valid clicks", Kind: table.Count, sum: clicks},
	{Name: "spend", Meaning: "Money charged, less refunds", Kind: table.Money, sum: spend},
	{Name: "cash_spend", Meaning: "The part of spend paid in cash", Kind: table.Money, sum: amounts("cash")},
	{Name: "bonus_spend", Meaning: "The part of spend paid in bonus", Kind: table.Money, sum: amounts("bonus")},
	{Name: "gross_spend", Meaning: "Money charged, before refunds", Kind: table.Money, sum: amounts("cash", "bonus", "refund")},
	{Name: "refunds", Meaning: "Money returned, on the day of its click", Kind: table.Money, sum: amounts("refund")},
	{Name: "overdelivery", Meaning: "Money not charged because a bid, budget or balance was reached", Kind: table.Money, sum: amounts("overdelivery")},
	{Name: "conversions", Meaning: "Order lines credited to ads, on the order's day; a share of one is a fraction", Kind: table.Ratio, sum: sum{[]string{"quantity"}, inModel}},
	{Name: "sales", Meaning: "Their value, less returns", Kind: table.Money, sum: sales},
	{Name: "new_users", Meaning: "People whose earliest valid activity in an app is this one", Kind: table.Count, sum: sum{[]string{"quantity"}, "type = 'new_user'"}},
	{Name: "ctr", Meaning: "Clicks ÷ impressions", Kind: table.Ratio, sum: clicks, per: &impressions, times: 1_000_000},
	{Name: "cpc", Meaning: "Spend ÷ clicks", Kind: table.Money, sum: spend, per: &clicks, times: 1},
	{Name: "cpm", Meaning: "Spend ÷ impressions × 1,000", Kind: table.Money, sum: spend, per: &impressions, times: 1000},
	{Name: "roas", Meaning: "Sales ÷ spend", Kind: table.Ratio, sum: sales, per: &spend, times: 1_000_000},
}

// DefaultMetrics are those of a report that names none.
var DefaultMetrics = []string{"events", "duplicates", "invalid", "impressions", "clicks", "spend"}
