package node_test

import (
	"encoding/json"
	"fmt"
	"math/big"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/node"
	"github.com/permille/permille/internal/report"
)

// rollUp puts every fact so far into the rollups.
func (s *shop) rollUp() {
	s.t.Helper()
	s.csv("", "events")
	s.check(s.node.RollUp(s.t.Context()))
}

// openSellersInUTC leaves the platform's time zone free to change.
func openSellersInUTC(t *testing.T) *shop {
	return open(t, node.Config{}, strings.NewReplacer("- id: a\n", "- id: a\n    timezone: UTC\n", "- id: b\n", "- id: b\n    timezone: UTC\n").Replace(sellers))
}

func TestTheFunnelAndTheKindsOfSale(t *testing.T) {
	s := openSellersInUTC(t)
	s.log(orders+",query,price,to",
		"06-01 09:00,request,r1,u,,,,,,boots,,", "06-01 09:00,request,r2,v,,,,,,boots,,", "06-01 09:00,request,r3,v,,,,,,hats,,",
		"06-01 09:00,bid,b1,u,x,boot,,,,boots,,", "06-01 09:00,bid,b2,v,x,boot,,,,boots,,", "06-01 09:00,bid,b3,v,w,boot,,,,boots,,", "06-01 09:00,bid,b4,v,y,boot,,,,boots,,",
		"06-01 09:00,impression,i1,u,x,boot,,,,boots,,", "06-01 09:00,impression,i2,v,x,boot,,,,boots,,", "06-01 09:00,impression,i3,v,w,boot,,,,boots,,",
		"06-01 09:01,click,c1,u,x,boot,,,,boots,2,",
		"06-01 10:00,conversion,o1,u,,boot,a,10,,,,", "06-01 11:00,conversion,o2,u,,sock,a,20,,,,", "06-01 10:00,conversion,o3,v,,boot,b,40,,,,",
		"06-01 12:00,conversion,o4,u,,boot,a,80,,,,", "06-02 10:00,return,n1,,,,,,o4,,,", "06-02 10:00,return,n2,,,,,5,o2,,,", "06-01 10:00,conversion,o5,organic,,boot,a,7,,,,")
	rows(t, s.csv("query", "requests bids_per_request impression_rate ctr cvr cpa"), "boots,2,2.00,0.75,0.333333,3.00,0.666667", "hats,1,0.00,,,,")
	rows(t, s.csv("campaign", "order_lines conversions sales same_item_sales halo_sales view_sales new_to_brand_sales returned_sales"),
		",5,0.00,0.00,0.00,0.00,0.00,0.00,0.00", "w,0,1.00,40.00,40.00,0.00,40.00,40.00,0.00", "x,0,2.00,25.00,10.00,15.00,0.00,10.00,85.00")

	rows(t, s.csvOf("campaign", "reach frequency", client.ReportRequest{Totals: true}), "w,1,1.00", "x,2,1.00", "Total,2,1.50")
	s.log("type,id,user,to", "06-05 10:00,link,l,u,v")
	rows(t, s.csv("campaign", "reach frequency"), "w,1,1.00", "x,1,2.00")
}

