package visitor

import (
	"encoding/binary"

	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/state"
)

// rateKeys gives the keys of the rules about one visitor. They skip an event with no visitor,
// and a click on something that is not an ad.
func rateKeys(shard state.Shard, e *event.Event) (rate, request state.Key) {
	day := uint32(calendar.UTCDay(e.Time))
	switch {
	case e.Visitor() == "":
	case e.Type == event.Impression:
		rate = state.NewKey(state.ImpressionCounts, shard, keyVisitor(e)).In(day)
	case e.Type == event.Click && e.Text[event.Campaign] != "":
		parts := []string{e.Visitor(), e.Text[event.Campaign], e.Text[event.Item], e.Text[event.Creative], e.Text[event.RequestID]}
		rate = state.NewKey(state.ClickTimes, shard, parts[:4]...).In(day)
		if !event.Placeholder(e.Text[event.RequestID]) {
			request = state.NewKey(state.ClickedRequests, shard, parts...)
		}
	}
	return rate, request
}

// judgeClick compares a click with the visitor's valid clicks on the same ad, and remembers it if it
// is valid too. Their times are listed by UTC day, which keeps each list short.
func (s *Stage) judgeClick(rules *catalog.Rules, k *keys, e *event.Event) event.Reason {
	doubleWindow, floodWindow := int64(rules.DoubleClickWindow), int64(rules.ClickFloodWindow)
	reach, nearby := max(doubleWindow, floodWindow), 0
	for day := calendar.UTCDay(e.Time - reach); day <= calendar.UTCDay(e.Time+reach); day++ {
		for list := s.store.Get(k.rate.In(uint32(day))); len(list) > 0; list = list[4:] {
			gap := e.Time - day.Start() - int64(binary.LittleEndian.Uint32(list))
			if gap = max(gap, -gap); gap <= doubleWindow {
				return event.DoubleClick
			} else if gap < floodWindow {
				nearby++
			}
		}
	}
	switch {
	case !k.request.IsZero() && s.store.Get(k.request) != nil:
		return event.RepeatClick
	case nearby >= rules.ClickFloodClicks:
		return event.ClickFlood
	case stale(rules, e):
		return event.Stale
	case !k.request.IsZero():
		s.store.Put(k.request, present)
	}
	sinceMidnight := uint32(e.Time - calendar.UTCDay(e.Time).Start())
	s.scratch = binary.LittleEndian.AppendUint32(append(s.scratch[:0], s.store.Get(k.rate)...), sinceMidnight)
	s.store.Put(k.rate, s.scratch)
	return event.NoReason
}

// judgeImpression counts an impression towards the visitor's UTC day.
func (s *Stage) judgeImpression(rules *catalog.Rules, key state.Key) event.Reason {
	count, _ := binary.Uvarint(s.store.Get(key))
	if count >= uint64(rules.ImpressionsPerDay) {
		return event.ImpressionFlood
	}
	s.scratch = binary.AppendUvarint(s.scratch[:0], count+1)
	s.store.Put(key, s.scratch)
	return event.NoReason
}
