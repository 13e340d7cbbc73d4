package books_test

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"testing"

	_ "github.com/duckdb/duckdb-go/v2"

	"github.com/permille/permille/internal/books"
	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/money"
	"github.com/permille/permille/internal/warehouse"
)

// journal is a view of postings that no ledger made, so they can be of any kind, or wrong.
type journal struct {
	warehouse.View
	t   *testing.T
	db  *sql.DB
	cat *catalog.Catalog
	seq int
}

var april, _ = calendar.ParseMonth("2027-04")

func newJournal(t *testing.T, currency string) *journal {
	db, err := sql.Open("duckdb", "")
	j := &journal{t: t, db: db}
	j.check(err)
	t.Cleanup(func() { j.check(db.Close()) })
	j.exec("CREATE TABLE journal (seq BIGINT, entry BIGINT, time BIGINT, day BIGINT, kind TEXT, advertiser TEXT, account TEXT, campaign TEXT, ref TEXT, amount BIGINT)")
	settings := catalog.DefaultSettings()
	settings.Currency, settings.Finance.Company.Name = currency, "Shop"
	j.cat = catalog.New().With(&catalog.Change{Settings: settings, Advertisers: []*catalog.Advertiser{{ID: "oak"}}})
	return j
}

func (j *journal) check(err error) {
	if j.t.Helper(); err != nil {
		j.t.Fatal(err)
	}
}

func (j *journal) exec(query string, args ...any) {
	_, err := j.db.Exec(query, args...)
	j.check(err)
}

func (j *journal) Each(ctx context.Context, query string, args, targets []any, visit func() error) error {
	rows, err := j.db.QueryContext(ctx, query, args...)
	j.check(err)
	defer rows.Close()
	for rows.Next() {
		j.check(rows.Scan(targets...))
		j.check(visit())
	}
	return rows.Err()
}

// post adds an entry that moves an amount between two accounts.
func (j *journal) post(day calendar.Day, kind, from, to string, amount money.Micros) {
	j.seq += 2
	j.exec("INSERT INTO journal VALUES ($1, $1, $2, $3, $4, 'oak', $5, '', '', 0 - $7), ($1 + 1, $1, $2, $3, $4, 'oak', $6, '', '', $7)", j.seq, day.Start(), int64(day), kind, from, to, int64(amount))
}

func (j *journal) books() *books.Books { return books.New(j, j.cat) }

func (j *journal) closeThrough(day calendar.Day) (differences []string) {
	closed, err := j.books().Close(j.t.Context(), 1, (day + 2).Start())
	j.check(err)
	j.cat = j.cat.With(&catalog.Change{ClosedDays: closed})
	for _, d := range closed {
		differences = append(differences, d.Differences...)
	}
	return differences
}

func (j *journal) export(name string) (lines []string) {
	j.check(books.Exports[name].Rows(j.books(), j.t.Context(), april, func(cells []string) error { lines = append(lines, strings.Join(cells, ",")); return nil }))
	return lines
}

func (j *journal) want(got any, want string) {
	if j.t.Helper(); fmt.Sprint(got) != want {
		j.t.Errorf("got  %v\nwant %s", got, want)
	}
}

func TestAnyKindAndFundAddsUpUnderItsOwnName(t *testing.T) {
	j, day := newJournal(t, "USD"), april.Last
	j.post(day, "topup", "bank", "cash", 50*money.Unit)
	j.post(day, "adjustment", "adjustments", "cash", 1*money.Unit)
	j.post(day, "hold", "cash", "held", 20*money.Unit)
	j.post(day, "charge", "credit", "revenue", 7*money.Unit)
	j.post(day, "chargeback", "debt", "bank", 2*money.Unit)
	j.post(day, "gift", "promotions", "vouchers", 5*money.Unit)
	j.post(day, "charge", "vouchers", "revenue", 3*money.Unit)
	j.want(j.closeThrough(day), "[]")
	s, err := j.books().Statement(t.Context(), j.cat.Advertisers["oak"], april)
	j.check(err)
	j.want(s.Funds, "[{cash 0.00 31.00} {held 0.00 20.00} {credit 0.00 -7.00} {debt 0.00 -2.00} {vouchers 0.00 2.00}]")
	j.want(s.Totals, "[{topup 50.00} {hold 0.00} {charge -10.00} {adjustment 1.00} {chargeback -2.00} {gift 5.00}]")
	j.want(s.Closing, "44.00")
	summary, err := j.books().Summary(t.Context(), april)
	j.check(err)
	j.want(summary.Figures, "[{spend 10.00} {cash_revenue 0.00} {bonus_spent 0.00} {credit_revenue 7.00} {vouchers_revenue 3.00} {unspent_prepayments 31.00} {unspent_bonus 0.00} "+
		"{credit_owed 7.00} {debt_owed 2.00} {held_balance 20.00} {vouchers_balance 2.00} {topup 50.00} {hold 0.00} {adjustment 1.00} {chargeback -2.00} {gift 5.00}]")
	j.want(j.export("sellers"), "[oak,,oak,10.00,0.00,3.00,7.00,10.00]")
}

func TestAnExportInWholeYenBalancesAndDoesNotDrift(t *testing.T) {
	j := newJournal(t, "JPY")
	for day := april.Last - 2; day <= april.Last; day++ {
		j.post(day, "charge", "cash", "revenue", 400_000)
		j.post(day, "charge", "bonus", "revenue", 400_000)
	}
	j.closeThrough(april.Last)
	j.want(strings.NewReplacer("2027-04-", "", ",JPY", "", "charge: ", "").Replace(fmt.Sprint(j.export("journal"))),
		"[28,28-charge,revenue,revenue,,1 28,28-charge,rounding,rounding,1, "+
			"29,29-charge,bonus,bonus,1, 29,29-charge,cash,cash,1, 29,29-charge,revenue,revenue,,1 29,29-charge,rounding,rounding,,1]")
	change, err := j.books().CloseMonth(t.Context(), april, false, "me", 0)
	j.check(err)
	m := change.ClosedMonths[0]
	j.want([]string{m.Journal, m.Rounding, m.Total}, "[1.20 -0.20 1]")
}

func TestAJournalThatWasAlteredIsFoundAndHoldsUpItsMonth(t *testing.T) {
	j := newJournal(t, "USD")
	j.post(april.Last-2, "topup", "bank", "cash", 50*money.Unit)
	j.want(j.closeThrough(april.Last-2), "[]")
	j.exec("UPDATE journal SET amount = amount * 2")
	j.want(j.closeThrough(april.Last-1), "[the journal no longer gives the balances that 2027-04-28 closed with]")
	j.post(april.Last, "charge", "cash", "revenue", money.Unit)
	j.exec("DELETE FROM journal WHERE account = 'revenue'")
	j.want(j.closeThrough(april.Last), "[the entries of the kind charge have debits of 1.00 and credits of 0.00]")

	_, err := j.books().CloseMonth(t.Context(), april, false, "me", 0)
	j.want(err != nil && strings.Contains(err.Error(), "the checks of 2027-04-29 found"), "true")
	change, err := j.books().CloseMonth(t.Context(), april, true, "me", 0)
	j.check(err)
	j.want(change.ClosedMonths[0].Total, "1.00")
}
