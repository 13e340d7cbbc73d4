package person

import (
	"bytes"
	"math"
	"slices"
	"strconv"

	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/state"
	"github.com/permille/permille/internal/wire"
)

// revise adds an event that has become valid to its visitor's history, and takes out one that no longer is.
func (s *Stage) revise(f *event.Fact) {
	reminds := f.Revision.Kind == event.Remind
	switch was, is := f.Revision.From.Status.Valid(), f.Status.Valid(); {
	case f.Void && !reminds || !usable(f.Visitor()) || !was && !is:
	case f.Type == event.Conversion:
		s.reviseLine(f, was)
	case is && (!was || reminds) && s.keeps(f):
		key, h := s.load(f.Visitor())
		switch e := s.entryOf(s.kindOf(f), f); {
		case slices.ContainsFunc(h.entries, func(other entry) bool { return compare(&e, &other) == 0 }):
		case reminds && e.kind.isTouch(): // its orders get revisions of their own, which can be undone
			h.entries = append(h.entries, e)
			s.changed(key, h, math.MaxInt64)
		default:
			s.remember(key, f)
		}
	case !is && f.Type == event.Activity:
		key, h := s.load(f.Visitor())
		if at := h.find(arrival, f.Seq); at >= 0 {
			s.state(&h.entries[at], false, "")
			h.entries = slices.Delete(h.entries, at, at+1)
			s.changed(key, h, f.Time)
		}
	case !is && (f.Type == event.Click || f.Type == event.Impression):
		s.withdraw(Note{to: f.Visitor(), time: f.Time}, f.Type, clip(f.Text[event.ID]), f.Text[event.Campaign])
	}
}

func (h *history) find(k kind, seq int64) int {
	return slices.IndexFunc(h.entries, func(e entry) bool { return e.kind == k && e.seq == seq })
}

// reviseLine credits an order line again, under today's windows. It keeps the shares that a run replaces,
// for the run to be undone by: the windows that gave them may be gone.
func (s *Stage) reviseLine(f *event.Fact, wasValid bool) {
	key, h := s.load(f.Visitor())
	at := h.find(orderLine, f.Seq)
	switch {
	case at < 0 && !wasValid:
		s.remember(key, f)
		s.pass(f)
		return
	case at < 0 && !f.Status.Valid(): // the history has dropped it, but its credit still stands
		s.restate(h, new(s.entryOf(orderLine, f)), nil)
		return
	case at < 0:
		return
	}
	line, whole := &h.entries[at], s.wholePerson(h)
	replaced := replacedKey(f.Revision.Run, line, whole)
	shares := bytes.Clone(s.store.Get(replaced))
	if shares == nil && wasValid && f.Revision.Kind == event.Restate {
		s.store.Put(replaced, appendShares(nil, s.stated(h, line)))
	}
	switch line.void = !f.Status.Valid(); {
	case shares != nil && f.Revision.Kind == event.Restore && !line.void:
		s.restate(h, line, readShares(shares))
	default:
		s.settleOrder(h, line, whole)
	}
	if wasValid == line.void { // whether a later order is new to its brand may have changed
		s.changed(key, h, f.Time+1)
	}
}

// replacedKey changes with the line's touches and returns, so shares that those have outdated are never found.
func replacedKey(run string, line *entry, p person) state.Key {
	circumstances := wire.AppendBool(wire.AppendInt(nil, line.returned), line.undone)
	for _, e := range p.entries {
		if e.kind.isTouch() && e.Time <= line.Time {
			circumstances = appendEntry(circumstances, e)
		}
	}
	return state.NewKey(state.ReplacedCredits, state.ShardOf(line.visitor), run, strconv.FormatInt(line.seq, 10), string(circumstances))
}
