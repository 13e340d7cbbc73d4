// Package audit looks in the warehouse for invalid traffic that no rule about one visitor can see. It only finds; the platform acts.
//
// A check reads a UTC day's events as they were first judged, so a refund does not take away its own evidence.
package audit

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/money"
	"github.com/permille/permille/internal/warehouse"
)

// Day is one UTC day's traffic.
type Day struct {
	view    warehouse.View
	day     calendar.Day
	audit   catalog.Audit
	terms   *strings.Replacer
	earlier map[string]*catalog.Finding

	// Partial has the checks that failed or had too much to list. That they lack a finding says nothing.
	Partial []string

	clicks, impressions, bids int64
	known, led                int64 // clicks that are mature and have a visitor; and those of them that led to something
	seen                      int64 // clicks from an address that also has an impression
}

// Open measures what is usual on a day.
func Open(ctx context.Context, view warehouse.View, cat *catalog.Catalog, day calendar.Day, now int64) (*Day, error) {
	d := &Day{view: view, day: day, audit: cat.Settings.Audit, earlier: cat.Findings}
	var lastOutcome, lastClick int64
	err := warehouse.Row(ctx, view, `SELECT coalesce(max(if(type = 'click', 0, time)), 0), coalesce(max(if(type = 'click', time, 0)), 0) FROM facts
		WHERE type IN ('conversion', 'activity', 'click') AND time >= ? AND time < ? AND ("public" = 0 OR served <> 0 OR type <> 'click')`,
		[]any{day.Start(), (day + 8).Start()}, &lastOutcome, &lastClick)
	if d.terms = termsOf(cat.Settings, day, now, lastOutcome, lastClick); err != nil {
		return nil, err
	}
	err = warehouse.Row(ctx, view, d.sql(`SELECT CAST(coalesce(sum(if(type = 'impression', 1, 0)), 0) AS BIGINT), CAST(coalesce(sum(if(type = 'bid' AND served = 0, 1, 0)), 0) AS BIGINT)
		FROM facts WHERE type IN ('impression', 'bid') AND {today}`), nil, &d.impressions, &d.bids)
	if err != nil {
		return nil, err
	}
	return d, warehouse.Row(ctx, view, d.sql(`SELECT CAST(count(*) AS BIGINT), CAST(coalesce(sum(known), 0) AS BIGINT), CAST(coalesce(sum(known * led), 0) AS BIGINT),
		CAST(coalesce(sum(if(ip IN (SELECT ip FROM {impressions} WHERE ip <> '' AND ip IN (SELECT ip FROM {clicks})), 1, 0)), 0) AS BIGINT) FROM {clicks and outcomes}`),
		nil, &d.clicks, &d.known, &d.led, &d.seen)
}

// sql fills in a query's terms, which may hold others.
func (d *Day) sql(query string) string {
	for strings.Contains(query, "{") {
		before := query
		if query = d.terms.Replace(query); query == before {
			panic("an unknown term in " + query)
		}
	}
	return query
}

// evidence is what a check has on a subject.
type evidence struct {
	catalog.Subject
	events, known, led int64
	a, b, total        int64 // as the check says
}

// level is how sure a check is.
type level int

const (
	nothing level = iota
	worthALook
	strict
)

func strictIf(sure bool) level {
	if sure {
		return strict
	}
	return worthALook
}

// A check gives at most so many findings for a day, the dearest first.
const (
	mostFindings  = 1000
	mostForReview = 100
)

// Findings runs every check. One that fails does not stop the others.
func (d *Day) Findings(ctx context.Context) (findings []*catalog.Finding, err error) {
	for _, c := range checks {
		if !c.applies(d) {
			continue
		}
		var e evidence
		var spend money.Micros
		forReview, listed := 0, 0
		failure := d.view.Each(ctx, d.sql(fmt.Sprintf(`SELECT kind, subject, CAST(count(*) AS BIGINT) AS events, CAST(sum(known) AS BIGINT), CAST(sum(led) AS BIGINT),
			CAST(max(a) AS BIGINT), CAST(max(b) AS BIGINT), CAST(max(total) AS BIGINT), CAST(sum(cost * (1 - led)) AS BIGINT) AS spend
			FROM (%s) WHERE length(subject) <= 512 GROUP BY kind, subject ORDER BY spend DESC, events DESC, subject LIMIT %d`, c.rows, mostFindings)),
			nil, []any{&e.Kind, &e.Value, &e.events, &e.known, &e.led, &e.a, &e.b, &e.total, &spend}, func() error {
				sure, words := c.judge(d, e)
				if listed++; sure == worthALook {
					forReview++
				}
				id := fmt.Sprintf("%.6x", sha256.Sum256(fmt.Appendf(nil, "%s %s %s %s", c.name, d.day, e.Kind, e.Value)))
				if sure == strict || sure == worthALook && (forReview <= mostForReview || d.earlier[id] != nil) {
					findings = append(findings, &catalog.Finding{
						ID: id, Check: c.name, Subject: e.Subject, Day: d.day, Events: e.events - e.led, Spend: spend, Evidence: words,
						Strict: sure == strict, Doubted: sure != strict && e.led > 0, Blocks: blocks(e),
					})
				}
				return nil
			})
		if failure != nil || listed == mostFindings {
			d.Partial = append(d.Partial, c.name)
		}
		if failure != nil {
			err = errors.Join(err, fmt.Errorf("the check %s: %w", c.name, failure))
		}
	}
	return findings, err
}

// blocks reports whether to block a subject. A placement or channel has other people's traffic too, unless nearly all of it is in the finding
// and none of that led anywhere.
func blocks(e evidence) bool {
	return e.Kind == catalog.OfAddress || e.Kind == catalog.OfVisitor || e.Kind != catalog.OfSource && e.Value != "" && e.led == 0 && e.total > 0 && 10*e.events >= 9*e.total
}

// Events returns the seqs of the events that some findings of one check are about. A click that led to something is never among them.
func (d *Day) Events(ctx context.Context, name string, subjects []catalog.Subject) (map[catalog.Subject][]int64, error) {
	var args []any
	for _, subject := range subjects {
		args = append(args, subject.Value)
	}
	var subject catalog.Subject
	var seq int64
	seqs := map[catalog.Subject][]int64{}
	return seqs, d.view.Each(ctx, d.sql(fmt.Sprintf("SELECT kind, subject, seq FROM (%s) WHERE led = 0 AND subject IN (''%s)", checkNamed(name).rows, strings.Repeat(", ?", len(args)))),
		args, []any{&subject.Kind, &subject.Value, &seq}, func() error { seqs[subject] = append(seqs[subject], seq); return nil })
}

// Mismarked returns the seqs of the valid impressions that should be marked suspect and are not, and the other way round.
func (d *Day) Mismarked(ctx context.Context) ([]int64, error) {
	if d.bids == 0 {
		return nil, nil
	}
	return warehouse.Numbers(ctx, d.view, d.sql(fmt.Sprintf("SELECT seq FROM %s WHERE %s AND (%s) <> (seq IN (SELECT seq FROM {impressions with no bid}))",
		warehouse.Standing("type = 'impression' AND {hours}"), warehouse.ValidNow, warehouse.HasBit("now_marks", int(event.Suspect)))))
}

func checkNamed(name string) check {
	return checks[slices.IndexFunc(checks, func(c check) bool { return c.name == name })]
}

// ReasonOf returns the reason that a check gives the events that it refuses.
func ReasonOf(name string) event.Reason { return checkNamed(name).reason }

// Checks lists the checks' names.
func Checks() (names []string) {
	for _, c := range checks {
		names = append(names, c.name)
	}
	return names
}
