package visitor

import (
	"encoding/binary"
	"strconv"

	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/state"
)

// revise gives a stored event its new outcome, unless another revision came first.
func (s *Stage) revise(f *event.Fact) {
	r, shard := f.Revision, Shard(&f.Event)
	r.Correction, f.Seq, f.Origin = f.Seq, r.Seq, &r.Origin
	f.Take(r.To)
	key := state.NewKey(state.Revisions, shard, strconv.FormatInt(r.Seq, 10))
	earlier, _ := binary.Varint(s.store.Get(key))
	if f.Void = earlier != r.Earlier || r.Kind == event.Remind; f.Void {
		return
	}
	s.store.Put(key, binary.AppendVarint(nil, earlier+1))
	if r.From.Counts() != r.To.Counts() {
		s.count(keysOf(shard, &f.Event), &f.Event, r.To.Counts())
	}
}

// Rejudge returns the first rule that a stored event breaks. It takes the event to be no repeat.
func (s *Stage) Rejudge(cat *catalog.Catalog, e *event.Event) event.Reason {
	return s.brokenRule(&cat.Settings.Rules, keysOf(Shard(e), e), e)
}

// Count remembers a stored event as one that broke no rule.
func (s *Stage) Count(e *event.Event) { s.count(keysOf(Shard(e), e), e, true) }

func keysOf(shard state.Shard, e *event.Event) *keys {
	k := &keys{}
	k.rate, k.request = rateKeys(shard, e)
	return k
}
