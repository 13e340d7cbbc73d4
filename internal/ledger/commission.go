package ledger

import (
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/state"
	"github.com/permille/permille/internal/wire"
)

// lineKey is the key of a commission's order line.
func (s *Stage) lineKey(table state.Table, f *event.Fact) state.Key {
	advertiser := f.Text[event.Advertiser]
	return state.NewKey(table, Shard(s.step.Catalog, advertiser), advertiser, f.Text[event.ID], f.Text[event.To], f.Text[event.OrderLine])
}

// billCommission brings what a campaign has paid for an order line to what it now owes, which is the fact's Price.
// Only the difference moves. The fact states the line's whole charge, and a correction cancels the one before.
func (s *Stage) billCommission(f *event.Fact) {
	advertiser := f.Text[event.Advertiser]
	key := s.lineKey(state.Commissions, f)
	var old click
	if stored := s.store.Get(key); stored != nil {
		old = readClick(f.Text[event.ID], stored)
	}
	owed, owedBefore, paid := f.Price, old.fact.Price, paymentOf(old.fact.Amounts)
	if owedBefore > 0 {
		if old.fact.Visitor() != f.Visitor() || old.fact.Text[event.Campaign] != f.Text[event.Campaign] {
			f.Refuse(event.RepeatedID) // an advertiser never has two charges standing for one line
			return
		}
		old.fact.Text[event.To], old.fact.Text[event.OrderLine] = f.Text[event.To], f.Text[event.OrderLine]
		s.output.Corrections = append(s.output.Corrections, old.fact.Cancel())
	}

	// Credit that comes back is paid from the funds that paid before, so that moving it there and back leaves no trace.
	reversed := state.NewKey(state.ReversedCommissions, key.Shard(), string(key[:]), f.Text[event.Campaign])
	var back payment
	amounts := back.amounts()
	if excess := paid.sum().total() - owed; excess > 0 {
		back.free = paid.free.split(excess)
		back.earmarked = paid.earmarked.split(excess - back.free.total())
		s.payBack(f, back, entry{kind: Reversal, ref: f.Text[event.ID]})
		paid, s.encoded = paid.plus(back.negated()), s.encoded[:0]
		for _, amount := range amounts {
			s.encoded = wire.AppendInt(s.encoded, *amount)
		}
		s.store.Put(reversed, s.encoded)
	} else if owed > owedBefore {
		if wire.ReadInts(wire.NewReader(s.store.Get(reversed)), amounts[:]...); back.sum().total() == owed-owedBefore {
			paid = paid.plus(s.retake(f, owed-owedBefore, back, entry{kind: Charge, ref: f.Text[event.ID]}))
		} else {
			f.Price = owed - owedBefore
			paid, f.Price = paid.plus(s.charge(f)), owed
		}
	}
	paid.bill(f)
	if f.Overdelivery = owed - paid.sum().total(); owed > 0 && f.Status == event.Counted {
		f.Refuse(old.fact.Reason)
	}
	s.use(advertiser)
	s.encoded = appendClick(s.encoded[:0], f)
	s.store.Put(key, s.encoded)
}
