package node_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/node"
)

const market = `
products:
  - {id: boot, title: Red trail boots, brand: Fern, categories: [shoes], seller: ann, url: "https://shop.example/p/1"}
advertisers:
  - id: ann
    opening_balance: {cash: 100}
    campaigns: [{id: boots, pricing: cpc, bid: 0.80, ads: [{item: boot}]}]
  - id: bob
    opening_balance: {cash: 100}
    campaigns:
      - {id: sandals, pricing: cpc, bid: 0.39, ads: [{item: sandal, categories: [shoes], keywords: [{text: red boots, match: phrase, premium: 0.10}]}]}
`

func openMarket(t *testing.T, more ...string) *shop {
	s := open(t, node.Config{}, market)
	s.setClock("2027-05-10T12:00:00Z")
	for _, setup := range more {
		s.apply(setup)
	}
	return s
}

func (s *shop) pass(d time.Duration) { s.clock.Add(d.Milliseconds()) }

func search(query, visitor string) client.Auction {
	return client.Auction{Type: "listings", Slots: new(2), SearchQuery: query, OpaqueUserID: visitor}
}

func (s *shop) auction(a client.Auction) client.AuctionResult {
	s.t.Helper()
	results, err := s.RunAuctions(s.t.Context(), client.Shopper{}, a)
	s.check(err)
	return results[0]
}

// token returns that of ann's boots, at 0.50.
func (s *shop) token(visitor string) string {
	s.t.Helper()
	return s.auction(search("red boots", visitor)).Winners[0].ResolvedBidID
}

// outcomes words what became of each candidate.
func (s *shop) outcomes(a client.Auction) string {
	s.t.Helper()
	a.Explain = true
	result := s.auction(a)
	words := strings.Fields(result.Closed)
	for _, c := range result.Candidates {
		words = append(words, strings.TrimSpace(c.Campaign+" "+c.Outcome+" "+c.Price))
	}
	return strings.Join(words, ", ")
}

func (s *shop) touch(token, visitor string) []client.Touch {
	now := time.UnixMilli(s.clock.Load()).Format(time.RFC3339)
	return []client.Touch{{Occurrence: client.Occurrence{ID: "own-id", OccurredAt: now, OpaqueUserID: visitor}, ResolvedBidID: token}}
}

func (s *shop) track(tracked client.Tracked) {
	s.t.Helper()
	s.check(s.Track(s.t.Context(), client.Shopper{}, tracked))
	s.settle()
}

func TestAnAuctionBecomesFactsAndItsClickACharge(t *testing.T) {
	s := openMarket(t)
	result := s.auction(search("Red Boot", "u1"))
	equal(t, "winners", fmt.Sprint(result.Winners[0].ID, result.Winners[1].ID, result.Winners[1].Rank), "bootsandal2")
	for _, winner := range result.Winners {
		s.track(client.Tracked{Impressions: s.touch(winner.ResolvedBidID, "u1"), Clicks: s.touch(winner.ResolvedBidID, "u1")})
	}
	s.auction(search("hats", "u1"))
	rows(t, s.csv("campaign keyword query", "requests bids impressions clicks spend"),
		",,Red Boot,1,0,0,0,0.00", ",,hats,1,0,0,0,0.00", "boots,,Red Boot,0,1,1,1,0.50", "sandals,red boots,Red Boot,0,1,1,1,0.01")
	s.auction(search("hats", "u1"))
	s.restart()
	rows(t, s.csv("", "requests"), "3")
	s.verify()
}

