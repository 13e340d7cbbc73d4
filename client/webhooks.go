package client

import (
	"context"
	"iter"
	"net/http"
	"net/url"
)

// Webhook is told when money or a budget runs out.
type Webhook struct {
	ID         string      `json:"id"`
	Advertiser string      `json:"advertiser,omitempty" doc:"It hears of this one and its sub-accounts. By default the key's advertiser, or else all"`
	To         Destination `json:"to" doc:"Its URL is a secret, and is never shown again"`
	Events     []string    `json:"events,omitempty" enum:"low_balance,budget_reached,charge_failed" doc:"All, if not given"`
}

// WebhookPrefix starts the Report of a Delivery to a webhook, and its id follows.
const WebhookPrefix = "webhook:"

// SetWebhook saves one, in place of any that its owner has under that id.
func (c *Client) SetWebhook(ctx context.Context, webhook Webhook) (*Webhook, error) {
	return post[Webhook](ctx, c, "/v1/webhooks", webhook, "")
}

// Webhooks yields those of an advertiser and its sub-accounts, or all that the key may see.
func (c *Client) Webhooks(ctx context.Context, advertiser string) iter.Seq2[Webhook, error] {
	return list[Webhook](ctx, c, "/v1/webhooks", url.Values{"advertiser": {advertiser}})
}

// DeleteWebhook deletes one, and returns what it was.
func (c *Client) DeleteWebhook(ctx context.Context, advertiser, id string) (*Webhook, error) {
	return call[Webhook](ctx, c, request{method: http.MethodDelete, path: "/v1/webhooks/" + url.PathEscape(id), query: url.Values{"advertiser": {advertiser}}})
}
