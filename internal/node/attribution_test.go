package node_test

import (
	"crypto/md5"
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/node"
)

const sellers = `
products: [{id: boot, brand: Fern, offers: [{seller: a}, {seller: b}]}, {id: sock, brand: Fern, seller: a}]
advertisers:
  - id: a
    opening_balance: {cash: 75, bonus: 25}
    campaigns: [{id: x, pricing: cpc}, {id: y, pricing: cpc}, {id: z, pricing: cpc},
      {id: deal, pricing: cps, commission: 10%}, {id: lead, pricing: cpa, bid: 3}]
  - id: b
    attribution: {click_window: 1d, view_window: 2h}
    campaigns: [{id: w, pricing: cpc}]
`

func openSellers(t *testing.T) *shop { return open(t, node.Config{}, sellers) }

// log imports lines of CSV under a header. In a time, 06-01 10:00 stands for 2027-06-01T10:00Z.
func (s *shop) log(header string, lines ...string) *client.Import {
	s.t.Helper()
	result, err := s.Import(s.t.Context(), "log.csv", logOf(header, lines), "")
	if s.check(err); result.RejectedCount > 0 {
		s.t.Fatal(result.Rejected)
	}
	return result
}

func logOf(header string, lines []string) io.Reader {
	return strings.NewReader("time," + header + "\n2027-" + strings.Join(lines, "\n2027-") + "\n")
}

const orders = "type,id,user,campaign,item,advertiser,value,ref"

func (s *shop) credited(model string) []string {
	s.t.Helper()
	return s.csvOf("campaign", "conversions sales spend", client.ReportRequest{Model: model})
}

func TestSharesAddUpToTheWholeSale(t *testing.T) {
	s := openSellers(t)
	s.log(orders, "06-03 10:00,click,3,u,z,boot,,,", "06-04 10:00,conversion,o,u,,boot,a,100,", "06-01 10:00,click,1,u,x,boot,,,", "06-02 10:00,click,2,u,y,boot,,,",
		"06-03 11:00,click,4,u,y,sock,,,")
	rows(t, s.credited("linear"), "x,0.333334,33.333334,0.00", "y,0.333333,33.333333,0.00", "z,0.333333,33.333333,0.00")
	rows(t, s.credited("first"), "x,1.00,100.00,0.00")
	rows(t, s.credited("last"), "z,1.00,100.00,0.00")
}

func TestIDsThatCollideAcrossAdvertisersStayApart(t *testing.T) {
	s := openSellers(t)
	s.log(orders, "06-01 10:00,click,b:7,a,x,boot,,,", "06-01 10:00,click,7,a:b,w,boot,,,",
		"06-01 11:00,conversion,1001,a,,boot,a,20,", "06-01 11:00,conversion,1001,a:b,,boot,b,35,")
	rows(t, s.csv("advertiser", "events sales"), "a,2,20.00", "b,2,35.00")
	s.log(orders, "06-02 10:00,return,whose,,,boot,,5,1001", "06-02 10:00,return,bs,,,boot,b,5,1001")
	rows(t, s.csv("advertiser", "sales"), "a,20.00", "b,30.00")
	for advertiser, balance := range map[string]string{"a": "101.00", "b": "1.00"} {
		_, err := s.TopUp(t.Context(), advertiser, client.TopUp{Amount: "1"}, "t1")
		s.check(err)
		equal(t, advertiser, s.balance(advertiser), balance)
	}
}

