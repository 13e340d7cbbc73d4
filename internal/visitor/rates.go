package visitor

import (
	"encoding/binary"

	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/state"
)

// judgeClick compares a click with the visitor's valid clicks on the same ad, and remembers it if it
// is valid too. Their times are listed by UTC day, which keeps each list short.
func (s *Stage) judgeClick(rules *catalog.Rules, shard state.Shard, e *event.Event) event.Reason {
	parts := []string{e.Visitor(), e.Text[event.Campaign], e.Text[event.Item], e.Text[event.Creative], e.Text[event.RequestID]}
	times := state.NewKey(state.ClickTimes, shard, parts[:4]...)

	doubleWindow, floodWindow := int64(rules.DoubleClickWindow), int64(rules.ClickFloodWindow)
	reach, nearby := max(doubleWindow, floodWindow), 0
	for day := calendar.UTCDay(e.Time - reach); day <= calendar.UTCDay(e.Time+reach); day++ {
		for list := s.store.Get(times.In(uint32(day))); len(list) > 0; list = list[4:] {
			gap := e.Time - day.Start() - int64(binary.LittleEndian.Uint32(list))
			if gap = max(gap, -gap); gap <= doubleWindow {
				return event.DoubleClick
			} else if gap < floodWindow {
				nearby++
			}
		}
	}

	var request state.Key
	hasRequest := !event.Placeholder(e.Text[event.RequestID])
	if hasRequest {
		if request = state.NewKey(state.ClickedRequests, shard, parts...); s.store.Get(request) != nil {
			return event.RepeatClick
		}
	}
	if nearby >= rules.ClickFloodClicks {
		return event.ClickFlood
	}

	if hasRequest {
		s.store.Put(request, present)
	}
	day := calendar.UTCDay(e.Time)
	times = times.In(uint32(day))
	s.scratch = binary.LittleEndian.AppendUint32(append(s.scratch[:0], s.store.Get(times)...), uint32(e.Time-day.Start()))
	s.store.Put(times, s.scratch)
	return event.NoReason
}

// judgeImpression counts an impression towards the visitor's UTC day.
func (s *Stage) judgeImpression(rules *catalog.Rules, shard state.Shard, e *event.Event) event.Reason {
	key := state.NewKey(state.ImpressionCounts, shard, e.Visitor()).In(uint32(calendar.UTCDay(e.Time)))
	count, _ := binary.Uvarint(s.store.Get(key))
	if count >= uint64(rules.ImpressionsPerDay) {
		return event.ImpressionFlood
	}
	s.scratch = binary.AppendUvarint(s.scratch[:0], count+1)
	s.store.Put(key, s.scratch)
	return event.NoReason
}
