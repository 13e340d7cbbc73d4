package client

import (
	"context"
	"iter"
	"net/url"
	"time"
)

// ReplayRequest asks for the events of a span to be judged again.
type ReplayRequest struct {
	Span
	Rules  string `json:"rules,omitempty" doc:"A setup file, whose rules and windows are tried in place of today's"`
	Apply  bool   `json:"apply,omitempty"`
	Resume string `json:"resume,omitempty" doc:"The id of a run that was interrupted, in place of all the above"`
}

// Replay says what judging events again would change, or has changed.
type Replay struct {
	Run     string         `json:"run,omitempty" doc:"The id by which to roll it back, if it was applied and changed anything"`
	Events  int64          `json:"events" doc:"That were judged"`
	Changed int64          `json:"changed" doc:"That get another verdict or other credit"`
	Effects []ReplayEffect `json:"effects"`
}

// ReplayEffect is a change in one of an advertiser's metrics. More spend is as if every budget had room.
type ReplayEffect struct {
	Advertiser string `json:"advertiser"`
	Metric     string `json:"metric"`
	Change     string `json:"change"`
}

// Replay runs stored events through the stages again.
func (c *Client) Replay(ctx context.Context, request ReplayRequest) (*Replay, error) {
	return post[Replay](ctx, c, "/v1/replays", request, "")
}

// Rollback says what undoing a run did.
type Rollback struct {
	Undone int `json:"undone"`
	Left   int `json:"left" doc:"Events that something else has changed since"`
}

// Rollback undoes a run. It is safe to repeat.
func (c *Client) Rollback(ctx context.Context, run string) (*Rollback, error) {
	return post[Rollback](ctx, c, "/v1/runs/"+url.PathEscape(run)+"/rollback", struct{}{}, "")
}

// Run is a replay that was applied, or an hourly check that found something.
type Run struct {
	ID      string    `json:"id"`
	State   string    `json:"state" enum:"applying,applied,rolling_back,rolled_back,differs,filled"`
	From    time.Time `json:"from"`
	To      time.Time `json:"to"`
	Started time.Time `json:"started"`
	Author  string    `json:"author"`
	Summary string    `json:"summary"`
}

// Runs yields the runs, oldest first.
func (c *Client) Runs(ctx context.Context) iter.Seq2[Run, error] {
	return list[Run](ctx, c, "/v1/runs", url.Values{})
}

// Checked is the result of a check.
type Checked struct {
	Replay
	Filled     int64  `json:"filled" doc:"Events that were in the sources' archives, and are now stored"`
	Rejected   int64  `json:"rejected" doc:"Lines there that cannot be read, and were not among the rejects"`
	Unreadable string `json:"unreadable,omitempty" doc:"What is wrong with any archive or file in one"`
}

// Check fills a span's gaps from the sources' archives, and replays it. With no span, it takes the last closed hour.
func (c *Client) Check(ctx context.Context, span Span) (*Checked, error) {
	return post[Checked](ctx, c, "/v1/checks", span, "")
}
