package setup

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/permille/permille/internal/catalog"
)

const shop = `
auction:
  banned_terms: [replica watches]
  category_reserves: {shoes: 0.20}
  slots_per_seller: 2
  keyword_fit: 50%
  traffic_shapes: [{date: 2027-11-11, hours: [9,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,0]}]
placements: [{id: top, width: 728, height: 90, reserve: 0}]
audiences: [{id: loyal, visitors: [c, a, c, b]}]
products:
  - {id: desk, title: Oak desk, categories: [desks], seller: oak, price: 120, stock: 0}
  - {id: lamp, offers: [{seller: elm}, {seller: oak, stock: 3}]}
  - {id: rug, seller: elm}
advertisers:
  - id: oak
    creatives: [{id: sale, image: "https://img.example/s.png", width: 728, height: 90, content: {title: Sale}}]
    campaigns:
      - id: desks
        pricing: cpc
        bid: 1
        start: 2027-11-01
        end: 2027-11-30
        hours: [mon-fri 9-17]
        platforms: [Mobile]
        audiences: [loyal]
        raises: [{from: 2027-11-11, until: 2027-11-12, bid: 50%}]
        negatives: [free, {text: toy desk, match: exact}]
        ads: [{item: desk, keywords: [oak desk, {text: red shoes, premium: 0.10}], categories: [desks]}]
        groups: [{id: banners, bid: 2, ads: [{creative: sale}]}]
  - {id: sapling, parent: oak, campaigns: [{id: young, pricing: cpm, ads: [{item: desk, creative: sale}]}]}
  - {id: elm, creatives: [{id: glow, image: "http://img.example/g.png", review: pending}]}
`