func TestTheWindowHoldsBothItsEndsHoweverLateEitherArrives(t *testing.T) {
	s := openSellers(t)
	s.log(orders, "06-06 10:00,conversion,o1,u,,boot,a,80,", "06-08 10:00:01,conversion,o2,u,,boot,a,30,", "06-08 10:00,conversion,o3,u,,boot,a,1,",
		"06-01 10:00,conversion,o4,u,,boot,a,2,", "06-01 09:59:59,conversion,o5,u,,boot,a,4,")
	s.rollUp()
	s.restart()
	s.log(orders, "06-01 10:00,click,1,u,x,boot,,,")
	s.rollUp()
	rows(t, s.csvOf("day", "conversions sales", client.ReportRequest{Time: "click"}), "2027-06-01,3.00,83.00")
	rows(t, s.csvOf("day", "clicks sales", client.ReportRequest{Time: "received"}), "2027-12-01,1,83.00")
	rows(t, s.csv("day", "conversions sales"), "2027-06-01,1.00,2.00", "2027-06-06,1.00,80.00", "2027-06-08,1.00,1.00")
}

func TestAViewCountsOnlyWithNoClickAndAHaloOnlyForItsSeller(t *testing.T) {
	s := openSellers(t)
	s.log(orders,
		"06-01 10:00,impression,1,u1,w,boot,,,", "06-01 12:00,conversion,o1,u1,,boot,b,1,", "06-01 12:01,conversion,o2,u1,,boot,b,2,",
		"06-01 10:00,impression,2,u2,x,boot,,,", "06-01 11:00,conversion,o3,u2,,boot,a,4,",
		"06-01 09:00,click,3,u3,x,boot,,,", "06-01 10:00,impression,4,u3,w,boot,,,", "06-01 11:00,conversion,o4,u3,,boot,,8,",
		"06-01 11:00,conversion,o5,u3,,sock,,16,", "06-01 11:00,conversion,o6,u3,,sock,a,32,")
	rows(t, s.credited("last"), "w,1.00,1.00,0.00", "x,2.00,40.00,0.00")
}

func TestJunkIDsJoinNobody(t *testing.T) {
	s := openSellers(t)
	lines := []string{"06-01 10:00,click,c,null,d0,x,,", "06-01 11:00,conversion,o,null,d1,,60,"}
	for i := range 500 {
		junk := []string{"", "null", "undefined", "None", "0", "[object Object]", "00000000-0000-0000-0000-000000000000"}[i%7]
		lines = append(lines, fmt.Sprintf("06-01 09:00,activity,a%d,%s,d%[1]d,,,", i, junk), fmt.Sprintf("06-01 09:00,link,l%d,,d%[1]d,,,%s", i, junk))
	}
	equal(t, "events with a junk id", s.log("type,id,user,device,campaign,value,to", lines...).Placeholders, 2+2*(500-72))
	rows(t, s.csv("", "events new_users sales"), "1002,500,0.00")
	equal(t, "merges", s.effects(s.try("type,id,user,to", "06-01 09:00,link,l,d0,null")), "orphans 500 500, conversions 0.00 0.00, sales 0.00 0.00")
}

func TestCommissionsFollowTheCredit(t *testing.T) {
	s := openSellers(t)
	s.log(orders, "06-01 10:00,click,c1,u,deal,boot,,,", "06-02 10:00,conversion,theirs,u,,boot,b,50,")
	rows(t, s.credited("last")) // another seller made that sale
	for _, step := range [][3]string{
		{"06-03 10:00,conversion,o,u,,boot,a,50,", "deal,1.00,50.00,5.00", "95.00"},
		{"06-03 10:00,conversion,o,other,,boot,a,50,\n2027-06-03 09:00,click,c0,other,deal,boot,,,", "deal,2.00,100.00,5.00", "95.00"},
		{"06-04 10:00,return,r0,other,,,,,o\n2027-06-04 10:00,return,r1,u,,boot,,20,o", "deal,1.00,30.00,3.00", "97.00"},
		{"06-02 10:00,click,c2,u,lead,boot,,,", "lead,1.00,30.00,3.00", "97.00"},
		{"06-05 10:00,refund,f,,lead,,,,c2", "deal,1.00,30.00,3.00", "97.00"},
		{"06-05 10:00,return,r2,u,,boot,,30,o", "", "100.00"},
	} {
		s.log(orders, step[0])
		equal(t, step[0], strings.Join(s.credited("last"), " "), step[1])
		equal(t, "balance", s.balance("a"), step[2])
		s.verify()
	}
	account, err := s.Account(t.Context(), "a")
	s.check(err)
	equal(t, "bonus", account.Bonus, "25.00")
	rows(t, s.csv("", "refunds"), "0.00") // or it would depend on the order of arrival
}

