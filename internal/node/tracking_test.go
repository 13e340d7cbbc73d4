package node_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/permille/permille/client"
)

const (
	browser = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 Chrome/131.0.0.0 Safari/537.36"
	crawler = "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)"
)

// browse makes a browser's request, from 192.0.2.1.
func (s *shop) browse(method, target string, headers ...string) *httptest.ResponseRecorder {
	return s.call("", method, target, nil, append([]string{"User-Agent", browser}, headers...)...)
}

func (s *shop) post(key, target string, body any, headers ...string) *httptest.ResponseRecorder {
	text, isText := body.(string)
	if !isText {
		encoded, err := json.Marshal(body)
		s.check(err)
		text = string(encoded)
	}
	return s.call(key, "POST", target, strings.NewReader(text), append([]string{"User-Agent", browser}, headers...)...)
}

func TestTopsortsOwnSDK(t *testing.T) {
	s := openMarket(t)
	s.clock.Store(time.Now().UnixMilli())
	server, dir := httptest.NewServer(s.node.Handler), t.TempDir()
	defer server.Close()
	if host, _ := url.Parse(server.URL); host.Hostname() != "127.0.0.1" {
		t.Fatalf("%s is not on loopback", server.URL)
	}
	for _, args := range [][]string{
		{"npm", "install", "--prefix", dir, "--no-audit", "--no-fund", "--ignore-scripts", "@topsort/sdk@0.3.8"},
		{"node", "testdata/sdk.mjs", dir, server.URL, s.key("events", "")},
	} {
		if printed, err := exec.CommandContext(t.Context(), args[0], args[1:]...).CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", args[0], err, printed)
		}
	}
	rows(t, s.csv("campaign", "impressions clicks duplicates spend", "campaign=boots"), "boots,1,1,1,0.50")
	rows(t, s.csv("type advertiser item", "events", "type=conversion", "type=activity"), "activity,,,1", "conversion,ann,boot,1")
	equal(t, "balance", s.balance("ann"), "99.50")
}

func TestOneServedAdIsBilledOnceWhoeverSendsIt(t *testing.T) {
	s := openMarket(t, `advertisers: [{id: bob, campaigns: [{id: views, pricing: cpm, bid: 5, ads: [{item: hat, keywords: [hats]}]}]}]`)
	public := s.key("public", "")
	for _, visitor := range []string{"u1", ""} {
		boots, hat := s.token(visitor), s.auction(search("hats", visitor)).Winners[0].ResolvedBidID
		for i := range 3 {
			sender := fmt.Sprint("sender-", i)
			tracked := client.Tracked{Clicks: s.touch(boots, sender), Impressions: s.touch(hat, sender)}
			equal(t, "status", s.post(public, "/v2/events", tracked).Code, http.StatusNoContent)
			s.track(tracked)
			s.browse("GET", "/t/click/"+boots)
			s.pass(5 * time.Hour)
			s.restart()
		}
	}
	rows(t, s.csv("campaign type", "events spend", "status=billed"), "boots,click,2,1.00", "views,impression,2,0.00002")
	s.verify()
}

func TestAForgedTokenBillsNothingAndTheRestIsTaken(t *testing.T) {
	s := openMarket(t)
	good, other := s.token("u1"), s.token("u2")
	reply := s.post(s.key("public", ""), "/v2/events", client.Tracked{Clicks: append(s.touch(other[:24]+good[24:], "u2"), s.touch(good, "u1")...)})
	if reply.Code != http.StatusBadRequest || !strings.HasPrefix(reply.Body.String(), `{"errCode":"resolved_bid_id_not_found","message":"clicks[0]: `) {
		t.Fatal(reply.Code, reply.Body)
	}
	rows(t, s.csv("", "events spend", "type=click"), "1,0.50")
}

func TestTokensOutliveARotationUnlessRevoked(t *testing.T) {
	s := openMarket(t)
	first, second := s.token("u1"), s.token("u2")
	for revoke, token := range []string{first, second} {
		_, err := s.RotateTokenKey(t.Context(), client.TokenKeyRequest{RevokeOld: revoke == 1})
		s.check(err)
		s.restart()
		equal(t, "refused", s.Track(t.Context(), client.Shopper{}, client.Tracked{Clicks: s.touch(token, "u")}) != nil, revoke == 1)
	}
	s.track(client.Tracked{Clicks: s.touch(s.token("u3"), "u3")})
	equal(t, "balance", s.balance("ann"), "99.00")
}

