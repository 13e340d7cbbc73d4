package node_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/node"
)

// oak is a setup file with one advertiser, whose one campaign has the given keys.
func oak(balance, campaign string) string {
	return fmt.Sprintf("advertisers: [{id: oak, opening_balance: {cash: %s}, campaigns: [{id: desks, %s}]}]", balance, campaign)
}

func TestClicksThatArriveAtOnceNeverOverspendABudget(t *testing.T) {
	s := open(t, node.Config{}, oak("100", "pricing: cpc, bid: 0.30, total_budget: 10"))
	var senders errgroup.Group
	for _, e := range series(50, click("c", "desks", "2027-05-10T12:00:00Z")) {
		senders.Go(func() error { _, err := s.SendEvents(t.Context(), []client.Event{e}); return err })
	}
	s.check(senders.Wait())
	rows(t, s.csv("status", "clicks spend overdelivery"), "billed,34,10.00,0.20", "unbilled,16,0.00,4.80")
	equal(t, "balance", s.balance("oak"), "90.00")
	s.verify()
}

func TestAConflictDiffersFromARepeat(t *testing.T) {
	s := open(t, node.Config{}, "advertisers: [{id: oak}]")
	topUp := func(body string) (int, string, bool) {
		reply := s.call(s.node.LocalKey, "POST", "/v1/accounts/oak/topups", strings.NewReader(body), "Idempotency-Key", "t1")
		var answer struct {
			client.ErrorBody
			Repeated bool
		}
		s.check(json.Unmarshal(reply.Body.Bytes(), &answer))
		return reply.Code, answer.Error.Code, answer.Repeated
	}
	equal(t, "first", fmt.Sprint(topUp(`{"amount":"100.00","fund":"cash"}`)), fmt.Sprint(200, "", false))
	equal(t, "another amount", fmt.Sprint(topUp(`{"amount":"250.00","fund":"cash"}`)), fmt.Sprint(409, "conflict", false))
	equal(t, "keys reordered", fmt.Sprint(topUp(`{"fund":"cash","amount":100}`)), fmt.Sprint(200, "", true))
	equal(t, "balance", s.balance("oak"), "100.00")
}

func TestCPMLosesNothingToRounding(t *testing.T) {
	s := open(t, node.Config{}, `{advertisers: [{id: oak, opening_balance: {cash: 100}, campaigns: [
		{id: one, pricing: cpm, bid: 2.13}, {id: thousand, pricing: cpm, bid: 2.13}, {id: bid, pricing: cpc, bid: 2.01}, {id: tiny, pricing: cpm}]}]}`)
	view := client.Event{Type: "impression", Time: at("2027-05-10T12:00:00Z")}
	for campaign, count := range map[string]int{"one": 1, "thousand": 1000, "tiny": 1000} {
		if view.ID, view.Campaign, view.Price = campaign, campaign, ""; campaign == "tiny" {
			view.Price = "0.000377" // 0.377 millionths each
		}
		s.send(series(count, view)...)
	}
	s.send(click("c1", "bid", "2027-05-10T12:00:00Z"))
	rows(t, s.csv("campaign", "spend cpm"), "bid,2.01,", "one,0.00213,2.13", "thousand,2.13,2.13", "tiny,0.000377,0.000377")
	s.verify()
}

func TestADailyBudgetFollowsTheAdvertisersDay(t *testing.T) {
	s := open(t, node.Config{}, `{advertisers: [
		{id: east, timezone: Asia/Shanghai, opening_balance: {cash: 100}, campaigns: [{id: tea, pricing: cpc, bid: 1, daily_budget: 50}]},
		{id: west, timezone: America/New_York, opening_balance: {cash: 100}, campaigns: [{id: hourly, pricing: cpc, bid: 1, daily_budget: 25}]}]}`)
	s.send(series(25, click("before-utc-midnight", "tea", "2027-05-09T23:00:00Z"))...)
	s.send(series(25, click("after-utc-midnight", "tea", "2027-05-10T15:00:00Z"))...)
	s.send(click("last", "tea", "2027-05-10T15:59:59Z"), click("next", "tea", "2027-05-10T16:00:00Z"))
	rows(t, s.csv("day status", "clicks spend", "advertiser=east"), "2027-05-10,billed,50,50.00", "2027-05-10,unbilled,1,0.00", "2027-05-11,billed,1,1.00")

	for _, midnight := range []string{"2027-03-14T00:00:00-05:00", "2027-11-07T00:00:00-04:00"} {
		events := series(26, click(midnight, "hourly", midnight))
		for i := range events {
			events[i].Time = events[i].Time.Add(time.Duration(i) * time.Hour)
		}
		s.send(events...)
	}
	rows(t, s.csv("day", "spend", "advertiser=west"), "2027-03-14,23.00", "2027-03-15,3.00", "2027-11-07,25.00", "2027-11-08,1.00")
	rows(t, s.csv("hour", "spend", "advertiser=west", "day=2027-11-07")[:4],
		"2027-11-07T00:00-04:00,1.00", "2027-11-07T01:00-04:00,1.00", "2027-11-07T01:00-05:00,1.00", "2027-11-07T02:00-05:00,1.00")
	rows(t, s.csv("", "spend", "advertiser=west", "hour=2027-11-07T01:00-05:00"), "1.00")
}

