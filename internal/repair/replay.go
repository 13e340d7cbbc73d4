package repair

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/edge"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/formula"
	"github.com/permille/permille/internal/money"
	"github.com/permille/permille/internal/stream/statedb"
	"github.com/permille/permille/internal/visitor"
	"github.com/permille/permille/internal/warehouse"
)

// Plan is what a replay would change.
type Plan struct {
	Events  int64 // that it judged
	Changes []Change
	Effects map[Figure]money.Micros // counts too are in millionths
}

// Changed counts the events that get another verdict or other credit.
func (p *Plan) Changed() (count int64) {
	for _, c := range p.Changes {
		if c.turn != reminding {
			count++
		}
	}
	return count
}

// Figure is a metric of an advertiser.
type Figure struct{ Advertiser, Metric string }

const (
	maxChanges = 5_000_000
	stateBytes = 96 << 20
	// pageEvents are read by one query, whose answer is all in memory.
	pageEvents = 200_000

	judgedTypes = "type IN ('request', 'bid', 'impression', 'click', 'conversion', 'activity')"
)

type replay struct {
	Plan
	view     warehouse.View
	cat      *catalog.Catalog
	from, to int64
	stamper  edge.Stamper
	refunded []int64 // the invalid clicks that a refund has named, in order
}

// Replay judges the events of a span of time again, and their credit, under a catalog's rules.
// It leaves repeats, links, returns, refunds and the audit's verdicts as they are.
func Replay(ctx context.Context, view warehouse.View, cat *catalog.Catalog, from, to int64) (*Plan, error) {
	r := &replay{view: view, cat: cat, from: from, to: to, Plan: Plan{Effects: map[Figure]money.Micros{}}}
	if err := r.judgeAll(ctx); err != nil {
		return nil, err
	}
	touched, err := r.addUp(ctx)
	if err != nil {
		return nil, err
	}
	return &r.Plan, r.creditAll(ctx, touched)
}

func between(from, to int64) string { return fmt.Sprintf("time >= %d AND time < %d", from, to) }

