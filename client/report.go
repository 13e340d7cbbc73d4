package client

import (
	"context"
	"io"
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
	Stale   bool     `json:"stale,omitempty"` // do not wait for what is still being processed
}

func (r ReportRequest) query() url.Values {
	return url.Values{
		"by": {strings.Join(r.By, ",")}, "metrics": {strings.Join(r.Metrics, ",")}, "where": r.Where,
		"from": {r.From}, "to": {r.To}, "model": {r.Model}, "stale": flag(r.Stale),
	}
}

// Report is a page of a report.
type Report struct {
	Columns  []Column         `json:"columns"`
	Items    []map[string]any `json:"items" doc:"Texts and money are strings; counts and ratios are numbers; a ratio of nothing is null"`
	Next     string           `json:"next,omitempty" doc:"The cursor of the next page; absent on the last"`
	Currency string           `json:"currency"`
	Timezone string           `json:"timezone"`
	AsOf     time.Time        `json:"as_of" doc:"It includes everything acknowledged before this"`
}

// Column is a dimension or a metric.
type Column struct {
	Name    string `json:"name"`
	Kind    string `json:"kind" enum:"text,count,money,ratio"`
	Meaning string `json:"meaning,omitempty"`
}

// Report returns a page of a report: the first if cursor is empty. Numbers in it are json.Numbers.
func (c *Client) Report(ctx context.Context, report ReportRequest, cursor string) (*Report, error) {
	query := report.query()
	query.Set("cursor", cursor)
	query.Set("limit", strconv.Itoa(MaxPageSize))
	return get[Report](ctx, c, "/v1/report", query)
}

// Export is a whole report, or a sheet of campaigns, as a file. Close it.
type Export struct {
	io.ReadCloser
	AsOf time.Time // it includes everything acknowledged before this
}

// AsOfHeader carries an Export's AsOf, in RFC 3339.
const AsOfHeader = "Permille-As-Of"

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
	return &Export{ReadCloser: response.Body, AsOf: asOf}, nil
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
