package books

import (
	"context"
	"fmt"
	"math/big"
	"slices"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/ledger"
	"github.com/permille/permille/internal/money"
)

// figures are sums by name, in the order in which they were first named.
type figures struct {
	names []string
	sums  map[string]*big.Int
}

func (f *figures) add(name string, amount *big.Int) {
	if f.sums[name] == nil {
		f.names, f.sums[name] = append(f.names, name), new(big.Int)
	}
	f.sums[name].Add(f.sums[name], amount)
}

func newFigures(always ...string) *figures {
	f := &figures{sums: map[string]*big.Int{}}
	for _, name := range always {
		f.add(name, new(big.Int))
	}
	return f
}

func (f *figures) list() (list []client.NamedAmount) {
	for _, name := range f.names {
		list = append(list, client.NamedAmount{Name: name, Amount: money.FormatSum(f.sums[name])})
	}
	return list
}

// Summary returns a period's spend by what paid for it, and what advertisers hold and owe at its end.
func (b *Books) Summary(ctx context.Context, days calendar.Days) (*client.FinanceSummary, error) {
	spent, moved := newFigures("spend", "cash_revenue", "bonus_spent"), newFigures()
	held := newFigures("unspent_prepayments", "unspent_bonus", "credit_owed")
	var kind, fund string
	var isSpent bool
	var change, balance *big.Int
	query := fmt.Sprintf("SELECT kind, account, %s AS spent, sum(if(%s, 0, amount)), sum(amount) FROM journal WHERE %s AND %s GROUP BY kind, account ORDER BY account, kind",
		isSpend, b.through(days.First-1), inAFund, b.through(days.Last))
	err := b.view.Each(ctx, query, nil, []any{&kind, &fund, &isSpent, &change, &balance}, func() error {
		paidBy, holding := fund+"_revenue", fund+"_balance"
		switch {
		case isCash(fund):
			paidBy, holding = "cash_revenue", "unspent_prepayments"
		case isBonus(fund):
			paidBy, holding = "bonus_spent", "unspent_bonus"
		case fund == "credit":
			holding, balance = "credit_owed", balance.Neg(balance)
		case fund == "debt": // nothing is paid from it, but a refund of cash may repay it
			paidBy, holding, balance = "cash_revenue", "debt_owed", balance.Neg(balance)
		}
		switch held.add(holding, balance); {
		case change.Sign() == 0:
		case isSpent:
			spent.add("spend", change.Neg(change))
			spent.add(paidBy, change)
		case kind != string(ledger.Transfer):
			moved.add(kind, change)
		}
		return nil
	})
	slices.SortFunc(moved.names, inOrder(kindOrder))
	return &client.FinanceSummary{
		Period: days.String(), Currency: string(b.currency()), Closed: b.isClosed(days.Last), Figures: slices.Concat(spent.list(), held.list(), moved.list()),
	}, err
}
