package repair

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/money"
	"github.com/permille/permille/internal/person"
	"github.com/permille/permille/internal/state"
	"github.com/permille/permille/internal/warehouse"
)

// linesAtOnce bounds the order lines whose people are in memory together.
const linesAtOnce = 20_000

// creditAll finds the order lines that would be credited otherwise: those of the span, and the later ones of visitors whose touches change.
func (r *replay) creditAll(ctx context.Context, touched map[string]bool) error {
	var window int64
	for id := range r.cat.Advertisers {
		click, view := r.cat.Windows(id)
		window = max(window, int64(click), int64(view))
	}
	unknown, _ := r.cat.Windows("")
	window = max(window, int64(unknown))
	end := r.to
	if len(touched) > 0 {
		end += window
	}
	lines := "type = 'conversion' AND " + between(r.from, end)
	var count int64
	err := warehouse.Row(ctx, r.view, "SELECT CAST(count(*) AS BIGINT) FROM facts WHERE "+lines, nil, &count)
	verdicts, parts := slices.Clip(r.Changes), (count+linesAtOnce-1)/linesAtOnce
	for part := int64(0); part < parts && err == nil; part++ {
		c := crediting{
			replay: r, verdicts: verdicts, touched: touched, end: end, window: window, personOf: map[string]string{},
			people: fmt.Sprintf("(SELECT person FROM %s WHERE %s AND abs(person %% %d) = %d)", warehouse.WithPeople, lines, parts, part),
			lines:  map[int64]line{}, views: map[[2]string]int64{}, gaps: map[share]amounts{}, owed: map[share]money.Micros{},
		}
		err = c.run(ctx)
	}
	return err
}

// crediting runs some people's events through a person stage of its own.
type crediting struct {
	*replay
	verdicts    []Change // by seq
	touched     map[string]bool
	end, window int64
	people      string // as SQL

	stage    *person.Stage
	personOf map[string]string
	lines    map[int64]line
	views    map[[2]string]int64    // the seq of each impression, by its id and campaign
	gaps     map[share]amounts      // what the stage states, less what is stored
	owed     map[share]money.Micros // likewise, of commissions
}

type line struct {
	person string
	own    bool    // it lies in the span
	keep   *Change // if it is valid, and stays so
}

type share struct {
	line                        int64
	advertiser, campaign, touch string
	models                      event.CreditKind
}

type amounts struct{ conversions, sales money.Micros }

const models = event.LastTouch | event.FirstTouch | event.Linear

func (c *crediting) run(ctx context.Context) error {
	var member, name string
	err := c.view.Each(ctx, `SELECT "user", "to" FROM facts WHERE type = 'person' AND person_key IN `+c.people+` GROUP BY "user", "to" HAVING sum(quantity) > 0`,
		nil, []any{&member, &name}, func() error { c.personOf[member] = name; return nil })
	theirs := fmt.Sprintf("(visitor_key IN %s OR visitor_key IN (SELECT linked FROM %s WHERE joined IN %[1]s))", c.people, warehouse.Links)
	if err = cmp.Or(err, c.follow(ctx, theirs), c.subtractStored(ctx, theirs)); err != nil {
		return err
	}
	moved := map[string]bool{}
	for visitor := range c.touched {
		moved[cmp.Or(c.personOf[visitor], visitor)] = true
	}
	differs := map[int64]bool{}
	for s, gap := range c.gaps {
		if l, wanted := c.lines[s.line]; !wanted || gap == (amounts{}) || !l.own && !moved[l.person] {
			continue
		}
		if differs[s.line] = true; s.models&event.LastTouch != 0 {
			c.Effects[Figure{s.advertiser, "conversions"}] += gap.conversions
			c.Effects[Figure{s.advertiser, "sales"}] += gap.sales
		}
		if seq := c.views[[2]string{s.touch, s.campaign}]; seq != 0 && gap.conversions > 0 { // it was not kept if it came before its view window was set
			c.Changes = append(c.Changes, Change{Seq: seq, turn: reminding})
		}
	}
	for s, gap := range c.owed {
		if differs[s.line] {
			c.Effects[Figure{s.advertiser, "spend"}] += gap
		}
	}
	for seq := range differs {
		if keep := c.lines[seq].keep; keep != nil {
			c.Changes = append(c.Changes, *keep)
		}
	}
	return nil
}

