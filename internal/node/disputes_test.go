package node_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/token"
)

func TestABulkRefundIsPreviewedMadeOnceAndUndone(t *testing.T) {
	s := openAt(t, "2027-05-03T12:00:00Z", `advertisers: [
		{id: oak, timezone: Asia/Shanghai, opening_balance: {cash: 100}, campaigns: [{id: desks, pricing: cpc, bid: 1}, {id: ads, pricing: cpm, bid: 500}]},
		{id: elm, opening_balance: {cash: 100}, campaigns: [{id: lamps, pricing: cpc, bid: 2}]}]`)
	ctx, broken := t.Context(), "it's broken"
	place := func(n int, id, kind, campaign, placement, when string) {
		s.send(series(n, client.Event{ID: id, Type: kind, Time: at(when), Campaign: campaign, Placement: placement})...)
	}
	place(3, "a", "click", "desks", broken, "2027-05-02T16:00:00Z")
	place(1, "day-before", "click", "desks", broken, "2027-05-02T15:59:59Z")
	place(2, "i", "impression", "ads", broken, "2027-05-03T11:00:00Z")
	place(1, "elsewhere", "click", "desks", "home", "2027-05-03T11:00:00Z")
	place(1, "others", "click", "lamps", broken, "2027-05-03T11:00:00Z")
	s.takeBack("a0")

	request := client.BulkRefundRequest{Span: client.Span{From: "2027-05-03", To: "2027-05-03"}, Advertiser: "oak", Where: []string{"placement=" + broken}}
	refund := func(ref string) string {
		t.Helper()
		r, err := s.RefundCharges(ctx, request, ref)
		s.check(err)
		return fmt.Sprint(r.Run, " ", r.Repeated, r.Events, " ", r.Amount, r.Campaigns)
	}
	const amounts = "4 3.00[{oak ads 2 1.00} {oak desks 2 2.00}]"
	equal(t, "the preview", refund(""), " false "+amounts)
	request.Apply = true
	refusedFor(t, failure(s.RefundCharges(ctx, request, "t1")), "invalid_request", "needs a reason")
	request.Reason, request.Expect = "The slot was hidden", "2.50"
	refusedFor(t, failure(s.RefundCharges(ctx, request, "t1")), "conflict", "is now 3.00")
	equal(t, "before", s.balance("oak"), "95.00")
	request.Expect = "3"
	equal(t, "the refund", refund("t1"), "refund-t1 false "+amounts)
	request.Expect = ""
	equal(t, "with no ref", refund(""), " false 0 0.00[]")
	place(1, "since", "click", "desks", broken, "2027-05-03T11:00:00Z")
	equal(t, "its repeat", refund("t1"), "refund-t1 true "+amounts)
	equal(t, "after", s.balance("oak"), "97.00")
	rows(t, s.csv("reason", "events spend refunds", "advertiser=oak"), ",3,3.00,0.00", "disputed,4,0.00,3.00", "refunded,1,0.00,1.00")
	rows(t, spellAll(s, s.Runs(ctx), func(r client.Run) string { return r.State + ": " + r.Summary }), "applied: The slot was hidden")

	// Neither a replay nor a click's own refund moves that money again.
	replay, err := s.Replay(ctx, client.ReplayRequest{Span: client.Span{From: "2027-05-02", To: "2027-05-03"}})
	s.check(err)
	equal(t, "a replay's changes", replay.Changed, 0)
	s.takeBack("a1")
	equal(t, "after a click's refund", s.balance("oak"), "97.00")
	refusedFor(t, failure(s.Replay(ctx, client.ReplayRequest{Resume: "refund-t1"})), "not_allowed", "bulk refund")

	rollback, err := s.Rollback(ctx, "refund-t1")
	s.check(err)
	equal(t, "the rollback", *rollback, client.Rollback{Undone: 3, Left: 1})
	equal(t, "after the rollback", s.balance("oak"), "95.00")
	refusedFor(t, failure(s.RefundCharges(ctx, request, "t1")), "not_allowed", "rolled back")
	request.Where = []string{"visitor=visitor-a2"}
	refusedFor(t, failure(s.RefundCharges(ctx, request, "t1")), "conflict", "another request")
	equal(t, "by visitor", refund("t2"), "refund-t2 false 1 1.00[{oak desks 1 1.00}]")
	request.Where = []string{"placment=home"}
	refusedFor(t, failure(s.RefundCharges(ctx, request, "")), "invalid_request", "placement")
	request.Where, request.Campaign = nil, "lamps"
	refusedFor(t, failure(s.RefundCharges(ctx, request, "")), "invalid_request", "belongs to elm")
	s.verify()
}

