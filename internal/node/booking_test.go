package node_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/node"
)

const billboard = `
placements: [{id: "7", prices: [{from: 2027-05-01, to: 2027-05-31, price: 10}, {from: 2027-05-12, to: 2027-05-12, price: 25}]}]
advertisers:
  - {id: ann, campaigns: [{id: launch, pricing: cpt, ads: [{item: cape}]}]}
  - {id: bob, campaigns: [{id: rival, pricing: cpt, ads: [{item: cloak}]}]}
`

func days(campaign, from, to string) client.BookingRequest {
	return client.BookingRequest{Campaign: campaign, Placement: "7", From: "2027-" + from, To: "2027-" + to}
}

func calendarOf(t *testing.T, c *client.Client, placement, from, to string) (slots []string) {
	t.Helper()
	for slot, err := range c.Calendar(t.Context(), placement, client.Span{From: from, To: to}) {
		if err != nil {
			t.Fatal(err)
		}
		slots = append(slots, fmt.Sprint(slot.Until.Sub(slot.From).Hours(), "h ", slot.Status, " ", slot.Price))
	}
	return slots
}

func TestABookedAdWinsAndEachSlotIsChargedCreditedOrReleased(t *testing.T) {
	s := openMarket(t, billboard)
	ann, _ := s.clientOf("ann")
	bob, _ := s.clientOf("bob")
	booking := must(ann.Book(t.Context(), days("launch", "05-11", "05-14"), "order-1"))
	equal(t, "a repeat", must(ann.Book(t.Context(), days("launch", "05-11", "05-14"), "order-1")).ID, booking.ID)
	equal(t, "held, and left", booking.Held+" "+s.balance("ann"), "55.00 45.00")
	for cause, request := range map[string]client.BookingRequest{
		"already booked": days("rival", "05-14", "05-15"), "has begun": days("rival", "05-10", "05-10"), "not for sale": days("rival", "05-31", "06-01"),
		"whole slots": days("rival", "05-20T10:00", "05-20"), "costs 110.00": days("rival", "05-15", "05-25"), "only a cpt": days("sandals", "05-20", "05-20"),
		"unknown campaign": days("launch", "05-20", "05-20"),
	} {
		_, err := bob.Book(t.Context(), request, "")
		refused(t, err, cause)
	}
	_, err := ann.Book(t.Context(), days("launch", "05-20", "05-20"), "order-1")
	refused(t, err, "conflict")
	_, err = bob.CancelBooking(t.Context(), booking.ID)
	refused(t, err, "unknown booking")
	rows(t, calendarOf(t, bob, "7", "2027-05-14", "2027-05-15"), "24h taken ", "24h free 10.00")

	asked := search("red boots", "u1")
	asked.PlacementID = new(int32(7))
	equal(t, "before its time", s.outcomes(asked), "boots won 0.50, sandals won 0.01")
	s.setClock("2027-05-11T09:00:00Z")
	equal(t, "in its time", s.outcomes(asked), "launch won 0.00, boots won 0.50, sandals outranked")
	equal(t, "elsewhere", s.outcomes(search("cape", "u1")), "")
	token := s.auction(asked).Winners[0].ResolvedBidID
	s.track(client.Tracked{Impressions: s.touch(token, "u1"), Clicks: s.touch(token, "u1")})

	settleAt := func(now string) []string {
		s.setClock(now)
		s.check(s.node.SettleDue(t.Context()))
		return calendarOf(t, ann, "7", "2027-05-11", "2027-05-12")
	}
	rows(t, settleAt("2027-05-11T23:59:59Z"), "24h booked 10.00", "24h booked 25.00")
	rows(t, settleAt("2027-05-13T00:59:59Z"), "24h charged 10.00", "24h booked 25.00") // its impressions may be late
	rows(t, settleAt("2027-05-13T01:00:00Z"), "24h charged 10.00", "24h credited 25.00")
	for _, repeated := range []bool{false, true} {
		b := must(ann.CancelBooking(t.Context(), booking.ID))
		equal(t, "cancelled", fmt.Sprintln(b.Held, b.Charged, b.Credited, b.Released, b.Repeated), fmt.Sprintln("10.00 10.00 25.00 10.00", repeated))
	}
	must(bob.Book(t.Context(), days("rival", "05-14", "05-14"), ""))
	equal(t, "ann's balance", s.balance("ann"), "80.00")
	rows(t, s.csv("day placement", "clicks spend refunds", "campaign=launch"), "2027-05-11,7,1,10.00,0.00", "2027-05-12,7,0,0.00,25.00")
	for e, err := range s.FigureEvents(t.Context(), client.Figure{Metric: "spend"}) {
		s.check(err)
		equal(t, "the charge behind the spend", e.Type+" "+e.ID, "slot "+booking.ID)
	}
	run := s.replay(client.ReplayRequest{Span: client.Span{From: "2027-05-01", To: "2027-05-31"}, Rules: "rules: {blocked_visitors: [u1]}", Apply: true}).Run
	rows(t, s.csv("", "clicks spend refunds", "campaign=launch"), "0,10.00,25.00")
	must(s.Rollback(t.Context(), run))
	s.verify()
}

