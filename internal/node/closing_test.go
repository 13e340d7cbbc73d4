package node_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"
	"golang.org/x/sync/errgroup"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/node"
	"github.com/permille/permille/internal/table"
)

// openAt starts a shop whose setup is applied at a time.
func openAt(t *testing.T, now, setup string) *shop {
	t.Helper()
	s := open(t, node.Config{}, "")
	s.setClock(now)
	s.apply(setup)
	return s
}

func (s *shop) text(file *client.Export, err error) string {
	s.t.Helper()
	s.check(err)
	defer file.Close()
	text, err := io.ReadAll(file)
	s.check(err)
	return strings.TrimPrefix(string(text), table.ByteOrderMark)
}

// lines returns a CSV file's rows, without the header.
func (s *shop) lines(file *client.Export, err error) []string {
	s.t.Helper()
	return strings.Split(strings.TrimSuffix(s.text(file, err), "\n"), "\n")[1:]
}

func (s *shop) statement(account, period string) []string {
	s.t.Helper()
	lines := s.lines(s.ExportStatement(s.t.Context(), account, period, "csv"))
	for i, line := range lines {
		lines[i] = strings.TrimPrefix(line, account+","+period+",")
	}
	return lines
}

func (s *shop) closeDays(now string) (days []string) {
	s.t.Helper()
	s.setClock(now)
	closing, err := s.CloseDays(s.t.Context())
	s.check(err)
	for _, d := range closing.Days {
		days = append(days, d.Day+strings.Join(d.Differences, "; "))
	}
	return days
}

func (s *shop) takeBack(id string) {
	s.t.Helper()
	_, err := s.Refund(s.t.Context(), client.RefundRequest{Click: id})
	s.check(err)
}

func spellAll[T any](s *shop, items iter.Seq2[T, error], spell func(T) string) (all []string) {
	s.t.Helper()
	for item, err := range items {
		s.check(err)
		all = append(all, spell(item))
	}
	return all
}

func (s *shop) charges(account, period string, line client.LineKey) []string {
	s.t.Helper()
	return spellAll(s, s.Charges(s.t.Context(), account, period, line), func(c client.Charge) string {
		return fmt.Sprintf("%s %s %s %s %s %t", c.ID, c.Query, c.Price, c.Charged, c.Refunded, c.Uncertain)
	})
}

func (s *shop) bridge(account, period string) []string {
	s.t.Helper()
	bridge, err := s.Bridge(s.t.Context(), account, period)
	s.check(err)
	steps := []string{bridge.Report}
	for _, step := range bridge.Steps {
		steps = append(steps, strings.Join(strings.Fields(strings.Join([]string{step.Cause, step.Advertiser, step.Kind, step.Day, step.Amount}, " ")), " "))
	}
	return append(steps, bridge.Statement)
}

// refusedFor checks that a call failed with a code and some words.
func refusedFor(t *testing.T, err error, code, words string) {
	t.Helper()
	if refusal, _ := errors.AsType[*client.Error](err); refusal == nil || refusal.Code != code || !strings.Contains(refusal.Message, words) {
		t.Fatalf("got %v, want %s with %q", err, code, words)
	}
}

func failure[T any](_ T, err error) error { return err }

func priced(id, campaign, when, price string) client.Event {
	e := click(id, campaign, when)
	e.Price, e.Query = price, "q-"+id
	return e
}

