package auction

import (
	"slices"
	"strings"

	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/keyword"
)

// Reason says why an ad did not win. A pacing.Limit is one too.
type Reason string

// The reasons for a whole auction, for an ad that is left out, and for one that lost.
const (
	Stopped    Reason = "stopped"
	BannedTerm Reason = "banned_term"
	Uninformed Reason = "balances_unknown"

	Paused          Reason = "paused"
	OffSchedule     Reason = "schedule"
	OtherPlacement  Reason = "placement"
	OtherPlatform   Reason = "platform"
	OtherGeo        Reason = "geo"
	OtherAudience   Reason = "audience"
	NegativeKeyword Reason = "negative_keyword"
	Unapproved      Reason = "creative_not_approved"
	OtherSize       Reason = "creative_size"
	NotSeller       Reason = "not_seller"
	OutOfStock      Reason = "out_of_stock"
	FilteredOut     Reason = "filter"
	PoorFit         Reason = "keyword_fit"
	FrequencyCap    Reason = "frequency_cap"
	BelowReserve    Reason = "below_reserve"

	AlreadyShown Reason = "already_shown"
	SellersSlots Reason = "slots_per_seller"
	Outranked    Reason = "outranked"
)

// admit judges the best candidate that is left, and reports whether it takes the next place in the ranking.
// One that turns out to bid less than it was queued for goes back into the queue.
func (a *Auctioneer) admit(c *candidate) (_ Entry, stands bool) {
	campaign, meter := c.campaign(), c.meter()
	e := Entry{Campaign: campaign.Campaign, Ad: c.ads[c.ad].Ad, Meter: meter, Bid: c.bid, Weight: c.weight, advertiser: campaign.advertiser, keyword: c.keyword}
	if meter == nil || !c.admitted && a.judged[e.Ad] { // a newer version, or a better keyword, stands for it
		return e, false
	}
	var product *catalog.Product
	if len(a.cat.Products) > 0 {
		product = a.cat.Products[e.Ad.Item]
	}
	if e.reserve = a.reserve; product != nil {
		e.reserve = a.reserveIn(product.Categories)
	}
	if c.admitted {
		return e, true
	} else if c.via == viaCategory && !a.inCategories(e.Ad, product) {
		return e, false
	}

	if c.raised {
		raise, _ := campaign.RaisesAt(meter.Zone(), a.Now)
		e.Bid = raise.Raise(e.Bid)
	}
	if e.Reason = a.exclusion(c, &e, product); e.Reason == "" {
		if allowed, limit := meter.Allow(a.Now, e.Bid); allowed > 0 && allowed >= e.reserve {
			e.Bid = allowed
		} else {
			e.Reason = Reason(limit)
		}
	}
	if e.Reason == "" || a.Explain && e.Reason != PoorFit { // another of its keywords may fit
		a.judged[e.Ad] = true
	}
	if e.Reason != "" {
		a.explain(e)
		return e, false
	} else if score := e.Weight.score(e.Bid); score < c.score {
		c.score, c.bid, c.admitted, c.rest = score, e.Bid, true, nil
		a.queue.push(c)
		return e, false
	}
	return e, true
}

func (a *Auctioneer) inCategories(ad *catalog.Ad, product *catalog.Product) bool {
	has := func(id string) bool {
		return slices.ContainsFunc(ad.Categories, func(c catalog.Category) bool { return c.ID == id }) ||
			product != nil && slices.Contains(product.Categories, id)
	}
	return !slices.ContainsFunc(a.Categories, func(either []string) bool { return !slices.ContainsFunc(either, has) })
}

