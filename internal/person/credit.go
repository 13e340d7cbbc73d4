package person

import (
	"bytes"
	"slices"

	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/money"
	"github.com/permille/permille/internal/state"
	"github.com/permille/permille/internal/wire"
)

// share is a touch's part of an order line, under the models in its kind.
type share struct {
	touch      entry
	kind       event.CreditKind
	value      money.Micros
	conversion int64 // in millionths
	returned   money.Micros
}

// maxShares bounds what is stated of one order line. Under the linear model, earlier touches get nothing.
const maxShares = 140

func sameLine(a, b *entry) bool {
	return b.kind == orderLine && a.Text[event.ID] == b.Text[event.ID] && a.Text[event.Item] == b.Text[event.Item] && a.Text[event.OrderLine] == b.Text[event.OrderLine]
}

// settleOrder works out a line's shares again.
func (s *Stage) settleOrder(h *history, line *entry, p person) {
	var shares []share
	// An order that both a browser and the shop's server reported is the server's.
	if !line.void && (!line.origin.Public || !slices.ContainsFunc(p.entries, func(e *entry) bool { return sameLine(line, e) && !e.origin.Public && !e.void })) {
		shares = s.divide(line, s.touchesOf(line, p.with(s.stated(h, line))), p)
	}
	s.restate(h, line, shares)
}

func statedKey(h *history, line *entry) state.Key {
	sender := map[bool]string{true: "browser"}[line.origin.Public]
	return state.NewKey(state.StatedCredits, state.ShardOf(h.visitor), h.visitor, line.Text[event.ID], line.Text[event.Item], line.Text[event.OrderLine], sender)
}

func (s *Stage) stated(h *history, line *entry) []share {
	return readShares(bytes.Clone(s.store.Get(statedKey(h, line))))
}

// restate states a line's credit and commission, if they have changed.
func (s *Stage) restate(h *history, line *entry, shares []share) {
	key := statedKey(h, line)
	stated := s.store.Get(key)
	if s.scratch = appendShares(s.scratch[:0], shares); bytes.Equal(s.scratch, stated) || len(shares)+len(stated) == 0 {
		return
	}
	old := readShares(bytes.Clone(stated))
	s.store.Put(key, s.scratch)
	for i := range old {
		s.Derived = append(s.Derived, old[i].fact(line).Cancel())
	}
	for i := range shares {
		s.Derived = append(s.Derived, shares[i].fact(line))
	}

	was, now := commission(line, old), commission(line, shares)
	if was != nil && (now == nil || now.Text[event.Campaign] != was.Text[event.Campaign]) {
		was.Price = 0
		s.Commissions = append(s.Commissions, *was)
	}
	if now != nil && (was == nil || now.Text != was.Text || now.Price != was.Price) {
		s.Commissions = append(s.Commissions, *now)
	}
}

// with returns the person's entries, and the touches of some shares that have since been dropped for their age.
func (p person) with(shares []share) []*entry {
	entries := slices.Clip(p.entries)
	for i := range shares {
		touch := &shares[i].touch
		dropped := slices.ContainsFunc(p.histories, func(h *history) bool { return h.visitor == touch.visitor && touch.Time <= h.dropped[touch.kind] })
		if at, present := slices.BinarySearchFunc(entries, touch, compare); dropped && !present {
			entries = slices.Insert(entries, at, touch)
		}
	}
	return entries
}

// touchesOf returns the touches that share an order line, earliest first. Clicks come before views,
// and among each, those on the line's own item before the others.
func (s *Stage) touchesOf(line *entry, entries []*entry) []*entry {
	var tiers [4][]*entry
	seller := line.Text[event.Advertiser]
	for _, e := range entries {
		if e.kind != adClick && e.kind != adView || e.Time > line.Time {
			continue
		}
		advertiser, tier := e.Text[event.Advertiser], 0
		window, viewWindow := s.cat.Windows(advertiser)
		if e.kind == adView {
			window, tier = viewWindow, 2
		}
		halo := e.Text[event.Item] != line.Text[event.Item]
		if halo {
			tier++
		}
		if line.Time-e.Time <= int64(window) && (seller == "" && !halo || s.cat.Within(advertiser, seller)) {
			tiers[tier] = append(tiers[tier], e)
		}
	}
	for _, touches := range tiers {
		if touches != nil {
			return touches
		}
	}
	return nil
}

