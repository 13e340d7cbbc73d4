package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/fault"
)

// Request is a report as its user spells it.
type Request struct {
	By, Metrics []string
	Where       []string // "dimension=value". A fact must match one of the values given for each dimension
	From, To    string   // days, both included
	Model       string   // one of Models; the default is last
	Time        string   // one of Clocks; the default is event
	Sort        []string // columns, each perhaps with :asc or :desc
	Top         int
	Compare     bool // with as many days just before
}

// Query is a request that has been checked against the dictionary.
type Query struct {
	by       []Dimension
	metrics  []Metric
	filters  []filter
	from, to *calendar.Day
	zone     calendar.Zone
	today    calendar.Day
	model    event.CreditKind
	clock    string
	columns  []column
	order    []ordering
	top      int
	raw      bool // it reads no rollup
}

type filter struct {
	dimension Dimension
	values    []string
}

// Parse checks a request. zoneOf gives an advertiser's time zone, and the platform's for "".
func Parse(request Request, zoneOf func(advertiser string) calendar.Zone, now int64) (*Query, error) {
	q := &Query{zone: zoneOf(""), model: Models[strings.ToLower(cmp.Or(request.Model, "last"))], clock: Clocks[strings.ToLower(cmp.Or(request.Time, "event"))]}
	if q.model == 0 {
		return nil, invalid("the model is %s; it must be last, first or linear", fault.Quote(request.Model))
	} else if q.clock == "" {
		return nil, invalid("the time is %s; it must be event, received or click", fault.Quote(request.Time))
	}
	var err error
	if q.by, err = lookUp("dimension", request.By, Dimensions, dimensionName); err != nil {
		return nil, err
	}
	if len(request.Metrics) == 0 {
		request.Metrics = DefaultMetrics
	}
	if q.metrics, err = lookUp("metric", request.Metrics, Metrics, func(m Metric) string { return m.Name }); err != nil {
		return nil, err
	}
	for _, condition := range request.Where {
		if err := q.addCondition(condition); err != nil {
			return nil, err
		}
	}
	for _, f := range q.filters {
		if f.dimension.Name == "advertiser" && len(f.values) == 1 {
			q.zone = zoneOf(f.values[0])
		} else if f.dimension.millis != 0 && slices.ContainsFunc(q.metrics, func(m Metric) bool { return m.sum.source == newUsersEver }) {
			return nil, invalid("a running total cannot be filtered by %s; give from and to", f.dimension.Name)
		}
	}
	if q.from, err = parseDay("from", request.From); err != nil {
		return nil, err
	}
	if q.to, err = parseDay("to", request.To); err != nil {
		return nil, err
	}
	if q.from != nil && q.to != nil && *q.from > *q.to {
		return nil, invalid("from (%s) is after to (%s)", q.from, q.to)
	}
	q.today = q.zone.Day(now)
	if err := q.layOut(request.Compare); err != nil {
		return nil, err
	}
	return q, q.arrange(request.Sort, request.Top)
}

func invalid(format string, args ...any) error {
	return fault.New(fault.InvalidRequest, format, args...)
}

func dimensionName(d Dimension) string { return d.Name }

func lookUp[T any](kind string, wanted []string, all []T, nameOf func(T) string) (found []T, err error) {
	var names, seen []string
	for _, entry := range all {
		names = append(names, nameOf(entry))
	}
	for _, name := range wanted {
		name = strings.ToLower(strings.TrimSpace(name))
		at := slices.Index(names, name)
		if at < 0 {
			return nil, invalid("%s (the %ss are %s)", fault.Unknown(kind, name, names), kind, strings.Join(names, ", "))
		} else if slices.Contains(seen, name) {
			return nil, invalid("the %s %s is named twice", kind, name)
		}
		found, seen = append(found, all[at]), append(seen, name)
	}
	return found, nil
}

func parseDay(name, text string) (*calendar.Day, error) {
	if text == "" {
		return nil, nil
	}
	day, err := calendar.ParseDay(text)
	if err != nil {
		return nil, invalid("%s: %v", name, err)
	}
	return &day, nil
}

func (q *Query) addCondition(condition string) error {
	name, value, ok := strings.Cut(strings.ToValidUTF8(condition, "\uFFFD"), "=")
	if !ok {
		return invalid("the condition %s is not of the form dimension=value", fault.Quote(condition))
	}
	found, err := lookUp("dimension", []string{name}, Dimensions, dimensionName)
	if err != nil {
		return err
	}
	dimension := found[0]
	if dimension.values != nil && !slices.Contains(dimension.values, value) {
		return invalid("%s", fault.Unknown(dimension.Name, value, dimension.values))
	}
	if dimension.millis != 0 {
		if _, err := q.parseSpan(dimension, value); err != nil {
			return err
		}
	}
	at := slices.IndexFunc(q.filters, func(f filter) bool { return f.dimension.Name == dimension.Name })
	if at < 0 {
		at, q.filters = len(q.filters), append(q.filters, filter{dimension: dimension})
	}
	if !slices.Contains(q.filters[at].values, value) {
		q.filters[at].values = append(q.filters[at].values, value)
	}
	return nil
}

// Restrict limits the report to the facts of some advertisers, whatever else it asks for, and to what they may know.
func (q *Query) Restrict(advertisers []string) error {
	dimensions, _ := q.grain()
	for _, name := range []string{"rule", "source", "import"} {
		if slices.Contains(dimensions, name) {
			return fault.New(fault.Forbidden, "the dimension %s is only for the operator", name)
		}
	}
	q.filters = append(q.filters, filter{Dimensions[0], advertisers})
	return nil
}

// Zone is the time zone of the report's days and hours.
func (q *Query) Zone() calendar.Zone { return q.zone }