// exclusion returns the first rule, other than one about money, that leaves an ad out.
func (a *Auctioneer) exclusion(c *candidate, e *Entry, product *catalog.Product) (reason Reason) {
	if c.ads[c.ad].paused {
		return Paused
	} else if c.campaign().choosy {
		reason = a.untargeted(c)
	}
	if reason == "" && a.Banner {
		reason = a.unfitBanner(a.cat.Creatives[e.Ad.Creative])
	}
	if reason == "" && product != nil {
		reason = a.unfitProduct(e, product)
	}
	switch {
	case reason != "":
		return reason
	case len(a.Filter.Attributes) > 0 && !a.Filter.passes(product, a.seller(e)):
		return FilteredOut
	case c.pricing != event.CPT && (e.Bid == 0 || e.Bid < e.reserve):
		return BelowReserve
	}
	return ""
}

func (a *Auctioneer) untargeted(c *candidate) Reason {
	switch campaign := c.campaign(); {
	case !campaign.RunsAt(c.meter().Zone(), a.Now):
		return OffSchedule
	case !campaign.ShowsAt(a.Placement):
		return OtherPlacement
	case !allows(campaign.Platforms, a.Platform):
		return OtherPlatform
	case !allows(campaign.Geos, a.Geo):
		return OtherGeo
	case len(campaign.Audiences) > 0 && !a.inAudience(campaign.Audiences) || a.inAudience(campaign.ExcludedAudiences):
		return OtherAudience
	case campaign.negatives.match(&a.query) || campaign.groupNegatives[c.ads[c.ad].group].match(&a.query):
		return NegativeKeyword
	case a.index.caps.Reached(campaign.Campaign, a.Visitor, a.Now):
		return FrequencyCap
	}
	return ""
}

func (a *Auctioneer) unfitBanner(creative *catalog.Creative) Reason {
	switch slot := a.placement; {
	case creative == nil || creative.Review != catalog.Approved:
		return Unapproved
	case slot != nil && slot.Width != 0 && (creative.Width != slot.Width || creative.Height != slot.Height):
		return OtherSize
	}
	return ""
}

func (a *Auctioneer) unfitProduct(e *Entry, product *catalog.Product) Reason {
	switch offer := a.cat.OfferOf(product, e.Campaign.Advertiser); {
	case offer == nil:
		return NotSeller
	case !offer.InStock():
		return OutOfStock
	case e.keyword >= 0 && !a.fits(e.Keyword(), product):
		return PoorFit
	}
	return ""
}

func allows(list []string, name string) bool {
	return len(list) == 0 || slices.ContainsFunc(list, func(listed string) bool { return strings.EqualFold(listed, name) })
}

func (a *Auctioneer) inAudience(ids []string) bool {
	return a.Visitor != "" && slices.ContainsFunc(ids, func(id string) bool {
		audience := a.cat.Audiences[id]
		return audience != nil && (audience.Lists(a.Visitor) || a.index.caps.InAudience(audience, a.Visitor, a.Now))
	})
}

// fits holds for a product that has no title, since nothing can be said against its keyword.
func (a *Auctioneer) fits(text string, product *catalog.Product) bool {
	floor := a.cat.Settings.Auction.KeywordFit
	if floor == 0 || product.Title == "" {
		return true
	}
	a.words = keyword.Split(a.words[:0], text)
	count := len(a.words)
	a.words = describe(a.words, product)
	return keyword.Fit(a.words[:count], a.words[count:]) >= floor.Fraction()
}

// Filter keeps the products that have all of some attributes, or any. The zero Filter keeps all.
type Filter struct {
	Any        bool
	Attributes [][2]string // a key and a value
}

func (f Filter) passes(product *catalog.Product, seller string) bool {
	for _, attribute := range f.Attributes {
		var values []string
		switch key := strings.ToLower(attribute[0]); {
		case key == "seller" || key == "vendor":
			values = []string{seller}
		case key == "brand" && product != nil:
			values = []string{product.Brand}
		case key == "category" && product != nil:
			values = product.Categories
		}
		if has := len(values) > 0 && allows(values, attribute[1]); has == f.Any {
			return has
		}
	}
	return !f.Any
}
