// Package trial finds what a file of links would change. It runs the real stages on a store of its own:
// first on the stored events of the people that the file touches, and then on the file.
package trial

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/money"
	"github.com/permille/permille/internal/person"
	"github.com/permille/permille/internal/state"
	"github.com/permille/permille/internal/visitor"
	"github.com/permille/permille/internal/warehouse"
	"github.com/permille/permille/internal/wire"
)

// A trial is all in memory.
const (
	maxLines    = 200_000
	maxEvents   = 2_000_000
	listedLines = 1000
)

// Trial is used once.
type Trial struct {
	cat    *catalog.Catalog
	judge  *visitor.Stage
	people *person.Stage

	links    []byte            // the file's, encoded
	touched  map[string]bool   // the visitors that matter, and whether each has a valid event
	personOf map[string]string // of those that are linked now
	result   client.LinkTrial
	standing figures // what the stage has stated
	followed int
}

// figures are by name and campaign. Counts too are in millionths.
type figures map[[2]string]money.Micros

const (
	orphans     = "orphans"
	conversions = "conversions"
	sales       = "sales"
)

func peopleOf(size int) [2]string { return [2]string{fmt.Sprint("people_of_", size)} }

// credit counts a share under the last-touch model.
func (f figures) credit(campaign string, conversion, value money.Micros) {
	f[[2]string{conversions}] += conversion
	f[[2]string{sales}] += value
	f[[2]string{sales, campaign}] += value
}

// New returns a trial under a catalog's rules.
func New(cat *catalog.Catalog) *Trial {
	store := state.Map{}
	return &Trial{cat: cat, judge: visitor.New(store), people: person.New(store), touched: map[string]bool{}, personOf: map[string]string{}, standing: figures{}}
}

// Add takes some stamped lines of the file.
func (t *Trial) Add(batch *event.Batch) error {
	if t.result.Lines += int64(len(batch.Facts) + len(batch.Rejects)); t.result.Lines > maxLines {
		return fault.New(fault.TooLarge, "a trial takes up to %d lines; try the file in parts", maxLines)
	}
	for _, reject := range batch.Rejects {
		t.idle(reject.FileLine, reject.Cause)
	}
	for i := range batch.Facts {
		f := &batch.Facts[i]
		for _, name := range []string{f.Visitor(), f.Text[event.To]} {
			t.touched[strings.Clone(name)] = false
		}
		if f.VisitorField == event.Device {
			for _, hash := range person.Hashes(f.Visitor()) {
				t.touched[hash] = false
			}
		}
		t.links = f.Append(t.links, event.SetOf(event.ID, event.To, f.VisitorField))
	}
	delete(t.touched, "")
	return nil
}

func (t *Trial) idle(line int64, cause string) {
	if t.result.IdleCount++; len(t.result.Idle) < listedLines {
		t.result.Idle = append(t.result.Idle, client.Rejection{Line: line, Error: cause})
	}
}

// Run gives each figure as the warehouse has it, and with the difference that the file makes to the stages.
func (t *Trial) Run(ctx context.Context, view warehouse.View) (*client.LinkTrial, error) {
	live, err := t.recall(ctx, view)
	if err != nil {
		return nil, err
	}
	before := t.measure()
	for r := wire.NewSharingReader(t.links); len(r.Rest()) > 0 && ctx.Err() == nil; {
		f := event.Fact{Event: event.Event{Origin: &event.Origin{}}}
		f.Read(r)
		t.try(f)
	}
	change := t.measure()
	for key, amount := range before {
		change[key] -= amount
	}

	maps.DeleteFunc(change, func(key [2]string, amount money.Micros) bool { return amount == 0 && key[1] != "" })
	for key := range live {
		if key[1] == "" {
			change[key] += 0
		}
	}
	for _, key := range slices.SortedFunc(maps.Keys(change), inOrder) {
		spell := func(amount money.Micros) string {
			if key[0] == sales || key[0] == conversions {
				return amount.String()
			}
			return fmt.Sprint(int64(amount / money.Unit))
		}
		t.result.Effects = append(t.result.Effects, client.Effect{
			Figure: key[0], Campaign: key[1], Before: spell(live[key]), After: spell(live[key] + change[key]), Change: spell(change[key]),
		})
	}
	t.result.Idle = append([]client.Rejection{}, t.result.Idle...)
	slices.SortFunc(t.result.Idle, func(a, b client.Rejection) int { return cmp.Compare(a.Line, b.Line) })
	return &t.result, ctx.Err()
}

// inOrder puts orphans and people, by size, before conversions and sales.
func inOrder(a, b [2]string) int {
	rank := func(figure string) int { return slices.Index([]string{conversions, sales}, figure) }
	return cmp.Or(rank(a[0])-rank(b[0]), len(a[0])-len(b[0]), slices.Compare(a[:], b[:]))
}

func (t *Trial) try(link event.Fact) {
	facts := []event.Fact{link}
	if t.judge.Judge(t.cat, facts); !facts[0].Status.Valid() {
		t.idle(link.FileLine, facts[0].Reason.Meaning())
		return
	} else if link.Visitor() != "" {
		t.touched[link.Visitor()] = true
	}
	t.follow(facts)
	switch joined := slices.Contains(t.people.Members(link.Visitor()), link.Text[event.To]); {
	case !person.Linkable(&link.Event):
		t.idle(link.FileLine, "It does not name two visitors. A placeholder joins nobody.")
	case link.Type == event.Link && !joined:
		t.idle(link.FileLine, fmt.Sprintf("It would make a person of over %d visitors, or a later unlink undoes it.", t.cat.Settings.Rules.VisitorsPerPerson))
	case link.Type == event.Unlink && joined:
		t.idle(link.FileLine, "A later link, or links through others, would still join them.")
	}
}

func (t *Trial) follow(facts []event.Fact) {
	t.people.Follow(t.cat, facts, nil)
	t.people.TakeAll(t.cat)
	for i := range t.people.Derived {
		if f := &t.people.Derived[i]; f.Credit&event.LastTouch != 0 {
			t.standing.credit(f.Text[event.Campaign], money.Micros(f.Quantity), f.Value)
		}
	}
	t.people.Derived, t.people.Commissions = t.people.Derived[:0], t.people.Commissions[:0]
}

// measure returns the figures of the visitors that matter.
func (t *Trial) measure() figures {
	measured := maps.Clone(t.standing)
	for name, seen := range t.touched {
		if members := t.people.Members(name); len(members) > 1 && members[0] == name {
			measured[peopleOf(len(members))] += money.Unit
		} else if len(members) == 1 && seen {
			measured[[2]string{orphans}] += money.Unit
		}
	}
	return measured
}
