package client

import (
	"context"
	"iter"
	"net/url"
	"time"
)

// Statement is what moved in an account's funds. Credits are positive, so the opening and the lines add up to the closing.
type Statement struct {
	Account  string          `json:"account"`
	Name     string          `json:"name"`
	Period   string          `json:"period"`
	Currency string          `json:"currency"`
	Closed   bool            `json:"closed" doc:"All its days are closed, so it will never change"`
	Opening  string          `json:"opening"`
	Closing  string          `json:"closing"`
	Funds    []StatementFund `json:"funds"`
	Totals   []NamedAmount   `json:"totals" doc:"The lines, by kind"`
	Lines    []StatementLine `json:"lines"`
}

// StatementFund is one fund's part of a statement's balances.
type StatementFund struct {
	Fund    string `json:"fund"`
	Opening string `json:"opening"`
	Closing string `json:"closing"`
}

// NamedAmount is one figure of several.
type NamedAmount struct {
	Name   string `json:"name"`
	Amount string `json:"amount"`
}

// StatementLine is one movement in a fund, or a campaign's charges or refunds together.
type StatementLine struct {
	LineKey
	Fund   string `json:"fund"`
	Ref    string `json:"ref,omitempty"`
	Amount string `json:"amount"`
}

// LineKey names a statement's line, in all its funds.
type LineKey struct {
	Kind     string `json:"kind" doc:"That of its journal entries"`
	Campaign string `json:"campaign,omitempty"`
	Date     string `json:"date,omitempty" doc:"The day that it is booked on; absent for charges and refunds that are booked on their own days"`
	For      string `json:"for,omitempty" doc:"The earlier day that it belongs to, if it came too late for that day's statement"`
}

func statementPath(account, period, rest string) string {
	return accountPath(account, "/statements/"+url.PathEscape(period)+rest)
}

// Statement returns an account's statement for a period: 2026-03, 2026-03-02 or 2026-03-02..2026-03-08.
func (c *Client) Statement(ctx context.Context, account, period string) (*Statement, error) {
	return get[Statement](ctx, c, statementPath(account, period, ""), nil)
}

// ExportStatement returns a statement as table, csv, json, xlsx or html.
func (c *Client) ExportStatement(ctx context.Context, account, period, format string) (*Export, error) {
	return c.download(ctx, statementPath(account, period, "/export"), url.Values{"format": {format}})
}

// Charge is a click, an impression or an order line that was paid for.
type Charge struct {
	ID        string    `json:"id"`
	Type      string    `json:"type"`
	Time      time.Time `json:"time"`
	Received  time.Time `json:"received"`
	Item      string    `json:"item,omitempty"`
	Query     string    `json:"query,omitempty"`
	Keyword   string    `json:"keyword,omitempty"`
	Placement string    `json:"placement,omitempty"`
	Bid       string    `json:"bid,omitempty" doc:"What its ad bid in the auction; absent for an event from a log"`
	Price     string    `json:"price" doc:"What its auction or its log asked; for an impression, of a thousand"`
	Charged   string    `json:"charged" doc:"Before any refund"`
	Refunded  string    `json:"refunded" doc:"What has been refunded or reversed until now"`
	Uncertain bool      `json:"uncertain,omitempty" doc:"The list has all the campaign's charges of the line's days, since it cannot be told which are on this line"`
}

// Charges yields the events behind a statement's line, in the order of their arrival.
func (c *Client) Charges(ctx context.Context, account, period string, line LineKey) iter.Seq2[Charge, error] {
	return list[Charge](ctx, c, statementPath(account, period, "/charges"), url.Values{
		"kind": {line.Kind}, "campaign": {line.Campaign}, "date": {line.Date}, "for": {line.For},
	})
}

// Bridge leads from a report's spend to a statement's: Report and the steps add up to Statement.
type Bridge struct {
	Report    string       `json:"report" doc:"The advertiser's spend on those days"`
	Steps     []BridgeStep `json:"steps"`
	Statement string       `json:"statement" doc:"Its charges, less refunds and reversals"`
}

// BridgeStep is one cause of a difference.
type BridgeStep struct {
	Cause      string `json:"cause" enum:"sub_account,paid_by_parent,booked_later,from_earlier,unexplained"`
	Advertiser string `json:"advertiser,omitempty"`
	Kind       string `json:"kind,omitempty"`
	Day        string `json:"day,omitempty" doc:"The day that it belongs to"`
	Amount     string `json:"amount"`
}

// Bridge explains the difference between an advertiser's report and its statement.
func (c *Client) Bridge(ctx context.Context, account, period string) (*Bridge, error) {
	return get[Bridge](ctx, c, statementPath(account, period, "/bridge"), nil)
}

// BulkRefundRequest picks charged clicks and impressions.
type BulkRefundRequest struct {
	Span
	Advertiser string   `json:"advertiser,omitempty"`
	Campaign   string   `json:"campaign,omitempty"`
	Where      []string `json:"where,omitempty" maxItems:"1000" doc:"field=value. A charge must have one of the values given for each field"`
	Apply      bool     `json:"apply,omitempty" doc:"Without it, nothing changes"`
	Reason     string   `json:"reason,omitempty" maxLength:"1000" doc:"Needed to apply it"`
	Expect     Amount   `json:"expect,omitempty" doc:"The preview's amount. If that has changed, nothing is refunded"`
}

// BulkRefund says what would be refunded, or has been.
type BulkRefund struct {
	Run       string           `json:"run,omitempty" doc:"The id by which to roll it back, if it was applied"`
	Repeated  bool             `json:"repeated" doc:"It had been done already, so nothing moved"`
	Events    int64            `json:"events"`
	Amount    string           `json:"amount"`
	Campaigns []CampaignRefund `json:"campaigns"`
}

// CampaignRefund is a campaign's part of a BulkRefund.
type CampaignRefund struct {
	Advertiser string `json:"advertiser"`
	Campaign   string `json:"campaign"`
	Events     int64  `json:"events"`
	Amount     string `json:"amount"`
}

// RefundCharges previews or makes a refund of many charges. None is refunded twice; with a ref, a repeat also gets the first answer.
func (c *Client) RefundCharges(ctx context.Context, request BulkRefundRequest, ref string) (*BulkRefund, error) {
	return post[BulkRefund](ctx, c, "/v1/bulk-refunds", request, ref)
}
