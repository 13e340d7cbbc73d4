package client

import (
	"context"
	"io"
	"iter"
	"net/http"
	"net/url"
	"time"
)

// Finding is what a check of the audit found about one subject on a UTC day; or a block that an operator made.
type Finding struct {
	ID           string    `json:"id"`
	Day          string    `json:"day"`
	Check        string    `json:"check"`
	Kind         string    `json:"kind" enum:"address,visitor,placement,channel,source"`
	Subject      string    `json:"subject"`
	Status       string    `json:"status" enum:"open,shadow,automatic,confirmed,dismissed,withdrawn"`
	Strict       bool      `json:"strict" doc:"If it is open too, the daily cap has held it back"`
	Events       int64     `json:"events"`
	Spend        string    `json:"spend" doc:"What they were charged"`
	Evidence     string    `json:"evidence"`
	BlockedUntil time.Time `json:"blocked_until,omitzero" doc:"Absent unless it blocks its subject now"`
	Author       string    `json:"author,omitempty" doc:"Of its verdict"`
}

// Audit runs the checks on the UTC days that a span touches, acts on the strict findings, and returns all that it found.
// With no span, it takes the days of the events that were received in the last 24 hours.
func (c *Client) Audit(ctx context.Context, span Span) (*Page[Finding], error) {
	return post[Page[Finding]](ctx, c, "/v1/audits", span, "")
}

// FindingFilter picks findings. Each field that is set must match.
type FindingFilter struct {
	Status   string `json:"status,omitempty"`
	Check    string `json:"check,omitempty"`
	Subject  string `json:"subject,omitempty"`
	Day      string `json:"day,omitempty"`
	Blocking bool   `json:"blocking,omitempty"`
}

// Findings yields findings by id.
func (c *Client) Findings(ctx context.Context, f FindingFilter) iter.Seq2[Finding, error] {
	return list[Finding](ctx, c, "/v1/findings", url.Values{
		"status": {f.Status}, "check": {f.Check}, "subject": {f.Subject}, "day": {f.Day}, "blocking": flag(f.Blocking),
	})
}

// FindingEvent is one of the events that a finding is about.
type FindingEvent struct {
	ID        string    `json:"id"`
	Type      string    `json:"type"`
	Time      time.Time `json:"time"`
	Visitor   string    `json:"visitor"`
	IP        string    `json:"ip"`
	Placement string    `json:"placement"`
	Channel   string    `json:"channel"`
	Campaign  string    `json:"campaign"`
	Status    string    `json:"status"`
	Reason    string    `json:"reason"`
	Spend     string    `json:"spend"`
	Refunded  string    `json:"refunded"`
}

// FindingEvents yields a finding's events, as they stand.
func (c *Client) FindingEvents(ctx context.Context, id string) iter.Seq2[FindingEvent, error] {
	return list[FindingEvent](ctx, c, "/v1/findings/"+url.PathEscape(id)+"/events", url.Values{})
}

// The verdicts on a finding.
const (
	Confirm = "confirm" // refund its events, and block its subject
	Dismiss = "dismiss" // undo all that it did
	Unblock = "unblock" // lift only its block
)

// Decision is a verdict on some findings: by their ids, or all that a filter picks.
type Decision struct {
	Verdict string        `json:"verdict" enum:"confirm,dismiss,unblock"`
	IDs     []string      `json:"ids,omitempty"`
	Filter  FindingFilter `json:"filter,omitzero"`
}

// Decided says what a verdict did.
type Decided struct {
	Findings []Finding `json:"findings"`
	Events   int64     `json:"events" doc:"That were refused, or made valid again"`

	Overlapping []string `json:"overlapping,omitempty" doc:"After a dismissal: other findings that still hold some of the same events"`
}

// Decide gives a verdict. It is safe to repeat.
func (c *Client) Decide(ctx context.Context, verdict Decision) (*Decided, error) {
	return post[Decided](ctx, c, "/v1/verdicts", verdict, "")
}

// Block refuses a subject's requests, bids, impressions and clicks for a while.
type Block struct {
	Kind    string `json:"kind" enum:"address,visitor,placement,channel"`
	Subject string `json:"subject" minLength:"1" maxLength:"512"`
	For     string `json:"for,omitempty" doc:"Such as 12h or 30d. By default, the audit's block_for"`
	Why     string `json:"why,omitempty" maxLength:"1000"`
}

// Block returns the finding that holds the block, by which it can be lifted.
func (c *Client) Block(ctx context.Context, block Block) (*Finding, error) {
	return post[Finding](ctx, c, "/v1/blocks", block, "")
}

// AddressList is a named set of networks.
type AddressList struct {
	ID       string `json:"id"`
	Action   string `json:"action" enum:"block,allow,shadow"`
	Networks int    `json:"networks"`
}

// LoadAddresses makes or replaces a list from a file. A file with any fault changes nothing.
func (c *Client) LoadAddresses(ctx context.Context, id, action, name string, file io.Reader) (*AddressList, error) {
	return call[AddressList](ctx, c, request{
		method: http.MethodPost, path: "/v1/address-lists", query: url.Values{"id": {id}, "action": {action}, "name": {name}},
		header: fileHeader(), body: file,
	})
}

// AddressLists yields the lists.
func (c *Client) AddressLists(ctx context.Context) iter.Seq2[AddressList, error] {
	return list[AddressList](ctx, c, "/v1/address-lists", url.Values{})
}

// RemoveAddresses removes a list.
func (c *Client) RemoveAddresses(ctx context.Context, id string) (*AddressList, error) {
	return call[AddressList](ctx, c, request{method: http.MethodDelete, path: "/v1/address-lists/" + url.PathEscape(id)})
}
