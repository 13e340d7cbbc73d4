package node_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/node"
)

// marketDay makes a day of a shop's log. An event's keyword says what kind of traffic it is, which no check reads.
type marketDay struct {
	*rand.Rand
	events []client.Event
	day    time.Time
}

type visit struct {
	kind, user, ip, placement, channel, referrer, campaign, request string
	at                                                              time.Time
}

func (m *marketDay) after(least, most float64) time.Duration {
	return time.Duration((least + m.Float64()*(most-least)) * float64(time.Second))
}

func (m *marketDay) address() string { return fmt.Sprintf("198.18.%d.%d", m.IntN(256), m.IntN(256)) }

// anyone returns a visit that looks like any other.
func (m *marketDay) anyone(kind string) visit {
	v := visit{
		kind: kind, user: fmt.Sprint("u", m.Uint32()), ip: m.address(), placement: fmt.Sprint("p", m.IntN(8)), channel: fmt.Sprint("ch", m.IntN(5)),
		referrer: "https://shop.example/", at: m.day.Add(m.after(0, 22*3600)),
	}
	if m.IntN(20) == 0 {
		v.referrer = ""
	}
	return m.another(v)
}

func (m *marketDay) another(v visit) visit {
	v.campaign, v.request = fmt.Sprint("c", m.IntN(20)), fmt.Sprint("r", m.Uint64())
	return v
}

func (m *marketDay) emit(v visit, types ...string) {
	for _, kind := range types {
		e := client.Event{ID: fmt.Sprint(m.Uint64()), Type: kind, Time: v.at, User: v.user, IP: v.ip, Keyword: v.kind}
		if kind == "activity" {
			e.App = "game"
		} else if kind != "conversion" {
			e.Placement, e.Channel, e.Referrer, e.Campaign, e.Request, e.Item = v.placement, v.channel, v.referrer, v.campaign, v.request, v.request
		}
		if paysByView := strings.HasPrefix(v.campaign, "banner"); kind == "click" || kind == "impression" && paysByView {
			e.Price = fmt.Sprintf("%.2f", (0.1+0.4*m.Float64())*map[bool]float64{false: 1, true: 40}[paysByView])
		}
		m.events = append(m.events, e)
	}
}

// browse shows a visitor some ads. A few of its beacons are lost.
func (m *marketDay) browse(v visit, ads int, clickRate, orderRate float64) {
	for range ads {
		if v = m.another(v); m.IntN(10) == 0 {
			v.campaign = "banner"
		}
		v.at = v.at.Add(m.after(1, 120))
		m.emit(v, slices.DeleteFunc([]string{"bid", "impression"}, func(string) bool { return m.IntN(100) == 0 })...)
		if clicked := v; m.Float64() < clickRate {
			clicked.at = v.at.Add(m.after(1, 20))
			m.emit(clicked, "click")
			if clicked.at = clicked.at.Add(m.after(20, 1500)); m.Float64() < orderRate {
				m.emit(clicked, []string{"conversion", "activity"}[m.IntN(2)])
			}
		}
	}
}

func (m *marketDay) honest() {
	for range 6000 {
		m.browse(m.anyone("honest"), 1+m.IntN(8), 0.03, 0.15)
	}
	for range 700 {
		v := m.anyone("honest office")
		v.ip, v.at = "203.0.113.9", m.day.Add(m.after(9*3600, 17*3600))
		m.browse(v, 1+m.IntN(20), 0.035, 0.1)
	}
	for range 1200 {
		v := m.anyone("honest sale")
		v.placement, v.channel, v.at = "sale", "mail", m.day.Add(m.after(12*3600, 12*3600+300))
		m.browse(v, 1+m.IntN(3), 0.3, 0.25)
	}
}