func TestALineOpensToTheBidsOfItsAuctions(t *testing.T) {
	s := openMarket(t)
	first := s.token("u1")
	s.apply("advertisers: [{id: ann, campaigns: [{id: boots, bid: 0.95}]}]")
	s.track(client.Tracked{Clicks: append(s.touch(first, "u1"), s.touch(s.token("u2"), "u2")...)})
	s.send(priced("logged", "boots", "2027-05-10T11:00:00Z", "0.30"))
	s.takeBack(first[:token.IDBytes])
	charges := spellAll(s, s.Charges(t.Context(), "ann", "2027-05", client.LineKey{Campaign: "boots"}), func(c client.Charge) string {
		return strings.Join([]string{c.Query, c.Bid, c.Price, c.Refunded}, ",")
	})
	rows(t, slices.Sorted(slices.Values(charges)), "q-logged,,0.30,0.00", "red boots,0.80,0.50,0.50", "red boots,0.95,0.50,0.00")
	rows(t, s.csv("campaign", "bids sales spend", "advertiser=ann"), "boots,2,0.00,0.80")
}

func TestAReturnedCommissionOpensToWhatWasChargedAndGivenBack(t *testing.T) {
	s := openAt(t, "2027-05-03T12:00:00Z", "advertisers: [{id: oak, opening_balance: {cash: 100}, campaigns: [{id: desks, pricing: cps, commission: 10%}]}]")
	sale := func(id, kind, ref, value, when string) {
		s.send(client.Event{ID: id, Type: kind, User: "buyer", Item: "d", Ref: ref, Value: value, Time: at(when)})
	}
	s.send(client.Event{ID: "c", Type: "click", User: "buyer", Campaign: "desks", Item: "d", Query: "desk", Time: at("2027-05-03T10:00:00Z")})
	sale("part", "conversion", "", "100", "2027-05-03T11:00:00Z")
	sale("whole", "conversion", "", "50", "2027-05-03T11:30:00Z")
	rows(t, s.closeDays("2027-05-04T12:00:00Z"), "2027-05-03")
	sale("r1", "return", "part", "40", "2027-05-04T11:00:00Z")
	sale("r2", "return", "whole", "50", "2027-05-04T11:00:00Z")
	rows(t, s.statement("oak", "2027-05")[2:4], "charge,,,desks,cash,,-15.00", "reversal,2027-05-04,2027-05-03,desks,cash,,9.00")
	for _, line := range []client.LineKey{{Campaign: "desks"}, {Kind: "reversal", Campaign: "desks", Date: "2027-05-04", For: "2027-05-03"}} {
		rows(t, s.charges("oak", "2027-05", line), "part desk 10.00 10.00 4.00 false", "whole desk 5.00 5.00 5.00 false")
	}
}

