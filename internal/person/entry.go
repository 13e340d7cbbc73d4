package person

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/money"
	"github.com/permille/permille/internal/wire"
)

// kind is what an entry of a history is. The numbers are stored.
type kind uint8

const (
	none kind = iota
	adClick
	adView
	channelClick // it has a channel and no campaign, so it can only bring an install
	orderLine
	arrival // the visitor's earliest activity in an app, or its seed
)

func (k kind) isTouch() bool { return k >= adClick && k <= channelClick }

// entry is what a history keeps of an event.
type entry struct {
	event.Event
	kind    kind
	visitor string // it is not stored

	// The rest is not kept for a touch.
	seq    int64
	origin event.Origin

	brand    string       // an order line's
	returned money.Micros // of its value
	undone   bool         // it was returned whole
	void     bool         // it is no longer valid

	stated  bool   // an arrival is counted as a new user
	channel string // in this channel
}

// MaxTextBytes is how much of a text an entry keeps. A visitor with a longer id has no history.
const MaxTextBytes = 512

func clip(text string) string {
	if len(text) > MaxTextBytes {
		return strings.ToValidUTF8(text[:MaxTextBytes], "")
	}
	return text
}

var (
	context     = []event.Field{event.ID, event.App, event.Channel, event.Placement, event.Geo, event.OS, event.Advertiser, event.Campaign, event.Item}
	touchFields = append(slices.Clip(context), event.Creative, event.Keyword, event.Query)
	lineFields  = []event.Field{event.ID, event.Advertiser, event.Item, event.OrderLine}
)

func (s *Stage) entryOf(k kind, f *event.Fact) entry {
	e := entry{Event: event.Event{Type: f.Type, Time: f.Time, StatedTime: f.Time, Pricing: f.Pricing}, kind: k, visitor: f.Visitor()}
	fields := touchFields
	switch k {
	case adClick:
		e.Price = f.Price
	case arrival:
		fields = context
	case orderLine:
		fields, e.Value, e.Quantity = lineFields, f.Value, f.Quantity
	}
	for _, field := range fields {
		e.Text[field] = clip(f.Text[field])
	}
	if f.Type == event.Seed {
		e.Time, e.StatedTime = beforeAll, beforeAll
	} else if !k.isTouch() {
		e.seq, e.origin = f.Seq, event.Origin{Received: f.Origin.Received, Source: f.Origin.Source, Import: f.Origin.Import, Public: f.Untrusted()}
	}
	if k == orderLine {
		if e.Text[event.Advertiser] = clip(f.Text[event.Seller]); s.cat.Products[f.Text[event.Item]] != nil {
			e.brand = strings.ToLower(clip(s.cat.Products[f.Text[event.Item]].Brand))
		}
	}
	return e
}

// compare orders entries by time, and breaks ties by what they hold.
func compare(a, b *entry) int {
	if a.Time != b.Time {
		return cmp.Compare(a.Time, b.Time)
	}
	return cmp.Or(slices.Compare(a.Text[:], b.Text[:]), cmp.Compare(a.kind, b.kind), strings.Compare(a.visitor, b.visitor))
}

// An encoded entry starts with its kind and length, so that a reader can skip it.
const entryHeadBytes = 3

func appendEntry(buf []byte, e *entry) []byte {
	start := len(buf)
	buf = e.Append(append(buf, byte(e.kind), 0, 0), event.AllFields)
	if !e.kind.isTouch() {
		buf = e.origin.Append(wire.AppendInt(buf, e.seq))
		buf = wire.AppendBool(wire.AppendInt(wire.AppendString(buf, e.brand), e.returned), e.undone)
		buf = wire.AppendBool(buf, e.void)
		buf = wire.AppendString(wire.AppendBool(buf, e.stated), e.channel)
	}
	binary.LittleEndian.PutUint16(buf[start+1:], uint16(len(buf)-start))
	return buf
}

// cutEntry splits the first of some encoded entries from the rest.
func cutEntry(data []byte) (first, rest []byte) {
	size := binary.LittleEndian.Uint16(data[1:])
	return data[:size], data[size:]
}

// readEntry decodes one entry, whose texts point into data.
func readEntry(data []byte, visitor string) entry {
	e, r := entry{kind: kind(data[0]), visitor: visitor}, wire.NewSharingReader(data[entryHeadBytes:])
	if e.Read(r); !e.kind.isTouch() {
		e.seq = r.Int()
		e.origin.Read(r)
		e.brand, e.returned, e.undone, e.void = r.Text(), money.Micros(r.Int()), r.Bool(), r.Bool()
		e.stated, e.channel = r.Bool(), r.Text()
	}
	return e
}

// derive starts a fact that is derived from an order line or an arrival, with the texts of some entry.
func (e *entry) derive(as event.Type, texts *entry) event.Fact {
	f := event.Fact{Event: event.Event{Type: as, Text: texts.Text, Time: e.Time, StatedTime: e.Time, Origin: new(e.origin), VisitorField: event.User}, Seq: e.seq}
	f.Text[event.ID], f.Text[event.User] = e.Text[event.ID], e.visitor
	return f
}