var frauds = map[string]func(m *marketDay, v visit, i int){
	"farm": func(m *marketDay, v visit, _ int) { v.ip = "192.0.2.1"; m.emit(v, "bid", "impression", "click") },
	"busy address": func(m *marketDay, v visit, i int) {
		v.ip, v.user = "192.0.2.2", fmt.Sprint("few", i%15)
		m.emit(v, "bid", "impression", "click")
	},
	"placement": func(m *marketDay, v visit, _ int) {
		v.placement = "shady"
		for range 4 {
			m.emit(m.another(v), "bid", "impression")
		}
		m.emit(v, "bid", "impression", "click")
	},
	"channel": func(m *marketDay, v visit, _ int) {
		v.channel = "shady"
		for range 4 {
			m.emit(m.another(v), "bid", "impression")
		}
		m.emit(v, "bid", "impression", "click")
	},
	"metronome": func(m *marketDay, v visit, i int) {
		v.user, v.at = fmt.Sprint("robot", i%8), m.day.Add(time.Duration(i)*40*time.Second+m.after(0, 4))
		m.emit(v, "bid", "impression", "click")
	},
	"stacked clicks": func(m *marketDay, v visit, i int) {
		for v.placement = "stack"; i%4 == 0 && i < 320; i += 320 {
			for range 4 {
				m.emit(m.another(v), "bid", "impression", "click")
			}
		}
	},
	"stacked banners": func(m *marketDay, v visit, _ int) {
		for range 6 {
			v = m.another(v)
			v.placement, v.campaign = "hidden", "banner"
			m.emit(v, "bid", "impression")
		}
	},
	"no referrer": func(m *marketDay, v visit, _ int) {
		v.placement, v.referrer, v.at = "p3", "", m.day.Add(m.after(3*3600, 4*3600))
		m.emit(v, "bid", "impression", "click")
	},
	"restless visitor": func(m *marketDay, v visit, i int) {
		v.user = fmt.Sprint("restless", i%3)
		m.emit(v, "bid", "impression", "click")
	},
	"injection": func(m *marketDay, v visit, i int) {
		if v.channel = "injector"; i%5 == 0 {
			m.emit(v, "bid", "impression", "click")
			v.at = v.at.Add(m.after(1, 8))
			m.emit(v, "activity")
		}
	},
	"stale": func(m *marketDay, v visit, i int) {
		if i%5 == 0 {
			m.emit(v, "click")
			v.at = v.at.Add(-m.after(25*3600, 60*3600))
			m.emit(v, "bid", "impression")
		}
	},
	"no impression": func(m *marketDay, v visit, i int) { v.ip = fmt.Sprint("192.0.2.", 100+i%8); m.emit(v, "click") },
	"no bid": func(m *marketDay, v visit, _ int) {
		for range 4 {
			v = m.another(v)
			v.placement, v.campaign, v.at = "ghost", "banner", v.at.Add(m.after(2, 60))
			m.emit(v, "impression")
		}
	},
}

func (s *shop) findings(filter client.FindingFilter) (all []client.Finding) {
	s.t.Helper()
	for f, err := range s.Findings(s.t.Context(), filter) {
		s.check(err)
		all = append(all, f)
	}
	return all
}

func marketSetup(more string) string {
	campaigns := "{id: banner, pricing: cpm}"
	for c := range 20 {
		campaigns += fmt.Sprintf(", {id: c%d, pricing: cpc}", c)
	}
	return "advertisers: [{id: oak, opening_balance: {cash: 100000}, campaigns: [" + campaigns + "]}]\n" + more
}

var fraudSeed = flag.Uint64("fraud-seed", 1, "the seed of the simulated day of fraud")

// The audit runs by itself in the first minutes of the sale and after the day, with its default settings apart from the cap. Nobody gives a verdict.
func TestTheAuditStopsFraudAndSparesCrowds(t *testing.T) {
	m := &marketDay{Rand: rand.New(rand.NewPCG(*fraudSeed, 0)), day: at("2027-06-10T00:00:00Z")}
	m.honest()
	for _, kind := range slices.Sorted(maps.Keys(frauds)) {
		for i := range 320 {
			frauds[kind](m, m.anyone(kind), i)
		}
	}
	slices.SortStableFunc(m.events, func(a, b client.Event) int { return a.Time.Compare(b.Time) })
	price := map[string]float64{}
	for _, e := range m.events {
		if paysByView := e.Campaign == "banner"; e.Price != "" && paysByView == (e.Type == "impression") {
			price[e.Keyword] += number(e.Price) / map[bool]float64{false: 1, true: 1000}[paysByView]
		}
	}

	s := open(t, node.Config{MemoryBytes: 256 << 20}, marketSetup("audit: {daily_refunds: 5000}"))
	for _, sinceMidnight := range []time.Duration{12*time.Hour + 6*time.Minute, 26 * time.Hour} {
		now := m.day.Add(sinceMidnight)
		due, _ := slices.BinarySearchFunc(m.events, now, func(e client.Event, now time.Time) int { return e.Time.Compare(now) })
		s.clock.Store(now.UnixMilli())
		for part := range slices.Chunk(m.events[:due], 30_000) {
			s.send(part...)
		}
		m.events = m.events[due:]
		s.check(s.node.AuditNew(t.Context()))
	}

	var honest, touched, fraud, stopped float64
	for _, row := range s.csv("keyword", "spend events") {
		cells := strings.Split(row, ",")
		kind, spared := cells[0], max(price[cells[0]]-number(cells[1]), 0)
		if t.Logf("%-18s %8.2f, of which %5.1f%% was stopped or refunded", kind, price[kind], 100*spared/price[kind]); strings.HasPrefix(kind, "honest") {
			honest, touched = honest+price[kind], touched+spared
		} else if fraud, stopped = fraud+price[kind], stopped+spared; spared < 0.8*price[kind] {
			t.Errorf("too little of %s was stopped", kind)
		}
	}
	if t.Logf("fraud: %.2f%% stopped; honest: %.3f%% touched", 100*stopped/fraud, 100*touched/honest); stopped < 0.95*fraud || touched >= 0.002*honest {
		t.Error("the audit missed its targets")
	}
	for _, crowd := range []string{"203.0.113.9", "sale"} {
		found := s.findings(client.FindingFilter{Subject: crowd})
		equal(t, crowd+" waits for a verdict", len(found) > 0 && !slices.ContainsFunc(found, func(f client.Finding) bool { return f.Status != "open" }), true)
	}
	equal(t, "some are suspect", s.csv("", "suspect")[0] != "0", true)
	equal(t, "a replay", s.replay(client.ReplayRequest{Span: client.Span{From: "2027-06-10T12:00", To: "2027-06-10T15:00"}}).Changed, 0)
	s.verify()
}

