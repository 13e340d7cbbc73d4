package platform

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/audit"
	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/repair"
	"github.com/permille/permille/internal/warehouse"
)

// byHand stands for the check of a block that an operator made.
const byHand = "manual"

func (p *Platform) showFinding(f *catalog.Finding) client.Finding {
	shown := client.Finding{
		ID: f.ID, Day: f.Day.String(), Check: f.Check, Kind: f.Subject.Kind, Subject: f.Subject.Value, Status: f.Status, Strict: f.Strict,
		Events: f.Events, Spend: f.Spend.String(), Evidence: f.Evidence, Author: f.Author,
	}
	if f.BlockedUntil > p.now().UnixMilli() {
		shown.BlockedUntil = instant(f.BlockedUntil)
	}
	return shown
}

func (p *Platform) showFindings(findings []*catalog.Finding) []client.Finding {
	shown := make([]client.Finding, len(findings))
	for i, f := range findings {
		shown[i] = p.showFinding(f)
	}
	return shown
}

var findingStatuses = []string{catalog.FindingOpen, catalog.FindingShadow, catalog.FindingAutomatic, catalog.FindingConfirmed, catalog.FindingDismissed, catalog.FindingWithdrawn}

// matcher refuses a misspelt filter, which would otherwise look like no findings.
func (p *Platform) matcher(filter client.FindingFilter) (func(*catalog.Finding) bool, error) {
	if checks := append(audit.Checks(), byHand); filter.Check != "" && !slices.Contains(checks, filter.Check) {
		return nil, fault.New(fault.InvalidRequest, "%s", fault.Unknown("check", filter.Check, checks))
	} else if filter.Status != "" && !slices.Contains(findingStatuses, filter.Status) {
		return nil, fault.New(fault.InvalidRequest, "%s", fault.Unknown("status", filter.Status, findingStatuses))
	}
	day, err := calendar.ParseDay(filter.Day)
	if err != nil && filter.Day != "" {
		return nil, fault.New(fault.InvalidRequest, "%v", err)
	}
	now := p.now().UnixMilli()
	return func(f *catalog.Finding) bool {
		return cmp.Or(filter.Status, f.Status) == f.Status && cmp.Or(filter.Check, f.Check) == f.Check && cmp.Or(filter.Subject, f.Subject.Value) == f.Subject.Value &&
			(filter.Day == "" || day == f.Day) && (!filter.Blocking || f.BlockedUntil > now)
	}, nil
}

// Findings lists findings.
func (p *Platform) Findings(filter client.FindingFilter, paging Paging) (*client.Page[client.Finding], error) {
	wanted, err := p.matcher(filter)
	if err != nil {
		return nil, err
	}
	return pageOf(p.runtime.Catalog().Findings, paging, wanted, p.showFinding)
}

// FindingEvents lists the events that a finding has refused or blocked, and those that it is about now.
func (p *Platform) FindingEvents(ctx context.Context, id string, paging Paging) (*client.Page[client.FindingEvent], error) {
	f, err := find("finding", id, p.runtime.Catalog().Findings)
	last, badCursor := after[int64](paging)
	if err = cmp.Or(err, badCursor); err != nil {
		return nil, err
	}
	page := newPager[client.FindingEvent](paging)
	return &page.Page, p.onDay(ctx, f.Day, func(a *dayAudit) error {
		seqs, err := warehouse.Numbers(ctx, a.view, "SELECT DISTINCT seq FROM facts WHERE rule = ? AND time >= ? AND seq > ? ORDER BY seq LIMIT ?", id, f.Day.Start(), last, paging.Limit+1)
		if err == nil && f.Check != byHand {
			var about map[catalog.Subject][]int64
			about, err = a.Events(ctx, f.Check, []catalog.Subject{f.Subject})
			seqs = append(seqs, about[f.Subject]...)
		}
		seqs = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(seqs))), func(seq int64) bool { return seq <= last })
		return cmp.Or(err, repair.Each(ctx, a.view, seqs[:min(len(seqs), paging.Limit+1)], func(e *warehouse.Stored) {
			_ = page.add(client.FindingEvent{ // a number always makes a cursor
				ID: e.Text[event.ID], Type: e.Type.String(), Time: instant(e.Time), Visitor: e.Visitor(), IP: e.Text[event.IP],
				Placement: e.Text[event.Placement], Channel: e.Text[event.Channel], Campaign: e.Text[event.Campaign],
				Status: e.Status.String(), Reason: e.Reason.String(), Spend: (e.Cash + e.Bonus).String(), Refunded: e.Refund.String(),
			}, e.Seq)
		}))
	})
}

