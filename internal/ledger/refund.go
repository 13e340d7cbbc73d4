package ledger

import (
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/money"
	"github.com/permille/permille/internal/state"
)

// ClickRef names the click that a refund takes back.
type ClickRef struct {
	Advertiser string `json:"advertiser,omitempty"`
	Campaign   string `json:"campaign"`
	ID         string `json:"id"`
	Visitor    string `json:"visitor,omitempty"` // chooses among clicks that share the id
	Exact      bool   `json:"exact,omitempty"`   // an empty Visitor means the click that has none
}

// refund takes a click back, once, and returns what it had cost. cause is the Seq of what asked for it.
func (s *Stage) refund(n *namesakes, ref ClickRef, cause int64, author string) (amount money.Micros, found bool) {
	c, found := s.visitorsClick(n, ref.Campaign, ref.Visitor)
	if !found || ref.Visitor == "" && !ref.Exact {
		if c, found = s.usualClick(n, ref.Campaign); !found {
			return 0, false
		}
	}
	if c.fact.Reason == event.Refunded {
		return c.fact.Refund, true
	}
	paid := paymentOf(c.fact.Amounts)
	c.fact.Correction = cause
	refunded := c.fact
	refunded.Amounts = event.Amounts{Refund: c.fact.Refund + paid.sum().total()} // a revision may have given it back already
	if refunded.Refuse(event.Refunded); c.fact.Status.Valid() {
		s.overrule(&refunded, event.Refunded)
	}
	s.output.Corrections = append(s.output.Corrections, c.fact.Cancel(), refunded)
	s.payBack(&c.fact, paid, entry{kind: Refund, ref: ref.ID, author: author})
	n.charged = n.charged && c.fact.Status != event.Billed
	s.saveClick(n, c.isFirst, &refunded)
	return refunded.Refund, true
}

// payBack returns money to the funds that paid for a fact, and frees its day's budgets.
func (s *Stage) payBack(f *event.Fact, paid payment, e entry) {
	if paid == (payment{}) {
		return
	}
	s.postTakings() // the journal never shows a refund before its charge
	t := s.openTill(s.step.Catalog.Campaigns[f.Text[event.Campaign]], f.Time, nil)
	e.day = t.levels[0].day.day
	s.postSpend(e, t.campaign, s.unspend(&t, f, paid))
	s.expire(t.payer)
}

// overrule refuses a touch that the visitor stage has passed.
func (s *Stage) overrule(f *event.Fact, reason event.Reason) {
	f.Refuse(reason)
	f.Marks |= event.Passed
	s.withdraw(f)
}

// withdraw has a touch lose its credit.
func (s *Stage) withdraw(f *event.Fact) {
	if f.Type == event.Click || s.step.Catalog.CreditsViews {
		s.output.Withdrawn = append(s.output.Withdrawn, *f)
	}
}

// refundEvent takes back the click that a refund event names, or waits for that click to arrive.
func (s *Stage) refundEvent(f *event.Fact) {
	ref := ClickRef{Advertiser: f.Text[event.Advertiser], Campaign: f.Text[event.Campaign], ID: f.Text[event.Ref], Visitor: f.Visitor()}
	n := s.namesakes(ref.Advertiser, ref.ID, s.clicksKey(ref.Advertiser, ref.ID))
	if _, found := s.refund(&n, ref, f.Seq, ""); !found {
		s.awaitRefund(&n, ref.Campaign)
	}
}

func (s *Stage) awaitRefund(n *namesakes, campaign string) {
	n.awaited = true
	s.use(n.advertiser)
	s.saveHeader(n)
	s.store.Put(n.keyIn(state.EarlyRefunds, campaign, ""), []byte{1})
}

// takeEarlyRefund uses up the refund that awaits a click in a campaign, if one does.
func (s *Stage) takeEarlyRefund(n *namesakes, campaign string) bool {
	key := n.keyIn(state.EarlyRefunds, campaign, "")
	if stored := s.store.Get(key); stored == nil || stored[0] == 0 {
		return false
	}
	s.store.Put(key, []byte{0})
	return true
}
