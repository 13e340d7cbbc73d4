package node_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/money"
)

var booksSeed = flag.Uint64("books.seed", 1, "the seed of TestStatementsAddUpAndClosedOnesNeverChange")

// bookkeeper does random things to a shop, and keeps each statement as it first saw it closed.
type bookkeeper struct {
	*shop
	*rand.Rand
	clicks []string
	kept   map[[2]string]*client.Statement // by account and period
}

var (
	keptAccounts  = []string{"agency", "brand", "west"}
	keptCampaigns = []string{"own", "shared", "views", "far", "sales"}
)

const keptSetup = `{finance: {company: {name: Shop}, tax_rate: 19%}, advertisers: [
	{id: agency, opening_balance: {cash: 40, bonus: 7}, campaigns: [{id: own, pricing: cpc}]},
	{id: shop, parent: agency, spends_parent_funds: true, timezone: Asia/Kolkata, campaigns: [{id: shared, pricing: cpc}]},
	{id: brand, parent: agency, timezone: Pacific/Auckland, campaigns: [{id: views, pricing: cpm}]},
	{id: west, timezone: America/Los_Angeles, opening_balance: {cash: 30}, daily_budget: 9, campaigns: [{id: far, pricing: cpc}, {id: sales, pricing: cps, commission: 7%}]}]}`

func TestStatementsAddUpAndClosedOnesNeverChange(t *testing.T) {
	t.Log("-books.seed", *booksSeed)
	k := &bookkeeper{shop: openAt(t, "2027-10-28T20:00:00Z", keptSetup), Rand: rand.New(rand.NewPCG(*booksSeed, 0)), kept: map[[2]string]*client.Statement{}}
	end, longest := at("2027-11-04T00:00:00Z").UnixMilli(), 3*calendar.HourMillis
	if onACluster(t) { // where each step takes longer
		longest *= 4
	}
	for step := 0; k.clock.Add(k.Int64N(longest)) < end; step++ {
		k.act(step)
	}
	k.keep(k.closeDays("2027-12-03T00:00:00Z")[:1])
	for key, first := range k.kept {
		if again := k.addsUp(key[0], key[1]); !reflect.DeepEqual(again, first) {
			t.Fatalf("a closed statement has changed from\n%+v\nto\n%+v", first, again)
		}
		if day, _ := calendar.ParseDay(key[1]); k.kept[[2]string{key[0], (day + 1).String()}] != nil {
			equal(t, "the next day's opening", k.kept[[2]string{key[0], (day + 1).String()}].Opening, first.Closing)
		}
	}
	k.checkMonths()
	for day, err := range k.ClosedDays(t.Context()) {
		k.check(err)
		rows(t, day.Differences)
	}
}

func (k *bookkeeper) amount(most money.Micros) client.Amount {
	return client.Amount((1 + money.Micros(k.Int64N(int64(most*money.Unit)))).String())
}

func (k *bookkeeper) act(step int) {
	ctx, account, now := k.t.Context(), keptAccounts[k.IntN(len(keptAccounts))], k.clock.Load()
	if k.IntN(5) == 0 { // what follows was stamped a while ago, and held up
		k.clock.Add(-k.Int64N(30 * calendar.HourMillis))
		defer k.clock.Store(now)
	}
	k.traffic(step)
	var err error
	switch k.IntN(10) {
	case 0, 1:
		_, err = k.TopUp(ctx, account, client.TopUp{Amount: k.amount(30), Fund: []string{"cash", "bonus"}[k.IntN(2)]}, "")
	case 2:
		_, err = k.TopUp(ctx, "agency", client.TopUp{Amount: k.amount(5), Campaign: "shared"}, fmt.Sprint(step))
	case 3:
		_, err = k.Withdraw(ctx, account, client.Withdrawal{Amount: k.amount(5)}, "")
	case 4:
		_, err = k.Transfer(ctx, "agency", client.Transfer{Amount: k.amount(9), To: "brand"}, "")
	case 5, 6, 7:
		if len(k.clicks) > 0 {
			_, err = k.Refund(ctx, client.RefundRequest{Click: k.clicks[k.IntN(len(k.clicks))]})
		}
	case 8:
		day := calendar.UTCDay(now - k.Int64N(3*calendar.DayMillis)).String()
		_, err = k.RefundCharges(ctx, client.BulkRefundRequest{Span: client.Span{From: day, To: day}, Advertiser: account, Apply: true, Reason: "test"}, "")
	case 9:
		if k.apply(fmt.Sprintf("finance: {close_after: %dh}", k.IntN(20))); k.config.Cluster == nil { // a cluster's restarts have tests of their own
			k.restart()
		}
	}
	if err != nil {
		refusedFor(k.t, err, "insufficient_funds", "")
	}
	if k.IntN(3) == 0 {
		k.keep(k.closeDays(time.UnixMilli(now).Format(time.RFC3339Nano)))
	}
}

