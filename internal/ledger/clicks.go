package ledger

import (
	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/state"
	"github.com/permille/permille/internal/wire"
)

// reportedFields are the texts that reports group by. A refund's rows must repeat them to cancel
// the click in every breakdown; the other texts stay in the click's first row.
var reportedFields = event.SetOf(event.Advertiser, event.Campaign, event.Item, event.Creative, event.Keyword, event.Query,
	event.App, event.Channel, event.Placement, event.Geo, event.OS, event.Rule)

// click is what the ledger remembers of a valid click, so that it can take it back.
type click struct {
	fact    event.Fact
	isFirst bool // of its namesakes
}

func appendClick(buf []byte, f *event.Fact) []byte {
	buf = f.Append(buf, reportedFields|event.SetOf(f.VisitorField))
	origin := *f.Origin
	origin.File = ""
	buf = wire.AppendInt(origin.Append(buf), f.Seq)
	buf = wire.AppendInt(buf, int(f.Reason))
	for _, amount := range f.All() {
		buf = wire.AppendInt(buf, *amount)
	}
	return buf
}

func readClick(id string, data []byte) (c click) {
	r, f := wire.NewReader(data), &c.fact
	f.Read(r)
	f.Text[event.ID], f.Origin = id, &event.Origin{}
	f.Origin.Read(r)
	f.Seq = r.Int()
	f.Refuse(event.Reason(r.Int()))
	amounts := f.All()
	wire.ReadInts(r, amounts[:]...)
	paymentOf(f.Amounts).bill(f)
	return c
}

// namesakes are an advertiser's valid clicks with one id. There is nearly always one, so the first is
// stored with the header, and each other under its campaign and visitor.
type namesakes struct {
	advertiser, id string
	key            state.Key

	charged bool   // one of them has a charge standing
	awaited bool   // a refund has come before its click
	first   []byte // encoded
}

func (s *Stage) clicksKey(advertiser, id string) state.Key {
	return state.NewKey(state.Clicks, Shard(s.step.Catalog, advertiser), advertiser, id)
}

func (s *Stage) namesakes(advertiser, id string, key state.Key) namesakes {
	n := namesakes{advertiser: advertiser, id: id, key: key}
	if stored := s.store.Get(n.key); stored != nil {
		r := wire.NewReader(stored)
		n.charged, n.awaited = r.Bool(), r.Bool()
		n.first = append(n.first, r.Rest()...)
	}
	return n
}

func (n *namesakes) keyIn(table state.Table, campaign, visitor string) state.Key {
	return state.NewKey(table, n.key.Shard(), n.advertiser, n.id, campaign, visitor)
}

func (s *Stage) saveHeader(n *namesakes) {
	s.scratch = append(wire.AppendBool(wire.AppendBool(s.scratch[:0], n.charged), n.awaited), n.first...)
	s.store.Put(n.key, s.scratch)
}

// saveClick stores one of the namesakes, and their header.
func (s *Stage) saveClick(n *namesakes, isFirst bool, f *event.Fact) {
	if s.encoded = appendClick(s.encoded[:0], f); isFirst {
		n.first = s.encoded
	} else {
		s.store.Put(n.keyIn(state.LaterClicks, f.Text[event.Campaign], f.Visitor()), s.encoded)
	}
	s.saveHeader(n)
}

// visitorsClick returns the namesake with a campaign and a visitor.
func (s *Stage) visitorsClick(n *namesakes, campaign, visitor string) (c click, found bool) {
	if len(n.first) == 0 {
		return c, false
	}
	if c = readClick(n.id, n.first); c.fact.Text[event.Campaign] == campaign && c.fact.Visitor() == visitor {
		c.isFirst = true
		return c, true
	}
	if stored := s.store.Get(n.keyIn(state.LaterClicks, campaign, visitor)); stored != nil {
		return readClick(n.id, stored), true
	}
	return c, false
}

// usualClick returns the namesake in a campaign that a refund means if it does not say whose: the first
// that was charged or refunded, else the first. A refund leaves that choice as it is, so its repeat does nothing.
func (s *Stage) usualClick(n *namesakes, campaign string) (click, bool) {
	if stored := s.store.Get(n.keyIn(state.UsualClicks, campaign, "")); stored != nil {
		return s.visitorsClick(n, campaign, string(stored[1:]))
	} else if len(n.first) == 0 {
		return click{}, false
	}
	c := readClick(n.id, n.first)
	c.isFirst = true
	return c, c.fact.Text[event.Campaign] == campaign
}

func settled(f *event.Fact) bool { return f.Status == event.Billed || f.Reason == event.Refunded }

// billClick charges for a valid click, unless the advertiser has paid for its id or a refund awaits it.
func (s *Stage) billClick(f *event.Fact, key state.Key) {
	n, campaign := s.namesakes(f.Text[event.Advertiser], f.Text[event.ID], key), f.Text[event.Campaign]
	switch {
	case n.charged:
		s.overrule(f, event.RepeatedID)
		return
	case n.awaited && s.takeEarlyRefund(&n, campaign):
		s.overrule(f, event.Refunded)
	default:
		s.charge(f)
	}
	if n.charged = f.Status == event.Billed; !n.charged {
		s.use(n.advertiser)
	}
	s.rememberClick(&n, len(n.first) == 0, f)
}

// rememberClick is saveClick for a click that may now be the usual one of its campaign.
func (s *Stage) rememberClick(n *namesakes, isFirst bool, f *event.Fact) {
	if campaign := f.Text[event.Campaign]; !isFirst {
		if usual, found := s.usualClick(n, campaign); !found || settled(f) && !settled(&usual.fact) {
			s.store.Put(n.keyIn(state.UsualClicks, campaign, ""), append([]byte{0}, f.Visitor()...))
		}
	}
	s.saveClick(n, isFirst, f)
}

// repeatsToken reports whether a token that names no visitor has been used for such an event, and marks it.
// The visitor stage cannot tell, since each sender may name another visitor.
func (s *Stage) repeatsToken(f *event.Fact) bool {
	shard := Shard(s.step.Catalog, f.Text[event.Advertiser])
	key := state.NewKey(state.UnboundTokens, shard, f.Type.String(), f.Text[event.ID]).In(uint32(calendar.UTCDay(f.Served)))
	if s.store.Get(key) != nil {
		return true
	}
	s.store.Put(key, []byte{1})
	return false
}
