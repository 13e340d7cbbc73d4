package node_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/node"
)

// budgets words an account's: each as its name, period, spend and earmarked money.
func (s *shop) budgets(id string) (lines []string) {
	s.t.Helper()
	for b, err := range s.Budgets(s.t.Context(), id) {
		s.check(err)
		lines = append(lines, strings.Join(strings.Fields(fmt.Sprintln(b.Activity, b.Campaign, b.Group, b.Period, b.Spent, b.Earmarked)), " "))
	}
	return lines
}

func (s *shop) topUp(id string, what client.TopUp, ref string) {
	s.t.Helper()
	_, err := s.TopUp(s.t.Context(), id, what, ref)
	s.check(err)
}

// entries words an account's postings of some kinds.
func (s *shop) entries(id string, kinds ...string) (lines []string) {
	s.t.Helper()
	for p, err := range s.Journal(s.t.Context(), id) {
		if s.check(err); slices.Contains(kinds, p.Kind) {
			lines = append(lines, p.Kind+" "+p.Account+" "+p.Amount)
		}
	}
	return lines
}

func TestABudgetAtAnyLevelStopsItsAdsAndARefundStartsThem(t *testing.T) {
	s := openMarket(t, "advertisers: [{id: ann, activities: [{id: sale, campaigns: [boots]}], campaigns: [{id: boots, pacing: asap}]}]")
	outcome := func() string { return s.settledOutcomes("trail boots") }
	levels := []string{"%s", "activities: [{id: sale, %s}]", "campaigns: [{id: boots, %s}]", "campaigns: [{id: boots, groups: [{id: default, %s}]}]"}
	for i, level := range levels {
		for p, period := range periods {
			if onACluster(t) && p != (i+1)%len(periods) {
				continue
			}
			id, key := fmt.Sprint(i, period), period+"_budget"
			set := func(limit string) { s.apply(fmt.Sprintf("advertisers: [{id: ann, "+level+"}]", key+": "+limit)) }
			set("0.5")
			s.send(series(2, client.Event{ID: id, Type: "click", Time: time.UnixMilli(s.clock.Load()), Campaign: "boots", Item: "boot"})...)
			equal(t, level, outcome(), "boots "+key)
			rows(t, s.csv("", "spend", "status=billed"), "0.50")
			for _, click := range []string{id + "0", id + "1"} {
				_, err := s.Refund(t.Context(), client.RefundRequest{Click: click})
				s.check(err)
			}
			equal(t, level, outcome(), "boots won 0.01")
			set("null")
		}
	}
	s.verify()
}

func TestAMonthlyBudgetCountsTheWholeMonthInItsOwnZone(t *testing.T) {
	s := open(t, node.Config{}, `advertisers: [{id: oak, timezone: Asia/Shanghai, opening_balance: {cash: 100}, campaigns: [{id: desks, pricing: cpc, bid: 4}]}]`)
	s.send(click("a", "desks", "2027-04-30T15:59:59Z"), click("b", "desks", "2027-04-30T16:00:00Z"))
	s.apply("advertisers: [{id: oak, monthly_budget: 6}]")
	s.send(click("c", "desks", "2027-05-20T00:00:00Z"), click("d", "desks", "2027-05-31T15:59:59Z"), click("e", "desks", "2027-05-31T16:00:00Z"))
	rows(t, s.csv("day reason", "spend", "advertiser=oak"), "2027-04-30,,4.00", "2027-05-01,,4.00", "2027-05-20,,2.00", "2027-06-01,,4.00")
	rows(t, s.csv("reason", "clicks", "status=unbilled"), "monthly_budget,1")
}

