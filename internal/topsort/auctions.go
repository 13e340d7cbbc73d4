package topsort

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/auction"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/fault"
)

const (
	maxAuctions   = 5
	maxSlots      = 40
	maxProducts   = 10_000
	maxCategories = 100
	// maxQueryBytes is how much of a query counts. The rest is dropped, not refused: shoppers paste anything.
	maxQueryBytes = 256
)

// Auctions checks a request. The shopper's user agent gives the platform of a listing that names no device.
func Auctions(body *client.AuctionRequest, agent string) ([]auction.Request, error) {
	if len(body.Auctions) == 0 {
		return nil, fault.New(noAuctions, "auctions is missing or empty")
	} else if len(body.Auctions) > maxAuctions {
		return nil, fault.New(manyAuctions, "a request may hold %d auctions", maxAuctions)
	}
	c, requests := checker{list: "auctions"}, make([]auction.Request, len(body.Auctions))
	for c.index = range body.Auctions {
		a, r := &body.Auctions[c.index], &requests[c.index]
		c.kind(a, r)
		c.candidates(a, r)
		c.context(a, r, agent)
	}
	return requests, c.result()
}

func (c *checker) kind(a *client.Auction, r *auction.Request) {
	switch r.Banner, r.Explain = a.Type == "banners", a.Explain; {
	case a.Type == "":
		c.refuse(noType, "type is missing; it is listings or banners")
	case !r.Banner && a.Type != "listings":
		c.refuse(badType, "type is %s; it must be listings or banners", fault.Quote(a.Type))
	case a.Slots == nil:
		c.refuse(noSlots, "slots is missing")
	case *a.Slots < 1:
		c.refuse(fewSlots, "slots must be at least 1")
	case *a.Slots > maxSlots:
		c.refuse(BadRequest, "slots must be at most %d", maxSlots)
	case r.Banner && a.SlotID == "":
		c.refuse(noSlotID, "a banner needs a slotId")
	case len(a.DemandSources) > 0:
		c.refuse(outsideDemand, "this platform takes no outside demand; leave demandSources out")
	default:
		r.Slots = *a.Slots
	}
}

func (c *checker) candidates(a *client.Auction, r *auction.Request) {
	switch r.Query = clip(a.SearchQuery); {
	case a.Products != nil && a.Category != nil:
		c.refuse(BadRequest, "give products or category, not both")
	case a.Products != nil:
		r.Items, r.Qualities = c.products(a.Products)
		if r.Qualities != nil && r.Query != "" {
			c.refuse(BadRequest, "qualityScores cannot go with a searchQuery")
		}
	case a.Category != nil:
		r.Categories = c.categories(a.Category)
	case a.SearchQuery == "" && !r.Banner:
		c.refuse(noContext, "a listing needs products, a category or a searchQuery")
	}
	if a.Filter != nil {
		r.Filter = c.filter(a.Filter)
	}
}

func clip(query string) string {
	if len(query) > maxQueryBytes {
		query = strings.ToValidUTF8(query[:maxQueryBytes], "")
	}
	return strings.TrimSpace(query)
}

func (c *checker) products(p *client.ProductList) (ids []string, qualities []float64) {
	switch {
	case len(p.IDs) == 0:
		c.refuse(noProducts, "products.ids is missing or empty")
	case len(p.IDs) > maxProducts || slices.Contains(p.IDs, ""):
		c.refuse(BadRequest, "products.ids takes up to %d ids, none of them empty", maxProducts)
	case len(p.QualityScores) == 0:
		return p.IDs, nil
	case len(p.QualityScores) != len(p.IDs):
		c.refuse(BadRequest, "there are %d qualityScores for %d ids", len(p.QualityScores), len(p.IDs))
	case slices.Min(p.QualityScores) <= 0 || slices.Max(p.QualityScores) > 1:
		c.refuse(BadRequest, "a quality score must be above 0 and at most 1")
	}
	return p.IDs, p.QualityScores
}

