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
}