func TestVerdictsBlocksAndTheDailyCap(t *testing.T) {
	s := open(t, node.Config{}, marketSetup("audit: {daily_refunds: 30, block_for: 2h}\nrules: {allowed_visitors: [friend]}"))
	s.setClock("2027-06-10T12:00:00Z")
	var lines []string
	for i := range 20 {
		for _, robot := range []string{"r1", "r2", "friend"} {
			lines = append(lines, fmt.Sprintf("06-10 10:%02d:07,click,%s-%[1]d,%[2]s,c%[3]d,1", 2*i, robot, i))
		}
	}
	s.log("type,id,user,campaign,price", lines...)
	state := func(want ...string) {
		t.Helper()
		var got []string
		for _, f := range s.findings(client.FindingFilter{}) {
			got = append(got, fmt.Sprint(f.Subject, " ", f.Status, " ", f.Spend, " ", !f.BlockedUntil.IsZero()))
		}
		slices.Sort(got)
		rows(t, append(got, s.csv("reason", "gross_clicks clicks spend refunds")...), want...)
	}
	audit := func() {
		t.Helper()
		_, err := s.Audit(t.Context(), client.Span{})
		s.check(err)
	}
	decide := func(verdict, subject string) {
		t.Helper()
		_, err := s.Decide(t.Context(), client.Decision{Verdict: verdict, Filter: client.FindingFilter{Subject: subject}})
		s.check(err)
	}
	s.apply("rules: {shadow: [even_spacing]}")
	audit()
	state("r1 shadow 20.00 false", "r2 shadow 20.00 false", ",60,60,60.00,0.00")
	s.apply("rules: {shadow: []}")
	audit()
	s.restart()
	audit()
	state("r1 automatic 20.00 true", "r2 open 20.00 true", ",40,40,40.00,0.00", "even_spacing,20,0,0.00,20.00")

	s.log("type,id,user,campaign,price", "06-10 11:59,click,late,r1,c1,1")
	decide(client.Confirm, "r2")
	state("r1 automatic 20.00 true", "r2 confirmed 20.00 true", ",20,20,20.00,0.00", "blocked,1,0,0.00,0.00", "even_spacing,40,0,0.00,40.00")
	events := 0
	for _, err := range s.FindingEvents(t.Context(), s.findings(client.FindingFilter{Subject: "r1"})[0].ID) {
		s.check(err)
		events++
	}
	equal(t, "its events", events, 21)

	decide(client.Dismiss, "r1")
	audit()
	state("r1 dismissed 20.00 false", "r2 confirmed 20.00 true", ",41,41,41.00,0.00", "even_spacing,20,0,0.00,20.00")

	_, err := s.Block(t.Context(), client.Block{Kind: "channel", Subject: "spam", For: "5h"})
	s.check(err)
	s.setClock("2027-06-10T14:00:01Z")
	s.log("type,id,user,campaign,price,channel", "06-10 14:00,click,n1,r2,c1,1,", "06-10 14:00,click,n2,u,c1,1,spam", "06-10 14:00,click,n3,friend,c1,1,spam")
	rows(t, s.csv("channel reason", "events", "hour=2027-06-10T14:00"), ",,1", "spam,,1", "spam,blocked,1")
	s.verify()

	s.setClock("2027-10-01T00:00:00Z")
	s.check(s.node.Housekeep(t.Context()))
	equal(t, "old findings", len(s.findings(client.FindingFilter{})), 0)
}

