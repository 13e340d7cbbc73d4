package ledger

import (
	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/money"
	"github.com/permille/permille/internal/state"
	"github.com/permille/permille/internal/wire"
)

// book is the running figures of an account, a campaign, a group or an activity.
type book struct {
	page
	funds  payment      // a campaign or an activity has only earmarked ones, which its payer's book counts too
	spent  money.Micros // less refunds, and with booked slots; an account's includes its sub-accounts'
	paidIn money.Micros // into the whole tree, less withdrawals; kept by the top account
	moved  money.Micros // 1 once money has moved under it

	// Thousandths of a millionth that cpm prices left over, in what was due and in what was cut.
	dueCarry, cutCarry money.Micros

	credit, debt money.Micros // what an account has to repay
	closed, low  money.Micros // 1 while it is closed, and while it has less than its low_balance
	held         money.Micros // for slots that have not passed: of an account's money, or of a campaign's spent
	lots         []lot        // an account's, the first to expire first

	// The rest is from the catalog.
	creditLimit money.Micros
	special     bool // a campaign with an activity, a group's budget, or a monthly one at any level
	activity    *book
	catalog.Spender
}

func (b *book) amounts() []*money.Micros {
	funds := b.funds.amounts()
	return append(funds[:], &b.spent, &b.paidIn, &b.dueCarry, &b.cutCarry, &b.moved, &b.credit, &b.debt, &b.closed, &b.low, &b.held)
}

// daybook is what was spent on one of a book's days, or in one of its months.
type daybook struct {
	page
	spent money.Micros

	// A campaign's charges in this step, which go into the journal as one entry.
	campaign *catalog.Campaign
	day      calendar.Day
	takings  movement
}

// page is the stored part of a book.
type page struct {
	key     state.Key // none for a month, which is added up from its days
	values  []*money.Micros
	account *book // if it is an account's
	level   func() Level
	written bool
	changed bool
}

type bookID struct {
	table state.Table
	name  string
	day   calendar.Day
}

// The tables by tier.
var (
	bookTables = [...]state.Table{state.Accounts, state.Campaigns, state.Groups, state.Activities}
	dayTables  = [...]state.Table{state.AccountDays, state.CampaignDays, state.GroupDays, state.ActivityDays}
)

// books keeps the books in use open, and writes the changed ones to the store after each step.
type books struct {
	version  int64
	open     map[bookID]*book
	openDays map[bookID]*daybook
	changed  []*page
}

// maxOpenBooks bounds the memory that open books take.
const maxOpenBooks = 1 << 17

// trim closes all books if there are too many, or if the catalog that they were opened under has changed.
func (b *books) trim(cat *catalog.Catalog) {
	if b.open == nil || b.version != cat.Version || len(b.open)+len(b.openDays) > maxOpenBooks {
		b.version, b.open, b.openDays = cat.Version, map[bookID]*book{}, map[bookID]*daybook{}
	}
}

// change marks a page as about to be changed.
func (b *books) change(p *page) {
	if !p.changed {
		p.changed, p.written = true, true
		b.changed = append(b.changed, p)
	}
}

// move marks a book as about to be changed by a movement of money.
func (b *books) move(moved *book) {
	b.change(&moved.page)
	moved.moved = 1
}

// use notes that something is kept in the shard of an advertiser's tree, which it can then not leave.
func (s *Stage) use(id string) {
	for advertiser := range s.step.Catalog.Lineage(id) {
		if account := s.accountBook(advertiser.ID); !account.written {
			s.books.change(&account.page)
		}
	}
}

func (s *Stage) saveBooks() {
	s.wanted = s.wanted[:0]
	for _, p := range s.books.changed {
		if !p.key.IsZero() {
			s.wanted = append(s.wanted, p.key)
		}
	}
	s.store.Prefetch(s.wanted)
	horizon := calendar.UTCDay(s.step.Time) + 2 // a booking's later days would push today out of the auction's memory
	for _, p := range s.books.changed {
		if !p.key.IsZero() {
			s.save(p)
		}
		if level := p.level(); level.Day <= horizon {
			s.output.Levels = append(s.output.Levels, level)
		}
		p.changed = false
	}
	s.books.changed = s.books.changed[:0]
}

