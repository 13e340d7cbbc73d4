package person

import (
	"bytes"
	"math"
	"slices"

	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/state"
	"github.com/permille/permille/internal/wire"
)

// Past these limits a history drops its oldest touches and orders, and takes no more apps.
const (
	maxOfAKind      = 500
	maxHistoryBytes = state.MaxValueBytes / 4
	// slack is how many more may gather, so that a full history is not decoded for each new touch.
	slack = maxOfAKind / 8
)

// hasRoom reports whether a history can take one more loose touch of a kind, and drop none.
func hasRoom(first head, entries []byte, k kind) bool {
	if first.loose >= slack || len(entries) > maxHistoryBytes/2 {
		return false
	}
	count := first.loose
	for ; len(entries) > 0; _, entries = cutEntry(entries) {
		if kind(entries[0]) == k {
			count++
		}
	}
	return count < maxOfAKind+slack
}

// head starts a stored history. Touches that change nothing lie loose, each under a key of its own,
// until something else reads and writes the history. So a busy visitor's touches are not written again with each new one.
type head struct {
	loose  int   // how many touches
	awaits int64 // a touch after this time changes nothing that has been stated, here or by a mate
	hashed bool  // the visitor is a plain device id, and its hashes have been told so
}

var emptyHistory = new(history).appendAfter(head{awaits: -1}, nil)

// readHead returns a stored history's head, and its encoded entries.
func readHead(stored []byte) (_ head, entries []byte) {
	r := wire.NewReader(stored[1:])
	h := head{int(stored[0]), r.Int(), r.Bool()}
	r.Bytes()
	new(history).readDropped(r)
	return h, r.Rest()
}

func (s *Stage) stored(key state.Key) []byte {
	if stored := s.store.Get(key); stored != nil {
		return stored
	}
	return emptyHistory
}

func (s *Stage) addLoose(key state.Key, stored []byte, touch *entry) {
	index := int(stored[0])
	s.scratch = append(append(s.scratch[:0], stored[0]+1), stored[1:]...)
	s.store.Put(key, s.scratch)
	s.scratch = appendEntry(s.scratch[:0], touch)
	s.store.Put(key.Item(state.LooseTouches, index), s.scratch)
}

// history is what a visitor has done, and whom it is joined to.
type history struct {
	visitor string
	hashed  bool
	plain   string                  // the device id of which the visitor is a hash, until they are linked
	mates   []string                // sorted
	dropped [channelClick + 1]int64 // for each kind of touch, the time of the latest that was dropped
	entries []entry
	loose   int // how many of them were stored apart
}

func historyKey(visitor string) state.Key {
	return state.NewKey(state.Histories, state.ShardOf(visitor), visitor)
}

func copyKey(visitor, mate string) state.Key {
	return state.NewKey(state.MatesHistories, state.ShardOf(visitor), visitor, mate)
}

func (s *Stage) load(visitor string) (state.Key, *history) {
	key := historyKey(visitor)
	return key, s.decode(key, visitor, s.stored(key))
}

func (s *Stage) decode(key state.Key, visitor string, stored []byte) *history {
	r := wire.NewReader(stored[1:])
	r.Int()
	hashed, ties := r.Bool(), wire.NewReader(r.Bytes())
	h := decodeShared(visitor, r.Rest())
	h.loose, h.hashed, h.plain, h.mates = int(stored[0]), hashed, ties.Text(), readTexts(ties)
	for i := range h.loose {
		h.entries = append(h.entries, readEntry(bytes.Clone(s.store.Get(key.Item(state.LooseTouches, i))), visitor))
	}
	return h
}

// decodeShared reads the part of a history that its mates have a copy of.
func decodeShared(visitor string, data []byte) *history {
	r := wire.NewReader(bytes.Clone(data))
	h := &history{visitor: visitor}
	h.readDropped(r)
	for rest := r.Rest(); len(rest) > 0; {
		var first []byte
		first, rest = cutEntry(rest)
		h.entries = append(h.entries, readEntry(first, visitor))
	}
	return h
}

func (h *history) readDropped(r *wire.Reader) {
	wire.ReadInts(r, &h.dropped[adClick], &h.dropped[adView], &h.dropped[channelClick])
}

func (h *history) appendShared(buf []byte) []byte {
	for _, time := range h.dropped[adClick:] {
		buf = wire.AppendInt(buf, time)
	}
	for i := range h.entries {
		buf = appendEntry(buf, &h.entries[i])
	}
	return buf
}

func (h *history) appendAfter(first head, buf []byte) []byte {
	var ties []byte
	if h.plain != "" || h.mates != nil {
		ties = appendTexts(wire.AppendString(nil, h.plain), h.mates)
	}
	return h.appendShared(wire.AppendBytes(wire.AppendBool(wire.AppendInt(append(buf, byte(first.loose)), first.awaits), first.hashed), ties))
}

func (s *Stage) save(key state.Key, h *history) {
	if h.plain != "" && len(h.entries)+len(h.mates) > 0 {
		s.sendLink(h.visitor, h.plain, 0, true)
		h.plain = ""
	}
	h.trim()
	first := head{awaits: -1, hashed: h.hashed}
	for i := range h.entries {
		if e := &h.entries[i]; e.kind == orderLine || e.kind == arrival && e.Text[event.Channel] == "" {
			first.awaits = max(first.awaits, e.Time)
		}
	}
	if h.plain != "" || len(h.mates) > 0 {
		first.awaits = math.MaxInt64
	}
	for s.scratch = h.appendAfter(first, s.scratch[:0]); len(s.scratch) > maxHistoryBytes; s.scratch = h.appendAfter(first, s.scratch[:0]) {
		for range len(h.entries)/16 + 1 {
			h.dropOldest(func(e *entry) bool { return e.kind != arrival })
		}
	}
	s.store.Put(key, s.scratch)
	for ; h.loose > 0; h.loose-- {
		s.store.Put(key.Item(state.LooseTouches, h.loose-1), []byte{byte(none)}) // a store cannot delete one key
	}
}

func (h *history) count(k kind) (count int) {
	for i := range h.entries {
		if h.entries[i].kind == k {
			count++
		}
	}
	return count
}

// trim comes after the settling, so that even an order too old to be kept is credited.
func (h *history) trim() {
	for k := adClick; k <= orderLine && len(h.entries) > maxOfAKind+slack; k++ {
		if h.count(k) > maxOfAKind+slack {
			for range slack + 1 {
				h.dropOldest(func(e *entry) bool { return e.kind == k })
			}
		}
	}
}

// dropOldest drops one of some entries. What anyone could have made up goes first.
func (h *history) dropOldest(among func(*entry) bool) {
	at := -1
	for i := range h.entries {
		e := &h.entries[i]
		if among(e) && (at < 0 || e.origin.Public && !h.entries[at].origin.Public || e.origin.Public == h.entries[at].origin.Public && compare(e, &h.entries[at]) < 0) {
			at = i
		}
	}
	if at >= 0 {
		if e := &h.entries[at]; e.kind.isTouch() {
			h.dropped[e.kind] = max(h.dropped[e.kind], e.Time)
		}
		h.entries = slices.Delete(h.entries, at, at+1)
	}
}

func appendTexts(buf []byte, texts []string) []byte {
	for _, text := range texts {
		buf = wire.AppendString(buf, text)
	}
	return buf
}

func readTexts(r *wire.Reader) (texts []string) {
	for len(r.Rest()) > 0 {
		texts = append(texts, r.Text())
	}
	return texts
}
