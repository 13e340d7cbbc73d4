package books

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/big"
	"slices"

	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/money"
	"github.com/permille/permille/internal/table"
)

// Export is a table about all the accounts in a period.
type Export struct {
	Columns []table.Column
	Rows    func(b *Books, ctx context.Context, days calendar.Days, write func([]string) error) error
}

// Exports has each by its name.
var Exports = map[string]Export{
	"balances": {append(table.Texts("account", "fund"), table.Of(table.Money, "opening", "credits", "debits", "closing")...), (*Books).exportBalances},
	"sellers":  {append(table.Texts("seller", "name", "payer"), table.Of(table.Money, "spend", "bonus", "prepaid", "on_credit", "payable")...), (*Books).exportSellers},
	"journal":  {slices.Concat(table.Texts("date", "entry", "account", "description"), table.Of(table.Money, "debit", "credit"), table.Texts("currency")), (*Books).exportJournal},
}

// exportBalances is the snapshot of each account.
func (b *Books) exportBalances(ctx context.Context, days calendar.Days, write func([]string) error) error {
	var account, fund string
	var opening, credits, debits money.Micros
	query := fmt.Sprintf(`SELECT advertiser, account, %s AS opening, %s AS credits, %s AS debits
		FROM (SELECT *, %s AS earlier FROM journal WHERE %s AND %s) GROUP BY advertiser, account HAVING opening <> 0 OR credits <> 0 OR debits <> 0 ORDER BY advertiser, account`,
		sumOf("if(earlier, amount, 0)"), sumOf("if(earlier OR amount < 0, 0, amount)"), sumOf("if(earlier OR amount > 0, 0, 0 - amount)"),
		b.through(days.First-1), inAFund, b.through(days.Last))
	return b.view.Each(ctx, query, nil, []any{&account, &fund, &opening, &credits, &debits}, func() error {
		return write([]string{account, fund, opening.String(), credits.String(), debits.String(), (opening + credits - debits).String()})
	})
}

// sellerSpend is a seller's spend by what paid for it.
type sellerSpend struct {
	payer                  string
	bonus, prepaid, credit money.Micros
	paidBefore             money.Micros // without bonus
}

// exportSellers rounds each seller's running total, so what is taken from its payouts never strays from the journal.
func (b *Books) exportSellers(ctx context.Context, days calendar.Days, write func([]string) error) error {
	sellers := map[string]*sellerSpend{}
	var payer, campaign, fund string
	var before, amount money.Micros
	earlier := b.through(days.First - 1)
	query := fmt.Sprintf("SELECT advertiser, campaign, account, %s, %s FROM journal WHERE %s AND %s AND %s GROUP BY advertiser, campaign, account",
		sumOf("if("+earlier+", 0 - amount, 0)"), sumOf("if("+earlier+", 0, 0 - amount)"), inAFund, isSpend, b.through(days.Last))
	err := b.view.Each(ctx, query, nil, []any{&payer, &campaign, &fund, &before, &amount}, func() error {
		id := b.sellerOf(campaign, payer)
		s := cmp.Or(sellers[id], &sellerSpend{payer: payer})
		switch sellers[id] = s; {
		case isBonus(fund):
			s.bonus += amount
		case fund == "credit":
			s.credit, s.paidBefore = s.credit+amount, s.paidBefore+before
		default:
			s.prepaid, s.paidBefore = s.prepaid+amount, s.paidBefore+before
		}
		return nil
	})
	currency := b.currency()
	for _, id := range slices.Sorted(maps.Keys(sellers)) {
		if s := sellers[id]; err == nil && (s.bonus != 0 || s.prepaid != 0 || s.credit != 0) {
			payable := currency.Round(s.paidBefore+s.prepaid+s.credit) - currency.Round(s.paidBefore)
			seller := cmp.Or(b.cat.Advertisers[id], &catalog.Advertiser{}) // the view may be newer than the catalog
			err = write([]string{
				id, seller.Name, s.payer, (s.bonus + s.prepaid + s.credit).String(), s.bonus.String(), s.prepaid.String(), s.credit.String(), currency.Format(payable),
			})
		}
	}
	return err
}

// exportJournal writes one entry for each day and kind, in the currency's smallest unit. It rounds running totals, so no account drifts,
// and a day's entries are the same in every export.
func (b *Books) exportJournal(ctx context.Context, days calendar.Days, write func([]string) error) error {
	if len(b.cat.ClosedDays) == 0 {
		return fault.New(fault.NotAllowed, "only closed days are exported, and none has been closed yet")
	} else if !b.isClosed(days.Last) {
		return fault.New(fault.NotAllowed, "only closed days are exported, and the last is %s", b.closed.Last)
	}
	type entry struct {
		day  calendar.Day
		kind string
	}
	var next, open entry
	var account string
	var sum *big.Int
	currency, totals, left := b.currency(), map[[2]string]*big.Int{}, new(big.Int)
	post := func(account string, amount *big.Int) error {
		if amount.Sign() == 0 || open.day < days.First {
			return nil
		}
		debit, credit := "", currency.FormatSum(new(big.Int).Abs(amount))
		if amount.Sign() < 0 {
			debit, credit = credit, debit
		}
		left.Sub(left, amount)
		code := cmp.Or(b.cat.Settings.Finance.AccountCodes[account], account)
		return write([]string{open.day.String(), open.day.String() + "-" + open.kind, code, open.kind + ": " + account, debit, credit, string(currency)})
	}
	query := "SELECT booked, kind, account, sum(amount) FROM " + b.upTo(days) + " GROUP BY booked, kind, account ORDER BY booked, kind, account"
	err := b.view.Each(ctx, query, nil, []any{&next.day, &next.kind, &account, &sum}, func() error {
		if next != open {
			if err := post(catalog.RoundingAccount, new(big.Int).Set(left)); err != nil {
				return err
			}
			open = next
		}
		key := [2]string{next.kind, account}
		before := cmp.Or(totals[key], new(big.Int))
		totals[key] = new(big.Int).Add(before, sum)
		rounded := currency.RoundSum(totals[key])
		return post(account, rounded.Sub(rounded, currency.RoundSum(before)))
	})
	if err != nil {
		return err
	}
	return post(catalog.RoundingAccount, new(big.Int).Set(left))
}