func TestCorrectionsFreeTheBudgetsAndFundsThatPaid(t *testing.T) {
	s := open(t, node.Config{}, `advertisers: [{id: oak, opening_balance: {cash: 100},
      activities: [{id: old, total_budget: 50, campaigns: [desks, deal]}, {id: new, total_budget: 50}],
      campaigns: [
        {id: desks, pricing: cpm, groups: [{id: one, total_budget: 50, ads: [{item: desk}]}, {id: two, total_budget: 50}]},
        {id: deal, pricing: cps, commission: 10%, groups: [{id: one, total_budget: 50, ads: [{item: lamp}]}]}]}]`)
	s.topUp("oak", client.TopUp{Amount: "6", Fund: "bonus", Activity: "old", Expires: "2027-12-31"}, "")
	s.log("type,id,user,campaign,item,price,value", "03-10 10:00,impression,i,u1,desks,desk,2000,", "03-10 10:00,click,c,u2,deal,lamp,,", "03-10 11:00,conversion,o,u2,,lamp,,50")
	rows(t, s.budgets("oak"), "new total 0.00", "old total 7.00", "deal one total 5.00", "desks one total 2.00", "desks two total 0.00")

	s.apply(`advertisers: [{id: oak, activities: [{id: old, campaigns: []}, {id: new, campaigns: [desks, deal]}],
      campaigns: [{id: desks, groups: [{id: one, ads: []}, {id: two, ads: [{item: desk}]}]}]}]`)
	run := s.replay(client.ReplayRequest{Span: allTime, Rules: "rules: {blocked_visitors: [u1]}", Apply: true}).Run
	s.log("type,id,user,item,value,ref", "03-11 10:00,return,r,u2,lamp,30,o")
	account := must(s.Account(t.Context(), "oak"))
	equal(t, "cash and expiring bonus", account.Cash+" "+account.Expiring, "100.00 4.00")
	rows(t, s.budgets("oak"), "new total 0.00", "old total 2.00 4.00", "deal one total 2.00", "desks one total 0.00", "desks two total 0.00")

	// What is charged again counts where its ad now is, and cannot take the other activity's money.
	must(s.Rollback(t.Context(), run))
	rows(t, s.budgets("oak"), "new total 2.00", "old total 2.00 4.00", "deal one total 2.00", "desks one total 0.00", "desks two total 2.00")
	equal(t, "balance", s.balance("oak"), "102.00")

	// Nothing touches the account, so it is the server's round that cancels the bonus.
	s.setClock("2028-01-01T00:00:00Z")
	s.check(s.node.SettleDue(t.Context()))
	rows(t, s.entries("oak", "expiry"), "expiry promotions 4.00", "expiry earmarked_bonus -4.00")
	s.verify()
}

func TestARefundThatIsUndoneIsPaidByTheBonusThatPaidBefore(t *testing.T) {
	s := openAt(t, "2027-03-10T12:00:00Z", `advertisers: [{id: oak, opening_balance: {cash: 6}, campaigns: [{id: desks, pricing: cpc, bid: 4}]}]`)
	s.topUp("oak", client.TopUp{Amount: "1", Fund: "bonus", Campaign: "desks", Expires: "2027-03-10"}, "")
	s.topUp("oak", client.TopUp{Amount: "3", Fund: "bonus", Expires: "2027-03-10"}, "")
	s.send(click("a", "desks", "2027-03-10T10:00:00Z"))
	s.settle()
	s.setClock("2027-03-12T00:00:00Z")
	refundAndUndo := func(meanwhile string) string {
		run := must(s.RefundCharges(t.Context(), client.BulkRefundRequest{Span: client.Span{From: "2027-03-10", To: "2027-03-10"}, Advertiser: "oak", Apply: true, Reason: "a slip"}, "")).Run
		equal(t, "refunded", s.balance("oak"), "6.00")
		s.apply("advertisers: [{id: oak, total_budget: " + meanwhile + "}]")
		must(s.Rollback(t.Context(), run))
		s.verify()
		return s.balance("oak") + " " + s.csv("", "cash_spend bonus_spend")[0]
	}
	equal(t, "undone", refundAndUndo("9"), "4.00 2.00,2.00")
	equal(t, "undone as far as a budget allows", refundAndUndo("1"), "6.00 0.00,1.00")
}

