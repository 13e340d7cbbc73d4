package setup

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/permille/permille/internal/catalog"
)

func applied(t *testing.T, cat *catalog.Catalog, file string) *catalog.Catalog {
	t.Helper()
	plan, err := Read(cat, "s.yaml", []byte(file))
	if err != nil {
		t.Fatal(err)
	}
	return cat.With(plan.Change)
}

func TestEachFaultIsNamedWithItsLine(t *testing.T) {
	cat := applied(t, catalog.New(), "advertisers: [{id: oak, campaigns: [{id: desks, pricing: cpc}]}]")
	bomb := "rules: &a0 {}\nsources:\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("  - &a%d {<<: [%s]}\n", i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 10))
	}
	for file, want := range map[string]string{
		"advertisers:\n  - id: a\n    daily_budgt: 5":                     `s.yaml:3: unknown key "daily_budgt"; the nearest is "daily_budget"`,
		"advertisers:\n  - id: a\n  - id: a":                              `s.yaml:3: the advertiser "a" is already on line 2`,
		"advertisers: [{name: A}]":                                        "id is missing",
		"advertisers: [{id: a, daily_budget: '1,000'}]":                   `daily_budget: "1,000" is not a number`,
		"advertisers: [{id: a, daily_budget: -1}]":                        "is negative",
		"advertisers: [{id: a, timezone: Local}]":                         "is not a time zone",
		"advertisers: [{id: a, parent: oka}]":                             `the nearest is "oak"`,
		"advertisers: [{id: a, parent: b}, {id: b, parent: a}]":           "in a circle",
		"advertisers: [{id: a, campaigns: [{id: desks}]}]":                "belongs to oak",
		"advertisers: [{id: a, campaigns: [{id: c}]}]":                    "needs a pricing",
		"advertisers: [{id: oak, campaigns: [{id: desks, bid: 0}]}]":      "more than 0",
		"advertisers: [{id: oak, campaigns: [{id: desks, ads: [{}]}]}]":   "needs an item or a creative",
		"advertisers: [{id: oak, campaigns: [{id: c, highest_bid: 99}]}]": `unknown key "highest_bid"`,
		"advertisers: {id: a}":                                            "must be a list",
		"currency: dollars":                                               "three letters",
		"currency: USD\ncurrency: EUR":                                    `s.yaml:2: the key "currency" appears twice`,
		"currency: USD\n---\ncurrency: EUR":                               "more than one YAML document",
		"rules: {blocked_ips: [192.0.2.*]}":                               "is not an address",
		"rules: {click_flood_clicks: 0}":                                  "it must be from 1 to 3600",
		"sources: [{id: s, fields: {prise: p}}]":                          `the nearest is "price"`,
		"sources: [{id: s, columns: [a, b]}]":                             "the columns lack id, type, time",
		"sources: [{id: s, constants: {type: view}}]":                     "unknown type",
		"sources: [{id: s, time_format: yyyy-MM-dd}]":                     "strftime",
		"# nothing": "is empty",
		"advertisers: &a [{id: a, campaigns: *a}]": `unknown key "campaigns"`,
		bomb: "expand it too far",
	} {
		if _, err := Read(cat, "s.yaml", []byte(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot: %v\nwant: %s", file, err, want)
		}
	}
}

const full = `
currency: cny
timezone: Asia/Shanghai
rules: {blocked_ips: [192.0.2.7, "::ffff:10.0.0.0/104"], dedup_window: 90m}
advertisers:
  - id: 007
    daily_budget: 0
    attribution: {click_window: 7d, view_window: 0d}
    campaigns:
      - &base {id: a, pricing: CPC, bid: 9007199254.740993, frequency_cap: {impressions: 3, per: 24h}}
      - <<: *base
        id: b
        bid: 1
        ads: [{item: x, bid: 2, keywords: [{text: k, premium: 0.5}]}]
        groups: [{id: g, ads: [{item: y, bid: 3}]}]
sources: [{id: s, price_scale: 0.0000001, decimal_comma: false}]
`

func TestTheStoredCatalogIsWhatWasApplied(t *testing.T) {
	plan, err := Read(catalog.New(), "s.yaml", []byte(full))
	if err != nil {
		t.Fatal(err)
	}
	var whole catalog.Change
	plan.Change.Parts(func(_ string, part *catalog.Change) {
		var back catalog.Change
		if stored, err := json.Marshal(part); err != nil || json.Unmarshal(stored, &back) != nil {
			t.Fatalf("%s: %v", stored, err)
		}
		whole.Add(&back)
	})
	cat := catalog.New().With(&whole)
	if again, err := Read(cat, "s.yaml", []byte(full)); err != nil || again.Change.Steps != nil || cat.Version != 1 {
		t.Fatalf("applying it again: %+v, %v", again, err)
	}
	if bid := cat.Campaigns["a"].HighestBid.String(); bid != "9007199254.740993" || cat.Advertisers["007"].DailyBudget.Left(0) != 0 {
		t.Errorf("the bid is %s, and the advertiser %+v", bid, cat.Advertisers)
	}
}

func TestAdsThatAFileDoesNotNameStay(t *testing.T) {
	before := applied(t, catalog.New(), full)
	after := applied(t, before, "advertisers: [{id: '007', campaigns: [{id: b, ads: [{item: z}, {item: x, bid: 0.1}], groups: [{id: g, ads: [{item: y, bid: ~}]}]}]}]")
	bids := func(cat *catalog.Catalog) string {
		c := cat.Campaigns["b"]
		return fmt.Sprint(c.BidFor("x", "", "K"), c.BidFor("y", "banner", ""), c.HighestBid)
	}
	if bids(after) != "0.60 1.00 3.00" || bids(before) != "2.50 3.00 3.00" {
		t.Errorf("before: %s; after: %s", bids(before), bids(after))
	}
}
