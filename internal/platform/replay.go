package platform

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/money"
	"github.com/permille/permille/internal/repair"
	"github.com/permille/permille/internal/setup"
)

func (p *Platform) reviser() repair.Reviser {
	return repair.Reviser{Runtime: p.runtime, Warehouse: p.warehouse, Now: func() int64 { return p.now().UnixMilli() }}
}

// Replay judges a span's events again, and perhaps applies the difference.
func (p *Platform) Replay(ctx context.Context, caller Caller, request client.ReplayRequest) (*client.Replay, error) {
	p.repairing.Lock()
	defer p.repairing.Unlock()
	cat, run, err := p.runFor(caller, request)
	if err != nil {
		return nil, err
	}
	plan, err := p.plan(ctx, cat, span{run.From, run.To})
	if err != nil {
		return nil, err
	}
	result := showPlan(plan)
	if request.Resume == "" {
		if !request.Apply || plan.Changes == nil {
			return result, nil
		}
		run.Summary = fmt.Sprintf("%d of %d events changed", result.Changed, result.Events)
		if err := p.saveRun(ctx, caller.Name, run); err != nil {
			return nil, err
		}
	}
	if err := p.reviser().Apply(ctx, run.ID, plan.Changes); err != nil {
		return nil, fmt.Errorf("%w: %w", fault.New(fault.Unavailable, "the run %s was interrupted (%s); resume it, or roll it back", run.ID, causeOf(err)), err)
	}
	result.Run, run.State = run.ID, catalog.RunApplied
	return result, p.saveRun(ctx, caller.Name, run)
}

// runFor returns the run that a request asks for, and the catalog to judge by.
func (p *Platform) runFor(caller Caller, request client.ReplayRequest) (*catalog.Catalog, *catalog.Run, error) {
	cat := p.runtime.Catalog()
	if request.Resume != "" {
		run, err := find("run", request.Resume, cat.Runs)
		switch {
		case err != nil:
			return nil, nil, err
		case request.Span != (client.Span{}) || request.Rules != "":
			return nil, nil, fault.New(fault.InvalidRequest, "a run is resumed with its own span and rules")
		case run.Request != "":
			return nil, nil, fault.New(fault.NotAllowed, "%s is a bulk refund; to finish it, ask for it again with the same ref", run.ID)
		case run.State != catalog.RunApplying:
			return nil, nil, fault.New(fault.NotAllowed, "the run %s is %s, so there is nothing to resume", run.ID, run.State)
		}
		settings := *cat.Settings
		settings.Rules = *run.Rules
		return cat.With(&catalog.Change{Version: cat.Version, Settings: &settings}), new(*run), nil
	}
	s, err := p.spanOf(request.Span, nil)
	if err != nil {
		return nil, nil, err
	}
	if request.Rules != "" {
		file, err := setup.Read(cat, "rules", []byte(request.Rules))
		if err != nil {
			return nil, nil, err
		}
		tried := cat.With(file.Change)
		if request.Apply && slices.ContainsFunc(file.Change.Advertisers, func(a *catalog.Advertiser) bool {
			return cat.Advertisers[a.ID] != nil && !reflect.DeepEqual(a.Attribution, cat.Advertisers[a.ID].Attribution)
		}) {
			return nil, nil, fault.New(fault.NotAllowed, "the file changes attribution windows, which later events would change back; apply the file first, and then replay")
		}
		cat = tried
	}
	return cat, &catalog.Run{
		ID: p.newRunID(), State: catalog.RunApplying, From: s.from, To: s.to, Rules: &cat.Settings.Rules, Author: caller.Name, Started: p.now().UnixMilli(),
	}, nil
}

// newRunID returns one that sorts by time.
func (p *Platform) newRunID() string { return p.now().UTC().Format("20060102-150405-") + newID()[:4] }

func (p *Platform) saveRun(ctx context.Context, author string, run *catalog.Run) error {
	return p.amend(ctx, author, func(*catalog.Catalog) (*catalog.Change, error) { return runChange(run), nil })
}

func runChange(run *catalog.Run) *catalog.Change {
	return &catalog.Change{Runs: []*catalog.Run{new(*run)}, Steps: []catalog.Step{{Action: run.State, Kind: "run", ID: run.ID, Details: []string{run.Summary}}}}
}

func (p *Platform) plan(ctx context.Context, cat *catalog.Catalog, s span) (*repair.Plan, error) {
	view, err := p.view(ctx)
	if err != nil {
		return nil, err
	}
	defer view.Close()
	return repair.Replay(ctx, view, cat, s.from, s.to)
}

func showPlan(plan *repair.Plan) *client.Replay {
	result := &client.Replay{Events: plan.Events, Changed: plan.Changed(), Effects: []client.ReplayEffect{}}
	for _, figure := range slices.SortedFunc(maps.Keys(plan.Effects), func(a, b repair.Figure) int {
		return cmp.Or(cmp.Compare(a.Advertiser, b.Advertiser), cmp.Compare(a.Metric, b.Metric))
	}) {
		amount := plan.Effects[figure]
		change := fmt.Sprint(int64(amount / money.Unit))
		if figure.Metric == "spend" || figure.Metric == "sales" || figure.Metric == "conversions" {
			change = amount.String()
		}
		if amount != 0 {
			result.Effects = append(result.Effects, client.ReplayEffect{Advertiser: figure.Advertiser, Metric: figure.Metric, Change: change})
		}
	}
	return result
}

// Rollback undoes a run, or as much of it as was applied.
func (p *Platform) Rollback(ctx context.Context, caller Caller, id string) (*client.Rollback, error) {
	p.repairing.Lock()
	defer p.repairing.Unlock()
	found, err := find("run", id, p.runtime.Catalog().Runs)
	if err != nil {
		return nil, err
	} else if found.Rules == nil && found.Request == "" {
		return nil, fault.New(fault.NotAllowed, "%s is a check, and made no corrections", id)
	}
	run, result := *found, &client.Rollback{}
	run.State = catalog.RunRollingBack
	if err := p.saveRun(ctx, caller.Name, &run); err != nil {
		return nil, err
	} else if result.Undone, result.Left, err = p.reviser().Undo(ctx, id); err != nil {
		return nil, err
	}
	run.State = catalog.RunRolledBack
	return result, p.saveRun(ctx, caller.Name, &run)
}

// Runs lists the runs, oldest first.
func (p *Platform) Runs(paging Paging) (*client.Page[client.Run], error) {
	return pageOf(p.runtime.Catalog().Runs, paging, func(*catalog.Run) bool { return true }, func(r *catalog.Run) client.Run {
		return client.Run{ID: r.ID, State: r.State, From: instant(r.From), To: instant(r.To), Started: instant(r.Started), Author: r.Author, Summary: r.Summary}
	})
}