func TestWhatComesAfterTheCloseIsAnAdjustmentInTheOpenDay(t *testing.T) {
	s := openAt(t, "2027-05-03T09:00:00Z", `advertisers: [{id: oak, opening_balance: {cash: 100}, campaigns: [{id: desks, pricing: cpc}, {id: "=1+1", pricing: cpc}]}]`)
	s.setClock("2027-05-03T12:00:00Z")
	s.send(priced("a", "desks", "2027-05-03T11:00:00Z", "1"), priced("f", "=1+1", "2027-05-03T11:00:00Z", "0.50"))
	rows(t, s.closeDays("2027-05-04T00:59:59Z"))
	s.send(priced("in-time", "desks", "2027-05-03T23:59:00Z", "2"), priced("next", "desks", "2027-05-04T00:01:00Z", "4"))
	s.setClock("2027-05-04T01:00:00Z")
	s.send(priced("too-late", "desks", "2027-05-03T23:59:00Z", "8")) // though the day has not been closed yet
	s.check(s.node.CloseDueDays(t.Context()))
	third := []string{
		"opening_balance,,,,cash,,0.00", "opening,2027-05-03,,,cash,,100.00", "charge,,,'=1+1,cash,,-0.50", "charge,,,desks,cash,,-3.00", "closing_balance,,,,cash,,96.50",
	}
	rows(t, s.statement("oak", "2027-05-03"), third...)
	rows(t, s.charges("oak", "2027-05-03", client.LineKey{Campaign: "desks"}), "a q-a 1.00 1.00 0.00 false", "in-time q-in-time 2.00 2.00 0.00 false")
	late := client.LineKey{Campaign: "desks", Date: "2027-05-04", For: "2027-05-03"}
	rows(t, s.charges("oak", "2027-05", late), "too-late q-too-late 8.00 8.00 0.00 false")

	// A batch that was stamped before midnight lands after the close.
	s.setClock("2027-05-03T23:00:00Z")
	s.send(priced("held-up", "desks", "2027-05-03T22:00:00Z", "16"))
	s.setClock("2027-05-05T10:00:00Z")
	s.takeBack("a")
	s.restart()
	rows(t, s.closeDays("2027-05-07T10:00:00Z"), "2027-05-04", "2027-05-05", "2027-05-06")
	rows(t, s.closeDays("2027-05-07T10:00:00Z"))
	rows(t, s.statement("oak", "2027-05-03"), third...)
	rows(t, s.statement("oak", "2027-05-04..2027-05-07"), "opening_balance,,,,cash,,96.50", "charge,,,desks,cash,,-4.00",
		"charge,2027-05-04,2027-05-03,desks,cash,,-24.00", "refund,2027-05-05,2027-05-03,desks,cash,,1.00", "balance_so_far,,,,cash,,69.50")
	equal(t, "the balance", s.balance("oak"), "69.50")
	rows(t, s.bridge("oak", "2027-05-03"), "26.50", "booked_later charge 2027-05-03 -24.00", "booked_later refund 2027-05-03 1.00", "3.50")
	rows(t, s.bridge("oak", "2027-05-04"), "4.00", "from_earlier charge 2027-05-03 24.00", "28.00")
	rows(t, s.charges("oak", "2027-05", client.LineKey{Kind: "refund", Campaign: "desks", Date: "2027-05-05", For: "2027-05-03"}), "a q-a 1.00 1.00 1.00 false")
	rows(t, s.charges("oak", "2027-05", late),
		"a q-a 1.00 1.00 1.00 true", "in-time q-in-time 2.00 2.00 0.00 true", "too-late q-too-late 8.00 8.00 0.00 true", "held-up q-held-up 16.00 16.00 0.00 true")

	book, err := excelize.OpenReader(strings.NewReader(s.text(s.ExportStatement(t.Context(), "oak", "2027-05-03", "xlsx"))))
	s.check(err)
	cells, err := book.GetRows("Sheet1", excelize.Options{RawCellValue: true})
	s.check(err)
	equal(t, "a row in Excel", strings.Join(cells[3], "|"), "oak|2027-05-03|charge|||=1+1|cash||-0.5")

	refusedFor(t, failure(s.Statement(t.Context(), "oak", "May")), "invalid_request", "is not a month")
	refusedFor(t, failure(s.Statement(t.Context(), "oak", "2027-01-01..2027-12-31")), "invalid_request", "92 days")
	refusedFor(t, failure(s.Statement(t.Context(), "oka", "2027-05")), "not_found", "oak")
	equal(t, "half a late line", codeOf(t, s.call(s.node.LocalKey, "GET", "/v1/accounts/oak/statements/2027-05/charges?campaign=desks&date=2027-05-04", nil)), "400 invalid_request")
}

