package client

import (
	"context"
	"iter"
	"net/http"
	"net/url"
	"time"
)

// SaveRequest describes a saved report.
type SaveRequest struct {
	ID         string        `json:"id" maxLength:"100" doc:"Its name, among its owner's reports"`
	Advertiser string        `json:"advertiser,omitempty" doc:"Its owner, whose figures alone it shows. By default the key's advertiser, or else the operator"`
	Report     ReportRequest `json:"report,omitzero" required:"false"`
	Period     string        `json:"period,omitempty" doc:"Days counted from the day it runs, such as yesterday, last-7-days or last-month"`
	Schedule   string        `json:"schedule,omitempty" doc:"When it is sent, in its owner's time zone: such as daily 08:00, or cron's five fields"`
	To         []Destination `json:"to,omitempty"`
	Attach     string        `json:"attach,omitempty" enum:"xlsx,csv,json" doc:"The format of a mail's attachment; xlsx by default"`
}

// Destination is where a saved report is sent.
type Destination struct {
	Kind    string `json:"kind" enum:"email,webhook,slack,wecom"`
	Address string `json:"address" doc:"An email address or a URL. A URL is never shown again: only its domain and a mark are, which can stand for it when the report is saved again"`
}

// SavedReport is a report that can be run by its name, and sent on a schedule.
type SavedReport struct {
	SaveRequest
	Timezone string    `json:"timezone" doc:"Of its schedule"`
	Next     time.Time `json:"next,omitzero" required:"false" doc:"When it is next due"`
	Pending  int       `json:"pending" doc:"How many deliveries are being tried, or wait for another try"`
}

// The outcomes of a Delivery.
const (
	DeliverySent     = "sent"
	DeliveryRetrying = "retrying"
	DeliveryFailed   = "failed"
	DeliverySkipped  = "skipped"
)

// Delivery records one try at sending a saved report to one destination.
type Delivery struct {
	ID         string      `json:"id" doc:"The same in every try of one delivery"`
	Report     string      `json:"report"`
	Advertiser string      `json:"advertiser,omitempty"`
	To         Destination `json:"to"`
	Due        time.Time   `json:"due"`
	Time       time.Time   `json:"time" doc:"When the try ended"`
	Try        int         `json:"try"`
	Outcome    string      `json:"outcome" enum:"sent,retrying,failed,skipped"`
	Cause      string      `json:"cause,omitempty" doc:"Why it was not sent"`
}

// SaveReport saves a report, in place of any that its owner has under that id.
func (c *Client) SaveReport(ctx context.Context, report SaveRequest) (*SavedReport, error) {
	return post[SavedReport](ctx, c, "/v1/saved-reports", report, "")
}

// SavedReports yields the saved reports of an advertiser and its sub-accounts, or all that the key may see.
func (c *Client) SavedReports(ctx context.Context, advertiser string) iter.Seq2[SavedReport, error] {
	return list[SavedReport](ctx, c, "/v1/saved-reports", url.Values{"advertiser": {advertiser}})
}

// SavedName names a saved report. Without an Advertiser, it is the key's advertiser's, or else the operator's.
type SavedName struct{ ID, Advertiser string }

func (n SavedName) request(method, suffix string) request {
	return request{method: method, path: "/v1/saved-reports/" + url.PathEscape(n.ID) + suffix, query: url.Values{"advertiser": {n.Advertiser}}}
}

// SavedReport returns a saved report.
func (c *Client) SavedReport(ctx context.Context, name SavedName) (*SavedReport, error) {
	return call[SavedReport](ctx, c, name.request(http.MethodGet, ""))
}

// DeleteSavedReport deletes a saved report, and returns what it was.
func (c *Client) DeleteSavedReport(ctx context.Context, name SavedName) (*SavedReport, error) {
	return call[SavedReport](ctx, c, name.request(http.MethodDelete, ""))
}

// RunSavedReport returns a saved report's figures as table, csv, json or xlsx.
func (c *Client) RunSavedReport(ctx context.Context, name SavedName, format string) (*Export, error) {
	r := name.request(http.MethodGet, "/export")
	r.query.Set("format", format)
	return c.download(ctx, r.path, r.query)
}

// SendSavedReport tries each of a saved report's destinations once, now, and returns the outcomes.
func (c *Client) SendSavedReport(ctx context.Context, name SavedName) ([]Delivery, error) {
	page, err := call[Page[Delivery]](ctx, c, name.request(http.MethodPost, "/send"))
	if err != nil {
		return nil, err
	}
	return page.Items, nil
}

// Deliveries yields the tries at sending saved reports, oldest first. Either filter may be empty.
func (c *Client) Deliveries(ctx context.Context, advertiser, report string) iter.Seq2[Delivery, error] {
	return list[Delivery](ctx, c, "/v1/deliveries", url.Values{"advertiser": {advertiser}, "report": {report}})
}
