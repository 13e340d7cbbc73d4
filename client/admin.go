package client

import (
	"bytes"
	"context"
	"iter"
	"net/http"
	"net/url"
	"time"
)

// Applied lists what a setup file, an edit or an upload changed, or would change.
type Applied struct {
	Changes []Change `json:"changes"`
	Notes   []string `json:"notes"`
}

// Change is what happens to one object.
type Change struct {
	Action     string   `json:"action" enum:"create,update"`
	Kind       string   `json:"kind" doc:"Such as settings, advertiser, campaign, creative, product, placement, audience or source; products sums up many"`
	ID         string   `json:"id"`
	Advertiser string   `json:"advertiser,omitempty" doc:"Whose object it is"`
	Details    []string `json:"details,omitempty"`
}

// Apply creates or updates what a setup file, in YAML or JSON, names. The name is for error messages.
func (c *Client) Apply(ctx context.Context, name string, setup []byte, dryRun bool) (*Applied, error) {
	return call[Applied](ctx, c, request{
		method: http.MethodPost, path: "/v1/setup", query: url.Values{"name": {name}, "dry_run": flag(dryRun)},
		header: http.Header{"Content-Type": {"application/yaml"}}, body: bytes.NewReader(setup),
	})
}

// KeyRequest describes a new API key.
type KeyRequest struct {
	Role       string `json:"role" enum:"admin,finance,events,public,exchange,advertiser"`
	Advertiser string `json:"advertiser,omitempty" doc:"Whose key it is, for the advertiser role"`
	Name       string `json:"name,omitempty" maxLength:"200"`
}

// Key is an API key.
type Key struct {
	ID string `json:"id"`
	KeyRequest
	Created time.Time `json:"created"`
	Revoked bool      `json:"revoked"`
	Secret  string    `json:"secret,omitempty" doc:"Given once, when the key is created"`
}

// CreateKey makes a key. Its Secret cannot be had again.
func (c *Client) CreateKey(ctx context.Context, key KeyRequest) (*Key, error) {
	return post[Key](ctx, c, "/v1/keys", key, "")
}

// Keys yields every key, sorted by id.
func (c *Client) Keys(ctx context.Context) iter.Seq2[Key, error] {
	return list[Key](ctx, c, "/v1/keys", url.Values{})
}

// RevokeKey stops a key from working.
func (c *Client) RevokeKey(ctx context.Context, id string) (*Key, error) {
	return call[Key](ctx, c, request{method: http.MethodDelete, path: "/v1/keys/" + url.PathEscape(id)})
}