func TestClosingPaysADebtFromEarmarkedCash(t *testing.T) {
	s := open(t, node.Config{}, `advertisers: [{id: oak, campaigns: [{id: desks, pricing: cpc, bid: 4}]}]`)
	s.topUp("oak", client.TopUp{Amount: "5", Campaign: "desks"}, "card")
	s.send(click("a", "desks", "2027-05-10T10:00:00Z"))
	must(s.ChargeBack(t.Context(), "oak", client.Chargeback{TopUp: "card"}, ""))
	s.topUp("oak", client.TopUp{Amount: "1", Campaign: "desks"}, "")
	_, err := s.CloseAccount(t.Context(), "oak", "")
	refused(t, err, "owes 3.00")
	s.takeBack("a")
	closed := must(s.CloseAccount(t.Context(), "oak", ""))
	equal(t, "paid out, and still owed", closed.Amount+" "+closed.Account.Debt, "1.00 0.00")
	rows(t, s.entries("oak", "transfer", "withdrawal"), "transfer earmarked_cash -4.00", "transfer debt 4.00", "withdrawal bank 1.00", "withdrawal earmarked_cash -1.00")
	s.verify()
}

func TestCreditIsSpentLastAndAChargebackStopsTheAds(t *testing.T) {
	s := openMarket(t, "advertisers: [{id: cy, credit_limit: 3, campaigns: [{id: hats, pricing: cpc, bid: 2, ads: [{item: hat, keywords: [hats]}]}]}]")
	outcome := func() string { return s.settledOutcomes("hats") }
	equal(t, "on credit alone", outcome(), "hats won 0.01")
	s.topUp("cy", client.TopUp{Amount: "1"}, "card-1")
	s.send(series(3, click("c", "hats", "2027-05-10T11:00:00Z"))...)
	equal(t, "with the credit used", s.balance("cy")+" "+outcome(), "-3.00 hats no_funds")
	rows(t, s.csv("", "spend overdelivery"), "4.00,2.00")

	s.topUp("cy", client.TopUp{Amount: "5"}, "card-2")
	s.topUp("cy", client.TopUp{Amount: "9", Fund: "bonus"}, "gift")
	for _, repeated := range []bool{false, true} {
		done := must(s.ChargeBack(t.Context(), "cy", client.Chargeback{TopUp: "card-2"}, ""))
		equal(t, "the chargeback", fmt.Sprintln(done.Amount, done.Account.Debt, done.Repeated), fmt.Sprintln("5.00", "3.00", repeated))
	}
	equal(t, "in debt", outcome(), "hats no_funds")
	s.topUp("cy", client.TopUp{Amount: "4"}, "card-3")
	equal(t, "paid up", outcome(), "hats won 0.01")
	rows(t, s.entries("cy", "chargeback", "topup")[2:], "topup bank -5.00", "topup cash 2.00", "topup credit 3.00", "topup promotions -9.00", "topup bonus 9.00",
		"chargeback bank 5.00", "chargeback cash -2.00", "chargeback debt -3.00", "topup bank -4.00", "topup cash 1.00", "topup debt 3.00")

	equal(t, "paid out", must(s.CloseAccount(t.Context(), "cy", "")).Amount, "1.00")
	equal(t, "closed", s.balance("cy")+" "+outcome(), "0.00 hats no_funds")
	s.verify()
}

func TestAnAdvertisersKeyMovesNoMoney(t *testing.T) {
	s := openMarket(t)
	own, finance := s.key("advertiser", "ann"), s.key("finance", "")
	for _, request := range [][3]string{
		{"POST", "topups", `{"amount":"5"}`}, {"POST", "chargebacks", `{"topup":"topups"}`}, {"POST", "adjustments", `{"amount":-1,"reason":"r","author":"a"}`},
		{"PATCH", "terms", `{"credit_limit":"5"}`}, {"POST", "close", ""}, {"POST", "reopen", ""},
	} {
		for _, caller := range []struct {
			key    string
			status int
		}{{own, http.StatusForbidden}, {finance, http.StatusOK}} {
			reply := s.call(caller.key, request[0], "/v1/accounts/ann/"+request[1], strings.NewReader(request[2]), "Idempotency-Key", request[1])
			equal(t, request[1]+reply.Body.String(), reply.Code, caller.status)
		}
	}
	equal(t, "another's budgets", s.call(own, "GET", "/v1/accounts/bob/budgets", nil).Code, http.StatusNotFound)
	equal(t, "another key of the account", s.call(finance, "PATCH", "/v1/accounts/ann/terms", strings.NewReader(`{"parent":"bob"}`)).Code, http.StatusUnprocessableEntity)
}

