// Package visitor is the first stage. It sees all the events of a visitor, in the order of arrival,
// and decides which are duplicates and which are invalid.
//
// Like every stage it is deterministic: it reads no clock and does no I/O.
package visitor

import (
	"cmp"

	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/state"
)

// Stage judges events against what its store remembers.
type Stage struct {
	store   state.Store
	scratch []byte
}

// New returns a stage that remembers in store.
func New(store state.Store) *Stage { return &Stage{store: store} }

// Shard returns the shard that must judge an event: its visitor's, or its id's if it has no visitor.
func Shard(e *event.Event) state.Shard { return state.ShardOf(cmp.Or(e.Visitor(), e.Text[event.ID])) }

// Judge refuses, in place, each fact that breaks a rule. The others stay Counted.
func (s *Stage) Judge(cat *catalog.Catalog, facts []event.Fact) {
	for i := range facts {
		facts[i].Refuse(s.firstBrokenRule(cat, &facts[i].Event))
	}
}

func (s *Stage) firstBrokenRule(cat *catalog.Catalog, e *event.Event) event.Reason {
	shard := Shard(e)
	switch {
	case TooOld(cat, e): // the edge rejects these, unless the day was forgotten while they were on their way
		return event.TooOld
	case s.repeats(cat, shard, e):
		return event.RepeatedID
	case e.Barred != event.NoReason:
		return e.Barred
	case e.Visitor() == "":
		return event.NoReason
	case e.Type == event.Click && e.Text[event.Campaign] != "":
		return s.judgeClick(&cat.Settings.Rules, shard, e)
	case e.Type == event.Impression:
		return s.judgeImpression(&cat.Settings.Rules, shard, e)
	}
	return event.NoReason
}

// present is the value of a key that is only a mark.
var present = []byte{1}
