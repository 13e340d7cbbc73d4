package catalog

import (
	"slices"

	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/money"
)

// Product is something that the shop sells.
type Product struct {
	ID         string   `json:"id"`
	Title      string   `json:"title,omitempty"`
	Brand      string   `json:"brand,omitempty"`
	Categories []string `json:"categories,omitempty"`
	Image      string   `json:"image,omitempty"`
	URL        string   `json:"url,omitempty"`    // its page, where a click on its ad lands
	Offers     []Offer  `json:"offers,omitempty"` // none once it is no longer sold
}

// Offer is one seller's terms for a product.
type Offer struct {
	Seller string       `json:"seller"` // an advertiser's id, though it need not be an advertiser yet
	Price  money.Micros `json:"price,omitempty"`
	Stock  *int64       `json:"stock,omitempty"` // nil if the shop does not say
}

// InStock reports whether the offer can be bought.
func (o *Offer) InStock() bool { return o.Stock == nil || *o.Stock > 0 }

// OfferOf returns the offer that lets an advertiser advertise a product: its own or a parent's. It is nil if there is none.
func (c *Catalog) OfferOf(product *Product, advertiser string) *Offer {
	for seller := range c.Lineage(advertiser) {
		if at := slices.IndexFunc(product.Offers, func(o Offer) bool { return o.Seller == seller.ID }); at >= 0 {
			return &product.Offers[at]
		}
	}
	return nil
}

// Creative is a banner.
type Creative struct {
	ID      string            `json:"id"`
	Image   string            `json:"image"`
	Width   int               `json:"width,omitempty"`
	Height  int               `json:"height,omitempty"`
	URL     string            `json:"url,omitempty"`     // where a click lands
	Content map[string]string `json:"content,omitempty"` // texts for the shop's template

	Review     Review `json:"review,omitempty"`
	ReviewNote string `json:"review_note,omitempty"`
	Advertiser string `json:"advertiser" setup:"-"`
	Landing    string `json:"landing,omitempty" setup:"-"` // the URL that was last approved, unless it has been rejected since
}

// land keeps an address that nobody has reviewed out of the links already served.
func (c *Creative) land() {
	if c.Review == Approved && c.Landing != c.URL {
		c.Landing = c.URL
	} else if c.Review == Rejected && c.Landing != "" {
		c.Landing = ""
	}
}

// Review is the operator's verdict on a creative.
type Review uint8

// The verdicts. Only an approved creative is shown.
const (
	Pending Review = iota
	Approved
	Rejected
)

var reviewNames = []string{"pending", "approved", "rejected"}

func (r Review) String() string { return reviewNames[r] }

// MarshalText writes the verdict's name.
func (r Review) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText reads a verdict's name.
func (r *Review) UnmarshalText(text []byte) error { return choose(r, text, reviewNames) }

// Placement is a place where the shop shows ads.
type Placement struct {
	ID      string        `json:"id"`
	Name    string        `json:"name,omitempty"`
	Width   int           `json:"width,omitempty"` // with Height, the one size of banner that it takes
	Height  int           `json:"height,omitempty"`
	Reserve *money.Micros `json:"reserve,omitempty"`
	Stopped bool          `json:"stopped,omitempty"`
	Slot    calendar.Span `json:"slot,omitempty"` // the length of time that it is booked by, if not a day
	Prices  []SlotPrice   `json:"prices,omitempty"`
}