func TestWildClocksAreReplacedAndOldTokensAreStale(t *testing.T) {
	s := openMarket(t)
	for i, clock := range []string{"1970-01-01T00:00:00Z", "2099-01-01T00:00:00Z", "2027-05-10T15:00:00Z"} {
		click := s.touch(s.token(fmt.Sprint("u", i)), "u")
		click[0].OccurredAt = clock
		s.track(client.Tracked{Clicks: click})
	}
	late := s.touch(s.token("u9"), "u9")
	s.pass(24*time.Hour + time.Second)
	s.track(client.Tracked{Clicks: late})
	rows(t, s.csv("hour reason", "events spend", "type=click"), "2027-05-10T12:00Z,,3,1.50", "2027-05-10T12:00Z,stale,1,0.00")
}

func TestALinkCountsOnlyAShoppersClick(t *testing.T) {
	s := openMarket(t)
	link := "/t/click/" + s.token("u1")
	for _, ahead := range [][]string{{"HEAD"}, {"HEAD"}, {"GET", "Sec-Purpose", "prefetch;prerender"}, {"GET", "Purpose", "prefetch"}, {"GET", "User-Agent", crawler}} {
		equal(t, "caching", s.browse(ahead[0], link, ahead[1:]...).Header().Get("Cache-Control"), "no-store")
	}
	altered := []byte(link)
	altered[len(link)-9] = map[bool]byte{false: 'a', true: 'b'}[link[len(link)-9] == 'a']
	if reply := s.browse("GET", string(altered)); reply.Code != http.StatusBadRequest || reply.Header().Get("Location") != "" {
		t.Fatal(reply.Code, reply.Header())
	}
	equal(t, "balance", s.balance("ann"), "100.00")
	for _, decoration := range []string{"?url=https://other.example", "?utm_source=mail&fbclid=x1", "?fbclid=x2&utm_source=%", "&utm_source=mail"} {
		reply := s.browse("GET", link+decoration)
		equal(t, "redirect", fmt.Sprint(reply.Code, reply.Header().Get("Location")), "302https://shop.example/p/1")
	}
	rows(t, s.csv("reason", "events spend", "type=click"), ",1,0.50", "bot,1,0.00", "repeated_id,3,0.00")
}

func TestOnlyTrustedProxiesAndServersNameTheShopper(t *testing.T) {
	s := openMarket(t, "rules: {blocked_ips: [192.0.2.1, 203.0.113.9]}")
	public, server, visitors := s.key("public", ""), s.key("events", ""), 0
	click := func(key string, headers ...string) string {
		visitors++
		token := s.token(fmt.Sprint("u", visitors))
		equal(t, "status", s.post(key, "/v2/events", client.Tracked{Clicks: s.touch(token, "u")}, headers...).Code, http.StatusNoContent)
		return s.balance("ann")
	}
	equal(t, "a forged header", click(public, "X-Forwarded-For", "198.51.100.1", client.ShopperIPHeader, "198.51.100.1"), "100.00")
	equal(t, "a server's own address", click(server), "99.50")
	equal(t, "a server's shopper", click(server, client.ShopperIPHeader, "203.0.113.9"), "99.50")
	equal(t, "a server's crawler", click(server, client.ShopperAgentHeader, crawler), "99.50")
	s.apply("trusted_proxies: [192.0.2.0/24]")
	equal(t, "the rightmost", click(public, "X-Forwarded-For", "198.51.100.1, 203.0.113.9"), "99.50")
	equal(t, "not the leftmost", click(public, "X-Forwarded-For", "203.0.113.9, 198.51.100.1, 192.0.2.7"), "99.00")

	results, err := s.RunAuctions(t.Context(), client.Shopper{UserAgent: crawler}, search("red boots", "u0"))
	s.check(err)
	s.check(s.Track(t.Context(), client.Shopper{IP: "198.51.100.1"}, client.Tracked{Clicks: s.touch(results[0].Winners[0].ResolvedBidID, "u0")}))
	equal(t, "a crawler's auction", s.balance("ann"), "99.00")
}

func TestAPublicKeyCannotMoveAPrice(t *testing.T) {
	s := openMarket(t)
	asked := client.Auction{Type: "listings", Slots: new(1), Products: &client.ProductList{IDs: []string{"boot", "sandal"}, QualityScores: []float64{0.5, 1}}}
	equal(t, "a server's scores", s.outcomes(asked), "boots won 0.79, sandals outranked")
	var answer client.AuctionResults
	reply := s.post(s.key("public", ""), "/v2/auctions", client.AuctionRequest{Auctions: []client.Auction{asked}})
	s.check(json.Unmarshal(reply.Body.Bytes(), &answer))
	s.track(client.Tracked{Clicks: s.touch(answer.Results[0].Winners[0].ResolvedBidID, "u")})
	equal(t, "balance", s.balance("ann"), "99.60")
}

