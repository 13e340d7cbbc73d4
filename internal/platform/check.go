package platform

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/event"
)

// catchUp is how far back a check goes after an outage, or for a file that reaches an archive late.
const catchUp = 7 * calendar.DayMillis

// closedUntil is the end of the last hour for which only late events can still come.
func (p *Platform) closedUntil() int64 {
	at := p.now().UnixMilli() - int64(p.runtime.Catalog().Settings.Rules.Lateness)
	return at - at%calendar.HourMillis
}

// CheckClosedHours checks the hours that have closed since the last were checked.
func (p *Platform) CheckClosedHours(ctx context.Context) error {
	until, checked := p.closedUntil(), p.runtime.Catalog().Upkeep.CheckedUntil
	if checked == 0 {
		checked = until - calendar.HourMillis
	}
	if checked >= until || !p.runtime.Leads() {
		return nil
	}
	_, err := p.check(ctx, scheduler, span{max(checked, until-catchUp), until}, until-catchUp)
	// A broken archive has been reported, and must not have the same hours checked over and over.
	if _, onlyArchives := errors.AsType[archiveError](err); err != nil && !onlyArchives {
		return err
	}
	return errors.Join(err, p.amend(ctx, scheduler, func(cat *catalog.Catalog) (*catalog.Change, error) {
		upkeep := *cat.Upkeep
		upkeep.CheckedUntil = until
		return &catalog.Change{Upkeep: &upkeep}, nil
	}))
}

// Check fills a span's gaps from the sources' archives, and replays it.
func (p *Platform) Check(ctx context.Context, caller Caller, given client.Span) (*client.Checked, error) {
	usual := &span{p.closedUntil() - calendar.HourMillis, p.closedUntil()}
	if given != (client.Span{}) {
		usual = nil
	}
	s, err := p.spanOf(given, usual)
	if err != nil {
		return nil, err
	}
	checked, err := p.check(ctx, caller.Name, s, s.from)
	if broken, is := errors.AsType[archiveError](err); is {
		checked.Unreadable, err = broken.Error(), nil
	}
	return checked, err
}

type archiveError struct{ error }

// check reads the archived files that have changed since the span began, and takes their events from a time on.
func (p *Platform) check(ctx context.Context, author string, s span, earliest int64) (*client.Checked, error) {
	p.repairing.Lock()
	defer p.repairing.Unlock()
	var checked client.Checked
	var unreadable error
	cat := p.runtime.Catalog()
	for _, id := range slices.Sorted(maps.Keys(cat.Sources)) {
		g := &gap{Platform: p, layout: cat.Sources[id], origin: event.Origin{Source: id, Import: newID()}}
		if g.layout.Archive == "" {
			continue
		}
		var failure error
		missing := p.inFolder(g.layout.Archive, func(inbox fs.FS, files []file) error {
			g.inbox, g.files = inbox, slices.DeleteFunc(files, func(f file) bool { return f.ModTime().UnixMilli() < s.from })
			failure = g.fillWithin(ctx, span{earliest, s.to})
			return nil
		})
		checked.Rejected += g.rejected
		if checked.Filled, unreadable = checked.Filled+g.accepted, errors.Join(unreadable, missing, g.unreadable); failure != nil {
			return nil, failure
		}
	}
	plan, err := p.plan(ctx, cat, s)
	if err != nil {
		return nil, err
	}
	checked.Replay = *showPlan(plan)
	if checked.Changed+checked.Filled+checked.Rejected > 0 {
		run := &catalog.Run{
			ID: p.newRunID(), State: catalog.RunFilled, From: s.from, To: s.to, Author: author, Started: p.now().UnixMilli(),
			Summary: fmt.Sprintf("%d events were filled in from archives; %d lines were rejected; a replay differs on %d of %d", checked.Filled, checked.Rejected, checked.Changed, checked.Events),
		}
		if checked.Changed > 0 {
			run.State = catalog.RunDiffers
		}
		slog.Error("alert: the check of closed hours found a difference", "from", instant(s.from).Format(time.RFC3339), "to", instant(s.to).Format(time.RFC3339), "found", run.Summary)
		if err := p.saveRun(ctx, author, run); err != nil {
			return nil, err
		}
	}
	if unreadable != nil {
		return &checked, archiveError{unreadable}
	}
	return &checked, nil
}

// fillWithin first reads the files to see how much of a span they cover.
func (g *gap) fillWithin(ctx context.Context, s span) error {
	covered, rejects := span{s.to, s.from}, false
	err := g.read(ctx, func(batch *event.Batch) {
		for i := range batch.Facts {
			if f := &batch.Facts[i]; f.Time >= s.from && f.Time < s.to {
				covered = span{min(covered.from, f.StatedTime), max(covered.to, f.StatedTime+1)}
			}
		}
		rejects, batch.Facts, batch.Rejects = rejects || batch.Rejects != nil, nil, nil
	})
	if err != nil || covered.from >= covered.to && !rejects {
		return err
	}
	// The plain bound lets the database skip files.
	g.within, g.held = &covered, fmt.Sprintf("time + time_error >= %d AND time + time_error < %d AND (time >= %[1]d OR time_error <> 0)", covered.from, covered.to)
	g.heldRejects = "true"
	return g.fill(ctx)
}