func TestABlockedVisitorsReturnAndUnlinkStillCount(t *testing.T) {
	s := openSellers(t)
	s.log(orders+",to", "06-01 10:00,click,c,u,deal,boot,,,,", "06-02 10:00,conversion,o,u,,boot,a,50,,", "06-02 10:00,conversion,p,v,,boot,a,30,,", "06-02 10:00,link,l,u,,,,,,v")
	s.apply("rules: {blocked_visitors: [u]}")
	rows(t, s.credited("last"), "deal,2.00,80.00,8.00")
	s.log(orders+",to", "06-03 10:00,return,r,u,,,,,o,", "06-03 10:00,unlink,l,u,,,,,,v")
	rows(t, s.credited("last"))
}

func TestExplainShowsWhoSharesAnOrder(t *testing.T) {
	s := openSellers(t)
	s.log(orders+",to", "06-04 10:00,conversion,o,u,,boot,a,100,,", "06-04 10:00,conversion,o,u,,sock,b,9,,", "06-01 10:00,click,c1,guest,x,sock,,,,",
		"06-02 10:00,click,c2,u,deal,sock,,,,", "06-03 10:00,click,c3,u,lead,sock,,,,", "06-04 10:00,link,l,guest,,,,,,u")
	s.log(orders, "06-05 10:00,refund,f,,lead,,,,c3", "06-05 10:00,return,r,,,boot,,40,o")
	var told []string
	for line, err := range s.Explain(t.Context(), "o") {
		s.check(err)
		told = append(told, fmt.Sprint(line.Fields["item"], line.Person, strings.Contains(line.Why, `"deal", which paid 6.00`)))
		for _, c := range line.Credits {
			told = append(told, fmt.Sprint([]string{c.Model, c.Touch, c.Time.Format(time.DateOnly), c.Campaign, c.Conversions, c.Sales, c.Commission}, c.Kinds))
		}
	}
	rows(t, told, "boot[guest u] true",
		"[last c2 2027-06-02 deal 1.00 60.00 6.00] [halo new_to_brand]", "[first c1 2027-06-01 x 1.00 60.00 0.00] [halo new_to_brand]",
		"[linear c1 2027-06-01 x 0.50 30.00 0.00] [halo new_to_brand]", "[linear c2 2027-06-02 deal 0.50 30.00 0.00] [halo new_to_brand]",
		"sock[guest u] false")
}

func TestACommissionStopsAtTheBudgetAndABrowsersOrderPaysNone(t *testing.T) {
	s := openSellers(t)
	s.setClock("2027-06-03T10:00:00Z")
	s.apply("advertisers: [{id: a, campaigns: [{id: deal, daily_budget: 4}]}]")
	s.log(orders, "06-01 10:00,click,c1,u,deal,boot,,,")
	s.post(s.key("public", ""), "/v1/events", `{"id":"o","type":"conversion","time":"2027-06-03T10:00:00Z","user":"u","item":"boot","value":900}`)
	rows(t, s.credited("last"), "deal,1.00,900.00,0.00")
	s.log(orders, "06-03 10:00,conversion,o,u,,boot,a,90,")
	rows(t, s.csv("", "sales spend overdelivery"), "90.00,4.00,5.00")
	s.log(orders, "06-03 10:00,return,r,u,,boot,a,40,o")
	rows(t, s.csv("", "sales spend overdelivery"), "50.00,4.00,1.00")
	_, err := s.Refund(t.Context(), client.RefundRequest{Click: "c1"})
	s.check(err)
	equal(t, "balance", s.balance("a"), "100.00")
	rows(t, s.csv("", "sales spend overdelivery"), "0.00,0.00,0.00")
	s.verify()
}