func TestChannelsCountPeople(t *testing.T) {
	s := openSellersInUTC(t)
	s.log("type,id,user,app,channel,campaign,price,to,user_agent",
		"06-01 09:00,click,c1,p,,ads,x,3,,", "06-01 09:00,click,c2,bot,,ads,x,3,,Googlebot/2.1",
		"06-01 10:00,activity,1,p,game,,,,,", "06-01 11:00,activity,2,q,game,ads,,,,", "06-01 12:00,activity,3,r,game,web,,,,",
		"06-02 23:59,activity,4,member,game,web,,,,", "06-02 01:00,activity,5,member,game,web,,,,", "06-02 10:00,link,l,p,,,,,member,",
		"06-08 10:00,activity,6,q,game,ads,,,,", "06-02 10:00,activity,7,q,shop,ads,,,,", "07-01 10:00,activity,8,r,game,web,,,,",
		"06-30 10:00,activity,9,s,game,ads,,,,")
	for range 2 {
		rows(t, s.csv("channel", "new_users active_users cost_per_new_user invalid_rate"), ",0,1,,0.00", "ads,4,2,0.75,0.166667", "web,1,2,0.00,0.00")
		rows(t, s.csv("day channel", "new_users total_users retention_1 retention_7 retention_30", "app=game"),
			"2027-06-01,ads,2,2,0.50,0.50,0.00", "2027-06-01,web,1,1,0.00,0.00,1.00", "2027-06-30,ads,1,3,0.00,0.00,0.00")
		rows(t, s.csvOf("day", "new_users total_users", client.ReportRequest{From: "2027-06-02", Totals: true}), "2027-06-02,1,4", "2027-06-30,1,5", "Total,2,5")
		s.rollUp()
	}
	s.setClock("2027-07-01T12:00:00Z") // the last user's seventh day has not come
	rows(t, s.csv("", "retention_1 retention_7", "app=game", "channel=ads"), "0.333333,0.50")
	s.apply("timezone: Asia/Shanghai") // where the member's visit at 23:59 is on the third
	rows(t, s.csv("day", "active_users", "channel=web"), "2027-06-01,1", "2027-06-02,1", "2027-06-03,1", "2027-07-01,1")
}

func TestSortingTotalsAndComparison(t *testing.T) {
	s := openSellersInUTC(t)
	s.apply("timezone: America/New_York") // whose clocks go forward on 14 March
	s.log("type,id,user,campaign,price",
		"03-13 15:00Z,click,1,u1,x,4", "03-13 15:00Z,click,2,u2,z,1", "03-14 14:00Z,click,3,u3,x,1", "03-14 14:00Z,click,4,u4,x,1",
		"03-14 16:00Z,click,5,u5,y,3", "03-14 16:00Z,impression,6,u6,w,")
	rows(t, s.csvOf("campaign", "spend clicks", client.ReportRequest{Top: 2, Totals: true}), "x,6.00,3", "y,3.00,1", "Total,10.00,5")
	rows(t, s.csvOf("campaign", "cpc events", client.ReportRequest{Sort: []string{"cpc:asc"}}), "z,1.00,1", "x,2.00,3", "y,3.00,1", "w,,1")
	rows(t, s.csvOf("campaign", "clicks", client.ReportRequest{Sort: []string{"clicks", "campaign:desc"}}), "x,3", "z,1", "y,1")

	compared := client.ReportRequest{From: "2027-03-14", To: "2027-03-14", Compare: true}
	rows(t, s.csvOf("campaign", "spend cpc", compared), "x,2.00,4.00,-0.50,1.00,4.00,-0.75", "y,3.00,0.00,,3.00,,", "z,0.00,1.00,-1.00,,1.00,")
	rows(t, s.csvOf("hour", "spend", compared), "2027-03-14T10:00-04:00,2.00,5.00,-0.60", "2027-03-14T12:00-04:00,3.00,0.00,")
	compared.Sort, compared.Top = []string{"spend_change:asc"}, 1
	rows(t, s.csvOf("campaign", "spend", compared), "z,0.00,1.00,-1.00")

	var paged []string
	for cursor := ""; paged == nil || cursor != ""; {
		var page client.Report
		s.check(json.NewDecoder(s.call(s.node.LocalKey, http.MethodGet, "/v1/report?by=campaign&metrics=events&top=3&totals=true&limit=2&cursor="+cursor, nil).Body).Decode(&page))
		paged, cursor = append(paged, fmt.Sprint(page.Items, page.Totals)), page.Next
	}
	rows(t, paged, "[map[campaign:x events:3] map[campaign:w events:1]] map[events:6]", "[map[campaign:y events:1]] map[]")

	for want, request := range map[string]client.ReportRequest{
		"needs both from and to": {Compare: true, From: "2027-03-14"}, "to sort by": {Sort: []string{"ctr"}}, "asc or desc": {Sort: []string{"spend:up"}},
		"at least 1": {Top: -1}, "event, received or click": {Time: "order"}, "running total": {Metrics: []string{"total_users"}, Where: []string{"day=2027-03-14"}},
	} {
		if _, err := s.Report(t.Context(), request, ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", request, err, want)
		}
	}
}