func TestAFindingIsWithdrawnWhenOrdersComeAndNeverMadeAgainstLinkedBuyers(t *testing.T) {
	s := open(t, node.Config{}, marketSetup(""))
	s.setClock("2027-06-10T20:00:00Z")
	var lines, later []string
	for i := range 200 {
		when := fmt.Sprintf("06-10 %02d:%02d:%02d", 1+i/60, i%60, i*i%59)
		for _, channel := range []string{"usual", "slow", "linked"} {
			lines = append(lines, fmt.Sprintf("%s,click,%s%d,%[2]s%[3]d,c1,1,%[2]s,", when, channel, i))
		}
		lines = append(lines, fmt.Sprintf("06-10 19:00,activity,a%d,usual%[1]d,,,,", i), fmt.Sprintf("06-10 19:00,activity,b%d,member%[1]d,,,,", i),
			fmt.Sprintf("06-10 19:00,link,l%d,linked%[1]d,,,,member%[1]d", i))
		later = append(later, fmt.Sprintf("06-11 09:00,conversion,o%d,slow%[1]d,,,,", i))
	}
	const header = "type,id,user,campaign,price,channel,to"
	s.log(header, lines...)
	s.check(s.node.AuditNew(t.Context()))
	rows(t, s.csv("channel", "spend"), "linked,200.00", "usual,200.00")
	s.setClock("2027-06-11T10:00:00Z")
	s.log(header, later[:100]...)
	s.check(s.node.AuditNew(t.Context()))
	rows(t, s.csv("channel", "spend refunds conversions"), "linked,200.00,0.00,0.00", "slow,200.00,0.00,100.00", "usual,200.00,0.00,0.00")
	equal(t, "withdrawn", len(s.findings(client.FindingFilter{Status: "withdrawn", Subject: "slow"})), 1)
	equal(t, "an advertiser", s.call(s.key("advertiser", "oak"), "GET", "/v1/report?by=rule", nil).Code, 403)
	s.verify()
}

func TestListsAndOwnRulesRefuseOrOnlyNote(t *testing.T) {
	s := open(t, node.Config{}, marketSetup(`rules: {shadow: [double_click], custom: [{id: dear, when: 'price > 5'}, {id: odd, when: 'geo == "xx"', shadow: true}]}`))
	for _, list := range [][3]string{
		{"clouds", "block", `{"prefixes": [{"ip_prefix": "192.0.2.0/24", "region": "a"}, {"ipv6_prefix": "2001:db8::/32"}]}`},
		{"offices", "allow", "\uFEFFOur offices\r\nstart,end,name\r\n192.0.2.10,192.0.2.12,Paris\r\n"},
		{"maybe", "shadow", "# crawlers\n198.51.100.1 - 198.51.100.9 ; old\n"},
	} {
		_, err := s.LoadAddresses(t.Context(), list[0], list[1], "list.txt", strings.NewReader(list[2]))
		s.check(err)
	}
	for text, cause := range map[string]string{"192.0.2.1\n192.0.2.300": "line 2", "192.0.2.1,192.0.2.9": "two addresses", "# none": "no address"} {
		if _, err := s.LoadAddresses(t.Context(), "clouds", "", "list.txt", strings.NewReader(text)); !strings.Contains(fmt.Sprint(err), cause) {
			t.Errorf("%q: %v", text, err)
		}
	}
	s.restart()
	s.log("type,id,user,campaign,price,ip,geo",
		"06-10 10:00,click,1,a,c1,1,192.0.2.9,", "06-10 10:00,click,2,b,c1,1,[2001:db8::1]:443,", "06-10 10:00,click,3,c,c1,1,192.0.2.12,", "06-10 10:00,click,4,d,c1,1,198.51.100.9,",
		"06-10 10:00,click,5,e,c1,6,,", "06-10 10:00,click,6,f,c1,1,,xx", "06-10 10:00,click,7,c,c1,1,,")
	rows(t, s.csv("status reason rule", "events"), "billed,,,1", "billed,,double_click,1", "billed,,maybe,1", "billed,,odd,1", "invalid,blocked,clouds,2", "invalid,rule,dear,1")
	for setup, cause := range map[string]string{"rules: {shadow: [bots]}": `the nearest is "bot"`, "rules: {custom: [{id: x, when: 'prize > 1'}]}": `the nearest is "price"`} {
		if _, err := s.Apply(t.Context(), "setup.yaml", []byte(setup), false); !strings.Contains(fmt.Sprint(err), cause) {
			t.Errorf("%s: %v", setup, err)
		}
	}
}
