package node_test

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/node"
)

const twoSellers = `
audiences: [{id: loyal}]
products: [{id: desk, offers: [{seller: oak, stock: 1}, {seller: elm, stock: 77}]}, {id: shade, seller: elm}]
advertisers:
  - {id: sapling, parent: oak}
  - id: oak
    creatives: [{id: sale, image: "https://img.example/s.png", url: "https://shop.example/sale"}]
    campaigns: [{id: desks, pricing: cpc, bid: 1}]
  - id: elm
    creatives: [{id: glow, image: "https://img.example/g.png"}]
    campaigns: [{id: lamps, pricing: cpc, bid: 2}]
`

// as returns a way to make requests with a key. Each gives its status and its body.
func (s *shop) as(key string) func(route, body string) string {
	return func(route, body string) string {
		method, target, _ := strings.Cut(route, " ")
		reply := s.call(key, method, target, strings.NewReader(body))
		return fmt.Sprint(reply.Code, " ", reply.Body)
	}
}

func has(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%s\nlacks %s", got, part)
		}
	}
}

func TestAnAdvertiserCannotTouchOrLearnOfAnothersObjects(t *testing.T) {
	s := open(t, node.Config{}, twoSellers)
	oak, admin := s.as(s.key("advertiser", "oak")), s.as(s.node.LocalKey)
	before := admin("GET /v1/history", "")
	for _, c := range [][3]string{
		{"GET /v1/campaigns", "", `"id":"desks"`},
		{"GET /v1/creatives", "", `"id":"sale"`},
		{"GET /v1/campaign-sheet", "", "desks,oak"},
		{"GET /v1/products", "", `"offers":[{"seller":"oak","stock":1}]`},
		{"GET /v1/products?seller=elm", "", `"items":[]`},
		{"GET /v1/history", "", `"author":"operator"`},
		{"GET /v1/history?id=lamps", "", `"items":[]`},
		{"GET /v1/history?kind=product", "", `"items":[]`},
		{"POST /v1/campaigns", `{"id":"lamps","pricing":"cpc"}`, "409"},
		{"POST /v1/campaign-sheet", "campaign,bid\nlamps,9", "422"},
		{"PATCH /v1/campaigns/desks", `{"ads":[{"item":"shade"}]}`, "does not sell"},
		{"PATCH /v1/campaigns/desks", `{"ads":[{"creative":"glo"}]}`, "unknown creative"},
		{"PATCH /v1/campaigns/desks", `{"advertiser":"sapling"}`, "belongs to oak"},
		{"PATCH /v1/campaigns/desks", `{"id":"lamps"}`, "cannot change"},
		{"PATCH /v1/campaigns/desks", `{"highest_bid":0}`, "unknown key"},
	} {
		got := oak(c[0], c[1])
		has(t, got, c[2])
		for _, secret := range []string{"elm", "lamps", "glow", "shade", `:77`} {
			if strings.Contains(got, secret) && !strings.Contains(c[1], secret) {
				t.Errorf("%s gave %s", c[0], got)
			}
		}
	}
	// What is another's gets the very answer of what does not exist.
	for _, c := range [][3]string{
		{"GET /v1/campaigns/lamps", "", "lamps"}, {"PATCH /v1/campaigns/lamps", `{"status":"paused"}`, "lamps"},
		{"GET /v1/creatives/glow", "", "glow"}, {"PATCH /v1/creatives/glow", `{"width":1}`, "glow"},
		{"GET /v1/products/shade", "", "shade"}, {"GET /v1/campaign-sheet?campaign=lamps", "", "lamps"},
		{"GET /v1/campaigns?advertiser=elm", "", "elm"}, {"GET /v1/history?advertiser=elm", "", "elm"},
		{"POST /v1/campaigns", `{"id":"new","advertiser":"elm","pricing":"cpc"}`, "elm"},
		{"POST /v1/creatives", `{"id":"new","advertiser":"elm"}`, "elm"},
		{"POST /v1/campaign-sheet", "campaign,advertiser,bid\nlamps,elm,9", "elm"},
		{"PATCH /v1/campaigns/desks", `{"ads":[{"creative":"glow"}]}`, "glow"},
	} {
		nothing := strings.NewReplacer(c[2], "nothing").Replace
		got := oak(c[0], c[1])
		equal(t, c[0], nothing(got), oak(nothing(c[0]), nothing(c[1])))
		equal(t, c[0]+" is refused", got[0], '4')
	}
	equal(t, "the history", admin("GET /v1/history", ""), before)

	has(t, oak("POST /v1/campaigns", `{"id":"young","advertiser":"sapling","pricing":"cpm","ads":[{"item":"desk","creative":"sale"}]}`), "200")
	has(t, oak("GET /v1/history?advertiser=sapling&kind=campaign", ""), `"author":"key `, `"id":"young"`)
	has(t, s.as(s.key("advertiser", "sapling"))("PATCH /v1/campaigns/desks", `{"bid":9}`), "404")
}

