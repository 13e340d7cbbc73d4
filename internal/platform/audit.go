package platform

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/audit"
	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/edge"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/money"
	"github.com/permille/permille/internal/repair"
	"github.com/permille/permille/internal/warehouse"
)

const (
	auditor = "audit"
	// auditable are the facts that can change a finding. An auction's own bid comes before its impression, so it cannot.
	auditable = "type IN ('click', 'impression', 'bid', 'conversion', 'activity') AND correction = 0 AND (type <> 'bid' OR served = 0)"
)

// AuditNew audits each day that has had events since the last call, or whose events have stopped waiting for their partners.
func (p *Platform) AuditNew(ctx context.Context) error {
	if !p.runtime.Leads() {
		return nil
	}
	now, lateness := p.now().UnixMilli(), int64(p.runtime.Catalog().Settings.Rules.Lateness)
	since := cmp.Or(p.audited.Load(), now-calendar.DayMillis) - 10*calendar.SecondMillis // an event is stamped a little before it is acknowledged
	conditions := []string{fmt.Sprintf("received >= %d", since)}
	for _, wait := range []int64{lateness, int64(p.runtime.Catalog().Settings.Audit.Maturity)} {
		conditions = append(conditions, fmt.Sprintf("time >= %d AND time < %d", since-wait, now-wait))
	}
	var days []int64
	if since/calendar.HourMillis != now/calendar.HourMillis {
		days = p.daysInDoubt()
	}
	_, err := p.auditWhere(ctx, days, conditions...)
	if err == nil {
		p.audited.Store(now)
	}
	return err
}

// daysInDoubt are those whose automatic findings later orders may yet clear.
func (p *Platform) daysInDoubt() (days []int64) {
	for _, f := range p.runtime.Catalog().Findings {
		if actedAlone(f) && f.Updated > p.now().UnixMilli()-8*calendar.DayMillis {
			days = append(days, int64(f.Day))
		}
	}
	return days
}

func actedAlone(f *catalog.Finding) bool {
	return f.Status == catalog.FindingAutomatic || f.Status == catalog.FindingOpen && f.BlockedUntil > f.Updated
}

// Audit audits the days that a span touches, or else those of the events that were received in the last day.
func (p *Platform) Audit(ctx context.Context, given client.Span) (*client.Page[client.Finding], error) {
	now := p.now().UnixMilli()
	days, condition := p.daysInDoubt(), fmt.Sprintf("received >= %d", now-calendar.DayMillis)
	if given != (client.Span{}) {
		s, err := p.spanOf(given, &span{0, now + calendar.DayMillis})
		if err != nil {
			return nil, err
		}
		days, condition = nil, fmt.Sprintf("time >= %d AND time < %d", s.from, s.to)
	}
	found, err := p.auditWhere(ctx, days, condition)
	return &client.Page[client.Finding]{Items: p.showFindings(found)}, err
}

// auditWhere audits some days, and those of the events that meet any of some conditions.
func (p *Platform) auditWhere(ctx context.Context, days []int64, conditions ...string) (found []*catalog.Finding, err error) {
	view, err := p.view(ctx)
	if err != nil {
		return nil, err
	}
	for _, condition := range conditions {
		more, failure := warehouse.Numbers(ctx, view, fmt.Sprintf("SELECT DISTINCT time // %d FROM facts WHERE %s AND %s", calendar.DayMillis, auditable, condition))
		days, err = append(days, more...), cmp.Or(err, failure)
	}
	view.Close()
	for _, day := range slices.Compact(slices.Sorted(slices.Values(days))) {
		failure := p.onDay(ctx, calendar.Day(day), func(a *dayAudit) error {
			more, err := a.run(ctx)
			found = append(found, more...)
			return err
		})
		if err = errors.Join(err, failure); ctx.Err() != nil {
			break
		}
	}
	return found, err
}

// dayAudit acts on what the audit finds in a day.
type dayAudit struct {
	*Platform
	*audit.Day
	day     calendar.Day
	view    warehouse.View
	cat     *catalog.Catalog
	stamper edge.Stamper
}

func (p *Platform) onDay(ctx context.Context, day calendar.Day, use func(*dayAudit) error) (err error) {
	p.auditing.Lock()
	defer p.auditing.Unlock()
	a := &dayAudit{Platform: p, day: day, cat: p.runtime.Catalog()}
	if a.view, err = p.view(ctx); err != nil {
		return err
	}
	defer a.view.Close()
	if a.Day, err = audit.Open(ctx, a.view, a.cat, day, p.now().UnixMilli()); err != nil {
		return err
	}
	return use(a)
}

