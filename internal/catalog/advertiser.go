package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/money"
)

// Advertiser is an account that pays for ads.
type Advertiser struct {
	ID                string        `json:"id"`
	Name              string        `json:"name,omitempty"`
	Timezone          calendar.Zone `json:"timezone,omitzero"`
	Parent            string        `json:"parent,omitempty"`
	SpendsParentFunds bool          `json:"spends_parent_funds,omitempty"`
	OpeningBalance    Funds         `json:"opening_balance,omitzero"`
	DailyBudget       Budget        `json:"daily_budget,omitzero"`
	TotalBudget       Budget        `json:"total_budget,omitzero"`
	Attribution       Attribution   `json:"attribution,omitzero"`
}

// Funds is money by kind.
type Funds struct {
	Cash  money.Micros `json:"cash"`
	Bonus money.Micros `json:"bonus"`
}

// Attribution holds how long after a touch a sale is credited to it.
type Attribution struct {
	ClickWindow *calendar.Span `json:"click_window,omitempty"`
	ViewWindow  *calendar.Span `json:"view_window,omitempty"`
}

// Budget is a limit on spend. The zero Budget is no limit.
type Budget struct {
	limit money.Micros
	set   bool
}

// Left returns what may still be spent.
func (b Budget) Left(spent money.Micros) money.Micros {
	if !b.set {
		return math.MaxInt64
	}
	return max(b.limit-spent, 0)
}

// MarshalText writes the limit, or nothing if there is none.
func (b Budget) MarshalText() ([]byte, error) {
	if !b.set {
		return nil, nil
	}
	return b.limit.MarshalText()
}

// UnmarshalText reads a limit.
func (b *Budget) UnmarshalText(text []byte) error {
	b.set = true
	return b.limit.UnmarshalText(text)
}

// Pricing is event.Pricing with a name.
type Pricing event.Pricing

// MarshalText writes the pricing's name.
func (p Pricing) MarshalText() ([]byte, error) { return []byte(event.PricingNames[p]), nil }

// UnmarshalText reads a pricing's name.
func (p *Pricing) UnmarshalText(text []byte) error {
	at := slices.Index(event.PricingNames, strings.ToLower(string(text)))
	if at < 1 {
		return fmt.Errorf("%.40q is not a pricing that can be billed: use %s", text, strings.Join(event.PricingNames[1:], " or "))
	}
	*p = Pricing(at)
	return nil
}

// Campaign is a set of ads with one pricing and its own budgets.
type Campaign struct {
	ID           string       `json:"id"`
	Name         string       `json:"name,omitempty"`
	Pricing      Pricing      `json:"pricing"`
	Bid          Bid          `json:"bid,omitempty"`
	DailyBudget  Budget       `json:"daily_budget,omitzero"`
	TotalBudget  Budget       `json:"total_budget,omitzero"`
	FrequencyCap FrequencyCap `json:"frequency_cap,omitzero"`
	Ads          []Ad         `json:"ads,omitempty"`
	Groups       []Group      `json:"groups,omitempty"`

	Advertiser string       `json:"advertiser" setup:"-"`
	HighestBid money.Micros `json:"highest_bid,omitempty" setup:"-"` // ever; 0 if it never had a bid

	indexOnce sync.Once
	adsByName map[[2]string]*Ad
}

// Bid is the most that an ad pays, in its campaign's unit. The zero Bid is none.
type Bid money.Micros

// MarshalText writes the bid.
func (b Bid) MarshalText() ([]byte, error) { return money.Micros(b).MarshalText() }

// UnmarshalText reads a bid. It refuses 0, which would read as none and so lift the cap on prices.
func (b *Bid) UnmarshalText(text []byte) error {
	if err := (*money.Micros)(b).UnmarshalText(text); err != nil || *b > 0 {
		return err
	}
	return errors.New("a bid must be more than 0")
}

// FrequencyCap limits how often one visitor is shown a campaign.
type FrequencyCap struct {
	Impressions int           `json:"impressions"`
	Per         calendar.Span `json:"per"`
}

// Group is a named set of a campaign's ads.
type Group struct {
	ID  string `json:"id"`
	Ads []Ad   `json:"ads,omitempty"`
}

// Ad is an item, a creative, or both.
type Ad struct {
	Item       string    `json:"item,omitempty"`
	Creative   string    `json:"creative,omitempty"`
	Bid        Bid       `json:"bid,omitempty"`
	Categories []string  `json:"categories,omitempty"`
	Keywords   []Keyword `json:"keywords,omitempty"`
}

// Keyword is a search term for which an ad bids more.
type Keyword struct {
	Text    string       `json:"text"`
	Match   string       `json:"match,omitempty"`
	Premium money.Micros `json:"premium,omitempty"`
}

// AllAds yields the campaign's own ads and those of its groups.
func (c *Campaign) AllAds() iter.Seq[*Ad] {
	return func(yield func(*Ad) bool) {
		for _, group := range append([]Group{{Ads: c.Ads}}, c.Groups...) {
			for i := range group.Ads {
				if !yield(&group.Ads[i]) {
					return
				}
			}
		}
	}
}

// BidFor returns an ad's bid: its own, or else the campaign's, plus the keyword's premium.
func (c *Campaign) BidFor(item, creative, keyword string) money.Micros {
	c.indexOnce.Do(func() {
		c.adsByName = map[[2]string]*Ad{}
		for ad := range c.AllAds() {
			c.adsByName[[2]string{ad.Item, ad.Creative}] = ad
		}
	})
	ad := cmp.Or(c.adsByName[[2]string{item, creative}], c.adsByName[[2]string{item, ""}], c.adsByName[[2]string{"", creative}])
	if ad == nil {
		return money.Micros(c.Bid)
	}
	var premium money.Micros
	for _, candidate := range ad.Keywords {
		if strings.EqualFold(candidate.Text, keyword) {
			premium = max(premium, candidate.Premium)
		}
	}
	return money.Micros(cmp.Or(ad.Bid, c.Bid)) + premium
}

// TopBid returns the most that any of the campaign's ads bids today.
func (c *Campaign) TopBid() money.Micros {
	top := money.Micros(c.Bid)
	for ad := range c.AllAds() {
		bid := money.Micros(cmp.Or(ad.Bid, c.Bid))
		top = max(top, bid)
		for _, keyword := range ad.Keywords {
			top = max(top, bid+keyword.Premium)
		}
	}
	return top
}
