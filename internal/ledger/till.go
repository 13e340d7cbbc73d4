package ledger

import (
	"iter"

	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/money"
)

// level is a book with one of its days or months, and the budget for that time.
type level struct {
	book   *book
	day    *daybook
	budget catalog.Budget
}

// till is every book that a campaign's charge at one time touches.
type till struct {
	campaign *catalog.Campaign
	payer    *book
	activity *book   // if its earmarked money can pay
	levels   []level // the campaign's, the accounts' above it, and then any group's and activity's
	months   []level // of those that have a monthly budget
}

// openTill returns the books of a campaign and the accounts above it. They never change once money has moved.
func (s *Stage) openTill(campaign *catalog.Campaign, at int64, room []level) till {
	cat := s.step.Catalog
	t := till{campaign: campaign, levels: room}
	for advertiser := range cat.Lineage(campaign.Advertiser) {
		zone := cat.Zone(advertiser)
		day := zone.Day(at)
		if len(t.levels) == 0 {
			own := s.campaignBook(campaign)
			t.levels = append(t.levels, level{own, s.daybook(own, day), campaign.DailyBudgetAt(zone, at)})
		}
		account := s.accountBook(advertiser.ID)
		t.levels = append(t.levels, level{account, s.daybook(account, day), advertiser.DailyBudget})
		if t.payer == nil && !advertiser.SpendsParentFunds {
			t.payer = account
		}
	}
	if t.levels[0].book.special {
		for _, l := range t.levels {
			t.months = s.appendMonth(t.months, l)
		}
	}
	if len(t.payer.lots) > 0 {
		s.expire(t.payer)
	}
	return t
}

func (s *Stage) appendMonth(months []level, l level) []level {
	if l.book.Monthly == (catalog.Budget{}) {
		return months
	}
	return append(months, level{l.book, s.monthbook(l.book, l.day.day), l.book.Monthly})
}

// join adds a group's or an activity's book to a till.
func (s *Stage) join(t till, b *book, at int64) till {
	l := level{b, s.daybook(b, s.dayAt(b.Advertiser, at)), b.Daily}
	t.levels, t.months = append(t.levels, l), s.appendMonth(t.months, l)
	return t
}

// tillFor returns the till that is to pay for a fact, with the group and the activity that its ad is now in.
func (s *Stage) tillFor(f *event.Fact, room []level) till {
	t := s.openTill(s.step.Catalog.Campaigns[f.Text[event.Campaign]], f.Time, room)
	if own := t.levels[0].book; own.special {
		if group := t.campaign.GroupOf(f.Text[event.Item], f.Text[event.Creative]); group != nil && group.Budgeted() {
			t = s.join(t, s.book(t.campaign.GroupSpender(group)), f.Time)
		}
		if own.activity != nil {
			if t = s.join(t, own.activity, f.Time); own.activity.Advertiser == t.payer.Name {
				t.activity = own.activity
			}
		}
	}
	return t
}

func (t *till) earmarked() wallet {
	if t.activity != nil {
		return t.levels[0].book.funds.earmarked.plus(t.activity.funds.earmarked)
	}
	return t.levels[0].book.funds.earmarked
}

// funds returns all that can pay.
func (t *till) funds() money.Micros {
	if t.payer.frozen() {
		return 0
	}
	return Spendable(t.payer.funds.free.total(), t.payer.credit, t.payer.creditLimit) + t.earmarked().total()
}

// room returns the most that can be charged, and the first limit that leaves no more than that.
func (t *till) room() (money.Micros, event.Reason) {
	funds := t.funds()
	daily, monthly, total := funds, funds, funds
	for _, l := range t.levels {
		daily, total = min(daily, l.budget.Left(l.day.spent)), min(total, l.book.Total.Left(l.book.spent))
	}
	for _, l := range t.months {
		monthly = min(monthly, l.budget.Left(l.day.spent))
	}
	switch room := min(daily, monthly, total); room {
	case funds:
		return room, event.NoFunds
	case daily:
		return room, event.DailyBudget
	case monthly:
		return room, event.MonthlyBudget
	default:
		return room, event.TotalBudget
	}
}

// limit is one of a till's budgets.
type limit struct {
	of     *book
	period Period
	day    calendar.Day // the first of that period
	budget catalog.Budget
	left   money.Micros
}

// limits yields the budgets that room looks at, for a caller that must say which of them it was.
func (t *till) limits() iter.Seq[limit] {
	return func(yield func(limit) bool) {
		for _, l := range t.levels {
			if !yield(limit{l.book, Daily, l.day.day, l.budget, l.budget.Left(l.day.spent)}) ||
				!yield(limit{l.book, Total, 0, l.book.Total, l.book.Total.Left(l.book.spent)}) {
				return
			}
		}
		for _, l := range t.months {
			if !yield(limit{l.book, Monthly, l.day.day, l.budget, l.budget.Left(l.day.spent)}) {
				return
			}
		}
	}
}

// split says which funds pay an amount that there is room for. Credit comes last, and counts as free cash.
func (t *till) split(amount money.Micros) payment {
	paid := payment{earmarked: t.levels[0].book.funds.earmarked.split(amount)}
	if t.activity != nil {
		paid.earmarked = paid.earmarked.plus(t.activity.funds.earmarked.split(amount - paid.earmarked.total()))
	}
	amount -= paid.earmarked.total()
	paid.free = t.payer.funds.free.split(amount)
	paid.free.Cash = amount - paid.free.Bonus
	return paid
}

// holds reports whether each fund has its part of a payment.
func (t *till) holds(p payment) bool {
	return p.free.upTo(t.payer.funds.free) == p.free && p.earmarked.upTo(t.earmarked()) == p.earmarked
}

// count counts an amount against every budget. A negative one frees them.
func (s *Stage) count(t *till, amount money.Micros) {
	for _, l := range t.levels { // the payer is among them
		s.books.move(l.book)
		s.books.change(&l.day.page)
		l.book.spent += amount
		l.day.spent += amount
	}
	for _, l := range t.months {
		s.books.change(&l.day.page)
		l.day.spent += amount
	}
}

// spend takes a fact's payment out of its funds, and counts it against every budget.
func (s *Stage) spend(t *till, f *event.Fact, p payment) movement {
	s.count(t, p.sum().total())
	if campaign := t.levels[0].book; campaign.special || len(t.payer.lots) > 0 {
		s.drawTraced(t, f, p)
	} else {
		campaign.funds.earmarked = campaign.funds.earmarked.plus(p.earmarked.negated())
	}
	return t.payer.shift(p.negated(), Credit)
}

// unspend gives back all or part of what a fact paid, to the funds and budgets that it was taken from. The till is openTill's.
func (s *Stage) unspend(t *till, f *event.Fact, p payment) movement {
	s.count(t, -p.sum().total())
	s.earmark(t.levels[0].book, s.retrace(t, f, p))
	return t.payer.shift(p, Credit)
}