// traffic sends events of which some are days late, and orders and returns that move commissions.
func (k *bookkeeper) traffic(step int) {
	var events []client.Event
	for i := range 1 + k.IntN(6) {
		age := k.Int64N([]int64{calendar.MinuteMillis, 2 * calendar.HourMillis, 5 * calendar.DayMillis}[k.IntN(3)])
		id := fmt.Sprint(step, "-", i)
		e := client.Event{ID: id, User: id, Type: "click", Time: time.UnixMilli(k.clock.Load() - age), Campaign: keptCampaigns[k.IntN(len(keptCampaigns))], Price: string(k.amount(1)), Item: "x"}
		switch e.Campaign {
		case "views":
			e.Type, e.Price = "impression", string(k.amount(500))
		case "sales":
			e.Price = ""
			events = append(events, client.Event{ID: id, User: id, Type: "conversion", Time: e.Time, Item: "x", Value: string(k.amount(20))})
			fallthrough
		default:
			k.clicks = append(k.clicks, id)
		}
		events = append(events, e)
	}
	_, err := k.SendEvents(k.t.Context(), events)
	k.check(err)
}

func (k *bookkeeper) keep(days []string) {
	for _, day := range days {
		for _, account := range keptAccounts {
			statement := k.addsUp(account, day)
			equal(k.t, day+" is closed", statement.Closed, true)
			k.kept[[2]string{account, day}] = statement
		}
	}
}

func (k *bookkeeper) micros(text string) money.Micros {
	k.t.Helper()
	unsigned, negative := strings.CutPrefix(text, "-")
	amount, err := money.Parse(unsigned)
	if k.check(err); negative {
		return -amount
	}
	return amount
}

// addsUp returns a statement, having checked each fund's sum.
func (k *bookkeeper) addsUp(account, period string) *client.Statement {
	s, err := k.Statement(k.t.Context(), account, period)
	k.check(err)
	funds, whole := map[string]money.Micros{}, k.micros(s.Closing)-k.micros(s.Opening)
	for _, fund := range s.Funds {
		funds[fund.Fund] = k.micros(fund.Closing) - k.micros(fund.Opening)
	}
	for _, line := range s.Lines {
		funds[line.Fund] -= k.micros(line.Amount)
		whole -= k.micros(line.Amount)
		equal(k.t, "a late line names an earlier day", line.For == "" || line.For < line.Date, true)
	}
	funds["all"] = whole
	for fund, gap := range funds {
		equal(k.t, fmt.Sprint("the gap in ", account, " ", period, " ", fund), gap, 0)
	}
	return s
}

// checkMonths compares the statements with the ledger, the reports, the invoices and the export.
func (k *bookkeeper) checkMonths() {
	t, ctx, late := k.t, k.t.Context(), 0
	var revenue, exported, balance money.Micros
	for _, month := range []string{"2027-10", "2027-11"} {
		k.check(failure(k.CloseMonth(ctx, client.MonthRequest{Month: month})))
		for _, line := range k.lines(k.ExportBooks(ctx, month, "journal", "csv")) {
			cells := strings.Split(line, ",")
			amount := k.micros("0"+cells[5]) - k.micros("0"+cells[4])
			if balance += amount; cells[2] == "revenue" {
				exported += amount
			}
		}
		equal(t, "credits less debits", balance, 0)
	}
	for _, account := range keptAccounts {
		var paid, invoiced money.Micros
		closing := "0.00"
		for _, month := range []string{"2027-10", "2027-11"} {
			s := k.addsUp(account, month)
			equal(t, "a month's opening", s.Opening, closing)
			var spend money.Micros
			for _, line := range s.Lines {
				if line.For != "" {
					late++
				}
				if line.Kind == "charge" || line.Kind == "refund" || line.Kind == "reversal" {
					if spend -= k.micros(line.Amount); !strings.HasSuffix(line.Fund, "bonus") {
						paid -= k.micros(line.Amount)
					}
				}
			}
			bridge := k.bridge(account, month)
			equal(t, "the bridge's end", bridge[len(bridge)-1], spend.String())
			equal(t, fmt.Sprint("something unexplained in ", bridge), strings.Contains(fmt.Sprint(bridge), "unexplained"), false)
			closing, revenue = s.Closing, revenue+spend
		}
		equal(t, "the last closing", closing, k.balance(account))
		for invoice, err := range k.Invoices(ctx, account, "") {
			if k.check(err); invoice.Account == account {
				equal(t, "an invoice's net", k.micros(invoice.Net), k.micros(invoice.Journal)+k.micros(invoice.Rounding))
				invoiced += k.micros(invoice.Net)
			}
		}
		equal(t, "invoiced to "+account, invoiced, (paid+5000)/10000*10000)
	}
	equal(t, "spend", k.csv("", "spend")[0], revenue.String())
	equal(t, "the exported revenue is within half a cent for each kind", max(exported-revenue, revenue-exported) <= 15000, true)
	equal(t, "enough late lines and closed days", late > 5 && len(k.kept) > 2*len(keptAccounts), true)
}
