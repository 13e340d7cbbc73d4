package client

import (
	"context"
	"io"
	"net/http"
	"net/url"
)

// Seeded counts the rows of a file of existing users.
type Seeded struct {
	Visitors int64    `json:"visitors" doc:"Ids; a row may have several"`
	Skipped  int64    `json:"skipped" doc:"Rows with only placeholders, or no id"`
	Unread   []string `json:"unread" doc:"The columns that were not read"`
}

// Seed takes a file of existing users, who then never count as new. Rows that name no app
// hold for the given one or, if that is empty, for all. It is safe to repeat, and cannot be undone.
func (c *Client) Seed(ctx context.Context, name string, file io.Reader, app string, dryRun bool) (*Seeded, error) {
	return call[Seeded](ctx, c, request{
		method: http.MethodPost, path: "/v1/existing-users", query: url.Values{"name": {name}, "app": {app}, "dry_run": flag(dryRun)},
		header: fileHeader(), body: file,
	})
}

// LinkTrial says what a file of links would change.
type LinkTrial struct {
	Effects   []Effect    `json:"effects"`
	Lines     int64       `json:"lines"`
	IdleCount int64       `json:"idle_count" doc:"Lines that cannot be read, or would not do what they say"`
	Idle      []Rejection `json:"idle" doc:"The first 1,000 of them"`
}

// Effect is a figure as it is, and as it would be.
type Effect struct {
	Figure   string `json:"figure" doc:"orphans, people_of_N for those made of N visitors, conversions or sales"`
	Campaign string `json:"campaign" doc:"Or empty, for the whole deployment"`
	Before   string `json:"before"`
	After    string `json:"after"`
	Change   string `json:"change"`
}

// TryLinks says what importing a file of links and unlinks would change, and changes nothing. source may be empty.
func (c *Client) TryLinks(ctx context.Context, name string, file io.Reader, source string) (*LinkTrial, error) {
	return call[LinkTrial](ctx, c, request{
		method: http.MethodPost, path: "/v1/link-trials", query: url.Values{"name": {name}, "source": {source}},
		header: fileHeader(), body: file,
	})
}