func TestLinksJoinAChainUpToALimitAndCanBeUndone(t *testing.T) {
	s := openSellers(t)
	s.apply("rules: {visitors_per_person: 4}")
	const header = "type,id,user,campaign,value,to"
	s.log(header, "06-01 10:00,click,c,v1,deal,,", "06-02 10:00,conversion,o,v4,,40,", "06-02 10:00,conversion,p,v5,,7,", "06-01 10:00,activity,a,v1,,,", "06-01 11:00,activity,a,v4,,,")
	for _, step := range [][2]string{
		{"06-03 10:00,link,l1,v1,,,v2\n2027-06-03 10:00,link,l2,v3,,,v4", "0.00,0.00,2"},
		{"06-03 10:00,link,l3,v3,,,v2", "40.00,4.00,1"},
		{"06-03 10:00,link,l4,v5,,,v1", "40.00,4.00,1"},
		{"06-04 10:00,unlink,l5,v2,,,v3", "0.00,0.00,2"},
		{"06-03 11:00,link,earlier,v3,,,v2", "0.00,0.00,2"},
		{"06-05 10:00,link,later,v3,,,v2", "40.00,4.00,1"},
	} {
		s.log(header, step[0])
		equal(t, step[0], s.csv("", "sales spend new_users")[0], step[1])
	}
	s.verify()
}

func TestADevicesHashesAreThatDeviceOnceItHasBeenSeen(t *testing.T) {
	s := openSellers(t)
	const header = "type,id,device,device_md5,device_sha256,campaign,value"
	s.log(header, fmt.Sprintf("06-01 10:00,click,c,,%X,,x,", md5.Sum([]byte("Phone-1"))), fmt.Sprintf("06-02 10:00,conversion,o,,,%x,,9", sha256.Sum256([]byte("Phone-1"))))
	rows(t, s.credited("last"))
	s.log(header, "06-03 10:00,impression,i,Phone-1,,,,")
	rows(t, s.credited("last"), "x,1.00,9.00,0.00")
}

func TestAnInstallWithNoChannelHasThatOfItsLastClick(t *testing.T) {
	s := openSellers(t)
	const header = "type,id,user,app,channel"
	s.log(header, "06-10 10:00,activity,a1,u,game,", "06-10 10:00,activity,a2,u,shop,store", "06-01 10:00,click,old,u,game,search")
	rows(t, s.csv("app channel", "new_users"), "game,,1", "shop,store,1")
	s.log(header, "06-09 10:00,click,c1,u,game,video", "06-08 10:00,click,c2,u,game,social", "06-09 11:00,click,c3,u,shop,mail")
	rows(t, s.csv("app channel", "new_users"), "game,video,1", "shop,store,1")
	s.log(header, "06-08 12:00,activity,a0,u,game,")
	rows(t, s.csv("app channel day", "new_users"), "game,social,2027-06-08,1", "shop,store,2027-06-10,1")
	s.apply("rules: {install_window: 1h}")
	s.log(header, "06-10 09:00,click,c,v,chat,mail", "06-10 10:00,activity,a,v,chat,", "06-10 09:00,click,c,w,chat,mail", "06-10 10:01,activity,a,w,chat,")
	rows(t, s.csv("channel", "new_users", "app=chat"), ",1", "mail,1")
}

