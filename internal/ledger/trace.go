package ledger

import (
	"slices"
	"strconv"

	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/money"
	"github.com/permille/permille/internal/state"
	"github.com/permille/permille/internal/wire"
)

// trace is what a fact's amounts do not say about its payment. By the time of a refund, its ad may be in another
// group, its campaign in another activity, and its bonus past its date. A charge with none of these has no trace.
type trace []mark

// mark is an amount that counted against a group or an activity, or money that came from one pot.
type mark struct {
	of      catalog.SpenderID
	counted money.Micros
	drawn   wallet
	expires int64 // of the bonus that was drawn
}

func (s *Stage) traceKey(f *event.Fact) state.Key {
	shard := Shard(s.step.Catalog, f.Text[event.Advertiser])
	switch f.Type {
	case event.Commission:
		return s.lineKey(state.Traces, f)
	case event.Slot:
		return state.NewKey(state.Traces, shard, f.Text[event.ID], strconv.FormatInt(f.Time, 10))
	}
	return state.NewKey(state.Traces, shard, strconv.FormatInt(f.Seq, 10))
}

func (s *Stage) loadTrace(key state.Key) (marks trace) {
	r := wire.NewReader(s.store.Get(key))
	for range r.Count() {
		m := mark{of: readSpender(r), expires: r.Int()}
		wire.ReadInts(r, &m.counted, &m.drawn.Cash, &m.drawn.Bonus)
		marks = append(marks, m)
	}
	return marks
}

func (s *Stage) saveTrace(key state.Key, marks trace) {
	s.scratch = wire.AppendInt(s.scratch[:0], len(marks))
	for _, m := range marks {
		s.scratch = wire.AppendInt(appendSpender(s.scratch, m.of), m.expires)
		s.scratch = wire.AppendInt(wire.AppendInt(wire.AppendInt(s.scratch, m.counted), m.drawn.Cash), m.drawn.Bonus)
	}
	s.store.Put(key, s.scratch)
}

func appendSpender(buf []byte, id catalog.SpenderID) []byte {
	return wire.AppendString(wire.AppendInt(buf, int(id.Tier)), id.Name)
}

func readSpender(r *wire.Reader) catalog.SpenderID {
	return catalog.SpenderID{Tier: catalog.Tier(r.Int()), Name: r.Text()}
}

// drawTraced takes a payment's earmarked part from its pots, and its bonus from their lots, and remembers how.
func (s *Stage) drawTraced(t *till, f *event.Fact, p payment) {
	var marks trace
	for _, l := range t.levels {
		if l.book.Tier == catalog.GroupTier || l.book.Tier == catalog.ActivityTier {
			marks = append(marks, mark{of: l.book.SpenderID, counted: p.sum().total()})
		}
	}
	campaign := t.levels[0].book
	own := p.earmarked.upTo(campaign.funds.earmarked)
	s.earmark(campaign, own.negated())
	t.payer.drawLots(campaign.SpenderID, own.Bonus, &marks)
	if rest := p.earmarked.plus(own.negated()); rest != (wallet{}) {
		s.earmark(t.activity, rest.negated())
		rest.Bonus = t.payer.drawLots(t.activity.SpenderID, rest.Bonus, &marks)
		marks = append(marks, mark{of: t.activity.SpenderID, drawn: rest})
	}
	if t.payer.drawLots(t.payer.SpenderID, p.free.Bonus, &marks); marks == nil {
		return
	}
	key := s.traceKey(f)
	if f.Type == event.Commission { // only a commission is paid in parts
		marks = append(s.loadTrace(key), marks...)
	}
	s.saveTrace(key, marks)
}

// retrace undoes as much of a fact's trace as a payment covers, the latest first.
// It returns the earmarked money that is the campaign's own and does not expire.
func (s *Stage) retrace(t *till, f *event.Fact, p payment) wallet {
	key := s.traceKey(f)
	marks := s.loadTrace(key)
	if marks == nil {
		return p.earmarked
	}
	var lapsed trace
	toFree := map[catalog.Tier]money.Micros{catalog.GroupTier: p.sum().total(), catalog.ActivityTier: p.sum().total()}
	for i := range slices.Backward(marks) {
		m := &marks[i]
		b, left := s.book(s.step.Catalog.Spender(m.of)), &p.earmarked
		if freed := min(m.counted, toFree[m.of.Tier]); freed > 0 {
			s.count(new(s.join(till{}, b, f.Time)), -freed)
			m.counted, toFree[m.of.Tier] = m.counted-freed, toFree[m.of.Tier]-freed
		}
		if m.of.Tier == catalog.AccountTier {
			left = &p.free
		}
		back := m.drawn.upTo(*left)
		if m.drawn, *left = m.drawn.plus(back.negated()), left.plus(back.negated()); m.of.Tier != catalog.AccountTier {
			s.earmark(b, back)
		}
		if m.expires != 0 {
			t.payer.addLot(lot{m.of, m.expires, back.Bonus})
		}
		if m.expires != 0 && m.expires <= s.step.Time && back.Bonus > 0 {
			lapsed = append(lapsed, mark{of: m.of, drawn: back, expires: m.expires})
		}
	}
	if lapsed != nil {
		s.saveTrace(lapsedKey(key), lapsed)
	}
	s.saveTrace(key, slices.DeleteFunc(marks, func(m mark) bool { return m.counted+m.drawn.total() == 0 }))
	return p.earmarked
}

// lapsedKey is the key of the bonus that came back from a trace after its date, and so expired at once.
func lapsedKey(trace state.Key) state.Key {
	return state.NewKey(state.Traces, trace.Shard(), "lapsed", string(trace[:]))
}

// revive undoes that expiry for a fact that is to be charged again, or cash would pay for what bonus once had.
// What the charge then leaves of it must expire again.
func (s *Stage) revive(f *event.Fact) {
	key := lapsedKey(s.traceKey(f))
	lapsed := s.loadTrace(key)
	for _, m := range lapsed {
		s.payIn(entry{kind: Expiry, ref: f.Text[event.ID], expires: m.expires}, s.book(s.step.Catalog.Spender(m.of)), m.drawn)
	}
	if lapsed != nil {
		s.saveTrace(key, nil)
	}
}
