// Package visitor is the first stage. It sees all the events of a visitor, in the order of arrival,
// and decides which are duplicates and which are invalid.
//
// Like every stage it is deterministic: it reads no clock and does no I/O.
package visitor

import (
	"cmp"
	"slices"

	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/state"
)

// Stage judges events against what its store remembers.
type Stage struct {
	store   state.Store
	scratch []byte
	wanted  []state.Key
}

// Tables are those that the stage keeps its state in.
var Tables = []state.Table{state.BulkIDs, state.LastingIDs, state.ImpressionCounts, state.ClickTimes, state.ClickedRequests, state.Revisions}

// New returns a stage that remembers in store.
func New(store state.Store) *Stage { return &Stage{store: store} }

// Shard returns the shard that must judge an event: its visitor's, or its id's if it has no visitor.
func Shard(e *event.Event) state.Shard { return state.ShardOf(cmp.Or(e.Visitor(), e.Text[event.ID])) }

// keys are where the stage looks to judge an event.
type keys struct {
	id      state.Key
	rate    state.Key // the visitor's impressions, or clicks on the ad, of the event's day; zero if no such rule applies
	request state.Key // the visitor's click on the ad from the event's request; zero if there is no request
}

// lookahead is how many events' keys are fetched together.
const lookahead = 64

// Judge refuses, in place, each fact that breaks a rule. The others stay Counted.
func (s *Stage) Judge(cat *catalog.Catalog, facts []event.Fact) {
	var all [lookahead]keys
	for part := range slices.Chunk(facts, lookahead) {
		s.wanted = s.wanted[:0]
		for i := range part {
			e, k := &part[i].Event, &all[i]
			shard := Shard(e)
			k.id = idKey(cat, shard, e)
			k.rate, k.request = rateKeys(shard, e)
			for _, key := range [...]state.Key{k.id, k.rate, k.request} {
				if !key.IsZero() {
					s.wanted = append(s.wanted, key)
				}
			}
		}
		s.store.Prefetch(s.wanted)
		for i := range part {
			if f := &part[i]; f.Revision != nil {
				s.revise(f)
			} else {
				f.Refuse(s.firstBrokenRule(cat, &all[i], &f.Event))
			}
		}
	}
}

func (s *Stage) firstBrokenRule(cat *catalog.Catalog, k *keys, e *event.Event) event.Reason {
	switch {
	case TooOld(cat, e): // the edge rejects these, unless the day was forgotten while they were on their way
		return event.TooOld
	case s.repeats(cat, k.id, e):
		return event.RepeatedID
	}
	return s.brokenRule(&cat.Settings.Rules, k, e)
}

// brokenRule applies the rules other than dedup, and counts the event if it breaks none.
func (s *Stage) brokenRule(rules *catalog.Rules, k *keys, e *event.Event) event.Reason {
	if e.Barred != event.NoReason {
		return e.Barred
	}
	var double, repeat, flood, impressions bool
	if e.Type == event.Click && !k.rate.IsZero() {
		double, repeat, flood = s.judgeClick(rules, k, e)
	} else if !k.rate.IsZero() {
		impressions = s.impressions(k.rate) >= uint64(rules.ImpressionsPerDay)
	}
	for i, broken := range [...]bool{double, repeat, flood, stale(rules, e), impressions} {
		if broken && rules.Enforces(inOrder[i], e) {
			return inOrder[i]
		}
	}
	s.count(k, e, true)
	return event.NoReason
}

var inOrder = [...]event.Reason{event.DoubleClick, event.RepeatClick, event.ClickFlood, event.Stale, event.ImpressionFlood}

func stale(rules *catalog.Rules, e *event.Event) bool {
	return e.Served != 0 && e.Origin.Received-e.Served > int64(rules.StaleAfter)
}

// keyVisitor is the visitor as keys name it. What anyone could have made up is kept apart,
// so that it can neither use up a real event's id nor count against a real visitor.
func keyVisitor(e *event.Event) string {
	if e.Untrusted() {
		return "\xff" + e.Visitor() // no text starts with that byte
	}
	return e.Visitor()
}

// present is the value of a key that is only a mark.
var present = []byte{1}
