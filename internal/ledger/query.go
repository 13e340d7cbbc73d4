package ledger

import (
	"slices"

	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/money"
	"github.com/permille/permille/internal/state"
)

// Balance is the standing of an account or a campaign. The amounts are micros.
type Balance struct {
	Cash      int64 `json:"cash"`      // with what is earmarked
	Bonus     int64 `json:"bonus"`     // likewise
	Earmarked int64 `json:"earmarked"` // of both funds
	Spent     int64 `json:"spent"`     // less refunds, and with booked slots; an account's includes its sub-accounts'
	Moved     bool  `json:"moved"`     // money has moved under it
	Used      bool  `json:"used"`      // money has moved, or a click or a ref is remembered

	Credit     int64 `json:"credit,omitempty"` // that it has used
	Debt       int64 `json:"debt,omitempty"`
	Held       int64 `json:"held,omitempty"`
	Expiring   int64 `json:"expiring,omitempty"`    // of its bonus
	NextExpiry int64 `json:"next_expiry,omitempty"` // when the first of that does
	Closed     bool  `json:"closed,omitempty"`

	ForActivities int64 `json:"for_activities,omitempty"` // of what is earmarked; only a Read gives it
}

// Total is its cash and bonus, less what it has to repay.
func (b Balance) Total() money.Micros { return money.Micros(b.Cash + b.Bonus - b.Credit - b.Debt) }

// Available is all that an account's campaigns can spend between them.
func (b Balance) Available(creditLimit money.Micros) money.Micros {
	if b.Closed || b.Debt > 0 {
		return 0
	}
	return Spendable(money.Micros(b.Cash+b.Bonus), money.Micros(b.Credit), creditLimit)
}

// Query asks for balances by id. The accounts and campaigns must exist.
type Query struct {
	Accounts  []string
	Campaigns []string
	LevelsAt  int64 // if not 0, also give their Levels and those of their activities and groups, as of this instant

	NoticesAfter map[state.Shard]int64 // also give the first of these shards' notices with later numbers
}

// QueryFor returns the query whose answer says whether some locks hold.
func QueryFor(locks ...catalog.Lock) (query Query) {
	for _, lock := range locks {
		if query.Accounts = append(query.Accounts, lock.Accounts...); lock.Campaign != "" {
			query.Campaigns = append(query.Campaigns, lock.Campaign)
		}
	}
	return query
}

// Holds reports whether a lock forbids its change.
func (s Standing) Holds(lock catalog.Lock) bool {
	return s.Campaigns[lock.Campaign].Moved || slices.ContainsFunc(lock.Accounts, func(id string) bool {
		return s.Accounts[id].Moved || lock.Tree && s.Accounts[id].Used
	})
}

// Period is the time that a budget counts.
type Period uint8

// The periods.
const (
	Total Period = iota
	Daily
	Monthly
)

func (p Period) String() string { return [...]string{"total", "daily", "monthly"}[p] }

// Level is how a book stands, for the auction to know what is left. Only a Total one has more than Spent.
type Level struct {
	Of     catalog.SpenderID
	Period Period
	Frozen bool         // an account that is closed or in debt
	Day    calendar.Day // the first of the period
	Spent  Amount
	Funds  Amount // an account's that are not earmarked; a campaign's or an activity's that are
	Credit Amount // that an account has used
}

func (b *book) currentLevel() Level {
	return Level{Of: b.SpenderID, Spent: Amount(b.spent), Funds: Amount(b.pot().total()), Credit: Amount(b.credit), Frozen: b.frozen()}
}

// Standing answers a Query.
type Standing struct {
	Before    []int64 // by partition: it reflects exactly the postings whose Seq is under Before[Seq % len(Before)]
	Accounts  map[string]Balance
	Campaigns map[string]Balance
	Levels    []Level
	Notices   []Notice
}

// Read answers a query and changes nothing. next is the Seq that the next step will have.
func (s *Stage) Read(cat *catalog.Catalog, next int64, query Query) Standing {
	s.begin(Step{Catalog: cat})
	standing := Standing{Before: []int64{next}, Accounts: map[string]Balance{}, Campaigns: map[string]Balance{}, Notices: s.notices(query.NoticesAfter)}
	for _, id := range query.Accounts {
		balance := s.accountBook(id).balance()
		for spender := range cat.Advertisers[id].Spenders() {
			if standing.Levels = s.appendLevels(standing.Levels, spender, query.LevelsAt); spender.Tier == catalog.ActivityTier {
				balance.ForActivities += int64(s.book(spender).pot().total())
			}
		}
		standing.Accounts[id] = balance
	}
	for _, id := range query.Campaigns {
		standing.Campaigns[id] = s.campaignBook(cat.Campaigns[id]).balance()
		for spender := range cat.Campaigns[id].Spenders() {
			standing.Levels = s.appendLevels(standing.Levels, spender, query.LevelsAt)
		}
	}
	return standing
}

func (s *Stage) appendLevels(levels []Level, of catalog.Spender, at int64) []Level {
	if at == 0 {
		return levels
	}
	t := s.join(till{}, s.book(of), at)
	for _, l := range append(t.levels, t.months...) {
		levels = append(levels, l.day.level())
	}
	return append(levels, t.levels[0].book.level())
}

func (b *book) balance() Balance {
	sum := b.funds.sum()
	balance := Balance{
		Cash: int64(sum.Cash), Bonus: int64(sum.Bonus), Earmarked: int64(b.funds.earmarked.total()), Spent: int64(b.spent), Moved: b.moved != 0, Used: b.written,
		Credit: int64(b.credit), Debt: int64(b.debt), Held: int64(b.held), Closed: b.closed != 0,
	}
	for _, l := range slices.Backward(b.lots) {
		balance.Expiring, balance.NextExpiry = balance.Expiring+int64(l.amount), l.expires
	}
	return balance
}
