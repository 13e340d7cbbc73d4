package node_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/node"
	"github.com/permille/permille/internal/report"
)

const repairShops = `
products: [{id: boot, brand: Fern, offers: [{seller: a}, {seller: b}]}, {id: sock, brand: Fern, seller: a}]
rules: {click_flood_clicks: 1, click_flood_window: 3h, impressions_per_day: 1, blocked_visitors: [u3, u4], custom: [{id: ours, when: 'query == "r" && price > 0.07'}]}
advertisers:
  - id: a
    opening_balance: {cash: 70, bonus: 29}
    campaigns: [{id: x, pricing: cpc}, {id: deal, pricing: cps, commission: 7%}, {id: banner, pricing: cpm}]
  - id: b
    opening_balance: {cash: 50}
    attribution: {click_window: 1d, view_window: 12h}
    campaigns: [{id: w, pricing: cpc}]
`

const otherRules = `rules: {click_flood_clicks: 2, click_flood_window: 24h, impressions_per_day: 3, blocked_visitors: [u4, u5, u6], custom: [{id: theirs, when: 'keyword == "k" && price < 0.03'}]}`

// busyDays returns traffic in which few visitors break many rules.
func busyDays(seed uint64) []string {
	random := rand.New(rand.NewPCG(seed, 0))
	lines := traffic(random, 0, 900)
	for i := range lines {
		cells := strings.Split(lines[i], ",")
		if cells[3] = fmt.Sprint("u", random.IntN(12)); cells[1] == "impression" && i%2 == 0 {
			cells[4] = "banner"
		} else if cells[1] == "link" { // a replay leaves links as they are, so these are between visitors that no rule blocks
			cells[3], cells[9], cells[10] = "u0", fmt.Sprint("u", 1+i%2), "0.05"
		}
		lines[i] = strings.Join(cells, ",")
	}
	return lines
}

var allTime = client.Span{From: "2027-03-01", To: "2027-03-31"}

func (s *shop) replay(request client.ReplayRequest) *client.Replay {
	s.t.Helper()
	result, err := s.Replay(s.t.Context(), request)
	s.check(err)
	return result
}

// everything returns every figure and balance.
func (s *shop) everything() (all []string) {
	s.t.Helper()
	var metrics []string
	for _, metric := range report.Metrics {
		metrics = append(metrics, metric.Name)
	}
	all = slices.Concat(s.csv("day campaign channel status reason rule", strings.Join(metrics, " ")), s.csvOf("campaign item", "conversions sales", client.ReportRequest{Model: "linear"}))
	for account, err := range s.Accounts(s.t.Context(), false) {
		s.check(err)
		all = append(all, fmt.Sprint(account))
	}
	return all
}

func openBusy(t *testing.T, seed uint64, setups ...string) *shop {
	s := open(t, node.Config{}, repairShops)
	for _, setup := range setups {
		s.apply(setup)
	}
	_, err := s.TopUp(t.Context(), "a", client.TopUp{Amount: "0.5", Campaign: "x"}, "earmark")
	s.check(err)
	s.log(trafficHeader, busyDays(seed)...)
	return s
}

func TestAReplayChangesWhatOtherRulesWouldAndARollbackRestoresIt(t *testing.T) {
	for seed := range map[bool]uint64{false: 2, true: 1}[onACluster(t)] {
		s := openBusy(t, seed)
		before := s.everything()
		for _, span := range []client.Span{allTime, {From: "2027-03-12T10:30", To: "2027-03-14T01:00"}} {
			if same := s.replay(client.ReplayRequest{Span: span, Apply: true}); same.Events == 0 || same.Changed != 0 || same.Run != "" {
				t.Fatalf("seed %d: under the same rules: %+v", seed, same)
			}
		}
		const foretold = "duplicates clicks impressions invalid conversions sales"
		was := s.csv("advertiser", foretold)
		preview := s.replay(client.ReplayRequest{Span: allTime, Rules: otherRules})
		rows(t, s.everything(), before...)

		applied := s.replay(client.ReplayRequest{Span: allTime, Rules: otherRules, Apply: true})
		s.restart()
		s.verify()
		for i, row := range s.csv("advertiser", foretold) {
			now, old := strings.Split(row, ","), strings.Split(was[i], ",")
			repeats := number(now[1]) - number(old[1]) // only the ledger can tell that another visitor has paid for a click's id
			for m, metric := range strings.Fields(foretold) {
				want := number(old[m+1]) + map[string]float64{"duplicates": repeats, "clicks": -repeats}[metric]
				for _, effect := range preview.Effects {
					if effect.Advertiser == now[0] && effect.Metric == metric {
						want += number(effect.Change)
					}
				}
				equal(t, fmt.Sprint(seed, " ", now[0], " ", metric), fmt.Sprintf("%.6f", number(now[m+1])), fmt.Sprintf("%.6f", want))
			}
		}
		const judged = "events invalid impressions clicks spend conversions sales new_to_brand_sales new_users active_users"
		rows(t, s.csv("day campaign channel", judged), openBusy(t, seed, otherRules).csv("day campaign channel", judged)...)
		equal(t, "a second time", s.replay(client.ReplayRequest{Span: allTime, Rules: otherRules}).Changed, 0)

		for _, want := range []int64{applied.Changed, 0} {
			undone, err := s.Rollback(t.Context(), applied.Run)
			s.check(err)
			equal(t, "undone", *undone, client.Rollback{Undone: int(want)})
			rows(t, s.everything(), before...)
		}
		equal(t, "afterwards", s.replay(client.ReplayRequest{Span: allTime}).Changed, 0)
		s.verify()
	}
}

