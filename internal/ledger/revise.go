package ledger

import (
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/money"
)

// revise moves the money that follows from a revision, and completes its fact.
func (s *Stage) revise(f *event.Fact) {
	r, campaign := f.Revision, f.Text[event.Campaign]
	if f.Type != event.Click {
		s.rebill(f)
		return
	}
	n := s.namesakes(f.Text[event.Advertiser], f.Text[event.ID], s.clicksKey(f.Text[event.Advertiser], f.Text[event.ID]))
	c, known := s.visitorsClick(&n, campaign, f.Visitor())
	switch gains := f.Status.Valid() && !r.From.Status.Valid(); {
	case known && c.fact.Reason == event.Refunded && r.From.Reason != event.Refunded: // someone's refund came first, and is final
		f.Void = true
		s.withdraw(f)
		return
	case !known && !gains:
		return
	case r.From.Reason == event.Refunded: // a run had let the click meet its early refund
		s.awaitRefund(&n, campaign)
	case gains && n.charged:
		s.overrule(f, event.RepeatedID)
	case gains && n.awaited && s.takeEarlyRefund(&n, campaign):
		s.overrule(f, event.Refunded)
	}
	s.rebill(f)
	if r.From.Status == event.Billed || f.Status == event.Billed {
		n.charged = f.Status == event.Billed
	}
	s.use(n.advertiser)
	s.rememberClick(&n, c.isFirst || len(n.first) == 0, f)
}

// rebill gives back what a fact paid if it is no longer valid, and charges it if it now is.
func (s *Stage) rebill(f *event.Fact) {
	r := f.Revision
	from, restores := r.From, r.Kind == event.Restore
	if from.Status.Valid() == f.Status.Valid() {
		f.Amounts = from.Amounts
		return
	}
	f.Amounts = event.Amounts{Refund: from.Refund}
	e := entry{kind: Refund, ref: f.Text[event.ID], author: r.Label()}
	switch paid := paymentOf(from.Amounts); {
	case from.Status.Valid():
		if restores && r.To.Refund == from.Refund { // the charge was the run's, and is to leave no trace in reports
			e.kind = Reversal
		} else {
			f.Refund += paid.sum().total()
		}
		s.payBack(f, paid, e)
	case from.Refund > 0: // it never pays more than it was given back
		f.Refund -= s.retake(f, from.Refund, paymentOf(r.To.Amounts), e).sum().total()
		f.Overdelivery += r.To.Overdelivery
	case restores:
		f.Overdelivery = r.To.Overdelivery
	default:
		s.charge(f)
	}
}

// retake charges an amount that was once given back, as far as there is room. It takes it from the funds that had paid, if they hold it.
func (s *Stage) retake(f *event.Fact, due money.Micros, paid payment, e entry) payment {
	t := s.tillFor(f, nil)
	s.revive(f)
	defer s.expire(t.payer)
	room, limit := t.room()
	if amount := min(due, room); paid.sum().total() != amount || !t.holds(paid) {
		paid = t.split(amount)
	}
	if room <= due {
		s.noteLimits(&t, room, due)
	}
	if f.Overdelivery = due - paid.sum().total(); f.Overdelivery == due {
		f.Refuse(limit)
		return paid
	}
	e.day = t.levels[0].day.day
	s.postSpend(e, t.campaign, s.spend(&t, f, paid))
	paid.bill(f)
	return paid
}