func TestPagesOfAnySiteMayCall(t *testing.T) {
	s := openMarket(t)
	preflight := s.browse("OPTIONS", "/v2/auctions", "Origin", "https://shop.example", "Access-Control-Request-Headers", "authorization,x-ua")
	allowed := preflight.Header().Get("Access-Control-Allow-Headers")
	if preflight.Code != http.StatusNoContent || !strings.Contains(allowed, "X-UA") || !strings.Contains(allowed, "Authorization") {
		t.Fatal(preflight.Code, preflight.Header())
	}
	equal(t, "an error's origin", s.post("wrong", "/v2/events", "{}", "Origin", "https://shop.example").Header().Get("Access-Control-Allow-Origin"), "*")
	equal(t, "the other paths", s.browse("OPTIONS", "/v1/report", "Origin", "https://shop.example").Header().Get("Access-Control-Allow-Origin"), "")
}

func TestTheProtocolsErrors(t *testing.T) {
	s := openMarket(t)
	key := s.key("public", "")
	auction := func(members string) string { return `{"auctions":[{` + members + `}]}` }
	const listing, when = `"type":"listings","slots":1,`, `"id":"1","opaqueUserId":"u","occurredAt":"2027-05-10T12:00:00Z"`
	for _, c := range [][3]string{
		{"auctions", "", "400 empty_request"},
		{"auctions", "{", "400 invalid_json"},
		{"auctions", "[]", "400 bad_request"},
		{"auctions", "{}", "400 missing_auctions"},
		{"auctions", `{"auctions":[{},{},{},{},{},{}]}`, "400 too_many_auctions"},
		{"auctions", auction(`"type":"video"`), "400 invalid_promotion_type"},
		{"auctions", auction(`"type":"listings"`), "400 missing_slots"},
		{"auctions", auction(`"type":"listings","slots":0`), "400 too_few_slots"},
		{"auctions", auction(`"type":"listings","slots":"1"`), "400 bad_request"},
		{"auctions", auction(`"type":"listings","slots":41,"searchQuery":"a"`), "400 bad_request"},
		{"auctions", auction(`"type":"banners","slots":1`), "400 missing_slot_id"},
		{"auctions", auction(listing + `"unknown":1`), "400 missing_context"},
		{"auctions", auction(listing + `"products":{"ids":[]}`), "400 no_products"},
		{"auctions", auction(listing + `"products":{"ids":["a"],"qualityScores":[0]}`), "400 bad_request"},
		{"auctions", auction(listing + `"category":{"id":"a","ids":["b"]}`), "400 bad_request"},
		{"auctions", auction(listing + `"searchQuery":"a","demandSources":[{}]`), "400 unauthorized_external_demand"},
		{"auctions", auction(listing + `"searchQuery":"a","explain":true`), "403 invalid_api_key"},
		{"auctions", auction(listing + `"searchQuery":"` + strings.Repeat("a", 300_000) + `"`), "413 bad_request"},
		{"auctions/", "{}", "404 bad_request"},
		{"events", "{}", "400 empty_request"},
		{"events", `{"clicks":[{` + when + `,"price":9}]}`, "400 bad_request"},
		{"events", `{"clicks":[{"id":"1","opaqueUserId":"u","occurredAt":"2027-05-10 12:00"}]}`, "400 bad_request"},
		{"events", `{"clicks":[{` + when + `}` + strings.Repeat(`,{`+when+`}`, 50) + `]}`, "400 bad_request"},
		{"events", `{"clicks":[{` + when + `}],"purchases":[{` + when + `}]}`, "400 no_purchase_items"},
		{"events", `{"purchases":[{` + when + `,"items":[{"productId":"a","unitPrice":1,"quantity":0}]}]}`, "400 purchase_item_quantity_less_or_equal_than_zero"},
		{"events", `{"purchases":[{` + when + `,"items":[{"productId":"a","unitPrice":1e12,"quantity":9}]}]}`, "400 bad_request"},
		{"events/beta/link-users", `{"from":"a","to":"b"}`, "403 invalid_api_key"},
	} {
		var refusal client.ShopError
		reply := s.post(key, "/v2/"+c[0], c[1])
		s.check(json.Unmarshal(reply.Body.Bytes(), &refusal))
		equal(t, fmt.Sprintf("%.200s: %s", c[1], refusal.Message), fmt.Sprint(reply.Code, " ", refusal.ErrCode), c[2])
	}
	rows(t, s.csv("", "events"), "0")
	equal(t, "no fill", s.post(key, "/v2/auctions", auction(listing+`"searchQuery":"hats"`)).Body.String(),
		`{"results":[{"resultType":"listings","winners":[],"error":false}]}`+"\n")

	server := s.key("events", "")
	equal(t, "equal ids", s.post(server, "/v2/events/beta/link-users", client.UserLink{From: "a", To: "a"}).Code, http.StatusBadRequest)
	equal(t, "a link", s.post(server, "/v2/events/beta/link-users", client.UserLink{From: "a", To: "b"}).Code, http.StatusNoContent)
	for range 2 {
		s.post(server, "/v2/events", `{"purchases":[{`+when+`,"items":[{"productId":"a","unitPrice":1},{"productId":"a","unitPrice":2}]}]}`)
	}
	rows(t, s.csv("type", "events duplicates"), "conversion,4,2", "link,1,0", "request,1,0")
}

