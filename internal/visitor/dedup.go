package visitor

import (
	"encoding/binary"

	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/state"
)

// idKey is what an event shares with its repeats. It is zero for an auction's own requests and bids, which have none,
// and for seeds, whose repeats change nothing.
func idKey(cat *catalog.Catalog, shard state.Shard, e *event.Event) state.Key {
	parts := []string{string(rune(e.Type)), e.Text[event.ID], keyVisitor(e), e.Text[event.Item], e.Text[event.OrderLine]}
	if e.Type != event.Conversion {
		parts = parts[:3]
	}
	switch {
	case e.Served != 0 && (e.Type == event.Request || e.Type == event.Bid), e.Type == event.Seed:
		return state.Key{}
	case e.Type.Bulk():
		return state.NewKey(state.BulkIDs, shard, parts...).In(period(cat, calendar.UTCDay(e.Time)))
	}
	return state.NewKey(state.LastingIDs, shard, parts...)
}

// repeats reports whether e repeats an earlier event, and remembers it.
func (s *Stage) repeats(cat *catalog.Catalog, key state.Key, e *event.Event) (repeat bool) {
	switch {
	case key.IsZero():
	case !e.Type.Bulk():
		if repeat = s.store.Get(key) != nil; !repeat {
			s.store.Put(key, present)
		}
	case e.Served != 0: // whatever time a resend states, its auction's is the same
		repeat = s.seenNear(cat, key, e.Served)
		s.sight(cat, key, e.Served)
	case e.StatedTime != e.Time: // a time that the edge replaced is new on every resend; the stated one is not
		repeat = s.seenNear(cat, key, e.Time) || s.seenNear(cat, key, e.StatedTime)
		s.sight(cat, key, e.StatedTime)
		s.sight(cat, key, e.Time)
	default:
		repeat = s.seenNear(cat, key, e.Time)
		s.sight(cat, key, e.Time)
	}
	return repeat
}

// A bulk id's value for one UTC day is a list of stretches: the first and last time, in milliseconds
// into the day, of a run of sightings that each lie within the window of the next.
const stretchBytes = 8

func stretch(list []byte, day calendar.Day) (first, last int64) {
	return day.Start() + int64(binary.LittleEndian.Uint32(list)), day.Start() + int64(binary.LittleEndian.Uint32(list[4:]))
}

// seenNear reports whether the id was sighted within the dedup window of a time.
func (s *Stage) seenNear(cat *catalog.Catalog, key state.Key, at int64) bool {
	window := int64(cat.Settings.Rules.DedupWindow)
	for day := calendar.UTCDay(at - window); day <= calendar.UTCDay(at+window); day++ {
		for list := s.store.Get(key.In(period(cat, day))); len(list) > 0; list = list[stretchBytes:] {
			if first, last := stretch(list, day); at >= first-window && at <= last+window {
				return true
			}
		}
	}
	return false
}

// sight adds a time to the id's stretches, joining those that it brings within the window of each other.
func (s *Stage) sight(cat *catalog.Catalog, key state.Key, at int64) {
	window, day := int64(cat.Settings.Rules.DedupWindow), calendar.UTCDay(at)
	key = key.In(period(cat, day))
	kept, from, to := s.scratch[:0], at, at
	for list := s.store.Get(key); len(list) > 0; list = list[stretchBytes:] {
		switch first, last := stretch(list, day); {
		case at >= first && at <= last:
			return
		case at >= first-window && at <= last+window:
			from, to = min(from, first), max(to, last)
		default:
			kept = append(kept, list[:stretchBytes]...)
		}
	}
	kept = binary.LittleEndian.AppendUint32(kept, uint32(from-day.Start()))
	s.scratch = binary.LittleEndian.AppendUint32(kept, uint32(to-day.Start()))
	s.store.Put(key, s.scratch)
}

// period is where a day's bulk ids are kept. Forgetting the day moves it, so the old ids are out
// of reach from that record on, however much later the runtime removes them.
func period(cat *catalog.Catalog, day calendar.Day) uint32 {
	if forgotten := cat.Forgotten[day]; forgotten != nil {
		return periodAfter(day, forgotten.Times)
	}
	return periodAfter(day, 0)
}

func periodAfter(day calendar.Day, timesForgotten int) uint32 {
	return uint32(day)<<8 | uint32(uint8(timesForgotten))
}

// TooOld reports whether the ids that would show e to be a repeat have been forgotten.
func TooOld(cat *catalog.Catalog, e *event.Event) bool {
	if len(cat.Forgotten) == 0 || !e.Type.Bulk() || e.Served != 0 { // a token is stale long before that
		return false
	}
	window := int64(cat.Settings.Rules.DedupWindow)
	for day := calendar.UTCDay(e.StatedTime - window); day <= calendar.UTCDay(e.StatedTime+window); day++ {
		if cat.Forgot(e.Origin.Source, day) {
			return true
		}
	}
	return false
}

// Adopt frees the ids of the days that a change forgets.
func (s *Stage) Adopt(effects catalog.Effects) {
	for _, forgotten := range effects.Forgotten {
		s.store.Discard(state.Range{Table: state.BulkIDs, Period: periodAfter(forgotten.Day, forgotten.Times-1)})
	}
}
