package kafka

import (
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/ledger"
	"github.com/permille/permille/internal/person"
	"github.com/permille/permille/internal/visitor"
	"github.com/permille/permille/internal/warehouse"
	"github.com/permille/permille/internal/wire"
)

// visitorTask sends the ledger only the facts that concern it. The others, most impressions among them, go straight to the warehouse.
type visitorTask struct {
	*task
	judge  *visitor.Stage
	people *person.Stage
}

func (t *visitorTask) adopt(_ *catalog.Catalog, r revision) { t.judge.Adopt(r.effects) }

func (t *visitorTask) process(cat *catalog.Catalog, facts []event.Fact) {
	step := t.step(cat, 0)
	for i := range facts {
		facts[i].Seq = step.SeqOf(i)
	}
	t.mark.Count += int64(len(facts))
	t.w.hot.sample(facts, func(f *event.Fact) string { return f.Visitor() })
	t.judge.Judge(cat, facts)
	t.people.Follow(cat, facts, nil)
	t.out.store(cat, warehouse.Rows{Facts: t.out.forward(cat, facts, ledger.Concerns)})
	t.finish(cat)
}

func (t *visitorTask) takeNotes(cat *catalog.Catalog, body []byte) error {
	r := wire.NewReader(body)
	for len(r.Rest()) > 0 {
		if note := person.ReadNote(r); r.Err() == nil {
			t.people.Take(cat, note)
		}
	}
	t.finish(cat)
	return r.Err()
}

// finish sends on what the person stage has made.
func (t *visitorTask) finish(cat *catalog.Catalog) {
	made := t.people
	t.out.forward(cat, made.Commissions, ledger.Concerns)
	t.out.store(cat, warehouse.Rows{Facts: made.Derived})
	t.send(made.Notes)
	made.Commissions, made.Derived, made.Notes = nil, nil, nil
}

func (t *task) send(notes []person.Note) {
	t.mark.Notes += int64(len(notes))
	t.out.send(notes)
}

func (t *visitorTask) answer(_ *catalog.Catalog, r request) {
	t.out.reply(reply{ID: r.ID, Partition: t.partition, Notes: t.mark.Notes})
}

// ledgerTask keeps the books of the trees of accounts in its partition. What was on its way
// when an account moved to another tree, it passes on.
type ledgerTask struct {
	*task
	books *ledger.Stage
}

func (t *ledgerTask) home(cat *catalog.Catalog, advertiser string) int32 {
	return t.w.topics.partitionOf(ledger.Shard(cat, advertiser))
}

func (t *ledgerTask) finish(cat *catalog.Catalog, facts []event.Fact, output ledger.Output) {
	t.mark.Count += int64(len(output.Postings)) + 1
	t.out.announce(output.Levels) // first, so that no watcher hears of a charge before its level
	t.out.store(cat, warehouse.Rows{Facts: facts, Corrections: output.Corrections, Postings: output.Postings})
	t.send(person.Withdrawals(nil, output.Withdrawn))
}

func (t *ledgerTask) adopt(cat *catalog.Catalog, r revision) {
	effects := r.effects
	effects.Created = nil
	for _, advertiser := range r.effects.Created {
		if t.home(cat, advertiser.ID) == t.partition {
			effects.Created = append(effects.Created, advertiser)
		}
	}
	t.finish(cat, nil, t.books.Adopt(t.step(cat, r.time), effects))
}

func (t *ledgerTask) process(cat *catalog.Catalog, facts []event.Fact) {
	var received int64
	facts = t.out.forward(cat, facts, func(f *event.Fact) bool {
		if received = max(received, f.Origin.Received); f.Type == event.Commission || f.Revision != nil { // their origin is an older event's
			received = max(received, t.w.now())
		}
		return t.home(cat, f.Text[event.Advertiser]) != t.partition
	})
	t.w.hot.sample(facts, func(f *event.Fact) string { return cat.Root(f.Text[event.Advertiser]) })
	t.finish(cat, facts, t.books.Bill(t.step(cat, received), facts))
}

func (t *ledgerTask) answer(cat *catalog.Catalog, r request) {
	out, answered := t.out, reply{ID: r.ID, Partition: t.partition}
	switch {
	case r.Command != nil && t.home(cat, r.Command.Account()) != t.partition:
		out.records = append(out.records, jsonMessage(requestKind, cat.Version, r).record(t.w.input, t.home(cat, r.Command.Account())))
		return
	case r.Command != nil:
		answer, output := t.books.Execute(t.step(cat, t.w.now()), r.Command, nil)
		t.finish(cat, nil, output)
		answered.Answer = &answer
	case r.Query != nil:
		if r.All {
			t.addAll(cat, r.Query)
		}
		answered.Standing = new(t.books.Read(cat, t.step(cat, 0).Seq, *r.Query))
		out.announce(answered.Standing.Levels)
	}
	answered.Notes = t.mark.Notes
	out.reply(answered)
}

func (t *ledgerTask) addAll(cat *catalog.Catalog, query *ledger.Query) {
	for id := range cat.Advertisers {
		if t.home(cat, id) == t.partition {
			query.Accounts = append(query.Accounts, id)
		}
	}
	for id, campaign := range cat.Campaigns {
		if t.home(cat, campaign.Advertiser) == t.partition {
			query.Campaigns = append(query.Campaigns, id)
		}
	}
}

// vote says whether any of a change's locks holds here. It is the last thing in its transaction.
func (t *ledgerTask) vote(cat *catalog.Catalog, p *proposal) {
	cast := &vote{Change: p.ID, Partition: t.partition, Refusal: t.books.Object(cat, p.Change)}
	t.mark.Voted, t.out.records = p.ID, append(t.out.records, t.w.catalog.records(entry{Vote: cast})...)
}
