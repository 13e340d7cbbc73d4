package catalog

import (
	"cmp"
	"iter"
	"strings"

	"github.com/permille/permille/internal/keyword"
	"github.com/permille/permille/internal/money"
)

// DefaultGroup holds the ads that are given with no group.
const DefaultGroup = "default"

// Group is a set of a campaign's ads that share a bid, budgets and negatives.
type Group struct {
	ID            string     `json:"id"`
	Status        Status     `json:"status,omitempty"`
	Bid           Bid        `json:"bid,omitempty"`
	DailyBudget   Budget     `json:"daily_budget,omitzero"`
	MonthlyBudget Budget     `json:"monthly_budget,omitzero"`
	TotalBudget   Budget     `json:"total_budget,omitzero"`
	Negatives     []Negative `json:"negatives,omitempty"`
	Ads           []Ad       `json:"ads,omitempty"`
}

// Ad is a sponsored item or, if it has a creative, a banner.
type Ad struct {
	Item       string     `json:"item,omitempty"`
	Creative   string     `json:"creative,omitempty"`
	Status     Status     `json:"status,omitempty"`
	Bid        Bid        `json:"bid,omitempty"`
	Categories []Category `json:"categories,omitempty"`
	Keywords   []Keyword  `json:"keywords,omitempty"`
}

// Keyword is a search term that an ad bids on. In a setup file, a plain text stands for {text: …}.
type Keyword struct {
	Text    string        `json:"text" setup:"plain"`
	Match   keyword.Match `json:"match,omitempty"`
	Premium money.Micros  `json:"premium,omitempty"`
}

// Category is a category that an ad bids on.
type Category struct {
	ID      string       `json:"id" setup:"plain"`
	Premium money.Micros `json:"premium,omitempty"`
}

// Negative is a search term that keeps ads out. It matches as a phrase unless it is exact.
type Negative struct {
	Text  string        `json:"text" setup:"plain"`
	Match keyword.Match `json:"match,omitempty"`
}

type placedAd struct {
	group *Group
	ad    *Ad
}

// AllAds yields each ad with its group.
func (c *Campaign) AllAds() iter.Seq2[*Group, *Ad] {
	return func(yield func(*Group, *Ad) bool) {
		for g := range c.Groups {
			for a := range c.Groups[g].Ads {
				if !yield(&c.Groups[g], &c.Groups[g].Ads[a]) {
					return
				}
			}
		}
	}
}

// BaseBid returns an ad's bid before any premium: its own, else its group's, else the campaign's.
func (c *Campaign) BaseBid(group *Group, ad *Ad) money.Micros {
	return money.Micros(cmp.Or(ad.Bid, group.Bid, c.Bid))
}

// find returns the ad that an event names, if the campaign has it.
func (c *Campaign) find(item, creative string) placedAd {
	c.indexOnce.Do(func() {
		c.adsByName = map[[2]string]placedAd{}
		for group, ad := range c.AllAds() {
			c.adsByName[[2]string{ad.Item, ad.Creative}] = placedAd{group, ad}
		}
	})
	return cmp.Or(c.adsByName[[2]string{item, creative}], c.adsByName[[2]string{item, ""}], c.adsByName[[2]string{"", creative}])
}

// GroupOf returns the group of the ad that an event names, or nil.
func (c *Campaign) GroupOf(item, creative string) *Group { return c.find(item, creative).group }

// BidFor returns the bid of the ad that an event names, with the premium of the event's keyword.
func (c *Campaign) BidFor(item, creative, keyword string) money.Micros {
	if len(c.Groups) == 0 {
		return money.Micros(c.Bid)
	}
	found := c.find(item, creative)
	if found.ad == nil {
		return money.Micros(c.Bid)
	}
	var premium money.Micros
	for _, candidate := range found.ad.Keywords {
		if strings.EqualFold(candidate.Text, keyword) {
			premium = max(premium, candidate.Premium)
		}
	}
	return c.BaseBid(found.group, found.ad) + premium
}

// TopBid returns the most that any of the campaign's ads can bid, before a raise.
func (c *Campaign) TopBid() money.Micros {
	top := money.Micros(c.Bid)
	for group, ad := range c.AllAds() {
		bid := c.BaseBid(group, ad)
		top = max(top, bid)
		for _, keyword := range ad.Keywords {
			top = max(top, bid+keyword.Premium)
		}
		for _, category := range ad.Categories {
			top = max(top, bid+category.Premium)
		}
	}
	return top
}