// Decide records a verdict, and then moves the money. If that is interrupted, the same verdict finishes it.
func (p *Platform) Decide(ctx context.Context, caller Caller, verdict client.Decision) (*client.Decided, error) {
	wanted, err := p.matcher(verdict.Filter)
	if err != nil {
		return nil, err
	} else if (len(verdict.IDs) == 0) == (verdict.Filter == client.FindingFilter{}) {
		return nil, fault.New(fault.InvalidRequest, "name some findings, or give a filter, but not both")
	}
	var decided []*catalog.Finding
	err = p.amend(ctx, caller.Name, func(cat *catalog.Catalog) (*catalog.Change, error) {
		ids := slices.Compact(slices.Sorted(slices.Values(verdict.IDs)))
		if ids == nil { // in bulk, an earlier dismissal stands
			ids = slices.DeleteFunc(slices.Sorted(maps.Keys(cat.Findings)), func(id string) bool {
				f := cat.Findings[id]
				return !wanted(f) || verdict.Verdict == client.Confirm && f.Undone() && verdict.Filter.Status == ""
			})
		}
		change := &catalog.Change{}
		for _, id := range ids {
			f, err := find("finding", id, cat.Findings)
			if err != nil {
				return nil, err
			}
			f = decide(*f, verdict.Verdict, caller.Name, p.now().UnixMilli(), int64(cat.Settings.Audit.BlockFor))
			change.Findings, change.Steps = append(change.Findings, f), append(change.Steps, stepOf(f, verdict.Verdict))
		}
		if decided = change.Findings; decided == nil {
			return nil, nil
		}
		return change, nil
	})
	if err != nil {
		return nil, err
	}
	result := &client.Decided{Findings: p.showFindings(decided)}
	switch verdict.Verdict {
	case client.Confirm:
		result.Events, err = p.refundFindings(ctx, decided)
	case client.Dismiss:
		p.auditing.Lock()
		result.Events, err = p.undo(ctx, p.runtime.Catalog(), decided)
		if p.auditing.Unlock(); err == nil {
			result.Overlapping, err = p.overlapping(ctx, decided)
		}
	}
	return result, err
}

func decide(f catalog.Finding, verdict, author string, now, blockFor int64) *catalog.Finding {
	if f.Author, f.Updated = author, now; verdict == client.Confirm {
		if f.Status != catalog.FindingConfirmed && mayBlock(&f, now) {
			f.BlockedUntil = max(f.BlockedUntil, now+blockFor)
		}
		f.Status = catalog.FindingConfirmed
		return &f
	}
	if f.BlockedUntil = now; verdict == client.Dismiss {
		f.Status = catalog.FindingDismissed
	}
	return &f
}

// byDay calls use with each day's findings.
func (p *Platform) byDay(ctx context.Context, findings []*catalog.Finding, use func(*dayAudit, []*catalog.Finding) error) error {
	days := map[calendar.Day][]*catalog.Finding{}
	for _, f := range findings {
		days[f.Day] = append(days[f.Day], f)
	}
	for day, findings := range days {
		if err := p.onDay(ctx, day, func(a *dayAudit) error { return use(a, findings) }); err != nil {
			return err
		}
	}
	return nil
}

func (p *Platform) refundFindings(ctx context.Context, findings []*catalog.Finding) (events int64, err error) {
	err = p.byDay(ctx, findings, func(a *dayAudit, findings []*catalog.Finding) error {
		claims, err := a.claims(ctx, findings)
		if err != nil {
			return err
		}
		var changes []repair.Change
		for _, c := range claims {
			changes = append(changes, c.changes...)
		}
		events += int64(len(changes))
		return p.reviser().Apply(ctx, "", changes)
	})
	return events, err
}

