// Package report answers questions about the facts. Its dictionary is the one place where each
// dimension and metric is declared: the SQL, the API's listing and the docs all come from it.
package report

import (
	"slices"

	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/event"
)

// Dimension is something to group or filter by. It is the facts' column of that name, or a span of time.
type Dimension struct {
	Name    string
	Meaning string

	values []string // all that it can have, if they are fixed
	millis int64    // the span
	digits int      // about how many the number of its values has in a large shop, if more than one
}

// Dimensions lists them all.
var Dimensions = []Dimension{
	{Name: "advertiser", Meaning: "The campaign's owner; for a conversion or return with no campaign, its seller", digits: 3},
	{Name: "campaign", Meaning: "The campaign; empty for organic events", digits: 4},
	{Name: "item", Meaning: "The product", digits: 5},
	{Name: "creative", Meaning: "The banner or other creative", digits: 4},
	{Name: "keyword", Meaning: "The keyword that matched", digits: 5},
	{Name: "query", Meaning: "What the shopper searched for", digits: 5},
	{Name: "app", Meaning: "The app or site"},
	{Name: "channel", Meaning: "Where the traffic came from"},
	{Name: "placement", Meaning: "Where the ad was shown"},
	{Name: "geo", Meaning: "The shopper's region"},
	{Name: "os", Meaning: "The shopper's operating system"},
	{Name: "type", Meaning: "The event's type; or credit, commission, slot or new_user, for what is derived from events", values: slices.Concat(event.TypeNames, event.DerivedNames)},
	{Name: "status", Meaning: "What became of the event", values: event.StatusNames},
	{Name: "reason", Meaning: "The rule that gave it that status", values: event.ReasonNames()},
	{Name: "rule", Meaning: "The list, own rule or finding that refused it; or, if it is valid, the rule in shadow mode that would have"},
	{Name: "source", Meaning: "The source that read it; empty for Permille's own layout"},
	{Name: "import", Meaning: "The id of the import that brought it"},
	{Name: "day", Meaning: "The day, such as 2026-03-02", millis: calendar.DayMillis},
	{Name: "hour", Meaning: "The hour, such as 2026-03-02T10:00+08:00", millis: calendar.HourMillis, digits: 3},
	{Name: "minute", Meaning: "The minute, such as 2026-03-02T10:05+08:00", millis: calendar.MinuteMillis, digits: 4},
}