func TestEachRuleThatLeavesAnAdOut(t *testing.T) {
	s := openMarket(t, `audiences: [{id: fans, visitors: [u1]}, {id: others, visitors: [u2]}]`)
	asked := search("red boots", "u1")
	asked.GeoTargeting, asked.PlacementID = &client.GeoTargeting{Location: "Paris"}, new(int32(7))
	for _, c := range [][3]string{
		{"status", "paused", "paused"},
		{"start", "2027-05-11", "schedule"},
		{"end", "2027-05-09", "schedule"},
		{"hours", "[mon 13-17, tue-sun]", "schedule"},
		{"placements", `["8"]`, "placement"},
		{"platforms", "[mobile]", "platform"},
		{"geos", "[Lyon]", "geo"},
		{"audiences", "[others]", "audience"},
		{"excluded_audiences", "[fans]", "audience"},
		{"negatives", "[boot]", "negative_keyword"},
		{"daily_budget", "0", "daily_budget"},
		{"total_budget", "0.009", "total_budget"},
	} {
		s.apply(fmt.Sprintf("advertisers: [{id: ann, campaigns: [{id: boots, %s: %s}]}]", c[0], c[1]))
		equal(t, c[0], s.outcomes(asked), "sandals won 0.01, boots "+c[2])
		s.apply(fmt.Sprintf("advertisers: [{id: ann, campaigns: [{id: boots, %s: null}]}]", c[0]))
	}
	s.apply(`advertisers: [{id: ann, campaigns: [{id: boots, start: 2027-05-10, end: 2027-05-10, hours: [mon 12-13], placements: ["7"],
  platforms: [desktop], geos: [paris], audiences: [fans], excluded_audiences: [others], negatives: [{text: boots, match: exact}]}]}]`)
	const usual = "boots won 0.50, sandals won 0.01"
	for _, c := range [][3]string{
		{"products: [{id: boot, seller: ann, stock: 0}]", "sandals won 0.01, boots out_of_stock", "products: [{id: boot, seller: ann, stock: 1}]"},
		{"products: [{id: sandal, seller: ann}]", "boots won 0.01, sandals not_seller", "products: [{id: sandal, seller: bob, title: Blue sandals}]"},
		{"auction: {keyword_fit: 50%}", "boots won 0.01, sandals keyword_fit", "products: [{id: sandal, title: Red sandals}]"},
		{`placements: [{id: "7", reserve: 0.60}]`, "boots won 0.60, sandals below_reserve", `placements: [{id: "7", reserve: null}]`},
		{"auction: {category_reserves: {shoes: 0.70}}", "boots won 0.70, sandals won 0.01", "auction: {category_reserves: null}"},
		{`placements: [{id: "7", stopped: true}]`, "stopped", `placements: [{id: "7", stopped: false}]`},
		{"auction: {stopped: true}", "stopped", "auction: {stopped: false}"},
		{"auction: {banned_terms: [red]}", "banned_term", "auction: {banned_terms: [boots red]}"},
	} {
		s.apply(c[0])
		equal(t, c[0], s.outcomes(asked), c[1])
		s.apply(c[2])
		equal(t, c[2], s.outcomes(asked), usual)
	}
	asked.Slots = new(1)
	equal(t, "one slot", s.outcomes(asked), "boots won 0.50, sandals outranked")
	asked.Filter = &client.Filter{Operator: "and", Attributes: []string{"brand:fern", "category:shoes"}}
	equal(t, "filter", s.outcomes(asked), "boots won 0.01, sandals filter")
}

func TestARaiseStartsAndEndsByItself(t *testing.T) {
	s := openMarket(t, `advertisers: [{id: bob, campaigns: [{id: sandals, raises: [{from: "2027-05-10 13:00", until: "2027-05-10 14:00", bid: 100%}]}]}]`)
	for _, want := range []string{"boots won 0.50, sandals won 0.01", "sandals won 0.81, boots won 0.01", "boots won 0.50, sandals won 0.01"} {
		equal(t, "outcomes", s.outcomes(search("red boots", "")), want)
		s.pass(time.Hour)
	}
}

