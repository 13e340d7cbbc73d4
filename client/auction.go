package client

import (
	"context"
	"encoding/json"
	"net/http"
)

// AuctionRequest is the body of POST /v2/auctions.
type AuctionRequest struct {
	Auctions []Auction `json:"auctions" minItems:"1" maxItems:"5"`
}

// Auction asks for sponsored listings or banners. A listing needs Products, a Category or a SearchQuery.
type Auction struct {
	Type         string        `json:"type" enum:"listings,banners"`
	Slots        *int          `json:"slots" minimum:"1" maximum:"40"`
	Products     *ProductList  `json:"products,omitempty"`
	Category     *CategoryRule `json:"category,omitempty"`
	SearchQuery  string        `json:"searchQuery,omitempty"`
	Filter       *Filter       `json:"filter,omitempty"`
	SlotID       string        `json:"slotId,omitempty" doc:"A banner's placement"`
	PlacementID  *int32        `json:"placementId,omitempty" doc:"A listing's placement; without it, the page's type"`
	Page         *ShopPage     `json:"page,omitempty"`
	Device       string        `json:"device,omitempty" enum:"desktop,mobile"`
	GeoTargeting *GeoTargeting `json:"geoTargeting,omitempty"`
	OpaqueUserID string        `json:"opaqueUserId,omitempty" doc:"The visitor"`
	Explain      bool          `json:"explain,omitempty" doc:"Say what became of each candidate. It needs an admin key"`

	DemandSources []json.RawMessage `json:"demandSources,omitempty" doc:"Refused: there is no outside demand"`
}

// ProductList names the products that may be shown.
type ProductList struct {
	IDs           []string  `json:"ids" minItems:"1" maxItems:"10000"`
	QualityScores []float64 `json:"qualityScores,omitempty" doc:"One for each id, above 0 and at most 1. Ignored from a public key"`
}

// CategoryRule has one of its three forms.
type CategoryRule struct {
	ID           string     `json:"id,omitempty"`
	IDs          []string   `json:"ids,omitempty" doc:"The product is in all of these"`
	Disjunctions [][]string `json:"disjunctions,omitempty" doc:"The product is in one of each list"`
}

// Filter keeps the products that have some attributes.
type Filter struct {
	Operator   string   `json:"operator" enum:"and,or"`
	Attributes []string `json:"attributes" doc:"Each is brand:NAME, category:ID or seller:ID"`
}

// GeoTargeting says where the shopper is.
type GeoTargeting struct {
	Location string `json:"location"`
}

// ShopPage is the page that a shopper is on.
type ShopPage struct {
	Type   string `json:"type" enum:"home,category,PDP,search,cart,other"`
	PageID string `json:"pageId"`
	Value  any    `json:"value,omitempty"`
}

// UnmarshalJSON lets a page have other keys, even in an event, which may not.
func (p *ShopPage) UnmarshalJSON(data []byte) error {
	type plain ShopPage
	return json.Unmarshal(data, (*plain)(p))
}

// AuctionResults has a result for each auction, in their order.
type AuctionResults struct {
	Results []AuctionResult `json:"results"`
}

// AuctionResult holds the winners, best first.
type AuctionResult struct {
	ResultType string      `json:"resultType"`
	Winners    []Winner    `json:"winners"`
	Error      bool        `json:"error"`
	Closed     string      `json:"closed,omitempty" doc:"With explain: why no ad was considered"`
	Candidates []Candidate `json:"candidates,omitempty" doc:"With explain: the winners, and then the others"`
}

// Winner is an ad to show.
type Winner struct {
	Rank          int     `json:"rank"`
	Type          string  `json:"type" enum:"product,vendor,url"`
	ID            string  `json:"id"`
	ResolvedBidID string  `json:"resolvedBidId" doc:"The token to send with its impression and click"`
	CampaignID    string  `json:"campaignId"`
	Asset         []Asset `json:"asset,omitempty" doc:"A banner's"`
}

// Asset is a banner's image and texts.
type Asset struct {
	URL     string            `json:"url"`
	Content map[string]string `json:"content,omitempty"`
}

// Candidate says what became of an ad in an auction.
type Candidate struct {
	Advertiser string  `json:"advertiser"`
	Campaign   string  `json:"campaign"`
	Item       string  `json:"item,omitempty"`
	Creative   string  `json:"creative,omitempty"`
	Keyword    string  `json:"keyword,omitempty"`
	Bid        string  `json:"bid"`
	Weight     float64 `json:"weight" doc:"What its bid is multiplied by: the predicted click rate, or 0.001 for cpm, times its quality score"`
	Price      string  `json:"price,omitempty"`
	Outcome    string  `json:"outcome" doc:"won, or why not"`
}

// Shopper is whose browser a shop's server speaks for. It lets crawlers and blocked addresses be filtered.
type Shopper struct{ IP, UserAgent string }

// The headers that carry a Shopper. A public key's are ignored.
const (
	ShopperIPHeader    = "X-Shopper-IP"
	ShopperAgentHeader = "X-Shopper-User-Agent"
)

func (s Shopper) post(path string, body any) (request, error) {
	r, err := jsonRequest(http.MethodPost, path, body)
	if err == nil {
		r.header.Set(ShopperIPHeader, s.IP)
		r.header.Set(ShopperAgentHeader, s.UserAgent)
	}
	return r, err
}

// RunAuctions asks which ads to show.
func (c *Client) RunAuctions(ctx context.Context, shopper Shopper, auctions ...Auction) ([]AuctionResult, error) {
	r, err := shopper.post("/v2/auctions", AuctionRequest{auctions})
	if err != nil {
		return nil, err
	}
	answer, err := call[AuctionResults](ctx, c, r)
	if err != nil {
		return nil, err
	}
	return answer.Results, nil
}

// TokenKey says which key seals tokens now.
type TokenKey struct {
	Number int64 `json:"number"`
}

// TokenKeyRequest says what becomes of the tokens already issued.
type TokenKeyRequest struct {
	RevokeOld bool `json:"revoke_old,omitempty" doc:"Stop all earlier tokens from working"`
}

// RotateTokenKey seals new tokens with a new key.
func (c *Client) RotateTokenKey(ctx context.Context, request TokenKeyRequest) (*TokenKey, error) {
	return post[TokenKey](ctx, c, "/v1/token-keys", request, "")
}
