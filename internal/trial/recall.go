package trial

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/money"
	"github.com/permille/permille/internal/person"
	"github.com/permille/permille/internal/warehouse"
)

const (
	valid = "sign <> 0 AND " + warehouse.Valid

	// maxNamedBytes of visitors' ids go into a query. With more, the warehouse gives everyone's rows.
	maxNamedBytes = 16 << 10
)

// recall brings the stages to where the real ones stand for the visitors that matter, and returns the whole deployment's figures.
func (t *Trial) recall(ctx context.Context, view warehouse.View) (live figures, err error) {
	live = figures{{orphans}: 0, {conversions}: 0, {sales}: 0}
	var campaign string
	var conversion, value money.Micros
	err = view.Each(ctx, `SELECT campaign, sum(quantity)::BIGINT, sum(value)::BIGINT FROM facts WHERE type = 'credit' AND credit % 2 = 1 GROUP BY campaign`,
		nil, []any{&campaign, &conversion, &value}, func() error { live.credit(campaign, conversion, value); return nil })
	if err != nil {
		return nil, err
	}
	var alone money.Micros
	err = view.Each(ctx, fmt.Sprintf(`SELECT count(*)::BIGINT FROM (SELECT DISTINCT %s AS visitor FROM facts WHERE %s AND correction = 0)
		WHERE visitor <> '' AND visitor NOT IN (SELECT member FROM %s)`, warehouse.Visitor, valid, warehouse.Members),
		nil, []any{&alone}, func() error { live[[2]string{orphans}] = alone * money.Unit; return nil })
	if err != nil {
		return nil, err
	} else if err := t.recallDevices(ctx, view); err != nil {
		return nil, err
	} else if err := t.recallPeople(ctx, view, live); err != nil {
		return nil, err
	} else if err := t.recallVisitors(ctx, view); err != nil {
		return nil, err
	}
	return live, t.recallEvents(ctx, view)
}

// recallDevices adds the devices whose hashes matter, since a link to a hash brings in its device.
func (t *Trial) recallDevices(ctx context.Context, view warehouse.View) error {
	var device string
	return view.Each(ctx, "SELECT DISTINCT device FROM facts WHERE visitor_field = 'device' AND "+valid, nil, []any{&device}, func() error {
		if hashes := person.Hashes(device); slices.ContainsFunc(hashes[:], t.matters) {
			t.touched[device] = false
		}
		return nil
	})
}

// recallPeople counts the people of each size, and adds the mates of the visitors that matter to them.
func (t *Trial) recallPeople(ctx context.Context, view warehouse.View, live figures) error {
	var member, name, current string
	var members []string
	finish := func() {
		if len(members) > 0 {
			live[peopleOf(len(members))] += money.Unit
		}
		if slices.ContainsFunc(members, t.matters) {
			for _, mate := range members {
				t.touched[mate], t.personOf[mate] = false, current
			}
		}
		members, current = members[:0], name
	}
	defer finish()
	return view.Each(ctx, "SELECT member, person FROM "+warehouse.Members+" ORDER BY person", nil, []any{&member, &name}, func() error {
		if name != current {
			finish()
		}
		members = append(members, member)
		return nil
	})
}

func (t *Trial) matters(visitor string) bool {
	_, touched := t.touched[visitor]
	return touched
}

// narrowed returns a condition that the rows of every visitor that matters meet.
func (t *Trial) narrowed() (condition string, args []any) {
	size := 0
	for name := range t.touched {
		if args, size = append(args, name), size+len(name)+1; size > maxNamedBytes {
			return "true", nil
		}
	}
	return warehouse.Visitor + " IN (''" + strings.Repeat(", ?", len(args)) + ")", args
}

var fieldNamed = func() map[string]event.Field {
	fields := map[string]event.Field{}
	for field := range event.FieldCount {
		fields[field.String()] = field
	}
	return fields
}()

func newFact(kind event.Type, field, visitor string) event.Fact {
	f := event.Fact{Event: event.Event{Type: kind, VisitorField: fieldNamed[field], Origin: &event.Origin{}}}
	f.Text[f.VisitorField] = visitor
	return f
}

// recallVisitors shows the stage each visitor once, which is enough to join a device to its hashes.
func (t *Trial) recallVisitors(ctx context.Context, view warehouse.View) error {
	var visitor, field string
	var active bool
	narrowed, args := t.narrowed()
	return view.Each(ctx, fmt.Sprintf(`SELECT %s AS visitor, visitor_field, (type = 'activity' OR type = 'click' AND channel <> '') AS active FROM facts
		WHERE %s AND correction = 0 AND %s GROUP BY visitor, visitor_field, active ORDER BY min(seq)`, warehouse.Visitor, valid, narrowed), args, []any{&visitor, &field, &active}, func() error {
		if kind := event.Request; t.matters(visitor) {
			if t.touched[visitor] = true; active {
				kind = event.Activity
			}
			t.follow([]event.Fact{newFact(kind, field, visitor)})
		}
		return nil
	})
}

// recallEvents runs the events that stand.
func (t *Trial) recallEvents(ctx context.Context, view warehouse.View) error {
	var e event.Event
	var visitor, field, kind string
	var public bool
	columns, targets := `visitor_field, type, time, value, quantity`, []any{&visitor, &public, &field, &kind, &e.Time, &e.Value, &e.Quantity}
	for _, text := range []event.Field{event.ID, event.Advertiser, event.Campaign, event.Item, event.Seller, event.OrderLine, event.To, event.Ref} {
		columns, targets = columns+fmt.Sprintf(", %q", text), append(targets, &e.Text[text])
	}
	narrowed, args := t.narrowed()
	touches := "'click'"
	if t.cat.CreditsViews {
		touches += ", 'impression'"
	}
	// A return need not name its order's visitor, so all of them are run. At a person's size limit, the order of links matters.
	return view.Each(ctx, fmt.Sprintf(`SELECT %s, "public" = 1 AND served = 0, %s FROM facts WHERE %s AND correction = 0
			AND (type = 'return' OR %s AND (type IN ('conversion', 'link', 'unlink') OR type IN (%s) AND campaign <> ''))
			AND seq NOT IN (SELECT seq FROM facts WHERE reason = 'refunded') ORDER BY seq`, warehouse.Visitor, columns, valid, narrowed, touches),
		args, targets, func() error {
			if e.Type, _ = event.ParseType(kind); e.Type != event.Return && !t.matters(visitor) {
				return nil
			} else if t.followed++; t.followed > maxEvents {
				return fault.New(fault.TooLarge, "the people that the file touches have over %d events; try the file in parts", maxEvents)
			}
			facts := []event.Fact{{Event: e}}
			f := &facts[0]
			f.VisitorField, f.Origin = fieldNamed[field], &event.Origin{Public: public}
			if f.Text[f.VisitorField] = visitor; e.Type == event.Link || e.Type == event.Unlink {
				t.judge.Judge(t.cat, facts) // so that it knows the file's repeats
			}
			// A link that met the size limit, or was undone, joins nobody.
			if name := t.personOf[visitor]; e.Type != event.Link || name != "" && name == t.personOf[e.Text[event.To]] {
				t.follow(facts)
			}
			return nil
		})
}