// judgeAll runs the events through the visitor stage in the order of their arrival, on a store of its own.
func (r *replay) judgeAll(ctx context.Context) (err error) {
	events, where, err := r.withNeighbours(ctx)
	if err != nil {
		return err
	}
	pages, err := pagesOf(ctx, r.view, events+" AND "+where, 0, 1<<63-1)
	if err != nil || pages == nil {
		return err
	}
	r.refunded, err = warehouse.Numbers(ctx, r.view, fmt.Sprintf(`SELECT DISTINCT seq FROM facts WHERE type = 'click' AND status = 'invalid' AND %s
		AND hash(id, campaign) IN (SELECT hash(ref, campaign) FROM facts WHERE type = 'refund' AND %s) ORDER BY seq`, between(r.from, r.to), warehouse.Valid))
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "permille-replay-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	store, err := statedb.Open(vfs.Default, dir, stateBytes)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, store.Err(), store.Close()) }()
	stage := visitor.New(store)
	for _, p := range pages {
		page := warehouse.Selection{Events: fmt.Sprintf("seq BETWEEN %d AND %d AND %s", p.first, p.last, events), Where: where, Fields: r.fields()}
		err := warehouse.EachStored(ctx, r.view, page, func(e *warehouse.Stored) error {
			if r.judge(stage, e); len(r.Changes) > maxChanges {
				return fault.New(fault.TooLarge, "over %d events would change; replay fewer days at a time", maxChanges)
			} else if store.Pressing() {
				return store.Save(store.Freeze(), map[string][]byte{})
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// withNeighbours returns the conditions that pick the span's events, and those around it that the rules compare them with.
func (r *replay) withNeighbours(ctx context.Context) (events, where string, err error) {
	rules, own := &r.cat.Settings.Rules, between(r.from, r.to)
	reach := int64(max(rules.DoubleClickWindow, rules.ClickFloodWindow)) + 1
	near, days := between(r.from-reach, r.to+reach), between(calendar.UTCDay(r.from).Start(), (calendar.UTCDay(r.to-1)+1).Start())
	// A click may repeat one of any age.
	far, err := warehouse.Numbers(ctx, r.view, fmt.Sprintf(`SELECT DISTINCT seq FROM facts WHERE type = 'click' AND NOT (%s) AND hash(visitor_key, request) IN
		(SELECT hash(visitor_key, request) FROM facts WHERE type = 'click' AND %s AND status = 'invalid' AND request <> '' AND visitor_key <> 0)`, near, own))
	if err != nil {
		return "", "", err
	}
	heavy, err := warehouse.Numbers(ctx, r.view, fmt.Sprintf(`SELECT visitor_key FROM facts WHERE type = 'impression' AND %s AND visitor_key <> 0
		GROUP BY visitor_key HAVING count(*) > %d LIMIT %d`, days, rules.ImpressionsPerDay, atOnce))
	if where = "true"; len(heavy) < atOnce {
		where = fmt.Sprintf("(type <> 'impression' OR %s OR %s)", own, warehouse.Among("visitor_key", heavy))
	}
	events = fmt.Sprintf("%s AND (%s OR type = 'click' AND %s OR type = 'impression' AND %s OR %s)", judgedTypes, own, near, days, warehouse.Among("seq", far))
	if far == nil { // plain bounds let the database skip files
		events += " AND " + between(r.from-calendar.DayMillis-1, r.to+calendar.DayMillis+1)
	}
	return events, where, err
}

// fields are those that the rules read.
func (r *replay) fields() event.FieldSet {
	fields := event.SetOf(event.Campaign, event.Item, event.Creative, event.RequestID, event.IP, event.UserAgent, event.Placement, event.Channel)
	for _, rule := range r.cat.Settings.Rules.Custom {
		condition, _ := formula.Condition(rule.When) // the catalog takes only rules that compile
		for field := range event.Extra {
			if slices.Contains(condition.Fields, field.String()) {
				fields |= event.SetOf(field)
			}
		}
		fields |= event.SetOf(event.Advertiser, event.Seller)
	}
	return fields
}

func (r *replay) judge(stage *visitor.Stage, e *warehouse.Stored) {
	was, own := e.Outcome(), e.Time >= r.from && e.Time < r.to
	if own {
		r.Events++
	}
	if !own || r.keeps(e) {
		if was.Counts() {
			stage.Count(&e.Event)
		}
		return
	}
	e.Text[event.Rule] = ""
	r.stamper.Rejudge(r.cat, &e.Event)
	reason, rule, marks := stage.Rejudge(r.cat, &e.Event), e.Text[event.Rule], was.Marks&^event.Audited
	if _, named := slices.BinarySearch(r.refunded, e.Seq); named && reason == event.NoReason && !was.Status.Valid() {
		reason, marks = event.Refunded, marks|event.Passed
	}
	if was.Marks&event.Passed != 0 { // its verdict stays, and it was judged only to tell whether it counts against others
		return
	} else if valid := reason == event.NoReason; valid != was.Status.Valid() || !valid && (reason != was.Reason || rule != was.Rule && reason == e.Barred && reason != event.Bot) {
		r.Changes = append(r.Changes, ChangeOf(e, reason, marks, rule))
	}
}

// keeps reports whether an event's verdict rests on something that a replay does not see.
func (r *replay) keeps(e *warehouse.Stored) bool {
	switch {
	case e.Marks&event.Passed != 0:
		return false
	case e.Status == event.Duplicate || e.Reason == event.TooOld || e.Reason == event.Refunded:
		return true
	case e.Marks&event.Audited != 0: // a finding blocked it
		finding := r.cat.Findings[e.Text[event.Rule]]
		return (finding == nil || !finding.Undone()) && !r.stamper.Allows(r.cat, &e.Event)
	case e.Served == 0:
		return false
	}
	// Only its auction knew who was asking.
	return e.Type == event.Request || e.Type == event.Bid ||
		e.Reason == event.Bot && e.Text[event.UserAgent] == "" || e.Reason == event.Blocked && e.Text[event.IP] == ""
}

// addUp finds the effects of the changes, and the visitors whose touches are among them.
func (r *replay) addUp(ctx context.Context) (touched map[string]bool, err error) {
	var seqs []int64
	for _, c := range r.Changes {
		if c.turn != keeping {
			seqs = append(seqs, c.Seq)
		}
	}
	touched = map[string]bool{}
	return touched, Each(ctx, r.view, seqs, func(e *warehouse.Stored) {
		add := func(metric string, amount money.Micros) {
			r.Effects[Figure{e.Text[event.Advertiser], metric}] += amount
		}
		count, spend := -money.Unit, -e.Cash-e.Bonus
		if !e.Status.Valid() {
			count, spend = money.Unit, cmp.Or(e.Refund, r.due(&e.Event))
		}
		add("invalid", -count)
		add("spend", spend)
		if metric := metricOf[e.Type]; metric != "" {
			add(metric, count)
		}
		if e.Text[event.Campaign] != "" && (e.Type == event.Click || e.Type == event.Impression && r.cat.CreditsViews) {
			touched[e.Visitor()] = true
		}
	})
}

var metricOf = map[event.Type]string{
	event.Request: "requests", event.Bid: "bids", event.Impression: "impressions", event.Click: "clicks", event.Conversion: "order_lines",
}

// due is what an event would cost if there were room in every budget.
func (r *replay) due(e *event.Event) money.Micros {
	if !e.Pricing.Pays(e.Type) {
		return 0
	}
	price := min(e.Price, cmp.Or(r.cat.Campaigns[e.Text[event.Campaign]].HighestBid, e.Price))
	if e.Pricing == event.CPM {
		return price / 1000
	}
	return price
}

type page struct{ first, last, events int64 }

// pagesOf cuts the events that meet a condition, between two seqs, into runs that one query can hold.
func pagesOf(ctx context.Context, view warehouse.View, condition string, first, last int64) (pages []page, err error) {
	var whole, p page
	within := fmt.Sprintf("FROM facts WHERE correction = 0 AND seq BETWEEN %d AND %d AND %s", first, last, condition)
	const bounds = "SELECT coalesce(min(seq), 0) AS first, coalesce(max(seq), 0), CAST(count(*) AS BIGINT) "
	if err := warehouse.Row(ctx, view, bounds+within, nil, &whole.first, &whole.last, &whole.events); err != nil || whole.events == 0 {
		return nil, err
	} else if whole.events <= pageEvents {
		return []page{whole}, nil
	}
	var parts []page
	err = view.Each(ctx, fmt.Sprintf("%s%s GROUP BY (seq - %d) // %d ORDER BY first", bounds, within, whole.first, (whole.last-whole.first)/4096+1),
		nil, []any{&p.first, &p.last, &p.events}, func() error { parts = append(parts, p); return nil })
	for i := 0; i < len(parts) && err == nil; i++ {
		switch p, at := parts[i], len(pages)-1; {
		case p.events > pageEvents:
			var smaller []page
			smaller, err = pagesOf(ctx, view, condition, p.first, p.last)
			pages = append(pages, smaller...)
		case at >= 0 && pages[at].events+p.events <= pageEvents:
			pages[at].last, pages[at].events = p.last, pages[at].events+p.events
		default:
			pages = append(pages, p)
		}
	}
	return pages, err
}