func TestWebhooksHearOnceOfMoneyThatRunsOut(t *testing.T) {
	s := open(t, node.Config{}, `advertisers: [{id: oak, opening_balance: {cash: 5}, low_balance: 2, campaigns: [{id: desks, pricing: cpc, bid: 1, daily_budget: 4}]}]`)
	var mu sync.Mutex
	var bodies []string
	status := http.StatusServiceUnavailable
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		bodies = append(bodies, string(must(io.ReadAll(r.Body))))
		w.WriteHeader(status)
	}))
	defer server.Close()
	heard := func() string {
		var rounds sync.WaitGroup
		for range 2 {
			rounds.Go(func() {
				if err := s.node.CallWebhooks(t.Context()); err != nil {
					t.Error(err)
				}
			})
		}
		rounds.Wait()
		mu.Lock()
		defer mu.Unlock()
		all := strings.Join(bodies, "\n")
		bodies, status = nil, http.StatusOK
		return fmt.Sprint(strings.Count(all, `"event":`), " calls: ", all)
	}
	to := client.Destination{Kind: "webhook", Address: server.URL + "/hush"}
	equal(t, "the secret is shown", strings.Contains(must(s.SetWebhook(t.Context(), client.Webhook{ID: "ops", To: to})).To.Address, "hush"), false)
	_, err := s.SetWebhook(t.Context(), client.Webhook{ID: "own", Advertiser: "oak", To: to})
	refused(t, err, "public")

	s.send(series(6, click("a", "desks", "2027-05-10T10:00:00Z"))...)
	has(t, heard(), "2 calls")
	has(t, heard(), "0 calls")
	s.restart()
	s.settle()
	s.pass(time.Minute)
	has(t, heard(), "2 calls", `"event":"low_balance"`, `"available":"1.00"`, `"event":"budget_reached"`, `"campaign":"desks"`, `"period":"daily"`, `"day":"2027-05-10"`)

	s.send(series(3, click("b", "desks", "2027-05-11T10:00:00Z"))...)
	s.send(click("c", "desks", "2027-05-10T11:00:00Z"))
	has(t, heard(), "1 calls", `"event":"charge_failed"`, `"advertiser":"oak"`)
	s.topUp("oak", client.TopUp{Amount: "2"}, "")
	s.send(click("d", "desks", "2027-05-11T11:00:00Z"))
	has(t, heard(), "1 calls", `"event":"low_balance"`)
	var outcomes []string
	for d, err := range s.Deliveries(t.Context(), "", client.WebhookPrefix+"ops") {
		s.check(err)
		outcomes = append(outcomes, d.Outcome)
	}
	rows(t, outcomes, "retrying", "retrying", "sent", "sent", "sent", "sent")
}

func TestALowBalanceIsToldWhateverLiftedTheAccountBefore(t *testing.T) {
	s := open(t, node.Config{}, `advertisers: [{id: oak, opening_balance: {cash: 9}, low_balance: 5}]`)
	var calls atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { calls.Add(1) }))
	defer server.Close()
	listen := func() {
		must(s.SetWebhook(t.Context(), client.Webhook{ID: "ops", To: client.Destination{Kind: "webhook", Address: server.URL}}))
	}
	takeOut := func(amount client.Amount) int32 {
		must(s.Withdraw(t.Context(), "oak", client.Withdrawal{Amount: amount}, ""))
		s.check(s.node.CallWebhooks(t.Context()))
		return calls.Swap(0)
	}
	listen()
	equal(t, "the first fall", takeOut("5"), 1)
	equal(t, "still low", takeOut("1"), 0)
	s.apply("advertisers: [{id: oak, credit_limit: 2}]")
	equal(t, "after more credit", takeOut("1"), 1)
	must(s.DeleteWebhook(t.Context(), "", "ops"))
	s.topUp("oak", client.TopUp{Amount: "1"}, "")
	equal(t, "with nobody to tell", takeOut("1"), 0)
	listen()
	equal(t, "once somebody listens", takeOut("1"), 1)
}

// settledOutcomes runs an auction once the ledger has had all that was sent.
func (s *shop) settledOutcomes(query string) string {
	s.t.Helper()
	s.csv("", "events")
	return s.outcomes(search(query, "u"))
}
