package ledger

import (
	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/money"
	"github.com/permille/permille/internal/state"
	"github.com/permille/permille/internal/wire"
)

// wallet is money by fund.
type wallet catalog.Funds

func (w wallet) total() money.Micros { return w.Cash + w.Bonus }

func (w wallet) plus(other wallet) wallet { return wallet{w.Cash + other.Cash, w.Bonus + other.Bonus} }

func (w wallet) negated() wallet { return wallet{-w.Cash, -w.Bonus} }

// split divides up to amount between the funds, in proportion to what they hold.
func (w wallet) split(amount money.Micros) wallet {
	if amount = min(amount, w.total()); amount <= 0 {
		return wallet{}
	}
	bonus := min(amount, amount.Share(w.Bonus, max(w.total(), w.Bonus))) // cash is negative only as a debt
	return wallet{Cash: amount - bonus, Bonus: bonus}
}

// payment is money by where it lies: in the account's free funds, or earmarked for a campaign.
type payment struct{ free, earmarked wallet }

func (p payment) sum() wallet { return p.free.plus(p.earmarked) }

func (p payment) plus(other payment) payment {
	return payment{p.free.plus(other.free), p.earmarked.plus(other.earmarked)}
}

func (p payment) negated() payment { return payment{p.free.negated(), p.earmarked.negated()} }

func (p *payment) amounts() [4]*money.Micros {
	return [...]*money.Micros{&p.free.Cash, &p.free.Bonus, &p.earmarked.Cash, &p.earmarked.Bonus}
}

// book is the running figures of an account or a campaign.
type book struct {
	page
	funds  payment      // a campaign has only earmarked ones, which its payer's book counts too
	spent  money.Micros // less refunds; an account's includes its sub-accounts'
	paidIn money.Micros // into the whole tree, less withdrawals; kept by the top account
	moved  money.Micros // 1 once money has moved under it

	// Thousandths of a millionth that cpm prices left over, in what was due and in what was cut.
	dueCarry, cutCarry money.Micros
}

func (b *book) amounts() []*money.Micros {
	funds := b.funds.amounts()
	return append(funds[:], &b.spent, &b.paidIn, &b.dueCarry, &b.cutCarry, &b.moved)
}

// daybook is what an account or a campaign spent on one of its days.
type daybook struct {
	page
	spent money.Micros

	// A campaign's charges in this step, which go into the journal as one entry.
	campaign *catalog.Campaign
	day      calendar.Day
	takings  payment
}

// page is the stored part of a book.
type page struct {
	id      bookID
	key     state.Key
	values  []*money.Micros
	level   func() Level
	written bool
	changed bool
}

type bookID struct {
	table state.Table
	name  string
	day   calendar.Day
}

// books keeps the books in use open, and writes the changed ones to the store after each step.
type books struct {
	version  int64
	open     map[bookID]*book
	openDays map[bookID]*daybook
	changed  []*page
}

// maxOpenBooks bounds the memory that open books take.
const maxOpenBooks = 1 << 17

// trim closes all books if there are too many, or if the catalog that placed them in shards has changed.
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
		s.wanted = append(s.wanted, p.key)
	}
	s.store.Prefetch(s.wanted)
	for _, p := range s.books.changed {
		s.scratch = s.scratch[:0]
		for _, value := range p.values {
			s.scratch = wire.AppendInt(s.scratch, *value)
		}
		s.store.Put(p.key, s.scratch)
		p.changed, s.output.Levels = false, append(s.output.Levels, p.level())
	}
	s.books.changed = s.books.changed[:0]
}

func (s *Stage) load(id bookID, owner string, values []*money.Micros) page {
	key := state.NewKey(id.table, Shard(s.step.Catalog, owner), id.name).In(uint32(id.day))
	stored := s.store.Get(key)
	wire.ReadInts(wire.NewReader(stored), values...)
	return page{id: id, key: key, values: values, written: stored != nil}
}

func (s *Stage) book(id bookID, owner string) *book {
	b := s.books.open[id]
	if b == nil {
		b = &book{}
		b.page = s.load(id, owner, b.amounts())
		b.level = b.currentLevel
		s.books.open[id] = b
	}
	return b
}

func (s *Stage) daybook(id bookID, owner string) *daybook {
	d := s.books.openDays[id]
	if d == nil {
		d = &daybook{day: id.day}
		d.page = s.load(id, owner, []*money.Micros{&d.spent})
		d.level = d.currentLevel
		s.books.openDays[id] = d
	}
	return d
}

// The books are named by the catalog's strings: an event's would keep its whole batch in memory.

func (s *Stage) accountBook(id string) *book {
	return s.book(bookID{table: state.Accounts, name: id}, id)
}

func (s *Stage) campaignBook(c *catalog.Campaign) *book {
	return s.book(bookID{table: state.Campaigns, name: c.ID}, c.Advertiser)
}

func (s *Stage) accountDay(a *catalog.Advertiser, day calendar.Day) *daybook {
	return s.daybook(bookID{state.AccountDays, a.ID, day}, a.ID)
}

func (s *Stage) campaignDay(c *catalog.Campaign, day calendar.Day) *daybook {
	return s.daybook(bookID{state.CampaignDays, c.ID, day}, c.Advertiser)
}
