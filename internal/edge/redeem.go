package edge

import (
	"cmp"

	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/token"
)

// Redeem is Stamp for a click or an impression that came with a token, which gives its id, visitor, ad and price.
func (s *Stamper) Redeem(cat *catalog.Catalog, e *event.Event, sealed string) error {
	bid, err := token.Open(cat, sealed)
	if err != nil {
		return err
	}
	for field, text := range bid.Text {
		e.Text[field] = cmp.Or(text, e.Text[field])
	}
	e.Served, e.Price, e.Unbound = bid.Served, bid.Price, bid.Visitor() == ""
	if err := s.Stamp(cat, e); err != nil {
		return err
	}
	if e.Pricing != bid.Pricing { // the campaign's has changed since, but the ad was sold on these terms
		if e.Pricing, e.Price = bid.Pricing, bid.Price; bid.Pricing == event.CPS {
			e.Price = 0 // its commission is no longer known
		}
	}
	if bid.Barred == event.Blocked && e.Text[event.IP] == "" || bid.Barred == event.Bot && e.Text[event.UserAgent] == "" { // only the auction knew
		e.Barred = cmp.Or(e.Barred, bid.Barred)
	}
	if e.Barred != event.NoReason { // a scanner that opens a link first must not use up the shopper's click
		e.Text[event.ID] += "-" + e.Barred.String()
	}
	return nil
}
