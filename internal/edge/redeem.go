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
	if e.Pricing != bid.Pricing { // the campaign's has changed since, so the price is in another unit
		e.Price = 0
	}
	if e.Text[event.IP] == "" && e.Text[event.UserAgent] == "" { // only the auction knew the shopper
		e.Barred = cmp.Or(e.Barred, bid.Barred)
	}
	if e.Barred != event.NoReason { // a scanner that opens a link first must not use up the shopper's click
		e.Text[event.ID] += "-" + e.Barred.String()
	}
	return nil
}
