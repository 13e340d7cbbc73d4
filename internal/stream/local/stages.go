package local

import (
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/ledger"
	"github.com/permille/permille/internal/person"
	"github.com/permille/permille/internal/visitor"
	"github.com/permille/permille/internal/warehouse"
)

// stages is what the goroutine that runs the stages owns.
type stages struct {
	visitor *visitor.Stage
	person  *person.Stage
	ledger  *ledger.Stage
	next    int64 // the number of the next record
}

// pass is one record's way through the stages.
type pass struct {
	*Runtime
	step ledger.Step
	rows *warehouse.Rows
}

// takeFacts bills each commission right after the event that led to it, so that no answer depends on where a batch ends.
func (p *pass) takeFacts(facts []event.Fact) {
	cat, people, billed := p.step.Catalog, p.stages.person, 0
	p.stages.visitor.Judge(cat, facts)
	people.Follow(cat, facts, func(index int) {
		if people.TakeAll(cat); len(people.Commissions) > 0 || facts[index].Type == event.Refund {
			p.bill(facts[billed : index+1])
			billed = index + 1
			p.finish()
		}
	})
	p.bill(facts[billed:])
}

func (p *pass) bill(facts []event.Fact) { p.keep(facts, p.stages.ledger.Bill(p.step, facts)) }

// keep takes what the ledger made of some facts, or of anything else.
func (p *pass) keep(facts []event.Fact, output ledger.Output) {
	p.rows.Corrections, p.rows.Postings = append(p.rows.Corrections, output.Corrections...), append(p.rows.Postings, output.Postings...)
	p.step.Seq += int64(len(output.Postings))
	p.stages.person.Notes = person.Withdrawals(p.stages.person.Notes, output.Withdrawn)
	p.tell(facts, output.Levels)
}

// finish deals with all that the stages have left for each other.
func (p *pass) finish() {
	people := p.stages.person
	if people.TakeAll(p.step.Catalog); len(people.Commissions) > 0 {
		p.bill(people.Commissions)
		p.rows.Corrections, people.Commissions = append(p.rows.Corrections, people.Commissions...), nil
	}
	if len(people.Derived) > 0 {
		p.tell(people.Derived, nil)
		p.rows.Corrections, people.Derived = append(p.rows.Corrections, people.Derived...), people.Derived[:0]
	}
}
