package client

import (
	"context"
	"iter"
	"net/http"
	"net/url"
)

// Creative is a banner. In an update, what is left out stays.
type Creative struct {
	ID         string            `json:"id,omitempty"`
	Advertiser string            `json:"advertiser,omitempty" doc:"An advertiser's key may leave out its own"`
	Image      string            `json:"image,omitempty"`
	Width      int               `json:"width,omitempty"`
	Height     int               `json:"height,omitempty"`
	URL        string            `json:"url,omitempty" doc:"Where a click lands"`
	Content    map[string]string `json:"content,omitempty" doc:"Texts for the shop's template"`
	Review     string            `json:"review,omitempty" enum:"pending,approved,rejected" doc:"Only an admin can set it"`
	ReviewNote string            `json:"review_note,omitempty"`
	Revision   string            `json:"revision,omitempty" doc:"Changes with the image, size, url and content"`
}

func creativePath(id string) string { return "/v1/creatives/" + url.PathEscape(id) }

// Creatives yields creatives, sorted by id: all that the key may see, or those of an advertiser's tree or with a review.
func (c *Client) Creatives(ctx context.Context, advertiser, review string) iter.Seq2[Creative, error] {
	return list[Creative](ctx, c, "/v1/creatives", url.Values{"advertiser": {advertiser}, "review": {review}})
}

// Creative returns a creative.
func (c *Client) Creative(ctx context.Context, id string) (*Creative, error) {
	return get[Creative](ctx, c, creativePath(id), nil)
}

// CreateCreative takes a Creative, or a map with its keys.
func (c *Client) CreateCreative(ctx context.Context, creative any, options EditOptions) (*Applied, error) {
	return c.edit(ctx, http.MethodPost, "/v1/creatives", creative, options)
}

// UpdateCreative takes changes as UpdateCampaign does. An advertiser's edit sends the creative back for review.
func (c *Client) UpdateCreative(ctx context.Context, id string, changes any, options EditOptions) (*Applied, error) {
	return c.edit(ctx, http.MethodPatch, creativePath(id), changes, options)
}

// Verdict is the operator's review of a creative.
type Verdict struct {
	Review   string `json:"review" enum:"approved,rejected,pending"`
	Note     string `json:"note,omitempty" doc:"For the advertiser"`
	Revision string `json:"revision,omitempty" doc:"The one that was looked at. If the creative has been edited since, the answer is conflict"`
}

// ReviewCreative approves or rejects a creative.
func (c *Client) ReviewCreative(ctx context.Context, id string, verdict Verdict) (*Applied, error) {
	return post[Applied](ctx, c, creativePath(id)+"/review", verdict, "")
}