func TestAFrequencyCapCountsAWholePerson(t *testing.T) {
	s := openMarket(t, "advertisers: [{id: ann, campaigns: [{id: boots, frequency_cap: {impressions: 2, per: 1h}}]}]")
	for _, visitor := range []string{"guest", "member"} {
		s.track(client.Tracked{Impressions: s.touch(s.token(visitor), visitor)})
	}
	for _, step := range [][2]string{{"link", "boots frequency_cap"}, {"unlink", "boots won 0.01"}} {
		s.pass(time.Minute)
		s.send(client.Event{ID: "l", Type: step[0], Time: time.UnixMilli(s.clock.Load()), User: "guest", To: "member"})
		s.csv("", "events") // waits for the stages
		equal(t, step[0], s.outcomes(search("trail", "member")), step[1])
		s.restart()
		equal(t, step[0]+", after a restart", s.outcomes(search("trail", "guest")), step[1])
	}
}

func TestCommissionCampaignsCompeteByWhatASaleWouldPay(t *testing.T) {
	s := openMarket(t, `
products: [{id: pump, title: Red pumps, seller: bob, price: 200}]
advertisers:
  - {id: ann, campaigns: [{id: leads, pricing: cpa, bid: 30, ads: [{item: clog, keywords: [red]}]}]}
  - {id: bob, campaigns: [{id: share, pricing: cps, commission: 10%, ads: [{item: pump}]}]}`)
	asked := search("red", "u")
	equal(t, "outcomes", s.outcomes(asked), "leads won 20.01, share won 16.01, boots outranked")
	for i, winner := range s.auction(asked).Winners {
		order := client.Purchase{Occurrence: s.touch("", "u")[0].Occurrence, Items: []client.PurchasedItem{{ProductID: winner.ID, UnitPrice: "150"}}}
		order.ID = fmt.Sprint(i)
		s.track(client.Tracked{Clicks: s.touch(winner.ResolvedBidID, "u"), Purchases: []client.Purchase{order}})
	}
	rows(t, s.credited("last"), "leads,1.00,150.00,20.01", "share,1.00,150.00,15.00")
}

func TestTheOrderOfArrivalNeverChangesAReport(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 0))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	visitor := func() string { return fmt.Sprint("u", random.IntN(16)) }
	var lines []string
	for n := range 150 { // clicks lie two hours apart, so every one is valid
		when, campaign := at("2027-06-01T00:00:00Z").Add(time.Duration(n)*2*time.Hour).Format("01-02 15:04"), pick("x", "w", "deal", "lead")
		lines = append(lines, fmt.Sprintf("%s,click,c%d,%s,%s,%s,,,,", when, n, visitor(), campaign, pick("boot", "sock")))
		for kind, line := range []string{
			fmt.Sprintf("conversion,o%d,%s,,%s,%s,%d,,", n, visitor(), pick("boot", "sock"), pick("a", "b", ""), 1+random.IntN(9)),
			fmt.Sprintf("return,r%d,,,,,%s,o%d,", n, pick("", "2"), n-n%2),
			fmt.Sprintf("refund,f%d,,%s,,,,c%[1]d,", n, campaign),
			fmt.Sprintf("%s,l%d,%s,,,,,,%s", pick("link", "link", "unlink"), n, visitor(), visitor()),
			fmt.Sprintf("activity,a%d,%s,,,,,,", n, visitor()),
		} {
			if n%[]int{2, 7, 9, 13, 5}[kind] == 0 {
				lines = append(lines, when+","+line)
			}
		}
	}
	var first []string
	for range 3 {
		s := open(t, node.Config{}, strings.Replace(sellers, "cash: 75", "cash: 975", 1))
		random.Shuffle(len(lines), func(i, j int) { lines[i], lines[j] = lines[j], lines[i] })
		for part := range slices.Chunk(lines, 60+random.IntN(100)) {
			s.log(orders+",to", part...)
		}
		got := slices.Concat(s.credited("last"), s.credited("first"), s.credited("linear"), s.csv("day item", "conversions sales returned_sales halo_sales new_to_brand_sales spend new_users total_users active_users retention_1"), []string{s.balance("a")})
		if first == nil {
			first = got
			equal(t, "commissions were paid", s.balance("a") != "1000.00" && len(got) > 25, true)
		}
		rows(t, got, first...)
		s.verify()
		s.stop()
	}
}
