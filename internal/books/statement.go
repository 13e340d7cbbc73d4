package books

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/ledger"
	"github.com/permille/permille/internal/money"
)

var kindOrder = []string{"opening", "topup", "transfer", "hold", "release", "charge", "refund", "reversal", "adjustment", "chargeback", "expiry", "withdrawal"}

// inOrder compares names by their places in a list. Any others follow, by name.
func inOrder(order []string) func(a, b string) int {
	place := func(name string) uint { return uint(slices.Index(order, name)) } // -1 is the largest
	return func(a, b string) int { return cmp.Or(cmp.Compare(place(a), place(b)), cmp.Compare(a, b)) }
}

// Statement returns what moved in an account's funds on some days.
func (b *Books) Statement(ctx context.Context, account *catalog.Advertiser, days calendar.Days) (*client.Statement, error) {
	s := &client.Statement{
		Account: account.ID, Name: account.Name, Period: days.String(), Currency: string(b.currency()), Closed: b.isClosed(days.Last),
		Totals: []client.NamedAmount{},
	}
	opening, err := b.balances(ctx, account.ID, days.First-1)
	if err != nil {
		return nil, err
	}
	closing, totals := maps.Clone(opening), map[string]money.Micros{}
	s.Lines, err = b.lines(ctx, account.ID, days, func(kind, fund string, amount money.Micros) {
		closing[fund] += amount
		totals[kind] += amount
	})
	var before, after money.Micros
	for _, fund := range slices.SortedFunc(maps.Keys(closing), inOrder(catalog.FundAccounts)) {
		s.Funds = append(s.Funds, client.StatementFund{Fund: fund, Opening: opening[fund].String(), Closing: closing[fund].String()})
		before, after = before+opening[fund], after+closing[fund]
	}
	for _, kind := range slices.SortedFunc(maps.Keys(totals), inOrder(kindOrder)) {
		s.Totals = append(s.Totals, client.NamedAmount{Name: kind, Amount: totals[kind].String()})
	}
	s.Opening, s.Closing = before.String(), after.String()
	return s, err
}

// balances returns an account's cash, and its other funds that are not empty, at the end of a day.
func (b *Books) balances(ctx context.Context, account string, day calendar.Day) (map[string]money.Micros, error) {
	balances := map[string]money.Micros{string(ledger.Cash): 0}
	var fund string
	var amount money.Micros
	query := fmt.Sprintf("SELECT account, %s AS total FROM journal WHERE advertiser = ? AND %s AND %s GROUP BY account HAVING total <> 0", sumOf("amount"), inAFund, b.through(day))
	return balances, b.view.Each(ctx, query, []any{account}, []any{&fund, &amount}, func() error { balances[fund] = amount; return nil })
}

// lines joins each campaign's spend that is booked on its own days, and keeps what came late apart by day. Every other entry has its own lines.
func (b *Books) lines(ctx context.Context, account string, days calendar.Days, count func(kind, fund string, amount money.Micros)) ([]client.StatementLine, error) {
	lines := []client.StatementLine{}
	var line client.StatementLine
	var date, own calendar.Day
	var amount money.Micros
	query := fmt.Sprintf(`SELECT kind, campaign, account, if(%[1]s AND booked = day, %[6]d, booked) AS dated, if(booked = day, %[6]d, day) AS own,
			min(if(%[1]s, '', ref)), %[2]s AS total
		FROM %[3]s WHERE advertiser = ? AND booked >= %[4]d AND %[5]s
		GROUP BY kind, campaign, account, dated, own, if(%[1]s, 0, entry) HAVING total <> 0 ORDER BY dated, own, if(%[1]s, 0, min(entry)), campaign, account`,
		isSpend, sumOf("amount"), b.upTo(days), days.First, inAFund, noDay)
	err := b.view.Each(ctx, query, []any{account}, []any{&line.Kind, &line.Campaign, &line.Fund, &date, &own, &line.Ref, &amount}, func() error {
		line.Date, line.For, line.Amount = spellDay(date), spellDay(own), amount.String()
		lines = append(lines, line)
		count(line.Kind, line.Fund, amount)
		return nil
	})
	byKind := inOrder(kindOrder)
	slices.SortStableFunc(lines, func(a, b client.StatementLine) int { return byKind(a.Kind, b.Kind) })
	return lines, err
}

// noDay sorts before every day.
const noDay = -1 << 30

func spellDay(day calendar.Day) string {
	if day == noDay {
		return ""
	}
	return day.String()
}