func asJSON(t *testing.T, object any) string {
	t.Helper()
	text, err := json.Marshal(object)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestEveryKeyOfTheModelIsRead(t *testing.T) {
	cat := applied(t, catalog.New(), shop)
	for got, want := range map[string]string{
		asJSON(t, cat.Campaigns["desks"].Negatives):                                        `[{"text":"free","match":"phrase"},{"text":"toy desk","match":"exact"}]`,
		asJSON(t, cat.Campaigns["desks"].Groups[1].Ads):                                    `[{"item":"desk","categories":[{"id":"desks"}],"keywords":[{"text":"oak desk"},{"text":"red shoes","premium":"0.10"}]}]`,
		asJSON(t, cat.Products["desk"].Offers):                                             `[{"seller":"oak","price":"120.00","stock":0}]`,
		fmt.Sprint(cat.Audiences["loyal"].Visitors, cat.Settings.Auction.CategoryReserves): "[a b c] map[shoes:0.20]",
		fmt.Sprint(cat.Creatives["sale"].Review, cat.Creatives["glow"].Review):             "approved pending",
		fmt.Sprint(cat.Campaigns["desks"].Platforms, cat.Campaigns["desks"].HighestBid):    "[mobile] 3.00",
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if again, err := Read(cat, "s.yaml", []byte(shop)); err != nil || again.Change.Steps != nil {
		t.Fatalf("applying it again: %+v, %v", again.Change.Steps, err)
	}
}

func inDesks(keys string) string {
	return "advertisers: [{id: oak, campaigns: [{id: desks,\n" + keys + "}]}]"
}

func TestEachFaultOfACampaignIsNamedWithItsLine(t *testing.T) {
	cat := applied(t, catalog.New(), shop)
	var many []string
	for i := range 1001 {
		many = append(many, fmt.Sprint("k", i))
	}
	keywords := func(list string) string { return inDesks("ads: [{item: desk, keywords: [\n" + list + "]}]") }
	for file, want := range map[string]string{
		keywords(strings.Repeat("鞋", 81)):                                         "longer than 80 characters",
		keywords("a b c d e f g h i j k"):                                         `s.yaml:3: keyword "a b c d e f g h i j k" has 11 words`,
		keywords("'the !'"):                                                       `s.yaml:3: keyword "the !" has no words`,
		keywords("desk,\nDesk"):                                                   `s.yaml:4: keyword "Desk" is given twice; see s.yaml:3`,
		keywords("cheap Replica watch"):                                           `s.yaml:3: keyword "cheap Replica watch" holds the banned term "replica watches"`,
		keywords(strings.Join(many, ",")):                                         "s.yaml:2: keywords has 1001 entries",
		inDesks("negatives: [a b c d e]"):                                         "has 5 words; the limit is 4",
		inDesks("negatives: [{text: a, match: broad}]"):                           "exact or phrase",
		inDesks("platforms: [tv]"):                                                `s.yaml:2: platforms: "tv" is not desktop or mobile`,
		inDesks("end: 2027-10-31"):                                                "is before the start",
		inDesks("raises: [{from: 2027-11-11, until: 2027-11-11, bid: 1%}]"):       "s.yaml:2: a raise's from must be before",
		inDesks("raises: [{from: 2027-11-11, bid: 1%}]"):                          "a raise needs from, until",
		"audiences: [{id: a, items: [x]}]":                                        "s.yaml:1: the audience a has items, so it needs clicked or bought",
		"audiences: [{id: a, bought: 400d}]":                                      "s.yaml:1: bought is 400d; it must be from 0d to 365d",
		"audiences: [{id: a, clicked: 1d, advertiser: oaks}]":                     `s.yaml:1: advertiser: unknown advertiser "oaks"; the nearest is "oak"`,
		inDesks("excluded_audiences: [loyl]"):                                     `s.yaml:2: excluded_audiences: unknown audience "loyl"; the nearest is "loyal"`,
		inDesks("ads: [{creative: sal}]"):                                         `s.yaml:2: creative: unknown creative "sal"`,
		inDesks("ads: [{creative: glow}]"):                                        "belongs to elm",
		inDesks("ads: [{item: rug}]"):                                             `s.yaml:2: item: oak does not sell "rug"`,
		inDesks("groups: [{id: g, ads: [{item: desk}]}]"):                         "in two groups",
		"advertisers: [{id: oak, creatives: [{id: c, image: 'javascript:x'}]}]":   "not an http or https address",
		"advertisers: [{id: oak, creatives: [{id: glow}]}]":                       "belongs to elm",
		"products: [{id: lamp, stock: 1}]":                                        "seller is missing",
		"products: [{id: desk, url: /p/desk}]":                                    "not an http or https address",
		"placements: [{id: side, width: 300}]":                                    "give both or neither",
		"auction: {exploration: 101%}":                                            "it must be from 0% to 100%",
		"auction: {traffic_shapes: [{date: 2027-11-11, hours: [1, 2]}]}":          "needs 24 numbers",
		"auction: {traffic_shapes: [{date: 2027-11-11, hours: [" + zeros + "]}]}": "one must be more than 0",
	} {
		if _, err := Read(cat, "s.yaml", []byte(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.200s\ngot: %v\nwant: %s", file, err, want)
		}
	}
}

var zeros = strings.Repeat("0,", 24)

func TestAStepSaysWhatChanged(t *testing.T) {
	cat := applied(t, catalog.New(), shop)
	for file, want := range map[string]string{
		inDesks("ads: [{item: desk, keywords: [{text: red shoes, premium: 0.2}, {text: pine, match: exact}]}]"): `ad desk keyword "red shoes" premium: 0.10 → 0.20; ` +
			`ad desk keyword "pine" (exact) added; ad desk keyword "oak desk" removed`,
		inDesks("status: paused, geos: [US, CA], ads: [{creative: sale, bid: 3}]"): "status: active → paused; geos: none → [US, CA]; group banners ad with creative sale bid: none → 3.00",
		inDesks("groups: [{id: banners, remove: true}]"):                           "group banners removed",
		"products: [{id: desk, stock: 4}]":                                         "seller oak stock: 0 → 4",
		"placements: [{id: side, name: Side, stopped: true}]":                      "name: Side; stopped: true",
		`{"placements": [{"id": "top", "name": "\ud83d\udc5f\/"}]}`:                "name: none → 👟/",
	} {
		plan, err := Read(cat, "s.yaml", []byte(file))
		if err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(plan.Change.Steps[0].Details, "; "); got != want {
			t.Errorf("%s\ngot:  %s\nwant: %s", file, got, want)
		}
	}
	if fresh := applied(t, catalog.New(), shop); asJSON(t, cat) != asJSON(t, fresh) {
		t.Error("planning changed the old catalog")
	}
}

func TestALaterBanOrAWithdrawnProductDoesNotBlockOtherChanges(t *testing.T) {
	cat := applied(t, applied(t, catalog.New(), shop), "auction: {banned_terms: [shoes]}\nproducts: [{id: desk, offers: []}]")
	cat = applied(t, cat, inDesks("ads: [{item: desk, bid: 2, keywords: [red shoes]}]"))
	if bid := cat.Campaigns["desks"].BidFor("desk", "", ""); bid.String() != "2.00" {
		t.Errorf("the bid is %s", bid)
	}
}