// traffic returns lines of every kind over some days, among which are repeats, refunds and links.
func traffic(random *rand.Rand, first, count int) (lines []string) {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	for n := first; n < first+count; n++ {
		when := at("2027-03-10T00:00:00Z").Add(time.Duration(random.IntN(9*24*60)) * time.Minute).Format("01-02 15:04Z")
		kind := pick("request", "bid", "impression", "impression", "click", "click", "conversion", "activity", "activity", pick("refund", "return", "link", "activity"))
		lines = append(lines, fmt.Sprintf("%s,%s,e%d,u%d,%s,%s,%s,%d,e%d,u%d,0.0%d,%s,%s,%s,%s", when, kind, n-n%40/39, random.IntN(40), pick("x", "w", "deal"), pick("boot", "sock"),
			map[string]string{"conversion": pick("a", "b")}[kind], 1+random.IntN(9), random.IntN(n+1), random.IntN(400), 1+random.IntN(9), pick("game", "shop"), pick("ads", "web"), pick("k", "l"), pick("q", "r")))
	}
	return lines
}

const trafficHeader = orders + ",to,price,app,channel,keyword,query"

func TestEveryFigureOpensToEventsThatAddUpToIt(t *testing.T) {
	s := openSellersInUTC(t)
	lines := traffic(rand.New(rand.NewPCG(1, 0)), 0, 600)
	s.apply("rules: {blocked_visitors: [u1]}")
	s.log(trafficHeader, lines...)
	s.rollUp()
	for _, metric := range []string{"events", "invalid", "clicks", "spend", "conversions", "sales", "new_users", "total_users", "ctr", "roas", "retention_1"} {
		figure := client.Figure{Metric: metric, Where: []string{"app=game"}, From: "2027-03-11", Model: "linear"}
		var amount, divisor big.Rat
		for e, err := range s.FigureEvents(t.Context(), figure) {
			s.check(err)
			for sum, text := range map[*big.Rat]string{&amount: e.Amount, &divisor: e.Divisor} {
				if part, given := new(big.Rat).SetString(text); given {
					sum.Add(sum, part)
				}
			}
			if e.File != "log.csv" || !strings.Contains(lines[e.Line-2], ","+e.Type+","+e.ID+",") {
				t.Fatalf("%s: %+v is not that line", metric, e)
			}
		}
		if divisor.Sign() != 0 {
			amount.Quo(&amount, &divisor)
		}
		want, _ := new(big.Rat).SetString(s.csvOf("", metric, client.ReportRequest{Where: figure.Where, From: figure.From, Model: figure.Model})[0])
		equal(t, metric, amount.FloatString(6), want.FloatString(6))
		equal(t, metric+" is tried", want.Sign(), 1)
	}
	own := client.New("http://permille", s.key("advertiser", "b"))
	own.HTTP = s.HTTP
	for e, err := range own.FigureEvents(t.Context(), client.Figure{Metric: "spend", Where: []string{"campaign=x"}}) {
		t.Fatalf("another advertiser sees %+v, %v", e, err)
	}
}