func (s *Stage) save(p *page) {
	if p.account != nil && (p.account.low != 0 || len(s.step.Catalog.Webhooks) > 0) {
		s.noteBalance(p.account)
	}
	s.scratch = s.scratch[:0]
	for _, value := range p.values {
		s.scratch = wire.AppendInt(s.scratch, *value)
	}
	if p.account != nil {
		s.scratch = appendLots(s.scratch, p.account.lots)
	}
	s.store.Put(p.key, s.scratch)
}

// load reads a page, and returns what is stored after its values.
func (s *Stage) load(id bookID, owner string, values []*money.Micros) (page, []byte) {
	key := state.NewKey(id.table, Shard(s.step.Catalog, owner), id.name).In(uint32(id.day))
	stored := s.store.Get(key)
	r := wire.NewReader(stored)
	wire.ReadInts(r, values...)
	return page{key: key, values: values, written: stored != nil}, r.Rest()
}

// The books are named by the catalog's strings: an event's would keep its whole batch in memory.

func (s *Stage) book(of catalog.Spender) *book {
	cat, id := s.step.Catalog, bookID{table: bookTables[of.Tier], name: of.Name}
	if b := s.books.open[id]; b != nil {
		return b
	}
	b := &book{Spender: of}
	var rest []byte
	b.page, rest = s.load(id, of.Advertiser, b.amounts())
	b.level, s.books.open[id] = b.currentLevel, b
	switch of.Tier {
	case catalog.AccountTier:
		b.account, b.lots, b.creditLimit = b, readLots(rest), cat.Advertisers[of.Name].CreditLimit
		if b.low != 0 && !s.isLow(b) { // its credit_limit or its low_balance has changed
			b.low = 0
		}
	case catalog.CampaignTier:
		campaign := cat.Campaigns[of.Name]
		if activity, in := cat.ActivityOf(campaign); in {
			b.activity = s.book(activity)
		}
		b.special = b.activity != nil || of.Monthly != catalog.Budget{} || campaign.BudgetsGroups()
		for advertiser := range cat.Lineage(of.Advertiser) {
			b.special = b.special || advertiser.MonthlyBudget != catalog.Budget{}
		}
	}
	return b
}

func (s *Stage) accountBook(id string) *book {
	if b := s.books.open[bookID{table: state.Accounts, name: id}]; b != nil {
		return b
	}
	return s.book(s.step.Catalog.Advertisers[id].Spender())
}

func (s *Stage) campaignBook(c *catalog.Campaign) *book {
	if b := s.books.open[bookID{table: state.Campaigns, name: c.ID}]; b != nil {
		return b
	}
	return s.book(c.Spender())
}

func (s *Stage) daybook(of *book, day calendar.Day) *daybook {
	id := bookID{dayTables[of.Tier], of.Name, day}
	d := s.books.openDays[id]
	if d == nil {
		d = &daybook{day: day}
		d.page, _ = s.load(id, of.Advertiser, []*money.Micros{&d.spent})
		d.level = func() Level { return Level{Of: of.SpenderID, Period: Daily, Day: day, Spent: Amount(d.spent)} }
		s.books.openDays[id] = d
	}
	return d
}

// monthbook adds up the month that holds a day. So a monthly budget counts the whole month, whenever it was set,
// and costs the books that have none nothing.
func (s *Stage) monthbook(of *book, day calendar.Day) *daybook {
	first, next := day.Month()
	id := bookID{bookTables[of.Tier], of.Name, first}
	m := s.books.openDays[id]
	if m == nil {
		m = &daybook{day: first}
		for day := first; day < next; day++ {
			var spent money.Micros
			if dayID := (bookID{dayTables[of.Tier], of.Name, day}); s.books.openDays[dayID] != nil {
				spent = s.books.openDays[dayID].spent
			} else {
				s.load(dayID, of.Advertiser, []*money.Micros{&spent})
			}
			m.spent += spent
		}
		m.level = func() Level { return Level{Of: of.SpenderID, Period: Monthly, Day: first, Spent: Amount(m.spent)} }
		s.books.openDays[id] = m
	}
	return m
}

// dayAt returns an advertiser's day at an instant.
func (s *Stage) dayAt(advertiser string, at int64) calendar.Day {
	return s.step.Catalog.Zone(s.step.Catalog.Advertisers[advertiser]).Day(at)
}
