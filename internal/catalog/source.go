package catalog

import (
	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/money"
)

// Source says how to read a log that has its own layout. The zero Source reads Permille's own.
type Source struct {
	ID           string            `json:"id"`
	Topic        string            `json:"topic,omitempty"` // a Kafka topic that a cluster reads its lines from
	Format       string            `json:"format,omitempty"`
	Columns      []string          `json:"columns,omitempty"`
	Fields       map[string]string `json:"fields,omitempty"` // from our field to the log's column
	Constants    map[string]string `json:"constants,omitempty"`
	TimeFormat   string            `json:"time_format,omitempty"`
	Timezone     calendar.Zone     `json:"timezone,omitzero"`
	PriceScale   *money.Decimal    `json:"price_scale,omitempty"`
	DecimalComma *bool             `json:"decimal_comma,omitempty"`

	Folder  string `json:"folder,omitempty"`  // whose files are taken as they arrive
	Archive string `json:"archive,omitempty"` // where its sender keeps copies, from which gaps are filled

	Decode    []string `json:"decode,omitempty"`
	Encoding  string   `json:"encoding,omitempty"`
	Separator string   `json:"separator,omitempty"`

	Values  map[string]map[string]string `json:"values,omitempty"`  // for a field, what each of the log's spellings stands for
	Compute map[string]string            `json:"compute,omitempty"` // for a field, an expression
	Filter  string                       `json:"filter,omitempty"`
	Routes  []Route                      `json:"routes,omitempty"`

	ClockOffset *calendar.Offset `json:"clock_offset,omitempty"` // how far its clock is ahead
	SentAt      string           `json:"sent_at,omitempty"`      // the column from which that is estimated otherwise
	Lateness    *calendar.Span   `json:"lateness,omitempty"`
}

// Route gives an app to the events for which an expression holds.
type Route struct {
	When string `json:"when"`
	App  string `json:"app"`
}

// Lateness returns how long after its time a source's event may arrive without being late.
func (c *Catalog) Lateness(source string) int64 {
	if s := c.Sources[source]; s != nil && s.Lateness != nil {
		return int64(*s.Lateness)
	}
	return int64(c.Settings.Rules.Lateness)
}
