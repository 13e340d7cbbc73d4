package client

import (
	"bytes"
	"context"
	"encoding/json"
	"iter"
	"net/http"
	"net/url"
)

// Campaign has the keys of a setup file. In an update, what is left out stays.
type Campaign struct {
	ID            string        `json:"id,omitempty"`
	Advertiser    string        `json:"advertiser,omitempty" doc:"An advertiser's key may leave out its own"`
	Name          string        `json:"name,omitempty"`
	Status        string        `json:"status,omitempty" enum:"active,paused,archived"`
	Pricing       string        `json:"pricing,omitempty" example:"cpc"`
	Bid           Amount        `json:"bid,omitempty"`
	Commission    string        `json:"commission,omitempty" example:"5%" doc:"For cps"`
	DailyBudget   Amount        `json:"daily_budget,omitempty"`
	MonthlyBudget Amount        `json:"monthly_budget,omitempty"`
	TotalBudget   Amount        `json:"total_budget,omitempty"`
	Pacing        string        `json:"pacing,omitempty" enum:"even,asap"`
	FrequencyCap  *FrequencyCap `json:"frequency_cap,omitempty"`
	Raises        []Raise       `json:"raises,omitempty"`

	Start string   `json:"start,omitempty" doc:"The first day, in the advertiser's zone"`
	End   string   `json:"end,omitempty" doc:"The last day"`
	Hours []string `json:"hours,omitempty" doc:"Such as mon-fri 9-17"`

	Platforms         []string `json:"platforms,omitempty"`
	Geos              []string `json:"geos,omitempty"`
	Placements        []string `json:"placements,omitempty"`
	Audiences         []string `json:"audiences,omitempty"`
	ExcludedAudiences []string `json:"excluded_audiences,omitempty"`

	Negatives []Negative `json:"negatives,omitempty"`
	Groups    []Group    `json:"groups,omitempty"`
	Ads       []Ad       `json:"ads,omitempty" doc:"Only in requests: ads in whichever group they are, or new ones for the default group"`
}

// FrequencyCap limits how often one visitor is shown a campaign.
type FrequencyCap struct {
	Impressions int    `json:"impressions"`
	Per         string `json:"per" example:"24h"`
}

// Raise lifts a campaign's bids, its daily budget or both, for a while.
type Raise struct {
	From        string `json:"from" example:"2026-11-11 00:00"`
	Until       string `json:"until"`
	Bid         string `json:"bid,omitempty" example:"20%"`
	DailyBudget string `json:"daily_budget,omitempty"`
}

// Group is a set of ads that share a bid, budgets and negatives.
type Group struct {
	ID            string     `json:"id"`
	Status        string     `json:"status,omitempty" enum:"active,paused,archived" doc:"Active, if absent"`
	Bid           Amount     `json:"bid,omitempty"`
	DailyBudget   Amount     `json:"daily_budget,omitempty"`
	MonthlyBudget Amount     `json:"monthly_budget,omitempty"`
	TotalBudget   Amount     `json:"total_budget,omitempty"`
	Negatives     []Negative `json:"negatives,omitempty"`
	Ads           []Ad       `json:"ads,omitempty"`
	Remove        bool       `json:"remove,omitempty"`
}

// Ad is a sponsored item or, if it has a creative, a banner.
type Ad struct {
	Item       string     `json:"item,omitempty"`
	Creative   string     `json:"creative,omitempty"`
	Status     string     `json:"status,omitempty" enum:"active,paused,archived" doc:"Active, if absent"`
	Bid        Amount     `json:"bid,omitempty"`
	Categories []Category `json:"categories,omitempty"`
	Keywords   []Keyword  `json:"keywords,omitempty"`
	Remove     bool       `json:"remove,omitempty"`
}

// Keyword is a search term that an ad bids on.
type Keyword struct {
	Text    string `json:"text"`
	Match   string `json:"match,omitempty" enum:"broad,phrase,exact" doc:"Broad, if absent"`
	Premium Amount `json:"premium,omitempty"`
	Remove  bool   `json:"remove,omitempty"`
}

// Category is a category that an ad bids on.
type Category struct {
	ID      string `json:"id"`
	Premium Amount `json:"premium,omitempty"`
	Remove  bool   `json:"remove,omitempty"`
}

// Negative is a search term that keeps ads out.
type Negative struct {
	Text   string `json:"text"`
	Match  string `json:"match,omitempty" enum:"phrase,exact" doc:"Phrase, if absent"`
	Remove bool   `json:"remove,omitempty"`
}

// ListedCampaign is a campaign without its groups and negatives.
type ListedCampaign struct {
	Campaign
	AdCount      int `json:"ad_count"`
	KeywordCount int `json:"keyword_count"`
}

// Campaigns yields campaigns, sorted by id: all that the key may see, or those of an advertiser's tree or with a status.
func (c *Client) Campaigns(ctx context.Context, advertiser, status string) iter.Seq2[ListedCampaign, error] {
	return list[ListedCampaign](ctx, c, "/v1/campaigns", url.Values{"advertiser": {advertiser}, "status": {status}})
}

// Campaign returns a campaign in full.
func (c *Client) Campaign(ctx context.Context, id string) (*Campaign, error) {
	return get[Campaign](ctx, c, "/v1/campaigns/"+url.PathEscape(id), nil)
}

// EditOptions say how a campaign or a creative is created or updated.
type EditOptions struct {
	DryRun bool
	Merge  bool // keywords, categories and negatives that are not named stay, as ads and groups always do
}

// CreateCampaign takes a Campaign, or a map with its keys.
func (c *Client) CreateCampaign(ctx context.Context, campaign any, options EditOptions) (*Applied, error) {
	return c.edit(ctx, http.MethodPost, "/v1/campaigns", campaign, options)
}

// UpdateCampaign sets the keys of a Campaign that are not zero, or those of a map, in which nil clears a key.
// To pause a campaign, send Campaign{Status: "paused"}.
func (c *Client) UpdateCampaign(ctx context.Context, id string, changes any, options EditOptions) (*Applied, error) {
	return c.edit(ctx, http.MethodPatch, "/v1/campaigns/"+url.PathEscape(id), changes, options)
}

func (c *Client) edit(ctx context.Context, method, path string, body any, options EditOptions) (*Applied, error) {
	data, err := json.Marshal(body)
	if err != nil {
		return nil, err
	}
	return call[Applied](ctx, c, request{
		method: method, path: path, query: url.Values{"dry_run": flag(options.DryRun), "merge": flag(options.Merge)},
		header: http.Header{"Content-Type": {"application/json"}}, body: bytes.NewReader(data),
	})
}

// DownloadCampaigns returns a sheet, as csv or xlsx, of all campaigns, those of an advertiser's tree, or one.
func (c *Client) DownloadCampaigns(ctx context.Context, advertiser, campaign, format string) (*Export, error) {
	return c.download(ctx, "/v1/campaign-sheet", url.Values{"advertiser": {advertiser}, "campaign": {campaign}, "format": {format}})
}

// UploadCampaigns makes the changes in a sheet: all of them or, if it has any fault, none.
func (c *Client) UploadCampaigns(ctx context.Context, upload Upload) (*Applied, error) {
	return c.upload(ctx, "/v1/campaign-sheet", upload, url.Values{})
}
