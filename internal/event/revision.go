package event

import (
	"slices"

	"github.com/permille/permille/internal/money"
	"github.com/permille/permille/internal/wire"
)

// Outcome is the part of a fact that a correction can change.
type Outcome struct {
	Status Status
	Reason Reason
	Marks  Marks
	Rule   string
	Amounts
}

// Outcome returns what has become of the event.
func (f *Fact) Outcome() Outcome {
	return Outcome{f.Status, f.Reason, f.Marks, f.Text[Rule], f.Amounts}
}

// Take gives the fact an outcome.
func (f *Fact) Take(o Outcome) {
	f.Status, f.Reason, f.Marks, f.Text[Rule], f.Amounts = o.Status, o.Reason, o.Marks, o.Rule, o.Amounts
}

// Counts reports whether the rules about one visitor count the event against later ones.
func (o Outcome) Counts() bool { return o.Status.Valid() || o.Marks&Passed != 0 }

// Revision sends a stored event through the stages again, to change its outcome. It does nothing if that has changed since it was read.
type Revision struct {
	Kind     RevisionKind
	Run      string // the replay or finding that asks for it
	Seq      int64
	Earlier  int64 // how many revisions the event has had
	Origin   Origin
	From, To Outcome

	Correction int64 // its own place in the order of arrival, once it has one
}

// RevisionKind says how a revision's outcome is meant. The numbers are stored.
type RevisionKind uint8

// The kinds of revision.
const (
	Restate RevisionKind = iota // the ledger works out the amounts
	Restore                     // it undoes a run, so the amounts are those of before
	Remind                      // the event stays as it is, but its visitor's history may lack it
)

// UndoneLabel ends the label of a revision that undoes a run.
const UndoneLabel = " undone"

// Label is what the rows of a revision say of their cause.
func (r *Revision) Label() string {
	if r.Kind == Restore {
		return r.Run + UndoneLabel
	}
	return r.Run
}

// Stored returns those of some finished facts that are to be stored, and appends the rows that cancel what they revise.
// It reuses their memory.
func Stored(facts, cancelled []Fact) (_, _ []Fact) {
	dropped := false
	for i := range facts {
		if f := &facts[i]; f.Type == Seed || f.Void {
			dropped = true
		} else if f.Revision != nil {
			f.Correction = f.Revision.Correction
			old := *f
			old.Take(f.Revision.From)
			cancelled = append(cancelled, old.Cancel())
		}
	}
	if dropped {
		facts = slices.DeleteFunc(facts, func(f Fact) bool { return f.Type == Seed || f.Void })
	}
	return facts, cancelled
}

func (r *Revision) append(buf []byte) []byte {
	buf = r.Origin.Append(wire.AppendString(buf, r.Run))
	for _, number := range []int64{int64(r.Kind), r.Seq, r.Earlier, r.Correction} {
		buf = wire.AppendInt(buf, number)
	}
	for _, o := range []*Outcome{&r.From, &r.To} {
		buf = wire.AppendString(wire.AppendInt(buf, int(o.Status)|int(o.Reason)<<8|int(o.Marks)<<16), o.Rule)
		for _, amount := range o.All() {
			buf = wire.AppendInt(buf, *amount)
		}
	}
	return buf
}

func readRevision(from *wire.Reader) *Revision {
	r := &Revision{Run: from.Text()}
	r.Origin.Read(from)
	r.Kind = RevisionKind(from.Int())
	wire.ReadInts(from, &r.Seq, &r.Earlier, &r.Correction)
	for _, o := range []*Outcome{&r.From, &r.To} {
		kinds, amounts := from.Int(), o.All()
		o.Status, o.Reason, o.Marks, o.Rule = Status(kinds), Reason(kinds>>8), Marks(kinds>>16), from.Text()
		wire.ReadInts[money.Micros](from, amounts[:]...)
	}
	return r
}
