package ledger

import (
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/money"
)

// level is a campaign, or an account above it, with the budgets that it sets.
type level struct {
	book         *book
	day          *daybook
	daily, total catalog.Budget
}

// till is every book that a campaign's charge at one time touches.
type till struct {
	campaign *catalog.Campaign
	payer    *book
	levels   []level // the campaign's first
}

func (s *Stage) openTill(campaign *catalog.Campaign, at int64, room []level) till {
	cat := s.step.Catalog
	t := till{campaign: campaign, levels: room}
	for advertiser := range cat.Lineage(campaign.Advertiser) {
		zone := cat.Zone(advertiser)
		day := zone.Day(at)
		if len(t.levels) == 0 {
			t.levels = append(t.levels, level{s.campaignBook(campaign), s.campaignDay(campaign, day), campaign.DailyBudgetAt(zone, at), campaign.TotalBudget})
		}
		account := s.accountBook(advertiser.ID)
		t.levels = append(t.levels, level{account, s.accountDay(advertiser, day), advertiser.DailyBudget, advertiser.TotalBudget})
		if t.payer == nil && !advertiser.SpendsParentFunds {
			t.payer = account
		}
	}
	return t
}

// room returns the most that can be charged, and the first limit that is used up if that is nothing.
func (t *till) room() (money.Micros, event.Reason) {
	funds := max(t.payer.funds.free.total(), 0) + t.levels[0].book.funds.earmarked.total()
	daily, total := funds, funds
	for _, l := range t.levels {
		daily, total = min(daily, l.daily.Left(l.day.spent)), min(total, l.total.Left(l.book.spent))
	}
	switch {
	case funds == 0:
		return 0, event.NoFunds
	case daily == 0:
		return 0, event.DailyBudget
	case total == 0:
		return 0, event.TotalBudget
	}
	return min(daily, total), event.NoReason
}

// split says which funds pay an amount that there is room for.
func (t *till) split(amount money.Micros) payment {
	paid := payment{earmarked: t.levels[0].book.funds.earmarked.split(amount)}
	paid.free = t.payer.funds.free.split(amount - paid.earmarked.total())
	return paid
}

// holds reports whether each fund has its part of a payment.
func (t *till) holds(p payment) bool {
	free, earmarked := t.payer.funds.free.plus(p.free.negated()), t.levels[0].book.funds.earmarked.plus(p.earmarked.negated())
	return min(free.Cash, free.Bonus, earmarked.Cash, earmarked.Bonus) >= 0
}

// bill says in a fact that it has paid this.
func (p payment) bill(f *event.Fact) {
	sum := p.sum()
	if f.Cash, f.Bonus, f.EarmarkedCash, f.EarmarkedBonus = sum.Cash, sum.Bonus, p.earmarked.Cash, p.earmarked.Bonus; sum.total() > 0 {
		f.Status, f.Reason = event.Billed, event.NoReason
	}
}

func paymentOf(a event.Amounts) payment {
	return payment{
		free:      wallet{Cash: a.Cash - a.EarmarkedCash, Bonus: a.Bonus - a.EarmarkedBonus},
		earmarked: wallet{Cash: a.EarmarkedCash, Bonus: a.EarmarkedBonus},
	}
}

// spend takes a payment out of its funds and counts it against every budget. A refund spends a negative one.
func (s *Stage) spend(t *till, p payment) {
	amount := p.sum().total()
	for _, l := range t.levels { // the payer is among them
		s.books.move(l.book)
		s.books.change(&l.day.page)
		l.book.spent += amount
		l.day.spent += amount
	}
	campaign := t.levels[0].book
	campaign.funds.earmarked = campaign.funds.earmarked.plus(p.earmarked.negated())
	t.payer.funds = t.payer.funds.plus(p.negated())
}

// charge bills a valid click or impression, and returns what was paid.
func (s *Stage) charge(f *event.Fact) payment {
	if f.Pricing == event.NoPricing {
		f.Refuse(event.UnknownCampaign)
		return payment{}
	}
	if !f.Pricing.Pays(f.Type) || f.Price == 0 {
		return payment{}
	}
	var levels [4]level
	t := s.openTill(s.step.Catalog.Campaigns[f.Text[event.Campaign]], f.Time, levels[:0])
	campaign := t.levels[0]

	due, cut := f.Price, money.Micros(0)
	if highest := t.campaign.HighestBid; highest > 0 && due > highest && f.Pricing != event.CPS {
		due, cut = highest, due-highest
	}
	if f.Pricing == event.CPM {
		if due%1000 != 0 || cut%1000 != 0 {
			s.books.change(&campaign.book.page)
		}
		due, cut = thousandth(due, &campaign.book.dueCarry), thousandth(cut, &campaign.book.cutCarry)
	}
	room, limit := t.room()
	amount := min(due, room)
	f.Overdelivery = cut + due - amount
	if amount == 0 {
		f.Refuse(limit) // no limit, and so Counted, if the whole price was carried forward
		return payment{}
	}

	paid := t.split(amount)
	s.spend(&t, paid)
	if campaign.day.takings == (payment{}) {
		campaign.day.campaign = t.campaign
		s.takings = append(s.takings, campaign.day)
	}
	campaign.day.takings = campaign.day.takings.plus(paid)
	paid.bill(f)
	return paid
}

// thousandth returns a thousandth of a price in whole millionths, and carries the rest forward.
func thousandth(price money.Micros, carry *money.Micros) money.Micros {
	price += *carry
	*carry = price % 1000
	return price / 1000
}

// postTakings writes one journal entry for each campaign and day that was charged since the last call.
func (s *Stage) postTakings() {
	for _, day := range s.takings {
		s.postSpend(entry{kind: Charge, day: day.day}, day.campaign, day.takings)
		day.takings = payment{}
	}
	s.takings = s.takings[:0]
}
