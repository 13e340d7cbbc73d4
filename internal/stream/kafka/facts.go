package kafka

import (
	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/ledger"
	"github.com/permille/permille/internal/wire"
)

// factRun encodes facts one after another. Those that arrived together share their origin.
type factRun struct {
	data   []byte
	origin *event.Origin
}

func (run *factRun) add(f *event.Fact) {
	data := wire.AppendBool(run.data, f.Origin != run.origin)
	if f.Origin != run.origin {
		data, run.origin = f.Origin.Append(data), f.Origin
	}
	data = wire.AppendInt(wire.AppendInt(f.Append(data, event.AllFields), f.Seq), int(f.Status)|int(f.Reason)<<3)
	run.data = wire.AppendInt(wire.AppendInt(wire.AppendInt(data, f.Cash), f.Bonus), f.Overdelivery)
}

// drain returns the run, which is good until the next add, and starts another.
func (run *factRun) drain() []byte {
	data := run.data
	*run = factRun{data: data[:0]}
	return data
}

// readFacts appends the facts of a run, which point into it.
func readFacts(facts []event.Fact, run []byte) ([]event.Fact, error) {
	var origin *event.Origin
	r := wire.NewSharingReader(run)
	for len(r.Rest()) > 0 {
		if r.Bool() {
			origin = &event.Origin{}
			origin.Read(r)
		}
		facts = append(facts, event.Fact{})
		f := &facts[len(facts)-1]
		f.Read(r)
		f.Origin, f.Seq = origin, r.Int()
		verdict := r.Int()
		f.Status, f.Reason = event.Status(verdict&7), event.Reason(verdict>>3)
		wire.ReadInts(r, &f.Cash, &f.Bonus, &f.Overdelivery)
	}
	return facts, r.Err()
}

// news is what every node's watcher is to be told.
type news struct {
	levels []byte
	facts  factRun
}

func (n *news) addLevel(l *ledger.Level) {
	data := wire.AppendInt(wire.AppendString(wire.AppendInt(n.levels, int(l.Of.Tier)), l.Of.Name), int(l.Period))
	data = wire.AppendInt(wire.AppendBool(data, l.Frozen), int64(l.Day))
	n.levels = wire.AppendInt(wire.AppendInt(wire.AppendInt(data, l.Spent), l.Funds), l.Credit)
}

func (n *news) bytes() int { return len(n.levels) + len(n.facts.data) }

func (n *news) drain(buf []byte) []byte {
	buf = append(wire.AppendBytes(buf, n.levels), n.facts.drain()...)
	n.levels = n.levels[:0]
	return buf
}

// readNews appends what a message of news holds. The facts point into it.
func readNews(facts []event.Fact, levels []ledger.Level, body []byte) ([]event.Fact, []ledger.Level, error) {
	whole := wire.NewReader(body)
	r := wire.NewReader(whole.Bytes()) // a watcher keeps the ids
	for len(r.Rest()) > 0 {
		l := ledger.Level{Of: catalog.SpenderID{Tier: catalog.Tier(r.Int()), Name: r.Text()}, Period: ledger.Period(r.Int()), Frozen: r.Bool(), Day: calendar.Day(r.Int())}
		wire.ReadInts(r, &l.Spent, &l.Funds, &l.Credit)
		levels = append(levels, l)
	}
	if err := r.Err(); err != nil {
		return nil, nil, err
	}
	facts, err := readFacts(facts, whole.Rest())
	return facts, levels, err
}