func TestABannerNeedsApprovalAndItsPlacementsSize(t *testing.T) {
	s := openMarket(t, `
placements: [{id: top, width: 728, height: 90}, {id: side, width: 300, height: 250}]
advertisers:
  - id: ann
    creatives: [{id: wide, image: "https://cdn.example/w.png", width: 728, height: 90, url: "https://shop.example/sale", review: pending}]
    campaigns: [{id: sale, pricing: cpm, bid: 4, ads: [{creative: wide}]}]`)
	banner := client.Auction{Type: "banners", Slots: new(1), SlotID: "top"}
	equal(t, "pending", s.outcomes(banner), "sale creative_not_approved")
	s.apply("{auction: {reserve: 2}, advertisers: [{id: ann, creatives: [{id: wide, review: approved}]}]}")
	winner := s.auction(banner).Winners[0]
	equal(t, "winner", winner.Type+" "+winner.ID+" "+winner.Asset[0].URL, "url https://shop.example/sale https://cdn.example/w.png")
	for range 2 {
		equal(t, "pixel", s.browse("GET", "/t/view/"+winner.ResolvedBidID).Header().Get("Content-Type"), "image/gif")
	}
	rows(t, s.csv("creative placement", "impressions duplicates spend"), "wide,top,1,1,0.002")
	banner.SlotID = "side"
	equal(t, "other size", s.outcomes(banner), "sale creative_size")
}

func TestAFrequencyCapHoldsAcrossARestart(t *testing.T) {
	s := openMarket(t, "advertisers: [{id: ann, campaigns: [{id: boots, frequency_cap: {impressions: 2, per: 1h}}]}]")
	for range 2 {
		s.pass(time.Minute)
		s.track(client.Tracked{Impressions: s.touch(s.token("u1"), "u1")})
	}
	for range 2 {
		equal(t, "capped", s.outcomes(search("trail", "u1")), "boots frequency_cap")
		equal(t, "another visitor", s.outcomes(search("trail", "u2")), "boots won 0.01")
		s.restart()
	}
	s.pass(59 * time.Minute)
	equal(t, "an hour after the first", s.outcomes(search("trail", "u1")), "boots won 0.01")
}

func TestClickRatesDecideAndOutliveARestartAndAnEdit(t *testing.T) {
	s := openMarket(t)
	for campaign, clicks := range map[[2]string]int{{"boots", "boot"}: 5, {"sandals", "sandal"}: 35} {
		seen := client.Event{ID: campaign[0], Type: "impression", Time: at("2027-05-10T11:00:00Z"), Campaign: campaign[0], Item: campaign[1], Price: "0"}
		s.send(series(1000, seen)...)
		seen.Type = "click"
		s.send(series(clicks, seen)...)
	}
	// With five clicks of smoothing, the rates stand as 10 to 40.
	for _, step := range []func(){func() {}, s.restart, func() { s.apply("advertisers: [{id: bob, campaigns: [{id: sandals, name: Sandals}]}]") }} {
		step()
		equal(t, "outcomes", s.outcomes(search("red boots", "")), "sandals won 0.21, boots won 0.01")
	}
}

func TestAnAdLeavesAsItsMoneyRunsOutAndComesBackWithMore(t *testing.T) {
	s := openMarket(t, "advertisers: [{id: ann, campaigns: [{id: boots, total_budget: 1}]}]")
	for _, visitor := range []string{"u1", "u2"} {
		s.track(client.Tracked{Clicks: s.touch(s.token(visitor), visitor)})
	}
	equal(t, "spent", s.outcomes(search("trail", "")), "boots total_budget")
	s.apply("advertisers: [{id: ann, campaigns: [{id: boots, total_budget: 3}]}]")
	served := 0
	for served < 100 && s.auction(search("red boots", "")).Winners[0].ID == "boot" {
		served++
	}
	if served < 4 || served > 16 {
		t.Fatalf("with four clicks' money left, the ad was served %d times at once", served)
	}
	equal(t, "while clicks may come", s.outcomes(search("trail", "")), "boots awaited_clicks")
	s.pass(10 * time.Minute)
	equal(t, "when they did not", s.outcomes(search("trail", "")), "boots won 0.01")
}