// undo takes back the refunds of some findings, which a catalog has as undone, and judges again what they blocked. The caller holds auditing.
func (p *Platform) undo(ctx context.Context, cat *catalog.Catalog, findings []*catalog.Finding) (events int64, err error) {
	clear(p.settled) // another finding may be about the same events
	var ids []any
	for _, f := range findings {
		undone, _, err := p.reviser().Undo(ctx, f.ID)
		if events, ids = events+int64(undone), append(ids, f.ID); err != nil {
			return events, err
		}
	}
	view, err := p.view(ctx)
	if err != nil {
		return events, err
	}
	defer view.Close()
	var seq, at int64
	blocked, during := map[int64]bool{}, span{math.MaxInt64, 0}
	err = view.Each(ctx, "SELECT seq, time FROM facts WHERE reason = 'blocked' AND correction = 0 AND rule IN ('-'"+strings.Repeat(", ?", len(ids))+")", ids, []any{&seq, &at}, func() error {
		blocked[seq], during = true, span{min(during.from, at), max(during.to, at+1)}
		return nil
	})
	if err != nil || len(blocked) == 0 {
		return events, err
	}
	plan, err := repair.Replay(ctx, view, cat, during.from, during.to)
	if err != nil {
		return events, err
	}
	changes := slices.DeleteFunc(plan.Changes, func(c repair.Change) bool { return !blocked[c.Seq] })
	return events + int64(len(changes)), p.reviser().Apply(ctx, "lifted block", changes)
}

// overlapping returns the other findings that still hold events of some.
func (p *Platform) overlapping(ctx context.Context, findings []*catalog.Finding) ([]string, error) {
	holders := map[string]bool{}
	err := p.byDay(ctx, findings, func(a *dayAudit, findings []*catalog.Finding) error {
		owners, err := a.owners(ctx, findings)
		return cmp.Or(err, repair.Each(ctx, a.view, slices.Collect(maps.Keys(owners)), func(e *warehouse.Stored) {
			if e.Marks&event.Audited != 0 {
				holders[e.Text[event.Rule]] = true
			}
		}))
	})
	return slices.Sorted(maps.Keys(holders)), err
}

// Block makes a finding that only blocks.
func (p *Platform) Block(ctx context.Context, caller Caller, block client.Block) (*client.Finding, error) {
	length, now := p.runtime.Catalog().Settings.Audit.BlockFor, p.now().UnixMilli()
	if block.For != "" {
		if err := length.UnmarshalText([]byte(block.For)); err != nil {
			return nil, fault.New(fault.InvalidRequest, "for: %v", err)
		}
	}
	if block.Kind == catalog.OfAddress {
		address, valid := catalog.ParseAddress(block.Subject)
		if !valid {
			return nil, fault.New(fault.InvalidRequest, "%s is not one address; block a range by a list, or in the setup file", fault.Quote(block.Subject))
		}
		block.Subject = address.String()
	}
	f := &catalog.Finding{
		ID: newID(), Check: byHand, Subject: catalog.Subject{Kind: block.Kind, Value: block.Subject}, Day: calendar.UTCDay(now), Evidence: block.Why,
		Blocks: true, Status: catalog.FindingConfirmed, Author: caller.Name, BlockedUntil: now + int64(length), Updated: now,
	}
	return new(p.showFinding(f)), p.amend(ctx, caller.Name, func(*catalog.Catalog) (*catalog.Change, error) {
		return &catalog.Change{Findings: []*catalog.Finding{f}, Steps: []catalog.Step{stepOf(f, "block")}}, nil
	})
}

// findingsLife is how long a finding is kept after its last change, and after its block.
const findingsLife = 90 * calendar.DayMillis

// ForgetOldFindings removes old findings. What they did stays in the facts and the history.
func (p *Platform) ForgetOldFindings(ctx context.Context) error {
	return p.amend(ctx, "housekeeping", func(cat *catalog.Catalog) (*catalog.Change, error) {
		var change catalog.Change
		for id, f := range cat.Findings {
			if max(f.Updated, f.BlockedUntil) < p.now().UnixMilli()-findingsLife {
				change.Findings = append(change.Findings, &catalog.Finding{ID: id, Deleted: true})
			}
		}
		if change.Findings == nil {
			return nil, nil
		}
		return &change, nil
	})
}