func TestASlotThatWasBookedOnCreditIsChargedToIt(t *testing.T) {
	s := openMarket(t, billboard, "advertisers: [{id: cy, credit_limit: 9, opening_balance: {cash: 4}, campaigns: [{id: late, pricing: cpt}]}]")
	must(s.Book(t.Context(), days("late", "05-11", "05-11"), ""))
	s.topUp("cy", client.TopUp{Amount: "1"}, "")
	s.setClock("2027-05-12T00:00:00Z")
	s.send(client.Event{ID: "i", Type: "impression", Time: at("2027-05-11T10:00:00Z"), Campaign: "late", Placement: "7"})
	s.check(s.node.SettleDue(t.Context()))
	rows(t, s.entries("cy", "hold", "charge"), "hold held 10.00", "hold cash -4.00", "hold credit -6.00", "charge revenue 10.00", "charge cash -5.00", "charge credit -5.00")
	s.verify()
}

func TestARefusedBookingNamesItsCauseButNoFigureOfAParent(t *testing.T) {
	s := openMarket(t, billboard, `advertisers: [{id: ann, monthly_budget: 15}, {id: kid, parent: ann, spends_parent_funds: true, campaigns: [
		{id: any, pricing: cpt}, {id: small, pricing: cpt, daily_budget: 9}, {id: gone, pricing: cpt, status: archived},
		{id: short, pricing: cpt, start: 2027-05-21, end: 2027-05-21}, {id: other, pricing: cpt, placements: ["8"]}]}]`, `placements: [{id: "8"}]`)
	kid, _ := s.clientOf("kid")
	for cause, request := range map[string]client.BookingRequest{
		"costs 110.00, which is more than ann has for":         days("any", "05-15", "05-25"),
		`the monthly_budget of the account "ann" leaves less`:  days("any", "05-20", "05-21"),
		`the daily_budget of the campaign "small" leaves 9.00`: days("small", "05-20", "05-20"),
		"is archived":                    days("gone", "05-20", "05-20"),
		"05-20T00:00:00Z is outside the": days("short", "05-20", "05-21"),
		"05-22T00:00:00Z is outside the": days("short", "05-21", "05-22"),
		"7 is not among the placements":  days("other", "05-20", "05-20"),
	} {
		_, err := kid.Book(t.Context(), request, "")
		refused(t, err, cause)
	}
	equal(t, "within its dates", must(kid.Book(t.Context(), days("short", "05-21", "05-21"), "")).Held, "10.00")
}

func TestOfManyWhoAskForASlotAtOnceOneGetsIt(t *testing.T) {
	s := openMarket(t, billboard)
	var asking sync.WaitGroup
	var booked atomic.Int32
	for i := range 6 {
		asking.Go(func() {
			if _, err := s.Book(t.Context(), days([]string{"launch", "rival"}[i%2], "05-20", "05-20"), ""); err == nil {
				booked.Add(1)
			}
		})
	}
	asking.Wait()
	equal(t, "bookings", booked.Load(), 1)
	equal(t, "the balances", number(s.balance("ann"))+number(s.balance("bob")), 190)
}

// The clock is read for each record that is written, which lets the test cut a booking short at each of its steps.
func TestABookingThatIsCutShortIsFinishedOnce(t *testing.T) {
	s, unfinished := openMarket(t, billboard), 0
	for step := range int64(6) {
		ctx, cut := context.WithCancel(t.Context())
		s.readings.Store(0)
		s.onClock.Store(new(func() {
			if s.readings.Add(1) > step {
				cut()
			}
		}))
		day := fmt.Sprint("05-2", step)
		_, _ = s.Book(ctx, days("launch", day, day), day)
		s.onClock.Store(nil)
		cut()
		s.restart()
		for b := range s.Bookings(t.Context(), "", "") {
			if b.Status == "pending" {
				unfinished++
			}
		}
		s.check(s.node.SettleDue(t.Context()))
		s.verify()
		equal(t, "status", must(s.Book(t.Context(), days("launch", day, day), day)).Status, "booked")
	}
	equal(t, "some were left pending", unfinished > 0, true)
	equal(t, "balance", s.balance("ann"), "40.00")
}

func TestSlotsFollowTheClockThroughSummerTime(t *testing.T) {
	s := open(t, node.Config{}, `{timezone: America/New_York, placements: [{id: p, slot: 2h, prices: [{from: 2027-01-01, price: 1}]}]}`)
	s.clock.Store(at("2027-01-01T00:00:00Z").Add(time.Hour).UnixMilli())
	for day, hours := range map[string]float64{"2027-03-14": 23, "2027-11-07": 25} {
		var sum time.Duration
		var end time.Time
		for slot, err := range s.Calendar(t.Context(), "p", client.Span{From: day, To: day}) {
			s.check(err)
			equal(t, "a gap before "+slot.From.String(), sum > 0 && !slot.From.Equal(end), false)
			sum, end = sum+slot.Until.Sub(slot.From), slot.Until
		}
		equal(t, day, sum.Hours(), hours)
	}
}

func TestAnAdvertiserCannotBookAndCancelWithoutEnd(t *testing.T) {
	s := openMarket(t, billboard)
	ann, _ := s.clientOf("ann")
	for range 100 {
		must(ann.CancelBooking(t.Context(), must(ann.Book(t.Context(), days("launch", "05-20", "05-20"), "")).ID))
	}
	refused(t, failure(ann.Book(t.Context(), days("launch", "05-20", "05-20"), "")), "100 cancelled or refused")
	equal(t, "the operator's booking", must(s.Book(t.Context(), days("launch", "05-20", "05-20"), "")).Status, "booked")
}
