package client

import (
	"context"
	"encoding/json"
)

// Tracked is the body of POST /v2/events: what shoppers did. Each list holds at most 50.
type Tracked struct {
	Impressions []Touch    `json:"impressions,omitempty"`
	Clicks      []Touch    `json:"clicks,omitempty"`
	Purchases   []Purchase `json:"purchases,omitempty"`
	Pageviews   []Pageview `json:"pageviews,omitempty"`
}

// Occurrence is what every tracked event has.
type Occurrence struct {
	ID           string `json:"id" doc:"The same on every resend"`
	OccurredAt   string `json:"occurredAt" format:"date-time"`
	OpaqueUserID string `json:"opaqueUserId"`
	DeviceType   string `json:"deviceType,omitempty" enum:"desktop,mobile"`
	Channel      string `json:"channel,omitempty" enum:"onsite,offsite,instore"`
}

// Touch is an impression or a click: of an ad if it has a ResolvedBidID, else of something organic.
type Touch struct {
	Occurrence
	ResolvedBidID string  `json:"resolvedBidId,omitempty"`
	Entity        *Entity `json:"entity,omitempty"`
	TouchDetails
}

// TouchDetails are kept with the event.
type TouchDetails struct {
	AdditionalAttribution *Entity         `json:"additionalAttribution,omitempty"`
	Placement             *Position       `json:"placement,omitempty"`
	Page                  *ShopPage       `json:"page,omitempty"`
	Object                json.RawMessage `json:"object,omitempty"`
	ClickType             string          `json:"clickType,omitempty" enum:"product,like,add-to-cart"`
	ExternalCampaignID    string          `json:"externalCampaignId,omitempty"`
	ExternalVendorID      string          `json:"externalVendorId,omitempty"`
}

// Entity is a product or a seller.
type Entity struct {
	ID   string `json:"id"`
	Type string `json:"type" enum:"product,vendor"`
}

// Position is where on a page something was shown.
type Position struct {
	Path        string   `json:"path"`
	Position    int      `json:"position,omitempty"`
	Page        int      `json:"page,omitempty"`
	PageSize    int      `json:"pageSize,omitempty"`
	ProductID   string   `json:"productId,omitempty"`
	CategoryIDs []string `json:"categoryIds,omitempty"`
	SearchQuery string   `json:"searchQuery,omitempty"`
}

// Purchase is an order.
type Purchase struct {
	Occurrence
	Items []PurchasedItem `json:"items"`
}

// PurchasedItem is a line of an order.
type PurchasedItem struct {
	ProductID string      `json:"productId"`
	UnitPrice json.Number `json:"unitPrice"`
	Quantity  *int64      `json:"quantity,omitempty" doc:"1 if it is left out"`
	VendorID  string      `json:"vendorId,omitempty"`
}

// Pageview is a visit to a page.
type Pageview struct {
	Occurrence
	Page *ShopPage `json:"page"`
}

// UserLink says that one visitor turned out to be another.
type UserLink struct {
	From string `json:"from" maxLength:"64"`
	To   string `json:"to" maxLength:"64"`
}

// Track reports what a shopper did, and returns once that is durable. It is safe to repeat.
func (c *Client) Track(ctx context.Context, shopper Shopper, tracked Tracked) error {
	r, err := shopper.post("/v2/events", tracked)
	if err != nil {
		return err
	}
	response, err := c.send(ctx, r)
	if err != nil {
		return err
	}
	return response.Body.Close()
}
