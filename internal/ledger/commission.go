package ledger

import (
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/state"
)

// billCommission brings what a campaign has paid for an order line to what it now owes, which is the fact's Price.
// Only the difference moves. The fact states the line's whole charge, and a correction cancels the one before.
func (s *Stage) billCommission(f *event.Fact) {
	advertiser := f.Text[event.Advertiser]
	key := state.NewKey(state.Commissions, Shard(s.step.Catalog, advertiser), advertiser, f.Text[event.ID], f.Text[event.To], f.Text[event.OrderLine])
	var old click
	if stored := s.store.Get(key); stored != nil {
		old = readClick(f.Text[event.ID], stored)
	}
	owed, owedBefore, paid := f.Price, old.fact.Price, old.paid
	if owedBefore > 0 {
		if old.fact.Visitor() != f.Visitor() || old.fact.Text[event.Campaign] != f.Text[event.Campaign] {
			f.Refuse(event.RepeatedID) // an advertiser never has two charges standing for one line
			return
		}
		old.fact.Text[event.To], old.fact.Text[event.OrderLine] = f.Text[event.To], f.Text[event.OrderLine]
		s.output.Corrections = append(s.output.Corrections, old.fact.Cancel())
	}

	if excess := paid.sum().total() - owed; excess > 0 {
		back := payment{free: paid.free.split(excess)}
		back.earmarked = paid.earmarked.split(excess - back.free.total())
		s.payBack(f, back, f.Text[event.ID], "")
		paid, f.Refund = paid.plus(back.negated()), excess
	} else if owed > owedBefore {
		f.Price = owed - owedBefore
		paid, f.Price = paid.plus(s.charge(f)), owed
	}
	sum := paid.sum()
	if f.Cash, f.Bonus, f.Overdelivery = sum.Cash, sum.Bonus, owed-sum.total(); sum.total() > 0 {
		f.Status, f.Reason = event.Billed, event.NoReason
	} else if owed > 0 && f.Reason == event.NoReason {
		f.Refuse(old.fact.Reason)
	}
	s.use(advertiser)
	s.encoded = appendClick(s.encoded[:0], f, paid)
	s.store.Put(key, s.encoded)
}
