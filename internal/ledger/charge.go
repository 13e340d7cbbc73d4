package ledger

import (
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/money"
)

// charge bills a valid click or impression, and returns what was paid.
func (s *Stage) charge(f *event.Fact) payment {
	if f.Pricing == event.NoPricing {
		f.Refuse(event.UnknownCampaign)
		return payment{}
	}
	if !f.Pricing.Pays(f.Type) || f.Price == 0 {
		return payment{}
	}
	t := s.tillFor(f, s.levels[:0])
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
	if amount == room {
		s.noteLimits(&t, room, due)
	}
	if room == 0 {
		f.Refuse(limit)
	}
	if amount == 0 { // with room, the whole price was carried forward
		return payment{}
	}

	paid := t.split(amount)
	if campaign.day.campaign == nil {
		campaign.day.campaign = t.campaign
		s.takings = append(s.takings, campaign.day)
	}
	campaign.day.takings.add(s.spend(&t, f, paid))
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
		day.campaign, day.takings = nil, movement{}
	}
	s.takings = s.takings[:0]
}
