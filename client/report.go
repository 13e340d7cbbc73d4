package client

import (
	"context"
	"io"
	"iter"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// ReportRequest says what to report. The zero value gives the usual metrics, for all time, in one row.
type ReportRequest struct {
	By      []string `json:"by,omitempty"`
	Metrics []string `json:"metrics,omitempty"`
	Where   []string `json:"where,omitempty"` // each "dimension=value"
	From    string   `json:"from,omitempty"`  // a day such as 2026-03-02
	To      string   `json:"to,omitempty"`    // the last day
	Model   string   `json:"model,omitempty"` // how sales are credited: last (the default), first or linear
	Time    string   `json:"time,omitempty"`  // a fact's: event (the default), received, or click, which puts a sale on its touch's day
	Sort    []string `json:"sort,omitempty"`  // columns, each perhaps with :asc or :desc
	Top     int      `json:"top,omitempty"`
	Totals  bool     `json:"totals,omitempty"`
	Compare bool     `json:"compare,omitempty"` // with as many days just before
	Stale   bool     `json:"stale,omitempty"`   // do not wait for what is still being processed
}

func (r ReportRequest) query() url.Values {
	return url.Values{
		"by": {strings.Join(r.By, ",")}, "metrics": {strings.Join(r.Metrics, ",")}, "where": r.Where,
		"from": {r.From}, "to": {r.To}, "model": {r.Model}, "time": {r.Time}, "stale": flag(r.Stale),
		"sort": {strings.Join(r.Sort, ",")}, "top": {strconv.Itoa(r.Top)}, "totals": flag(r.Totals), "compare": flag(r.Compare),
	}
}

// Report is a page of a report.
type Report struct {
	Columns  []Column         `json:"columns"`
	Items    []map[string]any `json:"items" doc:"Texts and money are strings; counts and ratios are numbers; a ratio of nothing is null"`
	Totals   map[string]any   `json:"totals,omitempty" doc:"The metrics over all the rows; on the first page, if asked for"`
	Next     string           `json:"next,omitempty" doc:"The cursor of the next page; absent on the last"`
	Currency string           `json:"currency"`
	Timezone string           `json:"timezone"`
	AsOf     time.Time        `json:"as_of" doc:"It includes everything acknowledged before this"`

	CompleteUntil time.Time `json:"complete_until,omitzero" doc:"The least of the sources' watermarks. An event from before it that is yet to come is late"`
}

// Column is a dimension or a metric.
type Column struct {
	Name    string   `json:"name"`
	Kind    string   `json:"kind" enum:"text,count,money,ratio,number"`
	Meaning string   `json:"meaning,omitempty"`
	Formula string   `json:"formula,omitempty"`
	Fields  []string `json:"fields,omitempty" doc:"The facts' columns that a metric reads"`
}

// Report returns a page of a report: the first if cursor is empty. Numbers in it are json.Numbers.
func (c *Client) Report(ctx context.Context, report ReportRequest, cursor string) (*Report, error) {
	query := report.query()
	query.Set("cursor", cursor)
	query.Set("limit", strconv.Itoa(MaxPageSize))
	return get[Report](ctx, c, "/v1/report", query)
}

// Figure names one figure of a report: a metric, and the conditions of its row.
type Figure struct {
	Metric                string
	Where                 []string
	From, To, Model, Time string
}

// FigureEvent is an event that adds something to a figure.
type FigureEvent struct {
	ID       string    `json:"id"`
	Type     string    `json:"type"`
	Time     time.Time `json:"time"`
	Received time.Time `json:"received"`
	Status   string    `json:"status"`
	Reason   string    `json:"reason,omitempty"`
	Amount   string    `json:"amount" doc:"What it adds to the metric, or to a ratio's dividend"`
	Divisor  string    `json:"divisor,omitempty" doc:"What it adds to a ratio's divisor"`
	Source   string    `json:"source,omitempty"`
	Import   string    `json:"import,omitempty"`
	File     string    `json:"file,omitempty"`
	Line     int64     `json:"line,omitempty"`
}

// FigureEvents lists the events behind a figure, in the order of their arrival.
func (c *Client) FigureEvents(ctx context.Context, f Figure) iter.Seq2[FigureEvent, error] {
	return list[FigureEvent](ctx, c, "/v1/report/events", url.Values{
		"metric": {f.Metric}, "where": f.Where, "from": {f.From}, "to": {f.To}, "model": {f.Model}, "time": {f.Time},
	})
}

// Export is a whole report, or a sheet of campaigns, as a file. Close it.
type Export struct {
	io.ReadCloser
	AsOf          time.Time // it includes everything acknowledged before this
	CompleteUntil time.Time // as a Report's
}

// These headers carry an Export's times, in RFC 3339.
const (
	AsOfHeader          = "Permille-As-Of"
	CompleteUntilHeader = "Permille-Complete-Until"
)

// ExportReport returns a whole report as table, csv, json or xlsx.
func (c *Client) ExportReport(ctx context.Context, report ReportRequest, format string) (*Export, error) {
	query := report.query()
	query.Set("format", format)
	return c.download(ctx, "/v1/report/export", query)
}

func (c *Client) download(ctx context.Context, path string, query url.Values) (*Export, error) {
	response, err := c.send(ctx, request{method: http.MethodGet, path: path, query: query}) //nolint:bodyclose // the caller closes the Export
	if err != nil {
		return nil, err
	}
	asOf, _ := time.Parse(time.RFC3339, response.Header.Get(AsOfHeader))
	complete, _ := time.Parse(time.RFC3339, response.Header.Get(CompleteUntilHeader))
	return &Export{ReadCloser: response.Body, AsOf: asOf, CompleteUntil: complete}, nil
}

// Dictionary lists what reports can hold.
type Dictionary struct {
	Dimensions []Column `json:"dimensions"`
	Metrics    []Column `json:"metrics"`
}

// Dictionary returns the dimensions and metrics, with their meanings.
func (c *Client) Dictionary(ctx context.Context) (*Dictionary, error) {
	return get[Dictionary](ctx, c, "/v1/dictionary", nil)
}