func TestEveryLevelOfAReportAgrees(t *testing.T) {
	s := open(t, node.Config{}, oak("100", "pricing: cpc, bid: 1, ads: [{item: A}, {item: B}]"))
	add := func(id, kind, item, keyword, price string, count int) {
		s.send(series(count, client.Event{ID: id, Type: kind, Time: at("2027-05-10T12:00:00Z"), Campaign: "desks", Item: item, Keyword: keyword, Price: price})...)
	}
	add("a", "impression", "A", "", "", 100)
	add("a", "click", "A", "desk", "0.60", 10)
	add("b", "impression", "B", "", "", 900)
	add("b", "click", "B", "table", "0.3125", 8)
	add("none", "click", "B", "", "1", 1)
	s.apply("advertisers: [{id: oak, campaigns: [{id: desks, bid: 2, ads: null}]}]")
	s.send(client.Event{ID: "r", Type: "refund", Time: at("2027-05-10T12:00:00Z"), Campaign: "desks", Ref: "none0"})
	add("again", "click", "B", "", "1.50", 1)

	rows(t, s.csv("", "spend ctr"), "10.00,0.019")
	rows(t, s.csv("advertiser", "spend ctr"), "oak,10.00,0.019")
	rows(t, s.csv("campaign", "spend ctr"), "desks,10.00,0.019")
	rows(t, s.csv("item", "spend ctr"), "A,6.00,0.10", "B,4.00,0.01")
	rows(t, s.csv("keyword", "spend"), ",1.50", "desk,6.00", "table,2.50")
}

func TestRefundsShowOnTheClicksDayInEveryBreakdown(t *testing.T) {
	s := open(t, node.Config{}, oak("100", "pricing: cpc, bid: 0.50"))
	s.setClock("2027-05-03T12:00:00Z")
	e := click("c", "desks", "2027-05-03T11:00:00Z")
	e.Item, e.Creative, e.Keyword, e.Query, e.App, e.Channel, e.Placement, e.Geo, e.OS = "i", "c", "k", "q", "a", "ch", "p", "g", "o"
	var lines strings.Builder
	for _, e := range series(40, e) {
		s.check(json.NewEncoder(&lines).Encode(e))
	}
	_, err := s.Import(t.Context(), "day.jsonl", strings.NewReader(lines.String()), "")
	s.check(err)
	s.restart()
	s.setClock("2027-05-05T12:00:00Z")
	for i := range 6 {
		_, err := s.Refund(t.Context(), client.RefundRequest{Click: fmt.Sprint("c", i)})
		s.check(err)
	}

	rows(t, s.csv("day", "gross_spend refunds spend clicks"), "2027-05-03,20.00,3.00,17.00,34")
	dictionary, err := s.Dictionary(t.Context())
	s.check(err)
	for _, dimension := range dictionary.Dimensions {
		got := s.csv(dimension.Name, "gross_spend refunds spend clicks")
		if dimension.Name != "status" && dimension.Name != "reason" && (len(got) != 1 || !strings.HasSuffix(got[0], ",20.00,3.00,17.00,34")) {
			t.Errorf("by %s: %q", dimension.Name, got)
		}
	}
	rows(t, s.csv("status reason", "events refunds"), "billed,,34,0.00", "invalid,refunded,6,3.00")
	var dates []string
	for posting, err := range s.Journal(t.Context(), "oak") {
		if s.check(err); posting.Kind == "refund" {
			dates = append(dates, posting.Time.Format(time.DateOnly)+" for "+posting.Day)
		}
	}
	rows(t, slices.Compact(dates), "2027-05-05 for 2027-05-03")
	equal(t, "balance", s.balance("oak"), "83.00")
	s.verify()
}