func TestASellersBannerIsShownOnlyAsItWasApproved(t *testing.T) {
	s := open(t, node.Config{}, twoSellers)
	oak := s.as(s.key("advertiser", "oak"))
	creative := func(id string) *client.Creative {
		found, err := s.Creative(t.Context(), id)
		s.check(err)
		return found
	}
	has(t, oak("POST /v1/creatives", `{"id":"new","image":"https://img.example/n.png","review":"approved"}`), "422", "only the operator")
	has(t, oak("POST /v1/creatives", `{"id":"new","image":"https://img.example/n.png"}`), "200", "until it is approved")
	seen := creative("new")
	equal(t, "a new one", seen.Review, "pending")

	oak("PATCH /v1/creatives/new", `{"url":"https://other.example"}`)
	_, err := s.ReviewCreative(t.Context(), "new", client.Verdict{Review: "approved", Revision: seen.Revision})
	has(t, fmt.Sprint(err), "conflict")

	for _, edit := range []string{`{"image":"https://img.example/2.png"}`, `{"width":1,"height":1}`, `{"url":null}`, `{"content":{"a":"b"},"review":"approved"}`} {
		_, err := s.ReviewCreative(t.Context(), "sale", client.Verdict{Review: "approved", Revision: creative("sale").Revision})
		s.check(err)
		same, err := json.Marshal(creative("sale"))
		s.check(err)
		has(t, oak("PATCH /v1/creatives/sale", string(same)), `"changes":[]`)
		has(t, oak("PATCH /v1/creatives/sale", edit), "review: approved → pending")
	}
	s.apply(twoSellers)
	equal(t, "with the seller's content still in it", creative("sale").Review, "pending")
}

func TestACampaignReadsBackAsItWasSent(t *testing.T) {
	s := open(t, node.Config{}, twoSellers)
	sent := client.Campaign{
		ID: "eu/春", Advertiser: "oak", Name: "Spring", Status: "paused", Pricing: "cpc", Bid: "9007199254.740993", DailyBudget: "0.00", TotalBudget: "5.00",
		Pacing: "asap", FrequencyCap: &client.FrequencyCap{Impressions: 3, Per: "1d"},
		Raises: []client.Raise{{From: "2027-11-11T00:00:00", Until: "2027-11-12T00:00:00Z", Bid: "20%", DailyBudget: "2.5%"}},
		Start:  "2027-01-01", End: "2027-12-31", Hours: []string{"sat"}, Platforms: []string{"mobile"}, Geos: []string{"US"},
		Placements: []string{"top"}, Audiences: []string{"loyal"}, ExcludedAudiences: []string{"loyal"},
		Negatives: []client.Negative{{Text: "free", Match: "exact"}},
		Groups: []client.Group{{ID: "g", Status: "archived", Bid: "1.00", Negatives: []client.Negative{{Text: "toy", Match: "phrase"}}, Ads: []client.Ad{{
			Item: "007", Creative: "sale", Status: "paused", Bid: "2.00",
			Categories: []client.Category{{ID: "desks", Premium: "0.10"}}, Keywords: []client.Keyword{{Text: "oak", Match: "exact", Premium: "0.20"}},
		}}}},
	}
	_, err := s.CreateCampaign(t.Context(), sent, client.EditOptions{})
	s.check(err)
	s.restart()
	got, err := s.Campaign(t.Context(), sent.ID)
	s.check(err)
	if !reflect.DeepEqual(*got, sent) {
		t.Fatalf("got  %+v\nsent %+v", *got, sent)
	}
	again, err := s.UpdateCampaign(t.Context(), sent.ID, got, client.EditOptions{})
	s.check(err)
	equal(t, "changes", len(again.Changes), 0)
}

