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
	Spent     int64 `json:"spent"`     // less refunds; an account's includes its sub-accounts'
	Moved     bool  `json:"moved"`     // money has moved under it
	Used      bool  `json:"used"`      // money has moved, or a click or a ref is remembered
}

// Total is all the money held.
func (b Balance) Total() money.Micros { return money.Micros(b.Cash + b.Bonus) }

// Query asks for balances by id. The accounts and campaigns must exist.
type Query struct {
	Accounts  []string
	Campaigns []string
	LevelsAt  int64 // if not 0, also give their Levels, with those of the days that hold this instant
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

// Level is how an account or a campaign stands, for the auction to know what is left.
type Level struct {
	ID       string
	Campaign bool
	Daily    bool // Spent is of one Day, and there are no Funds
	Day      calendar.Day
	Spent    money.Micros
	Funds    money.Micros // an account's that are not earmarked; a campaign's that are
}

func (b *book) currentLevel() Level {
	if b.id.table == state.Campaigns {
		return Level{ID: b.id.name, Campaign: true, Spent: b.spent, Funds: b.funds.earmarked.total()}
	}
	return Level{ID: b.id.name, Spent: b.spent, Funds: b.funds.free.total()}
}

func (d *daybook) currentLevel() Level {
	return Level{ID: d.id.name, Campaign: d.id.table == state.CampaignDays, Daily: true, Day: d.day, Spent: d.spent}
}

// Standing answers a Query.
type Standing struct {
	Before    []int64 // by partition: it reflects exactly the postings whose Seq is under Before[Seq % len(Before)]
	Accounts  map[string]Balance
	Campaigns map[string]Balance
	Levels    []Level
}

// Read answers a query and changes nothing. next is the Seq that the next step will have.
func (s *Stage) Read(cat *catalog.Catalog, next int64, query Query) Standing {
	s.begin(Step{Catalog: cat})
	standing := Standing{Before: []int64{next}, Accounts: map[string]Balance{}, Campaigns: map[string]Balance{}}
	for _, id := range query.Accounts {
		standing.Accounts[id] = s.balance(id)
		if a := cat.Advertisers[id]; query.LevelsAt != 0 {
			standing.Levels = append(standing.Levels, s.accountBook(id).level(), s.accountDay(a, cat.Zone(a).Day(query.LevelsAt)).level())
		}
	}
	for _, id := range query.Campaigns {
		c := cat.Campaigns[id]
		standing.Campaigns[id] = s.campaignBook(c).balance()
		if day := cat.Zone(cat.Advertisers[c.Advertiser]).Day(query.LevelsAt); query.LevelsAt != 0 {
			standing.Levels = append(standing.Levels, s.campaignBook(c).level(), s.campaignDay(c, day).level())
		}
	}
	return standing
}

func (s *Stage) balance(account string) Balance { return s.accountBook(account).balance() }

func (b *book) balance() Balance {
	sum := b.funds.sum()
	return Balance{int64(sum.Cash), int64(sum.Bonus), int64(b.funds.earmarked.total()), int64(b.spent), b.moved != 0, b.written}
}