func (a *dayAudit) run(ctx context.Context) ([]*catalog.Finding, error) {
	found, failed := a.Day.Findings(ctx)
	found = slices.DeleteFunc(found, func(f *catalog.Finding) bool { return a.allows(f.Subject) })
	if err := a.withdraw(ctx, found); err != nil {
		return nil, err
	}
	claims, err := a.claims(ctx, slices.DeleteFunc(slices.Clone(found), func(f *catalog.Finding) bool {
		status := cmp.Or(a.cat.Findings[f.ID], f).Status
		return a.settled[f.ID] == f.Events || status == catalog.FindingDismissed || status != catalog.FindingConfirmed && (!f.Strict || inShadow(a.cat, f))
	}))
	if err != nil {
		return nil, err
	}
	var granted []string
	var recorded []*catalog.Finding
	err = a.amend(ctx, auditor, func(cat *catalog.Catalog) (change *catalog.Change, _ error) {
		change, recorded, granted = record(cat, found, claims, a.now().UnixMilli())
		return change, nil
	})
	if err != nil {
		return nil, err
	}
	var changes []repair.Change
	for _, id := range granted {
		changes = append(changes, claims[id].changes...)
	}
	if changes != nil {
		err = a.reviser().Apply(ctx, "", changes)
	}
	for _, f := range found {
		if err == nil && slices.Contains(granted, f.ID) {
			a.settled[f.ID] = f.Events
		}
	}
	return recorded, errors.Join(failed, cmp.Or(err, a.markSuspects(ctx)))
}

// withdraw undoes the day's automatic findings that no longer hold. It says so last, so that an interrupted one is done again.
func (a *dayAudit) withdraw(ctx context.Context, found []*catalog.Finding) error {
	holds := map[string]bool{}
	for _, f := range found {
		holds[f.ID] = !f.Doubted
	}
	var cleared []*catalog.Finding
	for id, f := range a.cat.Findings {
		if f.Day == a.day && actedAlone(f) && !holds[id] && !slices.Contains(a.Partial, f.Check) {
			f = decide(*f, client.Unblock, auditor, a.now().UnixMilli(), 0)
			f.Status, f.BlockedUntil, f.Strict = catalog.FindingWithdrawn, 0, false
			cleared = append(cleared, f)
		}
	}
	if cleared == nil {
		return nil
	} else if _, err := a.undo(ctx, a.cat.With(&catalog.Change{Findings: cleared}), cleared); err != nil {
		return err
	}
	return a.amend(ctx, auditor, func(cat *catalog.Catalog) (*catalog.Change, error) {
		change := &catalog.Change{}
		for _, f := range cleared {
			if actedAlone(cat.Findings[f.ID]) {
				change.Findings, change.Steps = append(change.Findings, f), append(change.Steps, stepOf(f, f.Status))
			}
		}
		return change, nil
	})
}

func inShadow(cat *catalog.Catalog, f *catalog.Finding) bool {
	return cat.Settings.Rules.Shadows(audit.ReasonOf(f.Check))
}

func (a *dayAudit) allows(subject catalog.Subject) bool {
	var e event.Event
	e.Text[map[string]event.Field{
		catalog.OfAddress: event.IP, catalog.OfVisitor: event.User, catalog.OfPlacement: event.Placement, catalog.OfChannel: event.Channel,
	}[subject.Kind]] = subject.Value
	return a.stamper.Allows(a.cat, &e)
}

// claim is what acting on a finding would change now.
type claim struct {
	changes []repair.Change
	spend   money.Micros
}

// owners gives each event to the first of some findings that is about it.
func (a *dayAudit) owners(ctx context.Context, findings []*catalog.Finding) (map[int64]*catalog.Finding, error) {
	owners := map[int64]*catalog.Finding{}
	for _, name := range audit.Checks() {
		own := slices.DeleteFunc(slices.Clone(findings), func(f *catalog.Finding) bool { return f.Check != name })
		if len(own) == 0 {
			continue
		}
		var subjects []catalog.Subject
		for _, f := range own {
			subjects = append(subjects, f.Subject)
		}
		seqs, err := a.Events(ctx, name, subjects)
		if err != nil {
			return nil, err
		}
		for _, f := range own {
			for _, seq := range seqs[f.Subject] {
				owners[seq] = cmp.Or(owners[seq], f)
			}
		}
	}
	return owners, nil
}