func (c *checker) categories(rule *client.CategoryRule) [][]string {
	lists := rule.Disjunctions
	if rule.ID != "" {
		lists = append(lists, []string{rule.ID})
	}
	for i := range rule.IDs {
		lists = append(lists, rule.IDs[i:i+1])
	}
	switch all := slices.Concat(lists...); {
	case min(len(rule.ID), 1)+min(len(rule.IDs), 1)+min(len(rule.Disjunctions), 1) != 1:
		c.refuse(BadRequest, "category needs exactly one of id, ids and disjunctions")
	case len(rule.Disjunctions) > 5 || len(all) > maxCategories:
		c.refuse(BadRequest, "category takes up to 5 disjunctions, and %d ids in all", maxCategories)
	case slices.Contains(all, "") || slices.ContainsFunc(lists, func(ids []string) bool { return len(ids) == 0 }):
		c.refuse(BadRequest, "category holds an empty id or list")
	}
	return lists
}

func (c *checker) filter(f *client.Filter) auction.Filter {
	filter := auction.Filter{Any: c.oneOf("filter.operator", c.required("filter.operator", f.Operator), "and", "or") == "or"}
	for _, attribute := range f.Attributes {
		key, value, _ := strings.Cut(attribute, ":")
		if key == "" || value == "" || max(utf8.RuneCountInString(key), utf8.RuneCountInString(value)) > 40 || len(f.Attributes) > 5 {
			c.refuse(BadRequest, "filter.attributes takes up to 5 of the form key:value, with up to 40 characters on each side")
			break
		}
		filter.Attributes = append(filter.Attributes, [2]string{key, value})
	}
	return filter
}

func (c *checker) context(a *client.Auction, r *auction.Request, agent string) {
	switch r.Placement = c.pageType(a.Page); {
	case r.Banner:
		r.Placement = c.optional("slotId", a.SlotID)
	case a.PlacementID != nil:
		r.Placement = strconv.Itoa(int(*a.PlacementID))
	}
	if r.Platform = c.oneOf("device", a.Device, catalog.Platforms...); r.Platform == "" {
		if r.Platform = "desktop"; !r.Banner && strings.Contains(agent, "Mobi") {
			r.Platform = "mobile"
		}
	}
	if a.GeoTargeting != nil {
		r.Geo = c.required("geoTargeting.location", a.GeoTargeting.Location)
	}
	if !event.Placeholder(a.OpaqueUserID) {
		r.Visitor = c.optional("opaqueUserId", a.OpaqueUserID)
	}
}

// Result words an auction's result. tokens are its winners'.
func Result(cat *catalog.Catalog, request *auction.Request, result *auction.Result, tokens []string) client.AuctionResult {
	shown := client.AuctionResult{ResultType: "listings", Winners: make([]client.Winner, len(result.Winners))}
	if request.Banner {
		shown.ResultType = "banners"
	}
	for i, e := range result.Winners {
		w := &shown.Winners[i]
		*w = client.Winner{Rank: i + 1, Type: "product", ID: e.Ad.Item, ResolvedBidID: tokens[i], CampaignID: e.Campaign.ID}
		if request.Banner {
			creative := cat.Creatives[e.Ad.Creative]
			if w.Asset = []client.Asset{{URL: creative.Image, Content: creative.Content}}; w.ID == "" && creative.URL != "" {
				w.Type, w.ID = "url", creative.URL
			} else if w.ID == "" {
				w.Type, w.ID = "vendor", e.Campaign.Advertiser
			}
		}
	}
	if request.Explain {
		shown.Closed = string(result.Closed)
		for _, e := range slices.Concat(result.Winners, result.Others) {
			candidate := client.Candidate{
				Advertiser: e.Campaign.Advertiser, Campaign: e.Campaign.ID, Item: e.Ad.Item, Creative: e.Ad.Creative, Keyword: e.Keyword(),
				Bid: e.Bid.String(), Weight: e.Weight.Fraction(), Outcome: cmp.Or(string(e.Reason), "won"),
			}
			if e.Reason == "" {
				candidate.Price = e.Price.String()
			}
			shown.Candidates = append(shown.Candidates, candidate)
		}
	}
	return shown
}
