package client

import (
	"context"
	"io"
	"iter"
	"net/http"
	"net/url"
	"time"
)

// Preview shows how a file's first lines would be read.
type Preview struct {
	Lines    []PreviewLine `json:"lines"`
	Filtered int64         `json:"filtered" doc:"Lines among them that the source's filter left out"`
}

// PreviewLine is an event, or a line that would be rejected.
type PreviewLine struct {
	Line   int64             `json:"line"`
	Error  string            `json:"error,omitempty"`
	Fields map[string]string `json:"fields,omitempty"`
}

// Preview reads the start of a file as Import would, and takes nothing.
func (c *Client) Preview(ctx context.Context, name string, file io.Reader, source string) (*Preview, error) {
	return call[Preview](ctx, c, request{
		method: http.MethodPost, path: "/v1/import-trials", query: url.Values{"name": {name}, "source": {source}},
		header: fileHeader(), body: file,
	})
}

// Reject is a line that was kept aside because it could not be read.
type Reject struct {
	Received time.Time `json:"received"`
	Import   string    `json:"import"`
	Source   string    `json:"source"`
	File     string    `json:"file"`
	Line     int64     `json:"line"`
	Error    string    `json:"error"`
	Text     string    `json:"text"`
}

// RejectFilter picks rejected lines. The zero value picks them all.
type RejectFilter struct {
	Import string `json:"import,omitempty"`
	Source string `json:"source,omitempty"`
}

// Rejects yields the rejected lines that no retry has read, oldest first.
func (c *Client) Rejects(ctx context.Context, filter RejectFilter) iter.Seq2[Reject, error] {
	return list[Reject](ctx, c, "/v1/rejects", url.Values{"import": {filter.Import}, "source": {filter.Source}})
}

// Retried says what came of reading rejected lines again.
type Retried struct {
	Mended   int64    `json:"mended" doc:"Lines that are rejected no longer"`
	Accepted int64    `json:"accepted" doc:"The events in them"`
	Left     int64    `json:"left"`
	Causes   []Reject `json:"causes" doc:"The first 1,000 of those that are left, each with today's error"`
}

// RetryRejects reads rejected lines again, under their sources as they are now. It is safe to repeat.
func (c *Client) RetryRejects(ctx context.Context, filter RejectFilter) (*Retried, error) {
	return post[Retried](ctx, c, "/v1/rejects/retry", filter, "")
}

// Span is some days or hours. Each end is a day of the platform's, such as 2026-03-02, or a time, such as 2026-03-02T10:00.
// A day as the end is included, and a time is not.
type Span struct {
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
}

// SourceQuality describes what a source has sent. Its shares are of the events, apart from that of rejected lines.
type SourceQuality struct {
	Source          string    `json:"source" doc:"Empty for Permille's own layout"`
	Events          int64     `json:"events"`
	Rejected        int64     `json:"rejected"`
	RejectedShare   float64   `json:"rejected_share"`
	NoVisitor       float64   `json:"no_visitor_share"`
	UnknownCampaign float64   `json:"unknown_campaign_share"`
	UnknownValue    float64   `json:"unknown_value_share" doc:"With a spelling that the source's tables lack"`
	Late            float64   `json:"late_share"`
	MeanDelay       float64   `json:"mean_delay_s" doc:"From an event to its receipt"`
	MaxDelay        float64   `json:"max_delay_s"`
	Skew            float64   `json:"clock_skew_s" doc:"How far its stated times were ahead of those that were kept, on average"`
	Watermark       time.Time `json:"watermark,omitzero" doc:"An event from before this that is yet to come is late"`
}

// Sources describes what each source has sent within a span of receipt: by default, the last 7 days.
func (c *Client) Sources(ctx context.Context, span Span) (*Page[SourceQuality], error) {
	return get[Page[SourceQuality]](ctx, c, "/v1/sources", url.Values{"from": {span.From}, "to": {span.To}})
}