// divide shares a line under each model. Spare millionths go to the earliest touches.
func (s *Stage) divide(line *entry, touches []*entry, p person) []share {
	if touches == nil {
		return nil
	}
	var kind event.CreditKind
	for bit, holds := range [...]bool{touches[0].Text[event.Item] != line.Text[event.Item], touches[0].kind == adView, newToBrand(line, p)} {
		if holds {
			kind |= event.Halo << bit
		}
	}
	value, whole := line.Value-line.returned, int64(money.Unit)
	if line.undone { // it is no conversion, and its shares only say whose return it is
		whole = 0
	}
	last := share{*touches[len(touches)-1], kind | event.LastTouch, value, whole, line.returned}
	if len(touches) == 1 {
		last.kind |= event.FirstTouch | event.Linear
		return []share{last}
	}
	shares := []share{last, {*touches[0], kind | event.FirstTouch, value, whole, line.returned}}
	touches = touches[max(len(touches)-maxShares, 0):]
	for i, touch := range touches {
		part := func(amount int64) int64 { return (amount + int64(len(touches)-1-i)) / int64(len(touches)) }
		shares = append(shares, share{*touch, kind | event.Linear, money.Micros(part(int64(value))), part(whole), money.Micros(part(int64(line.returned)))})
	}
	return shares
}

const brandMemory = 365 * calendar.DayMillis

// newToBrand reports whether a person bought nothing of a line's brand in the year before.
// Where the brand of either line is not known, the seller stands for it.
func newToBrand(line *entry, p person) bool {
	return (line.brand != "" || line.Text[event.Advertiser] != "") && !slices.ContainsFunc(p.entries, func(e *entry) bool {
		if e.kind != orderLine || e.void || e.Time >= line.Time || e.Time < line.Time-brandMemory || e.Text[event.ID] == line.Text[event.ID] {
			return false
		} else if line.brand != "" && e.brand != "" {
			return e.brand == line.brand
		}
		return e.Text[event.Advertiser] != "" && e.Text[event.Advertiser] == line.Text[event.Advertiser]
	})
}

// fact gives a Credit the touch's texts, with the touch's id as its Ref and the item that was bought as its To.
func (sh *share) fact(line *entry) event.Fact {
	f := line.derive(event.Credit, &sh.touch)
	f.Text[event.Ref], f.Text[event.To], f.Text[event.OrderLine] = sh.touch.Text[event.ID], line.Text[event.Item], line.Text[event.OrderLine]
	f.Touched, f.Credit, f.Value, f.Quantity, f.Price = sh.touch.Time, sh.kind, sh.value, sh.conversion, sh.returned
	return f
}

// commission returns what the campaign of the last click owes for a line, as its Price, or nil if it pays for none.
func commission(line *entry, shares []share) *event.Fact {
	if len(shares) == 0 || shares[0].conversion == 0 || line.origin.Public || shares[0].touch.kind != adClick || !shares[0].touch.Pricing.Pays(event.Commission) {
		return nil
	}
	last := &shares[0]
	f := event.Fact{Event: last.fact(line).Event, Seq: line.seq}
	f.Type, f.Pricing, f.Price, f.Value, f.Quantity = event.Commission, last.touch.Pricing, last.touch.Price, 0, 0
	if f.Pricing == event.CPS {
		f.Price = money.Percent(last.touch.Price).Of(last.value)
	}
	return &f
}

func appendShares(buf []byte, shares []share) []byte {
	buf = wire.AppendInt(buf, len(shares))
	for i := range shares {
		sh := &shares[i]
		buf = wire.AppendBytes(wire.AppendInt(wire.AppendInt(wire.AppendInt(buf, int(sh.kind)), sh.value), sh.conversion), appendEntry(nil, &sh.touch))
		buf = wire.AppendInt(wire.AppendString(buf, sh.touch.visitor), sh.returned)
	}
	return buf
}

func readShares(data []byte) []share {
	r := wire.NewReader(data)
	shares := make([]share, r.Count())
	for i := range shares {
		sh := &shares[i]
		sh.kind, sh.value, sh.conversion = event.CreditKind(r.Int()), money.Micros(r.Int()), r.Int()
		sh.touch, sh.returned = readEntry(r.Bytes(), r.Text()), money.Micros(r.Int())
	}
	return shares
}