func TestADayClosesOnceItHasEndedForEveryAdvertiser(t *testing.T) {
	s := openAt(t, "2027-05-01T02:00:00Z", `advertisers: [
		{id: west, timezone: America/Los_Angeles, opening_balance: {cash: 10}, campaigns: [{id: w, pricing: cpc, bid: 1}]},
		{id: east, timezone: Asia/Shanghai, opening_balance: {cash: 10}, campaigns: [{id: e, pricing: cpc, bid: 1}]}]`)
	s.setClock("2027-05-01T06:59:00Z")
	s.send(click("w1", "w", "2027-05-01T06:59:00Z"), click("e1", "e", "2027-05-01T06:59:00Z"))
	rows(t, s.closeDays("2027-05-01T07:59:59Z"))
	s.send(click("w2", "w", "2027-05-01T07:00:00Z"))
	rows(t, s.closeDays("2027-05-01T08:00:00Z"), "2027-04-30")
	s.setClock("2027-05-01T16:00:00Z")
	s.send(click("e2", "e", "2027-05-01T15:59:59Z"), click("e3", "e", "2027-05-01T16:00:00Z"))
	rows(t, s.closeDays("2027-05-02T08:00:00Z"), "2027-05-01")
	rows(t, s.lines(s.ExportBooks(t.Context(), "2027-04-30", "balances", "csv")), "west,cash,0.00,10.00,1.00,9.00")
	rows(t, s.lines(s.ExportBooks(t.Context(), "2027-05-01", "balances", "csv")), "east,cash,0.00,10.00,2.00,8.00", "west,cash,9.00,0.00,1.00,8.00")
	rows(t, s.bridge("east", "2027-05-01"), "2.00", "2.00")
	rows(t, s.statement("west", "2027-04"), "opening_balance,,,,cash,,0.00", "opening,2027-04-30,,,cash,,10.00", "charge,,,w,cash,,-1.00", "closing_balance,,,,cash,,9.00")
	rows(t, s.charges("east", "2027-05-01", client.LineKey{Campaign: "e"}), "e1  1.00 1.00 0.00 false", "e2  1.00 1.00 0.00 false")
}