// claims finds the findings' events that are still valid, and on no allow list.
func (a *dayAudit) claims(ctx context.Context, findings []*catalog.Finding) (map[string]*claim, error) {
	owners, err := a.owners(ctx, findings)
	if err != nil {
		return nil, err
	}
	claims := map[string]*claim{}
	for _, f := range findings {
		claims[f.ID] = &claim{}
	}
	return claims, repair.Each(ctx, a.view, slices.Collect(maps.Keys(owners)), func(e *warehouse.Stored) {
		if f := owners[e.Seq]; e.Status.Valid() && !a.stamper.Allows(a.cat, &e.Event) {
			c := claims[f.ID]
			c.changes = append(c.changes, repair.ChangeOf(e, audit.ReasonOf(f.Check), e.Marks|event.Audited|event.Passed, f.ID))
			c.spend += e.Cash + e.Bonus
		}
	})
}

// record merges what was found into a catalog. It returns the findings as they then stand, and the ids of those whose claims are to be met.
func record(cat *catalog.Catalog, found []*catalog.Finding, claims map[string]*claim, now int64) (change *catalog.Change, all []*catalog.Finding, granted []string) {
	change = &catalog.Change{}
	limits, upkeep := cat.Settings.Audit, *cat.Upkeep
	if today := calendar.UTCDay(now); upkeep.Day != today {
		upkeep.Day, upkeep.Refunds, upkeep.Blocks = today, 0, 0
	}
	used := upkeep
	for _, fresh := range found {
		old, f := cmp.Or(cat.Findings[fresh.ID], &catalog.Finding{}), new(*fresh)
		f.Status, f.Author, f.BlockedUntil, f.Updated = cmp.Or(old.Status, catalog.FindingOpen), old.Author, old.BlockedUntil, now
		switch c := claims[f.ID]; {
		case f.Status == catalog.FindingDismissed:
		case f.Status == catalog.FindingConfirmed:
			if c != nil {
				granted = append(granted, f.ID)
			}
		case inShadow(cat, f) && f.Status != catalog.FindingAutomatic && f.Status != catalog.FindingWithdrawn:
			f.Status = catalog.FindingShadow
		case c != nil:
			if f.Status = catalog.FindingOpen; limits.DailyRefunds > 0 && used.Refunds+c.spend <= limits.DailyRefunds {
				f.Status, used.Refunds, granted = catalog.FindingAutomatic, used.Refunds+c.spend, append(granted, f.ID)
			}
			if f.BlockedUntil == 0 && mayBlock(f, now) && used.Blocks < limits.DailyBlocks {
				f.BlockedUntil, used.Blocks = now+int64(limits.BlockFor), used.Blocks+1
			}
		case f.Status == catalog.FindingShadow:
			f.Status = catalog.FindingOpen
		}
		all = append(all, f)
		// A finding grows all day. Writing it each minute would only fill the catalog's log.
		if acted := f.Status != old.Status || f.BlockedUntil != old.BlockedUntil; acted || f.Strict != old.Strict || f.Events != old.Events && (10*f.Events > 11*old.Events || now > old.Updated+calendar.HourMillis) {
			if change.Findings = append(change.Findings, f); acted && (f.Status == catalog.FindingAutomatic || f.BlockedUntil != old.BlockedUntil) {
				change.Steps = append(change.Steps, stepOf(f, f.Status))
			}
		}
	}
	if used != upkeep {
		change.Upkeep = &used
	} else if change.Findings == nil {
		change = nil
	}
	return change, all, granted
}

// mayBlock leaves a placement or channel open if the finding is from an old log.
func mayBlock(f *catalog.Finding, now int64) bool {
	return f.Blocks && (f.Subject.Kind == catalog.OfAddress || f.Subject.Kind == catalog.OfVisitor || f.Day+1 >= calendar.UTCDay(now))
}

func stepOf(f *catalog.Finding, action string) catalog.Step {
	return catalog.Step{Action: action, Kind: "finding", ID: f.ID, Details: []string{fmt.Sprintf("%s %q: %s", f.Subject.Kind, f.Subject.Value, f.Evidence)}}
}

func (a *dayAudit) markSuspects(ctx context.Context) error {
	seqs, err := a.Mismarked(ctx)
	if err != nil || seqs == nil {
		return err
	}
	var changes []repair.Change
	err = repair.Each(ctx, a.view, seqs, func(e *warehouse.Stored) {
		changes = append(changes, repair.ChangeOf(e, event.NoReason, e.Marks^event.Suspect, e.Text[event.Rule]))
	})
	return cmp.Or(err, a.reviser().Apply(ctx, auditor, changes))
}