func (c *crediting) follow(ctx context.Context, theirs string) error {
	touches := "'click'"
	if c.cat.CreditsViews {
		touches += ", 'impression'"
	}
	c.stage = person.New(state.Map{})
	err := warehouse.EachStored(ctx, c.view, warehouse.Selection{
		Events: fmt.Sprintf("type IN (%s, 'conversion', 'return') AND time >= %d AND (type = 'return' OR time < %d)", touches, c.from-c.window, c.end+c.window),
		Where: fmt.Sprintf(`now_status <> 'duplicate' AND if(type = 'return', ref IN (SELECT id FROM facts WHERE type = 'conversion' AND %s AND %s),
			%[2]s AND (type = 'conversion' OR campaign <> ''))`, between(c.from, c.end), theirs),
		Fields: event.AllFields &^ event.SetOf(event.Extra, event.UserAgent, event.Referrer, event.IP),
	}, func(e *warehouse.Stored) error {
		was := e.Status.Valid()
		if at, changes := slices.BinarySearchFunc(c.verdicts, e.Seq, func(c Change, seq int64) int { return cmp.Compare(c.Seq, seq) }); changes {
			e.Refuse(c.verdicts[at].Reason)
		}
		e.Text[event.User], e.VisitorField = e.Visitor(), event.User // so that the stage joins no hashes by itself
		if e.Type == event.Conversion && e.Time >= c.from && e.Time < c.end {
			l := line{person: cmp.Or(c.personOf[e.Visitor()], e.Visitor()), own: e.Time < c.to}
			if was && e.Status.Valid() {
				l.keep = new(ChangeOf(e, event.NoReason, e.Marks, e.Text[event.Rule]))
			}
			c.lines[e.Seq] = l
		} else if e.Type == event.Impression && was {
			c.views[[2]string{e.Text[event.ID], e.Text[event.Campaign]}] = e.Seq
		}
		c.take(c.cat, e.Fact)
		return nil
	})
	// People are joined last, which is cheapest, and whatever today's limit on their size.
	settings := *c.cat.Settings
	settings.Rules.VisitorsPerPerson = catalog.MaxVisitorsPerPerson
	unlimited := c.cat.With(&catalog.Change{Settings: &settings})
	for member, name := range c.personOf {
		link := event.Fact{Event: event.Event{Type: event.Link, VisitorField: event.User, Origin: &event.Origin{}}}
		link.Text[event.User], link.Text[event.To] = member, name
		c.take(unlimited, link)
	}
	return err
}

func (c *crediting) take(cat *catalog.Catalog, f event.Fact) {
	stage := c.stage
	stage.Follow(cat, []event.Fact{f}, nil)
	stage.TakeAll(cat)
	for i := range stage.Derived {
		if f := &stage.Derived[i]; f.Type == event.Credit {
			c.add(share{f.Seq, f.Text[event.Advertiser], f.Text[event.Campaign], f.Text[event.Ref], f.Credit & models}, amounts{money.Micros(f.Quantity), f.Value})
		}
	}
	for i := range stage.Commissions {
		f := &stage.Commissions[i]
		c.owed[share{line: f.Seq, advertiser: f.Text[event.Advertiser], campaign: f.Text[event.Campaign]}] = f.Price
	}
	stage.Derived, stage.Commissions = stage.Derived[:0], stage.Commissions[:0]
}

func (c *crediting) add(s share, more amounts) {
	c.gaps[s] = amounts{c.gaps[s].conversions + more.conversions, c.gaps[s].sales + more.sales}
}

func (c *crediting) subtractStored(ctx context.Context, theirs string) error {
	var s share
	var kind int64
	var stored amounts
	var owed money.Micros
	return c.view.Each(ctx, fmt.Sprintf(`SELECT seq, advertiser, campaign, ref, credit, quantity, value, cash + bonus + overdelivery
		FROM facts WHERE type IN ('credit', 'commission') AND %s AND %s`, between(c.from, c.end), theirs),
		nil, []any{&s.line, &s.advertiser, &s.campaign, &s.touch, &kind, &stored.conversions, &stored.sales, &owed}, func() error {
			s.models = event.CreditKind(kind) & models
			c.add(s, amounts{-stored.conversions, -stored.sales})
			c.owed[share{line: s.line, advertiser: s.advertiser, campaign: s.campaign}] -= owed
			return nil
		})
}