func TestAMonthIsInvoicedOnceAndTiesToTheJournal(t *testing.T) {
	s := openAt(t, "2027-04-29T09:00:00Z", `{finance: {tax_rate: 20%, account_codes: {revenue: "4000"}}, advertisers: [
		{id: elm, tax_rate: 0%, opening_balance: {cash: 30, bonus: 10}, campaigns: [{id: lamps, pricing: cpc}]},
		{id: oak, name: Oak, billing: {name: "<b>Oak</b> Ltd", address: "1 High St\nLeeds", tax_id: GB1}, opening_balance: {cash: 100}, campaigns: [{id: desks, pricing: cpc}]},
		{id: sapling, parent: oak, spends_parent_funds: true, campaigns: [{id: pots, pricing: cpc}]}]}`)
	ctx := t.Context()
	closeMonth := func(month string) (*client.ClosedMonth, error) {
		return s.CloseMonth(ctx, client.MonthRequest{Month: month})
	}
	s.send(priced("a", "desks", "2027-04-29T08:00:00Z", "10.004"), priced("b", "pots", "2027-04-29T08:00:00Z", "5"), priced("c", "lamps", "2027-04-29T08:00:00Z", "4"))
	refusedFor(t, failure(closeMonth("2027-04")), "not_allowed", "no day has been closed")
	s.setClock("2027-05-01T00:30:00Z")
	refusedFor(t, failure(closeMonth("2027-04")), "not_allowed", "2027-05-01 01:00 UTC")
	refusedFor(t, failure(s.ExportBooks(ctx, "2027-04", "journal", "csv")), "not_allowed", "the last is 2027-04-29")
	s.setClock("2027-05-01T09:00:00Z")
	refusedFor(t, failure(closeMonth("2027-04")), "not_allowed", "finance.company")
	s.apply("finance: {company: {name: Shop Inc, tax_id: US9, note: Pay within 30 days}}")

	// Of several that ask at once, one issues.
	var all errgroup.Group
	answers := make([]*client.ClosedMonth, 3)
	for i := range answers {
		all.Go(func() (err error) { answers[i], err = closeMonth("2027-04"); return err })
	}
	s.check(all.Wait())
	equal(t, "first answers", strings.Count(fmt.Sprint(answers[0].Repeated, answers[1].Repeated, answers[2].Repeated), "false"), 1)
	april := s.text(s.ExportInvoice(ctx, "INV-000002", "html"))
	for _, text := range []string{"&lt;b&gt;Oak&lt;/b&gt; Ltd\n1 High St\nLeeds\nTax ID: GB1", "Shop Inc", "Pay within 30 days", "Tax at 20%"} {
		equal(t, "the page has "+text, strings.Contains(april, text), true)
	}
	rows(t, s.lines(s.ExportInvoice(ctx, "INV-000001", "csv")), "Invoice INV-000001,", "From: Shop Inc; Tax ID: US9,", "To: elm,", "Date: 2027-05-01,", "Account: elm,", "Month: 2027-04,",
		"Advertising in 2027-04,4.00", "Paid by bonus,-1.00", "Net,3.00", "Tax at 0%,0.00", "Total in USD,3.00", "Pay within 30 days,")

	// In May the details and the tax change, and a click of April is refunded.
	s.apply("{finance: {tax_rate: 10%, tax_included: true, company: {name: Shop plc}}, advertisers: [{id: oak, billing: {name: Oak plc}}]}")
	s.takeBack("b")
	s.send(priced("d", "desks", "2027-05-01T08:00:00Z", "11.004"))
	s.setClock("2027-07-01T09:00:00Z")
	refusedFor(t, failure(closeMonth("2027-06")), "not_allowed", "2027-05 is next")
	refusedFor(t, failure(closeMonth("2027-03")), "not_allowed", "the books begin on 2027-04-29")
	s.check(failure(closeMonth("2027-05")))
	if s.config.Cluster == nil {
		s.restart()
	}
	equal(t, "April's invoice", s.text(s.ExportInvoice(ctx, "INV-000002", "html")), april)
	rows(t, spellAll(s, s.Invoices(ctx, "", ""), func(i client.Invoice) string {
		return strings.Join([]string{i.Number, i.Corrects, i.Account, i.Seller.Name, i.Journal, i.Rounding, i.Net, i.Tax, i.Total}, ",")
	}), "INV-000001,,elm,Shop Inc,3.00,0.00,3.00,0.00,3.00", "INV-000002,,oak,Shop Inc,15.004,-0.004,15.00,3.00,18.00",
		"INV-000003,,oak,Shop plc,11.004,0.006,10.01,1.00,11.01", "CN-000001,INV-000002,oak,Shop plc,-5.00,0.00,-5.00,-1.00,-6.00")
	rows(t, spellAll(s, s.ClosedMonths(ctx), func(m client.ClosedMonth) string {
		return fmt.Sprint(m.Month, " ", m.Invoices, m.CreditNotes, " ", m.Journal, " ", m.Rounding, " ", m.Total)
	}), "2027-04 2 0 18.004 -0.004 21.00", "2027-05 1 1 6.004 0.006 5.01")

	summary, err := s.Finance(ctx, "2027-04")
	s.check(err)
	equal(t, "finance's view", fmt.Sprint(summary.Figures),
		"[{spend 19.004} {cash_revenue 18.004} {bonus_spent 1.00} {unspent_prepayments 111.996} {unspent_bonus 9.00} {credit_owed 0.00} {opening 140.00}]")
	rows(t, s.lines(s.ExportBooks(ctx, "2027-05", "sellers", "csv")), "oak,Oak,oak,11.004,0.00,11.004,0.00,11.01", "sapling,,oak,-5.00,0.00,-5.00,0.00,-5.00")
	rows(t, s.lines(s.ExportBooks(ctx, "2027-05", "journal", "csv")),
		"2027-05-01,2027-05-01-charge,cash,charge: cash,11.01,,USD", "2027-05-01,2027-05-01-charge,4000,charge: revenue,,11.01,USD",
		"2027-05-01,2027-05-01-refund,cash,refund: cash,,5.00,USD", "2027-05-01,2027-05-01-refund,4000,refund: revenue,5.00,,USD")
	rows(t, s.lines(s.ExportBooks(ctx, "2027-05", "balances", "csv")), "elm,bonus,9.00,0.00,0.00,9.00", "elm,cash,27.00,0.00,0.00,27.00", "oak,cash,84.996,5.00,11.004,78.992")
	rows(t, s.bridge("oak", "2027-04"), "10.004", "booked_later refund 2027-04-29 5.00", "15.004")
	rows(t, s.bridge("elm", "2027-04"), "4.00", "4.00")
	rows(t, s.charges("oak", "2027-04", client.LineKey{Campaign: "pots"}), "b q-b 5.00 5.00 5.00 false")
	rows(t, s.charges("oak", "2027-05", client.LineKey{Kind: "refund", Campaign: "pots", Date: "2027-05-01", For: "2027-04-29"}), "b q-b 5.00 5.00 5.00 false")

	// An advertiser sees its own tree, and a sub-account not its parent's papers.
	for key, seen := range map[string]string{s.key("advertiser", "elm"): "INV-000001", s.key("advertiser", "sapling"): ""} {
		var page client.Page[client.Invoice]
		s.check(json.Unmarshal(s.call(key, "GET", "/v1/invoices", nil).Body.Bytes(), &page))
		equal(t, "invoices seen", len(page.Items) == 0 && seen == "" || len(page.Items) == 1 && page.Items[0].Number == seen, true)
		equal(t, "invoices in the history", bytes.Contains(s.call(key, "GET", "/v1/history", nil).Body.Bytes(), []byte("INV-")), false)
		for _, path := range strings.Fields(`invoices/INV-000002 invoices/INV-000002/export invoices?account=oak accounts/oak/statements/2027-04 accounts/oak/statements/2027-04/export
			accounts/oak/statements/2027-04/bridge accounts/oak/statements/2027-04/charges?campaign=pots accounts/elm/statements/2027-04/charges?campaign=desks`) {
			equal(t, path, codeOf(t, s.call(key, "GET", "/v1/"+path, nil)), "404 not_found")
		}
	}
}