func TestRealPhonesAreNotBots(t *testing.T) {
	s := open(t, node.Config{}, oak("100", "pricing: cpc, bid: 0.50"))
	events := series(4, click("c", "desks", "2027-05-10T12:00:00Z"))
	for i, model := range []string{"CUBOT X30", "M BOT TAB 70", "FEVER"} {
		events[i].UserAgent = "Mozilla/5.0 (Linux; Android 10; " + model + ") AppleWebKit/537.36 (KHTML, like Gecko) Chrome/120.0.0.0 Mobile Safari/537.36"
	}
	events[3].UserAgent = "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)"
	s.send(events...)
	rows(t, s.csv("reason", "events spend"), ",3,1.50", "bot,1,0.00")
}

func TestBlockListsApplyFromWhenTheyAreSet(t *testing.T) {
	s := open(t, node.Config{}, oak("100", "pricing: cpc, bid: 1"))
	send := func(round string) {
		events := series(6, click(round, "desks", "2027-05-10T12:00:00Z"))
		events[0].IP, events[1].IP, events[2].IP = "[::ffff:192.0.2.9]:443", "2001:db8::1", "192.0.3.1"
		events[3].Placement, events[4].Device = "footer", "stolen"
		for i := range events {
			events[i].Channel = round
		}
		s.send(events...)
	}
	send("before")
	s.apply("rules: {blocked_ips: [192.0.2.0/24, '2001:db8::1'], blocked_placements: [footer], blocked_visitors: [stolen]}")
	send("later")
	rows(t, s.csv("channel reason", "events"), "before,,6", "later,,2", "later,blocked,4")

	s.send(client.Event{ID: "r", Type: "refund", Time: at("2027-05-11T00:00:00Z"), Campaign: "desks", Ref: "before4", Device: "stolen"})
	rows(t, s.csv("", "refunds"), "1.00")
}

func TestAnEventFromTheFutureIsBilledOnceOnTheDayOfItsReceipt(t *testing.T) {
	s := open(t, node.Config{}, oak("100", "pricing: cpm, bid: 1000"))
	view := client.Event{ID: "v", Type: "impression", Time: at("2099-01-01T00:00:00Z"), Campaign: "desks"}
	for _, now := range []string{"2027-05-10T12:00:00Z", "2027-05-13T12:00:00Z"} {
		s.setClock(now)
		s.send(view)
	}
	rows(t, s.csv("day status", "events spend"), "2027-05-10,billed,1,1.00", "2027-05-13,duplicate,1,0.00")
}

func TestForgottenIDsAreNeverBilledAgain(t *testing.T) {
	s := open(t, node.Config{}, oak("100", "pricing: cpm, bid: 1000")+"\nsources: [{id: archive}]")
	line := func(id, kind, when string) []byte {
		return fmt.Appendf(nil, `{"id":%q,"type":%q,"time":%q,"campaign":"desks"}`, id, kind, when)
	}
	sendAfterHousekeeping := func(now string, line []byte, source string) *client.Receipt {
		s.setClock(now)
		s.check(s.node.Housekeep(t.Context()))
		s.restart()
		receipt, err := s.SendLines(t.Context(), line, source)
		s.check(err)
		return receipt
	}
	view, soon := line("v", "impression", "2027-01-01T10:00:00Z"), line("soon", "impression", "2027-06-20T10:00:00Z")
	sendAfterHousekeeping("2027-05-01T00:00:00Z", soon, "")
	sendAfterHousekeeping("2027-05-01T00:00:00Z", view, "")
	equal(t, "a repeat within 7 days of receipt", sendAfterHousekeeping("2027-05-07T23:00:00Z", view, "").Accepted, 1)
	rows(t, s.csv("status", "events", "day=2027-01-01"), "billed,1", "duplicate,1")

	late := sendAfterHousekeeping("2027-05-20T00:00:00Z", view, "")
	if len(late.Rejected) != 1 || !strings.Contains(late.Rejected[0].Error, "ids from around 2027-01-01 have been forgotten") {
		t.Fatalf("a repeat after that: %+v", late)
	}
	equal(t, "a click of that day", sendAfterHousekeeping("2027-05-20T00:00:00Z", line("c", "click", "2027-01-01T10:00:00Z"), "").Accepted, 1)
	for range 2 {
		sendAfterHousekeeping("2027-05-20T00:00:00Z", line("w", "impression", "2027-01-01T10:00:00Z"), "archive")
	}
	rows(t, s.csv("status", "events", "source=archive"), "billed,1", "duplicate,1")
	equal(t, "a day that a wrong clock named early",
		sendAfterHousekeeping("2027-06-20T12:00:00Z", line("today", "impression", "2027-06-20T11:00:00Z"), "").Accepted, 1)
}