func TestALargeChangeHasAShortHistory(t *testing.T) {
	s := open(t, node.Config{}, twoSellers)
	var feed, sheet strings.Builder
	for i := range 500 {
		fmt.Fprintf(&feed, "p%03d,oak\n", i)
		fmt.Fprintf(&sheet, "desks,p%03d\n", i)
	}
	admin := s.as(s.node.LocalKey)
	has(t, admin("POST /v1/products?replace=true", "id,seller\n"+feed.String()), "200")
	has(t, admin("POST /v1/campaign-sheet", "campaign,item\n"+sheet.String()), "200")
	var steps []client.PastChange
	for step, err := range s.History(t.Context(), client.HistoryFilter{}) {
		s.check(err)
		steps = append(steps, step)
	}
	products, ads := steps[len(steps)-2], steps[len(steps)-1]
	rows(t, products.Details, "500 added, 0 updated, 2 no longer sold")
	rows(t, ads.Details[99:], "ad p099 added", "and 400 more")

	var listed strings.Builder
	for cursor, first := "", true; first || cursor != ""; first = false {
		var page client.Page[client.Product]
		s.check(json.Unmarshal(s.call(s.node.LocalKey, "GET", "/v1/products?seller=oak&limit=7&cursor="+cursor, nil).Body.Bytes(), &page))
		for _, product := range page.Items {
			listed.WriteString(product.ID + ",oak\n")
		}
		cursor = page.Next
	}
	equal(t, "the pages", listed.String(), feed.String())
}

func TestAnUploadThatIsCutOrTooLargeChangesNothing(t *testing.T) {
	s := open(t, node.Config{}, twoSellers)
	post := func(target string, body io.Reader) string {
		return codeOf(t, s.call(s.node.LocalKey, "POST", target, body))
	}
	cut := io.MultiReader(strings.NewReader("id,seller\ndesk,oak\n"), iotest.ErrReader(io.ErrUnexpectedEOF))
	equal(t, "a cut body", post("/v1/products?replace=true", cut), "400 invalid_request")
	whole := gzipped("id,seller\ndesk,oak\n", 1).String()
	equal(t, "a cut archive", post("/v1/products?replace=true&name=a.csv.gz", strings.NewReader(whole[:len(whole)-4])), "422 invalid_file")
	equal(t, "a misspelt flag", post("/v1/products?replace=yes", strings.NewReader("id,seller\ndesk,oak\n")), "400 invalid_request")
	equal(t, "a bomb", post("/v1/campaign-sheet?name=a.csv.gz", gzipped(strings.Repeat(strings.Repeat(" ", 1023)+"\n", 1024), 200)), "413 too_large")
	var workbook bytes.Buffer
	archive := zip.NewWriter(&workbook)
	_, err := archive.CreateRaw(&zip.FileHeader{Name: "xl/styles.xml", Method: zip.Deflate, UncompressedSize64: 1 << 30})
	s.check(errors.Join(err, archive.Close()))
	equal(t, "a bomb of a workbook", post("/v1/campaign-sheet", &workbook), "413 too_large")
	has(t, s.as(s.node.LocalKey)("GET /v1/products/shade", ""), `"seller":"elm"`)
}
