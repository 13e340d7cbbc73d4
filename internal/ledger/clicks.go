package ledger

import (
	"strconv"

	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/state"
	"github.com/permille/permille/internal/wire"
)

// reportedFields are the texts that reports group by. A refund's rows must repeat them to cancel
// the click in every breakdown; the other texts stay in the click's first row.
var reportedFields = event.SetOf(event.Advertiser, event.Campaign, event.Item, event.Creative, event.Keyword, event.Query,
	event.App, event.Channel, event.Placement, event.Geo, event.OS)

// click is what the ledger remembers of a valid click, so that it can take it back.
type click struct {
	fact event.Fact
	paid payment
}

func appendClick(buf []byte, f *event.Fact, paid payment) []byte {
	buf = f.Append(buf, reportedFields|event.SetOf(f.VisitorField))
	origin := *f.Origin
	origin.File = ""
	buf = wire.AppendInt(origin.Append(buf), f.Seq)
	buf = wire.AppendInt(wire.AppendInt(buf, int(f.Reason)), f.Overdelivery)
	for _, amount := range paid.amounts() {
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
	amounts := c.paid.amounts()
	wire.ReadInts(r, &f.Overdelivery)
	wire.ReadInts(r, amounts[:]...)
	if sum := c.paid.sum(); sum.total() > 0 && f.Reason != event.Refunded {
		f.Status, f.Cash, f.Bonus = event.Billed, sum.Cash, sum.Bonus
	}
	return c
}

// namesakes are an advertiser's valid clicks with one id. There is nearly always one, so the first is
// stored with the header, and each other under a key of its own.
type namesakes struct {
	advertiser, id string
	key            state.Key

	count   int
	charged bool   // one of them has a charge standing
	awaited bool   // a refund came before its click
	first   []byte // encoded
}

func (s *Stage) clicksKey(advertiser, id string) state.Key {
	return state.NewKey(state.Clicks, Shard(s.step.Catalog, advertiser), advertiser, id)
}

func (s *Stage) namesakes(advertiser, id string, key state.Key) namesakes {
	n := namesakes{advertiser: advertiser, id: id, key: key}
	if stored := s.store.Get(n.key); stored != nil {
		r := wire.NewReader(stored)
		n.count, n.charged, n.awaited = int(r.Int()), r.Bool(), r.Bool()
		n.first = append(n.first, r.Rest()...)
	}
	return n
}

func (n *namesakes) laterKey(index int) state.Key {
	return state.NewKey(state.Clicks, n.key.Shard(), n.advertiser, n.id, strconv.Itoa(index))
}

// awaitedKey marks that a refund awaits the click in a campaign.
func (n *namesakes) awaitedKey(campaign string) state.Key {
	return state.NewKey(state.EarlyRefunds, n.key.Shard(), n.advertiser, n.id, campaign)
}

func (n *namesakes) appendHeader(buf []byte) []byte {
	return wire.AppendBool(wire.AppendBool(wire.AppendInt(buf, n.count), n.charged), n.awaited)
}

func (s *Stage) saveHeader(n *namesakes) {
	s.scratch = append(n.appendHeader(s.scratch[:0]), n.first...)
	s.store.Put(n.key, s.scratch)
}

// saveClick stores one of the namesakes, and their header.
func (s *Stage) saveClick(n *namesakes, index int, f *event.Fact, paid payment) {
	if index == 0 {
		s.scratch = appendClick(n.appendHeader(s.scratch[:0]), f, paid)
		s.store.Put(n.key, s.scratch)
		return
	}
	s.scratch = appendClick(s.scratch[:0], f, paid)
	s.store.Put(n.laterKey(index), s.scratch)
	s.saveHeader(n)
}

func (s *Stage) loadClick(n *namesakes, index int) click {
	if index == 0 {
		return readClick(n.id, n.first)
	}
	return readClick(n.id, s.store.Get(n.laterKey(index)))
}

// billClick charges for a valid click, unless the advertiser has paid for its id or a refund awaits it.
func (s *Stage) billClick(f *event.Fact, key state.Key) {
	n := s.namesakes(f.Text[event.Advertiser], f.Text[event.ID], key)
	var paid payment
	switch {
	case n.charged:
		f.Refuse(event.RepeatedID)
		return
	case n.awaited && s.store.Get(n.awaitedKey(f.Text[event.Campaign])) != nil:
		f.Refuse(event.Refunded)
	default:
		paid = s.charge(f)
	}
	n.count++
	n.charged = f.Status == event.Billed
	s.saveClick(&n, n.count-1, f, paid)
}
