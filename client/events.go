package client

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"iter"
	"net/http"
	"net/url"
	"time"
)

// Event is one thing that happened. ID, Type and Time are required.
type Event struct {
	ID   string    `json:"id"`
	Type string    `json:"type" enum:"request,bid,impression,click,conversion,return,activity,link,unlink,refund"`
	Time time.Time `json:"time,omitzero" required:"true" doc:"RFC 3339, or Unix milliseconds"`

	User         string `json:"user,omitempty"`
	Device       string `json:"device,omitempty"`
	DeviceMD5    string `json:"device_md5,omitempty"`
	DeviceSHA256 string `json:"device_sha256,omitempty"`

	Campaign string `json:"campaign,omitempty"`
	Item     string `json:"item,omitempty"`
	Creative string `json:"creative,omitempty"`
	Keyword  string `json:"keyword,omitempty"`
	Query    string `json:"query,omitempty"`
	Request  string `json:"request,omitempty" doc:"The auction that served the ad"`
	Price    string `json:"price,omitempty" doc:"Of a click or a thousand impressions; without it, the ad's bid"`

	Advertiser string `json:"advertiser,omitempty" doc:"A conversion's seller"`
	Value      string `json:"value,omitempty"`
	Quantity   int    `json:"quantity,omitempty"`
	Line       string `json:"line,omitempty"`

	App       string `json:"app,omitempty"`
	Channel   string `json:"channel,omitempty"`
	Placement string `json:"placement,omitempty"`
	Geo       string `json:"geo,omitempty"`
	OS        string `json:"os,omitempty"`
	IP        string `json:"ip,omitempty"`
	UserAgent string `json:"user_agent,omitempty"`
	Referrer  string `json:"referrer,omitempty"`

	To  string `json:"to,omitempty" doc:"On a link: the user that this visitor turned out to be"`
	Ref string `json:"ref,omitempty" doc:"On a refund: the click's id. On a return: the order's"`
}

// Receipt says what became of a request's lines. The accepted events are durable.
type Receipt struct {
	Accepted int64       `json:"accepted"`
	Rejected []Rejection `json:"rejected"`
	Filtered int64       `json:"filtered,omitempty" doc:"Lines that the source's filter left out"`
}

// Rejection is a line that could not be read.
type Rejection struct {
	Line  int64  `json:"line"`
	Error string `json:"error"`
}

// SendEvents sends events, and returns once they are durable. After an error, send them again:
// none is billed twice.
func (c *Client) SendEvents(ctx context.Context, events []Event) (*Receipt, error) {
	var lines bytes.Buffer
	encoder := json.NewEncoder(&lines)
	for i := range events {
		if err := encoder.Encode(&events[i]); err != nil {
			return nil, err
		}
	}
	return c.SendLines(ctx, lines.Bytes(), "")
}

// SendLines is SendEvents for JSON Lines, or for text in the layout of a source, if one is named.
func (c *Client) SendLines(ctx context.Context, lines []byte, source string) (*Receipt, error) {
	return call[Receipt](ctx, c, request{
		method: http.MethodPost, path: "/v1/events", query: url.Values{"source": {source}},
		header: http.Header{"Content-Type": {"application/jsonl"}}, body: bytes.NewReader(lines),
	})
}

// Import says what became of a file.
type Import struct {
	ID            string      `json:"id" doc:"A value of the import dimension"`
	Accepted      int64       `json:"accepted"`
	Filtered      int64       `json:"filtered" doc:"Lines that the source's filter left out"`
	RejectedCount int64       `json:"rejected_count"`
	Rejected      []Rejection `json:"rejected" doc:"The first 1,000; /v1/rejects has all"`
	Placeholders  int64       `json:"placeholders" doc:"Events with an id such as null, which was ignored"`
	Outcomes      []Outcome   `json:"outcomes"`
}

// Outcome counts the events with one status and reason.
type Outcome struct {
	Status string `json:"status"`
	Reason string `json:"reason"`
	Events int64  `json:"events"`
	Spend  string `json:"spend"`
}

// Import streams a file of any size, and returns once its events are durable and in the reports.
// The name gives its format and compression. source may be empty.
func (c *Client) Import(ctx context.Context, name string, file io.Reader, source string) (*Import, error) {
	return call[Import](ctx, c, request{
		method: http.MethodPost, path: "/v1/imports", query: url.Values{"name": {name}, "source": {source}},
		header: fileHeader(), body: file,
	})
}

// Explanation says what became of one event, and why.
type Explanation struct {
	Type         string            `json:"type"`
	Time         time.Time         `json:"time"`
	Received     time.Time         `json:"received"`
	Visitor      string            `json:"visitor"`
	Status       string            `json:"status"`
	Reason       string            `json:"reason"`
	Why          string            `json:"why"`
	Price        string            `json:"price"`
	Cash         string            `json:"cash" doc:"Charged, less a refund"`
	Bonus        string            `json:"bonus" doc:"Charged, less a refund"`
	Overdelivery string            `json:"overdelivery"`
	Refunded     string            `json:"refunded"`
	File         string            `json:"file"`
	Line         int64             `json:"line"`
	Fields       map[string]string `json:"fields" doc:"Whatever else was sent or stamped"`
	Credits      []Credit          `json:"credits,omitempty" doc:"Of an order line: the touches that share it now"`
	Person       []string          `json:"person,omitempty" doc:"The visitors of its visitor's person, if it is linked to any now"`
}

// Credit is a touch's share of an order line under one model.
type Credit struct {
	Model       string    `json:"model" enum:"last,first,linear"`
	Touch       string    `json:"touch" doc:"The id of the click or impression"`
	Time        time.Time `json:"time" doc:"The touch's"`
	Campaign    string    `json:"campaign"`
	Item        string    `json:"item" doc:"The ad's"`
	Kinds       []string  `json:"kinds" doc:"Any of halo, view_through and new_to_brand"`
	Conversions string    `json:"conversions"`
	Sales       string    `json:"sales" doc:"Less returns"`
	Commission  string    `json:"commission" doc:"What a cpa or cps campaign has paid for its last click"`
}

// Explain yields each event with an id, in the order of arrival. An unknown id gives not_found.
func (c *Client) Explain(ctx context.Context, eventID string) iter.Seq2[Explanation, error] {
	return list[Explanation](ctx, c, "/v1/explain", url.Values{"id": {eventID}})
}
