package report

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/table"
	"github.com/permille/permille/internal/warehouse"
)

// Metric is a sum over facts, or a ratio of two sums.
type Metric struct {
	Name    string
	Meaning string
	Kind    table.Kind

	sum   sum
	per   *sum  // the divisor of a ratio
	times int64 // a ratio's factor, which leaves it in millionths
}

// sum adds up some columns of those of a source's facts that meet a condition.
type sum struct {
	source  *source
	columns string  // with + between them
	when    string  // on groupings
	types   typeSet // outside which it adds nothing
	people  bool    // it counts the people for whom the columns add up to something
}

// groupings are the columns that a sum's condition may name.
var groupings = []string{"type", "status", "credit", "marks", "age"}

const (
	isValid  = warehouse.Valid
	isBilled = "status = 'billed'"
	// inModel stands for the condition that a credit holds under the report's model.
	inModel = "{model}"
	million = 1_000_000
)

// Models are the ways to share a sale among its touches.
var Models = map[string]event.CreditKind{"last": event.LastTouch, "first": event.FirstTouch, "linear": event.Linear}

func creditIs(kind event.CreditKind) string { return warehouse.HasBit("credit", int(kind)) }

func marked(mark event.Marks) string { return warehouse.HasBit("marks", int(mark)) }

func validOf(t event.Type) string { return "type = '" + t.String() + "' AND " + isValid }

// typeSet is a set of types of fact. The empty one stands for them all.
type typeSet uint64

func typesOf(types ...event.Type) (set typeSet) {
	for _, t := range types {
		set |= 1 << t
	}
	return set
}

// sql is a condition that lets the database skip the other types, which are stored apart.
func (set typeSet) sql() string {
	var names []string
	for t := range event.Seed {
		if set&typesOf(t) != 0 {
			names = append(names, "'"+t.String()+"'")
		}
	}
	if names == nil {
		return ""
	}
	return "type IN (" + strings.Join(names, ", ") + ")"
}

func total(types typeSet, columns string, conditions ...string) sum {
	return sum{source: allFacts, types: types, columns: columns, when: strings.Join(conditions, " AND ")}
}

func count(conditions ...string) sum { return total(0, "sign", conditions...) }

func countValid(t event.Type) sum { return total(typesOf(t), "sign", validOf(t)) }

func gross(t event.Type) sum {
	return total(typesOf(t), "sign", "type = '"+t.String()+"' AND status <> 'duplicate'")
}

func charged(columns string, conditions ...string) sum {
	return total(typesOf(event.Impression, event.Click, event.Commission, event.Slot), columns, conditions...)
}

func credited(columns string, conditions ...string) sum {
	return total(typesOf(event.Credit), columns, append([]string{inModel}, conditions...)...)
}

func retention(name string, days int) Metric {
	return Metric{
		Name: name, Meaning: fmt.Sprintf("The share of new users who were active in that app on day %d after their first, of those for whom it has come", days),
		Kind: table.Ratio, times: million, sum: sum{source: comebacks, columns: "quantity", when: fmt.Sprint("age = ", days)},
		per: &sum{source: cohorts, columns: "quantity", when: fmt.Sprint("age >= ", days)},
	}
}

var (
	events      = count()
	invalids    = count("status = 'invalid'")
	requests    = countValid(event.Request)
	bids        = countValid(event.Bid)
	impressions = countValid(event.Impression)
	clicks      = countValid(event.Click)
	spend       = charged("cash + bonus", isBilled)
	conversions = credited("quantity")
	sales       = credited("value")
	newUsers    = total(typesOf(event.NewUser), "quantity", isNewUser)
	reach       = sum{source: viewers, columns: "sign", people: true}
)