func TestALinkLeadsOnlyToAnApprovedPage(t *testing.T) {
	s := openMarket(t, `advertisers: [{id: ann, creatives: [{id: wide, image: "https://cdn.example/w.png", url: "https://shop.example/sale"}],
  campaigns: [{id: sale, pricing: cpm, bid: 4, ads: [{creative: wide}]}]}]`)
	link := "/t/click/" + s.auction(client.Auction{Type: "banners", Slots: new(1), SlotID: "top"}).Winners[0].ResolvedBidID
	equal(t, "edit", s.call(s.key("advertiser", "ann"), "PATCH", "/v1/creatives/wide", strings.NewReader(`{"url":"https://other.example"}`)).Code, 200)
	s.restart()
	equal(t, "pending", s.browse("GET", link).Header().Get("Location"), "https://shop.example/sale")
	s.apply("advertisers: [{id: ann, creatives: [{id: wide, review: rejected}]}]")
	equal(t, "rejected", s.browse("GET", link).Code, http.StatusNotFound)
}

func TestOneBrowserNeitherSilencesARivalNorSpoilsItsRate(t *testing.T) {
	s := openMarket(t, "advertisers: [{id: ann, campaigns: [{id: boots, daily_budget: 50}]}]")
	public := s.key("public", "")
	for i := range map[bool]int{false: 300, true: 30}[onACluster(t)] {
		var answer client.AuctionResults
		reply := s.post(public, "/v2/auctions", client.AuctionRequest{Auctions: []client.Auction{search("red boots", fmt.Sprint("u", i))}})
		s.check(json.Unmarshal(reply.Body.Bytes(), &answer))
		s.browse("GET", "/t/view/"+answer.Results[0].Winners[0].ResolvedBidID)
	}
	s.settle()
	for range 2 { // five impressions count, beside the 250 of smoothing
		equal(t, "outcomes", s.outcomes(search("red boots", "")), "boots won 0.509801, sandals won 0.01")
		s.restart()
	}
}

func TestAnAdIsBilledOnTheTermsItWasServedOn(t *testing.T) {
	s := openMarket(t, "advertisers: [{id: cy, opening_balance: {cash: 9}, campaigns: [{id: new, pricing: cpc, bid: 2, ads: [{item: i, keywords: [boots]}]}]}]")
	s.apply("advertisers: [{id: cy, campaigns: [{id: new, daily_budget: 2.10}]}]") // nearly one bid, which must not hold it back
	token := s.token("u")
	s.apply("advertisers: [{id: cy, campaigns: [{id: new, pricing: cpm}]}]")
	s.track(client.Tracked{Clicks: s.touch(token, "u")})
	equal(t, "balance", s.balance("cy"), "8.19")
}

func TestASubAccountHasNoSlotsOfItsOwnForItsParentsProducts(t *testing.T) {
	s := openMarket(t, `{auction: {slots_per_seller: 1}, products: [{id: clog, title: Red clogs, seller: ann}],
  advertisers: [{id: kid, parent: ann, opening_balance: {cash: 9}, campaigns: [{id: clogs, pricing: cpc, bid: 0.20, ads: [{item: clog}]}]}]}`)
	equal(t, "outcomes", s.outcomes(search("red", "")), "boots won 0.21, clogs slots_per_seller")
}