func TestChannelsAreSettledByTheirTermsAndFrozenOnceApproved(t *testing.T) {
	s := openAt(t, "2027-05-03T12:00:00Z", `{rules: {blocked_visitors: [visitor-n0]},
		advertisers: [{id: oak, opening_balance: {cash: 100}, campaigns: [{id: desks, pricing: cpc, bid: 1}]}], channels: [
		{id: good, pays: new_users, rate: 2.50, min_retention: 50%}, {id: fickle, pays: new_users, rate: 2.50, min_retention: 50%},
		{id: noisy, pays: clicks, rate: 0.10, max_invalid: 20%}, {id: clean, pays: clicks, rate: 0.333, max_invalid: 0%},
		{id: blog, pays: sales, share: 5%}, {id: silent, pays: clicks, rate: 1}]}`)
	ctx, third, fourth := t.Context(), at("2027-05-03T10:00:00Z"), at("2027-05-04T10:00:00Z")
	good := series(4, client.Event{ID: "g", Type: "activity", App: "game", Channel: "good", Time: third})
	s.send(good...)
	s.send(series(2, client.Event{ID: "f", Type: "activity", App: "game", Channel: "fickle", Time: third})...)
	s.send(series(4, client.Event{ID: "n", Type: "click", Channel: "noisy", Time: third})...)
	s.send(series(2, client.Event{ID: "c", Type: "click", Channel: "clean", Time: third})...)
	s.send(client.Event{ID: "b", Type: "click", User: "buyer", Campaign: "desks", Item: "d", Channel: "blog", Time: third},
		client.Event{ID: "o", Type: "conversion", User: "buyer", Item: "d", Value: "80.10", Time: at("2027-05-03T11:00:00Z")})

	request := client.SettleRequest{Period: "2027-05-01..2027-05-03"}
	settle := func() (lines []string) {
		t.Helper()
		settled, err := s.Settle(ctx, request)
		s.check(err)
		for _, i := range settled.Items {
			lines = append(lines, strings.Join([]string{i.Channel, i.Status, i.Quantity, i.Earned, i.Owed, i.OwedNow, i.Note}, ","))
		}
		return append(lines, settled.Owed)
	}
	s.setClock("2027-05-04T12:00:00Z")
	s.send(client.Event{ID: "back0", Type: "activity", App: "game", User: good[0].User, Time: fourth}, client.Event{ID: "back1", Type: "activity", App: "game", User: good[1].User, Time: fourth})
	request.Approve = true
	refusedFor(t, failure(s.Settle(ctx, request)), "not_allowed", "fickle cannot be approved, and so none was: its figures are complete at 2027-05-05 01:00")
	s.setClock("2027-05-05T01:00:00Z")
	request.Expect = "14"
	refusedFor(t, failure(s.Settle(ctx, request)), "conflict", "is now 14.68")
	rows(t, spellAll(s, s.Settlements(ctx, ""), func(i client.Settlement) string { return i.Channel }))
	request.Expect = "14.68"
	approved := []string{
		"blog,approved,80.10,4.01,4.01,,", "clean,approved,2,0.67,0.67,,", "fickle,approved,2,5.00,0.00,,its retention on day 1 is 0%, under its floor of 50%",
		"good,approved,4,10.00,10.00,,", "noisy,approved,3,0.30,0.00,,25% of its events are invalid, over its ceiling of 20%", "silent,approved,0,0.00,0.00,,", "14.68",
	}
	rows(t, settle(), approved...)

	// Neither new terms nor late events change it.
	s.apply("channels: [{id: clean, rate: 9}, {id: good, pays: null}]")
	s.send(client.Event{ID: "late", Type: "click", User: "late", Channel: "clean", Time: third})
	s.restart()
	approved[1] = "clean,approved,2,0.67,0.67,1.00,"
	rows(t, settle(), approved...)
	rows(t, spellAll(s, s.Settlements(ctx, "clean"), func(i client.Settlement) string { return i.Period + " " + i.Rate + " " + i.Owed }), "2027-05-01..2027-05-03 0.333 0.67")

	request = client.SettleRequest{Period: "2027-05-03..2027-05-04", Channels: []string{"clean"}}
	rows(t, settle(), "clean,overlaps,3,27.00,27.00,,it has been settled for 2027-05-01..2027-05-03", "27.00")
	request.Approve = true
	refusedFor(t, failure(s.Settle(ctx, request)), "not_allowed", "has been settled")
	request.Channels = []string{"claen"}
	refusedFor(t, failure(s.Settle(ctx, request)), "not_found", "clean")
	for setup, words := range map[string]string{
		"channels: [{id: x}]": "pays must be", "channels: [{id: x, pays: sales, rate: 1}]": "needs a share", "channels: [{id: clean, retention_day: 2}]": "1, 7 or 30",
		"finance: {tax_rate: 120%}": "finance.tax_rate", "finance: {close_after: 2d}": "finance.close_after",
		"finance: {account_codes: {revenu: '4000'}}": `the nearest is "revenue"`,
	} {
		refusedFor(t, failure(s.Apply(ctx, "s", []byte(setup), false)), "invalid_setup", words)
	}
}