// Metrics lists them all.
var Metrics = []Metric{
	{Name: "events", Meaning: "All accepted events", Kind: table.Count, sum: events},
	{Name: "duplicates", Meaning: "Events that repeat an earlier one", Kind: table.Count, sum: count("status = 'duplicate'")},
	{Name: "invalid", Meaning: "Events that broke a rule, and refunded clicks", Kind: table.Count, sum: invalids},
	{Name: "invalid_rate", Meaning: "Invalid ÷ events", Kind: table.Ratio, sum: invalids, per: &events, times: million},
	{Name: "gross_impressions", Meaning: "Impressions, valid or not, without repeats", Kind: table.Count, sum: gross(event.Impression)},
	{Name: "gross_clicks", Meaning: "Clicks, valid or not, without repeats", Kind: table.Count, sum: gross(event.Click)},
	{Name: "suspect", Meaning: "Valid impressions whose bid the audit cannot find", Kind: table.Count, sum: count(marked(event.Suspect), isValid)},
	{Name: "late", Meaning: "Events that were received after their source's allowed lateness", Kind: table.Count, sum: count(marked(event.Late))},

	{Name: "requests", Meaning: "Valid requests", Kind: table.Count, sum: requests},
	{Name: "bids", Meaning: "Valid bids: the ads that won a slot", Kind: table.Count, sum: bids},
	{Name: "impressions", Meaning: "Valid impressions", Kind: table.Count, sum: impressions},
	{Name: "clicks", Meaning: "Valid clicks", Kind: table.Count, sum: clicks},
	{Name: "conversions", Meaning: "Order lines credited to ads; a share of one is a fraction", Kind: table.Number, sum: conversions},
	{Name: "bids_per_request", Meaning: "Bids ÷ requests", Kind: table.Number, sum: bids, per: &requests, times: million},
	{Name: "impression_rate", Meaning: "Impressions ÷ bids", Kind: table.Ratio, sum: impressions, per: &bids, times: million},
	{Name: "ctr", Meaning: "Clicks ÷ impressions", Kind: table.Ratio, sum: clicks, per: &impressions, times: million},
	{Name: "cvr", Meaning: "Conversions ÷ clicks", Kind: table.Ratio, sum: conversions, per: &clicks, times: 1},
	{Name: "reach", Meaning: "People with a valid impression", Kind: table.Count, sum: reach},
	{Name: "frequency", Meaning: "Their impressions ÷ reach", Kind: table.Number, sum: sum{source: viewers, columns: "sign"}, per: &reach, times: million},

	{Name: "spend", Meaning: "Money charged, less refunds", Kind: table.Money, sum: spend},
	{Name: "cash_spend", Meaning: "The part of spend paid in cash or on credit", Kind: table.Money, sum: charged("cash", isBilled)},
	{Name: "bonus_spend", Meaning: "The part of spend paid in bonus", Kind: table.Money, sum: charged("bonus", isBilled)},
	{Name: "gross_spend", Meaning: "Money charged, before refunds", Kind: table.Money, sum: charged("cash + bonus + refund")},
	{Name: "refunds", Meaning: "Money returned, on the day of its click or impression", Kind: table.Money, sum: charged("refund")},
	{Name: "overdelivery", Meaning: "Money not charged because a bid, budget or balance was reached", Kind: table.Money, sum: charged("overdelivery")},
	{Name: "cpc", Meaning: "Spend ÷ clicks", Kind: table.Money, sum: spend, per: &clicks, times: 1},
	{Name: "cpm", Meaning: "Spend ÷ impressions × 1,000", Kind: table.Money, sum: spend, per: &impressions, times: 1000},
	{Name: "cpa", Meaning: "Spend ÷ conversions", Kind: table.Money, sum: spend, per: &conversions, times: million},

	{Name: "sales", Meaning: "The value of conversions, less returns", Kind: table.Money, sum: sales},
	{Name: "returned_sales", Meaning: "What came back of their value, on the order's day", Kind: table.Money, sum: credited("price")},
	{Name: "roas", Meaning: "Sales ÷ spend", Kind: table.Number, sum: sales, per: &spend, times: million},
	{Name: "same_item_sales", Meaning: "Sales of the item that was advertised", Kind: table.Money, sum: credited("value", "NOT "+creditIs(event.Halo))},
	{Name: "halo_conversions", Meaning: "Conversions of the seller's other items", Kind: table.Number, sum: credited("quantity", creditIs(event.Halo))},
	{Name: "halo_sales", Meaning: "Their value", Kind: table.Money, sum: credited("value", creditIs(event.Halo))},
	{Name: "view_conversions", Meaning: "Conversions after an impression and no click", Kind: table.Number, sum: credited("quantity", creditIs(event.ViewThrough))},
	{Name: "view_sales", Meaning: "Their value", Kind: table.Money, sum: credited("value", creditIs(event.ViewThrough))},
	{Name: "new_to_brand_conversions", Meaning: "Conversions by people who had not ordered that brand for a year", Kind: table.Number, sum: credited("quantity", creditIs(event.NewToBrand))},
	{Name: "new_to_brand_sales", Meaning: "Their value", Kind: table.Money, sum: credited("value", creditIs(event.NewToBrand))},
	{Name: "order_lines", Meaning: "Valid order lines, credited or not", Kind: table.Count, sum: countValid(event.Conversion)},

	{Name: "new_users", Meaning: "People whose earliest valid activity in an app is this one", Kind: table.Count, sum: newUsers},
	{Name: "total_users", Meaning: "New users up to the end of the row's time, with all before the report's first day", Kind: table.Count, sum: sum{source: newUsersEver, columns: "quantity"}},
	{Name: "active_users", Meaning: "People with a valid activity", Kind: table.Count, sum: sum{source: actives, columns: "sign", people: true}},
	retention("retention_1", 1), retention("retention_7", 7), retention("retention_30", 30),
	{Name: "cost_per_new_user", Meaning: "Spend ÷ new users", Kind: table.Money, sum: spend, per: &newUsers, times: 1},
}

// DefaultMetrics are those of a report that names none.
var DefaultMetrics = []string{"events", "duplicates", "invalid", "impressions", "clicks", "spend"}

// sums returns the metric's sum, and its divisor if it has one.
func (m Metric) sums() []sum {
	if m.per == nil {
		return []sum{m.sum}
	}
	return []sum{m.sum, *m.per}
}

// Formula says how the metric is worked out from the facts.
func (m Metric) Formula() string {
	var parts []string
	for _, s := range m.sums() {
		formula := "sum(" + s.columns + ")"
		if s.people {
			formula = "count(distinct person)"
		}
		parts = append(parts, formula+clause(" where ", []string{s.source.only, s.when}, " AND ")+s.source.note)
	}
	formula := parts[0]
	if m.per != nil {
		formula = "(" + strings.Join(parts, ") / (") + ")"
	}
	if m.times == 1000 {
		formula += " * 1000"
	}
	return creditWords.Replace(formula)
}

var creditWords = strings.NewReplacer(isValid, "status is valid", inModel, "credit is under the model",
	creditIs(event.Halo), "credit is halo", creditIs(event.ViewThrough), "credit is by view", creditIs(event.NewToBrand), "credit is new to brand",
	marked(event.Suspect), "marks has suspect", marked(event.Late), "marks has late")

// fields finds the facts' columns in a formula.
var fields = regexp.MustCompile(`\b(sign|type|status|credit|marks|cash|bonus|refund|overdelivery|value|price|quantity|person|app|time)\b`)

// Fields lists the facts' columns that the metric reads.
func (m Metric) Fields() []string {
	return slices.Compact(slices.Sorted(slices.Values(fields.FindAllString(m.Formula(), -1))))
}