func TestALateChargeAndItsRefundAreTaxedAsTheirOwnMonthWas(t *testing.T) {
	s := openAt(t, "2027-04-30T12:00:00Z", "{finance: {tax_rate: 20%, company: {name: Shop}}, advertisers: [{id: oak, opening_balance: {cash: 200}, campaigns: [{id: desks, pricing: cpc}]}]}")
	closeMonth := func(month, now string) {
		s.setClock(now)
		s.check(failure(s.CloseMonth(t.Context(), client.MonthRequest{Month: month})))
	}
	s.send(priced("a", "desks", "2027-04-30T11:00:00Z", "1"))
	closeMonth("2027-04", "2027-05-01T12:00:00Z")
	s.apply("finance: {tax_rate: 10%}")
	s.send(priced("late", "desks", "2027-04-30T11:00:00Z", "100"), priced("b", "desks", "2027-05-01T11:00:00Z", "10"))
	closeMonth("2027-05", "2027-06-01T12:00:00Z")
	s.takeBack("late")
	s.send(priced("late-too", "desks", "2027-05-31T11:00:00Z", "2"), priced("c", "desks", "2027-06-01T11:00:00Z", "3"))
	closeMonth("2027-06", "2027-07-01T12:00:00Z")
	rows(t, spellAll(s, s.Invoices(t.Context(), "", ""), func(i client.Invoice) string { return strings.Join([]string{i.Number, i.Net, i.Tax}, " ") }),
		"INV-000001 1.00 0.20", "INV-000002 100.00 20.00", "INV-000003 10.00 1.00", "INV-000004 5.00 0.50", "CN-000001 -100.00 -20.00")
}

func TestNodesThatCloseADayAtOnceCloseItOnce(t *testing.T) {
	t.Parallel()
	cluster := *newCluster(t)
	a := open(t, node.Config{Cluster: &cluster}, twoShops)
	a.send(click("c1", "desks", "2027-12-01T00:00:00Z"), click("c2", "lamps", "2027-12-01T00:00:00Z"))
	serving := cluster
	serving.OnlyServe = true
	b := open(t, node.Config{Cluster: &serving}, "")
	var both errgroup.Group
	closings := make([]*client.Closing, 2)
	for i, s := range []*shop{a, b} {
		s.setClock("2027-12-02T01:00:00Z")
		both.Go(func() (err error) { closings[i], err = s.CloseDays(t.Context()); return err })
	}
	a.check(both.Wait())
	equal(t, "days closed", len(closings[0].Days)+len(closings[1].Days), 1)
	b.setClock("2027-12-01T12:00:00Z") // its clock is behind
	b.send(click("c3", "desks", "2027-12-01T11:00:00Z"))
	for _, s := range []*shop{a, b} {
		rows(t, s.lines(s.ExportBooks(t.Context(), "2027-12-01", "balances", "csv")), "elm,cash,0.00,10.00,2.00,8.00", "oak,cash,0.00,10.00,1.00,9.00")
	}
	rows(t, b.statement("oak", "2027-12-02"), "opening_balance,,,,cash,,9.00", "charge,2027-12-02,2027-12-01,desks,cash,,-1.00", "balance_so_far,,,,cash,,8.00")
}
