package ledger

import (
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/money"
)

// Balance is the standing of an account or a campaign. The amounts are micros.
type Balance struct {
	Cash      int64 `json:"cash"`      // with what is earmarked
	Bonus     int64 `json:"bonus"`     // likewise
	Earmarked int64 `json:"earmarked"` // of both funds
	Spent     int64 `json:"spent"`     // less refunds; an account's includes its sub-accounts'
	Moved     bool  `json:"moved"`     // money has moved under it
}

// Total is all the money held.
func (b Balance) Total() money.Micros { return money.Micros(b.Cash + b.Bonus) }

// Query asks for balances by id. The accounts and campaigns must exist.
type Query struct {
	Accounts  []string
	Campaigns []string
}

// Standing answers a Query.
type Standing struct {
	Before    int64 // it reflects exactly the postings with a lower Seq
	Accounts  map[string]Balance
	Campaigns map[string]Balance
}

// Read answers a query and changes nothing. next is the Seq that the next step will have.
func (s *Stage) Read(cat *catalog.Catalog, next int64, query Query) Standing {
	s.begin(Step{Catalog: cat})
	standing := Standing{Before: next, Accounts: map[string]Balance{}, Campaigns: map[string]Balance{}}
	for _, id := range query.Accounts {
		standing.Accounts[id] = s.balance(id)
	}
	for _, id := range query.Campaigns {
		standing.Campaigns[id] = s.campaignBook(cat.Campaigns[id]).balance()
	}
	return standing
}

func (s *Stage) balance(account string) Balance { return s.accountBook(account).balance() }

func (b *book) balance() Balance {
	sum := b.funds.sum()
	return Balance{int64(sum.Cash), int64(sum.Bonus), int64(b.funds.earmarked.total()), int64(b.spent), b.written}
}