func TestAReplayCreditsUnderNewWindowsAndARollbackUnderTheOld(t *testing.T) {
	const windows = "advertisers: [{id: a, attribution: {click_window: 6h, view_window: 1d}}]"
	s := openBusy(t, 4)
	before := s.everything()
	if _, err := s.Replay(t.Context(), client.ReplayRequest{Span: allTime, Rules: windows, Apply: true}); !strings.Contains(fmt.Sprint(err), "apply the file first") {
		t.Fatal(err)
	}
	s.apply(windows)
	applied := s.replay(client.ReplayRequest{Span: allTime, Apply: true})
	rows(t, s.credited("linear"), openBusy(t, 4, windows).credited("linear")...)
	_, err := s.Rollback(t.Context(), applied.Run)
	s.check(err)
	rows(t, s.everything(), before...)
	s.verify()
}

func TestCorrectionsKeepRefundsAndBudgets(t *testing.T) {
	s := open(t, node.Config{}, oak("100", "pricing: cpc, daily_budget: 3"))
	s.log("type,id,user,campaign,price", "03-10 10:00,click,c1,u1,desks,1", "03-10 10:00,click,c2,u2,desks,1", "03-10 10:00,click,c3,u3,desks,1")
	s.log("type,id,user,campaign,price", "03-10 10:00,click,c4,u4,desks,1")
	blocking := s.replay(client.ReplayRequest{Span: allTime, Rules: "rules: {blocked_visitors: [u1, u2, u3]}", Apply: true})
	rows(t, s.csv("status reason", "events spend refunds"), "invalid,blocked,3,0.00,3.00", "unbilled,daily_budget,1,0.00,0.00")

	// Meanwhile one is refunded for good, and new clicks use most of the room.
	refund, err := s.Refund(t.Context(), client.RefundRequest{Click: "c1"})
	s.check(err)
	equal(t, "the refund", refund.Amount, "1.00")
	s.log("type,id,user,campaign,price", "03-10 11:00,click,c5,u5,desks,1.6")
	undone, err := s.Rollback(t.Context(), blocking.Run)
	s.check(err)
	equal(t, "undone", *undone, client.Rollback{Undone: 2, Left: 1})
	rows(t, s.csv("status reason", "events spend refunds"), "billed,,3,3.00,0.60", "invalid,refunded,1,0.00,1.00", "unbilled,daily_budget,1,0.00,0.00")
	equal(t, "balance", s.balance("oak"), "97.00")

	// A click that a replay makes valid is charged, and can then be refunded like any other.
	s.log("type,id,user,campaign,price", "03-11 10:00:00,click,d1,u,desks,1", "03-11 10:00:01,click,d2,u,desks,2")
	s.replay(client.ReplayRequest{Span: allTime, Rules: "rules: {double_click_window: 0s}", Apply: true})
	equal(t, "balance", s.balance("oak"), "94.00")
	_, err = s.Refund(t.Context(), client.RefundRequest{Click: "d2"})
	s.check(err)
	equal(t, "balance", s.balance("oak"), "96.00")

	// Runs that changed the same click are undone from the latest back.
	var runs []string
	for _, rules := range []string{"rules: {blocked_visitors: [u5]}", "rules: {custom: [{id: r, when: 'user == \"u5\"'}]}"} {
		runs = append(runs, s.replay(client.ReplayRequest{Span: client.Span{From: "2027-03-10T11:00", To: "2027-03-10T12:00"}, Rules: rules, Apply: true}).Run)
	}
	for _, step := range []struct {
		run     int
		balance string
	}{{0, "97.60"}, {1, "97.60"}, {0, "96.00"}} {
		_, err = s.Rollback(t.Context(), runs[step.run])
		s.check(err)
		equal(t, "balance", s.balance("oak"), step.balance)
	}
	s.verify()
}

// The clock is read once for each batch that is sent, which lets the test stop a run at each of its steps.
func TestAnInterruptedRunIsResumedToTheSameEnd(t *testing.T) {
	whole := openBusy(t, 5)
	whole.replay(client.ReplayRequest{Span: allTime, Rules: otherRules, Apply: true})
	const judged = "events invalid clicks spend refunds conversions sales new_users"
	resumed := 0
	for readings := int64(4); ; readings += 3 {
		s := openBusy(t, 5)
		before := s.everything()
		ctx, stop := context.WithCancel(t.Context())
		s.onClock.Store(new(func() {
			if readings := readings - s.readings.Add(1); readings == 0 {
				stop()
			}
		}))
		_, err := s.Replay(ctx, client.ReplayRequest{Span: allTime, Rules: otherRules, Apply: true})
		if stop(); err == nil {
			break
		}
		s.restart()
		for run, err := range s.Runs(t.Context()) {
			if s.check(err); run.State == "applying" {
				s.replay(client.ReplayRequest{Resume: run.ID})
				resumed++
			}
			rows(t, s.csv("campaign", judged), whole.csv("campaign", judged)...)
			_, err = s.Rollback(t.Context(), run.ID)
			s.check(err)
		}
		rows(t, s.everything(), before...)
	}
	equal(t, "some were resumed", resumed > 1, true)
}