func TestRollupsNeverChangeAReport(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 0))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	s := openSellersInUTC(t)
	for round := range 5 {
		s.rollUp()
		s.log(trafficHeader, traffic(random, 100*round, 100)...)
	}
	s.restart()
	s.verify()
	var unrolled int
	view := s.node.View()
	defer view.Close()
	s.check(view.Each(t.Context(), "SELECT CAST(sum(sign) AS BIGINT) FROM unrolled_facts", nil, []any{&unrolled}, func() error { return nil }))
	equal(t, "events that are not rolled up", unrolled, 100)

	var metrics []string
	for _, metric := range report.Metrics {
		metrics = append(metrics, metric.Name)
	}
	for _, zone := range []string{"UTC", "America/New_York", "Asia/Kathmandu"} {
		s.apply("timezone: " + zone)
		for range map[bool]int{false: 12, true: 5}[onACluster(t)] {
			random.Shuffle(len(metrics), func(i, j int) { metrics[i], metrics[j] = metrics[j], metrics[i] })
			by := pick("", "campaign", "keyword", "item", "query", "channel app", "status") + " " + pick("", "", "day", "hour")
			chosen := strings.Join(append(slices.DeleteFunc(slices.Clone(metrics[:5]), func(m string) bool { return m == "events" }), "events"), " ")
			request := client.ReportRequest{
				From: pick("", "2027-03-12", "2027-03-14"), To: pick("", "2027-03-14", "2027-03-17"), Model: pick("last", "linear"), Time: pick("event", "event", "click"),
			}
			request.Compare = request.From != "" && request.To != ""
			got := s.csvOf(by, chosen, request)
			request.Where = []string{"source=", "creative="} // every fact passes, and no rollup can tell
			rows(t, got, s.csvOf(by, chosen, request)...)
		}
	}
}

func TestExcelKeepsIDsAsText(t *testing.T) {
	s := open(t, node.Config{}, oak("100", "pricing: cpc"))
	ids := []string{"000123", "12E3", "9007199254740993"}
	for _, id := range ids {
		s.log("type,id,user,campaign,item,price", fmt.Sprintf("06-01 10:00,click,c%s,u%[1]s,desks,%[1]s,12.50", id))
	}
	request := client.ReportRequest{By: []string{"item"}, Metrics: []string{"spend"}}
	export, err := s.ExportReport(t.Context(), request, "xlsx")
	s.check(err)
	defer export.Close()
	book, err := excelize.OpenReader(export, excelize.Options{RawCellValue: true})
	s.check(err)
	page, err := s.Report(t.Context(), request, "")
	s.check(err)
	for i, id := range ids {
		for column, want := range map[string]string{"A": fmt.Sprint(id, excelize.CellTypeInlineString), "B": fmt.Sprint("12.5", excelize.CellTypeUnset)} {
			value, _ := book.GetCellValue("Sheet1", fmt.Sprint(column, i+2))
			kind, _ := book.GetCellType("Sheet1", fmt.Sprint(column, i+2))
			equal(t, "cell", fmt.Sprint(value, kind), want)
		}
		equal(t, "in JSON", page.Items[i]["item"], any(id))
	}
	panes, err := book.GetPanes("Sheet1")
	s.check(err)
	equal(t, "the header is frozen", panes.Freeze && panes.YSplit == 1, true)
}

func TestTheTopOfAReportIsTheStartOfAllOfIt(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 0))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	s := openSellersInUTC(t)
	s.apply("timezone: America/New_York")
	s.log(trafficHeader, traffic(random, 0, 400)...)
	for range map[bool]int{false: 16, true: 8}[onACluster(t)] {
		by := pick("item", "query keyword", "campaign channel", "campaign hour", "item day")
		request := client.ReportRequest{From: "2027-03-14", To: "2027-03-17", Compare: random.IntN(2) == 0, Sort: []string{pick("clicks", "spend", "sales", "reach")}}
		metrics := "impressions clicks ctr spend sales cvr reach"
		all := s.csvOf(by, metrics, request)
		request.Top = 1 + random.IntN(1+random.IntN(12))
		rows(t, s.csvOf(by, metrics, request), all[:min(request.Top, len(all))]...)
	}
}
