package client

import (
	"context"
	"iter"
	"net/url"
	"time"
)

// SettleRequest asks what channels are owed.
type SettleRequest struct {
	Period   string   `json:"period" doc:"A month such as 2026-03, a day, or days such as 2026-03-02..2026-03-08"`
	Channels []string `json:"channels,omitempty" doc:"All that have terms, if not given"`
	Approve  bool     `json:"approve,omitempty" doc:"Freeze the figures. Without it, nothing changes"`
	Expect   Amount   `json:"expect,omitempty" doc:"The total that was previewed. If that has changed, nothing is approved"`
}

// Settlement is what a channel is owed for a period.
type Settlement struct {
	Channel     string    `json:"channel"`
	Period      string    `json:"period"`
	Status      string    `json:"status" enum:"pending,overlaps,ready,approved"`
	Pays        string    `json:"pays" enum:"new_users,clicks,sales"`
	Rate        string    `json:"rate" doc:"An amount for each, or a share of the sales"`
	Quantity    string    `json:"quantity"`
	Retention   string    `json:"retention,omitempty"`
	InvalidRate string    `json:"invalid_rate,omitempty"`
	Earned      string    `json:"earned"`
	Owed        string    `json:"owed" doc:"What it earned, or nothing if it missed its floor or its ceiling"`
	OwedNow     string    `json:"owed_now,omitempty" doc:"What the approved terms give on today's figures, if that differs"`
	Note        string    `json:"note,omitempty"`
	Approved    time.Time `json:"approved,omitzero"`
	Author      string    `json:"author,omitempty"`
}

// Settled is the answer to a SettleRequest.
type Settled struct {
	Items []Settlement `json:"items"`
	Owed  string       `json:"owed"`
}

// Settle works out what channels are owed, and perhaps approves it. It is safe to repeat.
func (c *Client) Settle(ctx context.Context, request SettleRequest) (*Settled, error) {
	return post[Settled](ctx, c, "/v1/settlements", request, "")
}

// Settlements yields those that were approved, oldest first. The channel may be empty.
func (c *Client) Settlements(ctx context.Context, channel string) iter.Seq2[Settlement, error] {
	return list[Settlement](ctx, c, "/v1/settlements", url.Values{"channel": {channel}})
}
