package ledger

import (
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/money"
)

// ClickRef names the click that a refund takes back.
type ClickRef struct {
	Advertiser string `json:"advertiser,omitempty"`
	Campaign   string `json:"campaign"`
	ID         string `json:"id"`
	Visitor    string `json:"visitor,omitempty"` // chooses among clicks that share the id
	Seq        int64  `json:"seq,omitempty"`     // likewise, when the caller has found the very click
}

// find returns the click in the campaign that fits ref best: the one it names, else the first that was
// ever charged, else the first. A refund does not change that choice, so its repeat finds the same click.
func (s *Stage) find(n *namesakes, ref ClickRef) (best click, index int) {
	index, bestFit := -1, 0
	for i := range n.count {
		c, fit := s.loadClick(n, i), 1
		switch {
		case c.fact.Text[event.Campaign] != ref.Campaign:
			continue
		case c.fact.Seq == ref.Seq || ref.Visitor != "" && c.fact.Visitor() == ref.Visitor:
			return c, i
		case c.paid != payment{}:
			fit++
		}
		if fit > bestFit {
			best, index, bestFit = c, i, fit
		}
	}
	return best, index
}

// refund takes a click back, once, and returns what it had cost. cause is the Seq of what asked for it.
func (s *Stage) refund(n *namesakes, ref ClickRef, cause int64, author string) (amount money.Micros, found bool) {
	c, index := s.find(n, ref)
	if index < 0 {
		return 0, false
	}
	amount = c.paid.sum().total()
	if c.fact.Reason == event.Refunded {
		return amount, true
	}
	c.fact.Correction = cause
	refunded := event.Fact{Event: c.fact.Event, Seq: c.fact.Seq, Correction: cause, Refund: amount}
	refunded.Refuse(event.Refunded)
	s.output.Corrections = append(s.output.Corrections, c.fact.Cancel(), refunded)

	if amount > 0 {
		s.postTakings() // the journal never shows a refund before its charge
		t := s.openTill(s.step.Catalog.Campaigns[ref.Campaign], c.fact.Time, nil)
		s.spend(&t, c.paid.negated())
		s.postSpend(entry{kind: Refund, day: t.levels[0].day.day, ref: ref.ID, author: author}, t.campaign, c.paid.negated())
		n.charged = false
	}
	s.saveClick(n, index, &refunded, c.paid)
	return amount, true
}

// refundEvent takes back the click that a refund event names, or waits for that click to arrive.
func (s *Stage) refundEvent(f *event.Fact) {
	ref := ClickRef{Advertiser: f.Text[event.Advertiser], Campaign: f.Text[event.Campaign], ID: f.Text[event.Ref], Visitor: f.Visitor()}
	n := s.namesakes(ref.Advertiser, ref.ID, s.clicksKey(ref.Advertiser, ref.ID))
	if _, found := s.refund(&n, ref, f.Seq, ""); found {
		return
	}
	if f.Pricing == event.NoPricing {
		f.Refuse(event.UnknownCampaign)
		return
	}
	n.awaited = true
	s.saveHeader(&n)
	s.store.Put(n.awaitedKey(ref.Campaign), []byte{1})
}
