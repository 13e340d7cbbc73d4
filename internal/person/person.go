// Package person follows each visitor's valid events, after the visitor stage and in its shards. It joins
// visitors into people, credits their orders to their touches, and finds who is new.
//
// A visitor keeps its own history, and a copy of that of each visitor it is joined to. Whenever either changes it
// works out again what it had stated, and cancels and restates what differs. So the result depends on which
// events there are and not on their order, and a link is undone as easily as it is made.
//
// Like every stage it is deterministic: it reads no clock and does no I/O.
package person

import (
	"bytes"
	"slices"

	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/state"
)

// Tables are those that the stage keeps its state in.
var Tables = []state.Table{state.Histories, state.MatesHistories, state.StatedCredits, state.Links, state.Orders, state.LooseTouches, state.ReplacedCredits}

// Stage keeps what it knows in its store. Its runtime takes the outputs away.
type Stage struct {
	Derived     []event.Fact // for the warehouse
	Commissions []event.Fact // for the ledger
	Notes       []Note       // for the stage, in each note's shard

	store   state.Store
	cat     *catalog.Catalog
	keys    []state.Key
	scratch []byte
}

// New returns a stage that remembers in store.
func New(store state.Store) *Stage { return &Stage{store: store} }

// lookahead is how many events' keys are fetched together.
const lookahead = 256

// Follow takes in facts that the visitor stage has judged. If after is not nil, it is called with the index of each
// fact that leaves notes or commissions, or is a refund. A runtime with one order of events deals with those there.
func (s *Stage) Follow(cat *catalog.Catalog, facts []event.Fact, after func(index int)) {
	s.cat = cat
	for start := 0; start < len(facts); start += lookahead {
		part := facts[start:min(start+lookahead, len(facts))]
		var kept [lookahead]bool
		s.keys = s.keys[:0]
		for i := range part {
			if kept[i] = part[i].Revision == nil && s.keeps(&part[i]); kept[i] {
				s.keys = append(s.keys, historyKey(part[i].Visitor()))
			}
		}
		s.store.Prefetch(s.keys)
		keys := s.keys
		for i := range part {
			f := &part[i]
			if kept[i] {
				s.remember(keys[0], f)
				keys = keys[1:]
			}
			if f.Revision != nil {
				s.revise(f)
			} else if f.Type >= event.Conversion && f.Status.Valid() {
				s.pass(f)
			}
			if after != nil && (len(s.Notes)+len(s.Commissions) > 0 || f.Type == event.Refund) {
				after(start + i)
			}
		}
	}
}

// keeps reports whether an event may change its visitor's history.
func (s *Stage) keeps(f *event.Fact) bool {
	return f.Status.Valid() && usable(f.Visitor()) && (s.kindOf(f) != none || f.VisitorField == event.Device)
}

func usable(visitor string) bool { return visitor != "" && len(visitor) <= MaxTextBytes }

func (s *Stage) kindOf(f *event.Fact) kind {
	switch {
	case f.Type == event.Click && f.Text[event.Campaign] != "":
		return adClick
	case f.Type == event.Click && f.Text[event.Channel] != "":
		return channelClick
	case f.Type == event.Impression && s.cat.CreditsViews && f.Text[event.Campaign] != "":
		if _, view := s.cat.Windows(f.Text[event.Advertiser]); view > 0 {
			return adView
		}
	case f.Type == event.Conversion:
		return orderLine
	case f.Type == event.Activity, f.Type == event.Seed:
		return arrival
	}
	return none
}

// remember adds an event to its visitor's history. Nearly all touches and activity need no more than a look at its head.
func (s *Stage) remember(key state.Key, f *event.Fact) {
	kind, stored := s.kindOf(f), s.stored(key)
	head, entries := readHead(stored)
	if f.VisitorField != event.Device || head.hashed {
		switch {
		case kind == none, kind == arrival && arrivedBefore(entries, f):
			return
		case kind.isTouch() && f.Time > head.awaits && hasRoom(head, entries, kind):
			s.addLoose(key, stored, new(s.entryOf(kind, f)))
			return
		case f.Type == event.Seed && bytes.Equal(stored, emptyHistory):
			s.scratch = appendEntry(append(s.scratch[:0], stored...), new(s.entryOf(kind, f)))
			s.store.Put(key, s.scratch)
			return
		}
	}

	h := s.decode(key, f.Visitor(), stored)
	if f.VisitorField == event.Device && !h.hashed {
		s.announceHashes(h)
	}
	switch e := s.entryOf(kind, f); kind {
	case none:
		s.save(key, h)
		return
	case arrival:
		s.arrive(h, e)
	default:
		h.entries = append(h.entries, e)
	}
	s.changed(key, h, f.Time)
}

// pass sends on what another shard must hear of.
func (s *Stage) pass(f *event.Fact) {
	switch visitor, other := f.Visitor(), f.Text[event.To]; {
	case f.Type == event.Conversion && usable(visitor):
		s.sendEntry(lineNote, clip(f.Text[event.ID]), visitor, s.entryOf(orderLine, f))
	case f.Type == event.Return:
		s.sendEntry(returnNote, clip(f.Text[event.Ref]), clip(visitor), s.entryOf(orderLine, f))
	case (f.Type == event.Link || f.Type == event.Unlink) && Linkable(&f.Event):
		s.sendLink(visitor, other, f.Time, f.Type == event.Link)
	}
}

// changed settles what a change at a time may have moved, saves the history, and gives the visitor's mates their copy.
func (s *Stage) changed(key state.Key, h *history, since int64) {
	s.settle(h, since)
	s.save(key, h)
	s.share(h, h.mates, since)
}

func (s *Stage) share(h *history, mates []string, since int64) {
	if len(mates) > 0 {
		body := h.appendShared(nil)
		for _, mate := range mates {
			s.Notes = append(s.Notes, Note{kind: copyNote, to: mate, from: h.visitor, time: since, body: body})
		}
	}
}

// settle restates the credit of the visitor's orders from a time on, and whether it is new.
func (s *Stage) settle(h *history, since int64) {
	if !slices.ContainsFunc(h.entries, func(e entry) bool { return e.kind == arrival || e.movedSince(since) }) {
		return
	}
	whole := s.wholePerson(h)
	for i := range h.entries {
		if e := &h.entries[i]; e.kind == arrival {
			s.settleArrival(e, whole)
		} else if e.movedSince(since) {
			s.settleOrder(h, e, whole)
		}
	}
}

// movedSince reports whether an entry is an order line whose credit a change at a time may move. A browser's
// gives way to the server's report of that line, whatever its time.
func (e *entry) movedSince(time int64) bool {
	return e.kind == orderLine && (e.Time >= time || e.origin.Public)
}

// person is the entries of all of a person's visitors, in an order that does not depend on their arrival.
type person struct {
	entries   []*entry
	histories []*history
}

func (s *Stage) wholePerson(h *history) person {
	p := person{histories: []*history{h}}
	for _, mate := range h.mates {
		p.histories = append(p.histories, decodeShared(mate, s.store.Get(copyKey(h.visitor, mate))))
	}
	for _, h := range p.histories {
		for i := range h.entries {
			p.entries = append(p.entries, &h.entries[i])
		}
	}
	slices.SortFunc(p.entries, compare)
	return p
}
