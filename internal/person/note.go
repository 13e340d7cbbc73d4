package person

import (
	"slices"

	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/state"
	"github.com/permille/permille/internal/wire"
)

// Note is a message to the stage in another shard. Those from one shard to another must keep their order.
type Note struct {
	kind     noteKind
	to, from string
	time     int64
	body     []byte
}

// MaxHops is the longest chain of notes that an event leads to: a device's hash, its link, its person's members, their copies.
const MaxHops = 4

// noteKind says what a note is. The numbers are stored.
type noteKind int

const (
	plainNote     noteKind = iota // to a hash, from its device
	linkNote                      // to the shard of identity
	membersNote                   // from there to a visitor
	copyNote                      // to a visitor, of a mate's history
	lineNote                      // to an order's id
	returnNote                    // likewise
	returnedNote                  // from there to a visitor
	withdrawnNote                 // from the ledger to a visitor
)

// Shard returns where the note must go.
func (n *Note) Shard() state.Shard { return state.ShardOf(n.to) }

// Append encodes the note.
func (n *Note) Append(buf []byte) []byte {
	return wire.AppendBytes(wire.AppendInt(wire.AppendString(wire.AppendString(wire.AppendInt(buf, int(n.kind)), n.to), n.from), n.time), n.body)
}

// ReadNote decodes what Append wrote.
func ReadNote(r *wire.Reader) Note {
	return Note{noteKind(r.Int()), r.Text(), r.Text(), r.Int(), r.Bytes()}
}

func (s *Stage) sendEntry(kind noteKind, to, from string, e entry) {
	s.Notes = append(s.Notes, Note{kind: kind, to: to, from: from, body: appendEntry(nil, &e)})
}

// Withdrawals appends the notes that take back the credit of touches that the ledger has found not to be valid.
func Withdrawals(notes []Note, touches []event.Fact) []Note {
	for i := range touches {
		if f := &touches[i]; usable(f.Visitor()) {
			body := appendTexts(wire.AppendInt(nil, int(f.Type)), []string{clip(f.Text[event.ID]), f.Text[event.Campaign]})
			notes = append(notes, Note{kind: withdrawnNote, to: f.Visitor(), time: f.Time, body: body})
		}
	}
	return notes
}

// Take acts on a note.
func (s *Stage) Take(cat *catalog.Catalog, n Note) {
	s.cat = cat
	switch r := wire.NewReader(n.body); n.kind {
	case plainNote:
		key, h := s.load(n.to)
		h.plain = n.from
		s.save(key, h)
	case linkNote:
		joined := r.Bool()
		s.relink(n.from, link{r.Text(), n.time, joined})
	case membersNote:
		s.join(n.to, readTexts(r), n.time)
	case copyNote: // it may come before the visitor has heard that they are mates
		s.store.Put(copyKey(n.to, n.from), n.body)
		if key, h := s.load(n.to); slices.Contains(h.mates, n.from) {
			s.settle(h, n.time)
			s.save(key, h)
		}
	case lineNote, returnNote:
		s.file(n.to, readEntry(n.body, n.from))
	case returnedNote:
		s.takeBack(n.to, readEntry(n.body, n.to))
	case withdrawnNote:
		s.withdraw(n, event.Type(r.Int()), r.Text(), r.Text())
	}
}

func (s *Stage) withdraw(n Note, touch event.Type, id, campaign string) {
	key, h := s.load(n.to)
	if at := slices.IndexFunc(h.entries, func(e entry) bool {
		return e.Type == touch && e.Text[event.ID] == id && e.Text[event.Campaign] == campaign
	}); at >= 0 {
		h.entries = slices.Delete(h.entries, at, at+1)
		s.changed(key, h, n.time)
	}
}

// TakeAll acts on all the stage's own notes, and on those that they lead to. It is for a runtime that has every shard.
func (s *Stage) TakeAll(cat *catalog.Catalog) {
	for i := 0; i < len(s.Notes); i++ {
		s.Take(cat, s.Notes[i])
	}
	clear(s.Notes)
	s.Notes = s.Notes[:0]
}
