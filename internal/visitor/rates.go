package visitor

import (
	"bytes"
	"encoding/binary"
	"slices"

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

// judgeClick compares a click with the visitor's valid clicks on the same ad. Their times are listed by UTC day, which keeps each list short.
func (s *Stage) judgeClick(rules *catalog.Rules, k *keys, e *event.Event) (double, repeat, flood bool) {
	doubleWindow, floodWindow := int64(rules.DoubleClickWindow), int64(rules.ClickFloodWindow)
	reach, nearby := max(doubleWindow, floodWindow), 0
	for day := calendar.UTCDay(e.Time - reach); day <= calendar.UTCDay(e.Time+reach); day++ {
		for list := s.store.Get(k.rate.In(uint32(day))); len(list) >= timeBytes; list = list[timeBytes:] {
			gap := e.Time - day.Start() - int64(binary.LittleEndian.Uint32(list))
			gap = max(gap, -gap)
			if double = double || gap <= doubleWindow; gap < floodWindow {
				nearby++
			}
		}
	}
	return double, !k.request.IsZero() && bytes.Equal(s.store.Get(k.request), present), nearby >= rules.ClickFloodClicks
}

const (
	timeBytes = 4
	// maxClickTimes is a click each second. Only rules in shadow mode let more through.
	maxClickTimes = 24 * 60 * 60
)

// absent stands for no value, since a store cannot delete one key.
var absent = []byte{0}

func (s *Stage) impressions(key state.Key) uint64 {
	count, _ := binary.Uvarint(s.store.Get(key))
	return count
}

// count adds an event to what the rules remember, or takes it out.
func (s *Stage) count(k *keys, e *event.Event, add bool) {
	if k.rate.IsZero() {
		return
	} else if e.Type == event.Impression {
		count := s.impressions(k.rate) + 1
		if !add {
			count = max(count, 2) - 2
		}
		s.scratch = binary.AppendUvarint(s.scratch[:0], count)
		s.store.Put(k.rate, s.scratch)
		return
	}
	own := binary.LittleEndian.AppendUint32(make([]byte, 0, timeBytes), uint32(e.Time-calendar.UTCDay(e.Time).Start()))
	list := s.store.Get(k.rate)
	s.scratch = append(s.scratch[:0], list[:min(len(list)/timeBytes, maxClickTimes)*timeBytes]...)
	mark := present
	if add {
		s.scratch = append(s.scratch, own...)
	} else {
		for at := 0; at < len(s.scratch); at += timeBytes {
			if bytes.HasPrefix(s.scratch[at:], own) {
				s.scratch = slices.Delete(s.scratch, at, at+timeBytes)
				break
			}
		}
		s.scratch, mark = append(s.scratch, absent...), absent
	}
	if s.store.Put(k.rate, s.scratch); !k.request.IsZero() {
		s.store.Put(k.request, mark)
	}
}
