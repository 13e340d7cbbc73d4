package platform

import (
	"context"
	"slices"
	"strings"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/ledger"
	"github.com/permille/permille/internal/setup"
)

// Apply creates or updates what a setup file names. A file with any fault changes nothing.
func (p *Platform) Apply(ctx context.Context, caller Caller, name string, file []byte, dryRun bool) (*client.Applied, error) {
	applied, err := p.revise(ctx, caller, dryRun, func(cat *catalog.Catalog) (*setup.Plan, error) { return setup.Read(cat, name, file) })
	if engine := p.engine.Load(); engine != nil && err == nil && slices.ContainsFunc(applied.Changes, func(c client.Change) bool { return c.Kind == "audience" }) {
		_ = engine.RecallPeople(ctx) // so that the caller's next auction knows the members. If it fails, the engine tries again
	}
	return applied, err
}

// revise carries out the plan that is made for the latest catalog, and lists its steps.
func (p *Platform) revise(ctx context.Context, caller Caller, dryRun bool, planFor func(*catalog.Catalog) (*setup.Plan, error)) (*client.Applied, error) {
	applied := &client.Applied{Changes: []client.Change{}, Notes: []string{}}
	return applied, p.amend(ctx, caller.Name, func(cat *catalog.Catalog) (*catalog.Change, error) {
		applied.Changes, applied.Notes = applied.Changes[:0], applied.Notes[:0]
		plan, err := planFor(cat)
		if err != nil {
			return nil, err
		}
		for _, step := range plan.Change.Steps {
			applied.Changes = append(applied.Changes, client.Change(step))
		}
		applied.Notes = append(applied.Notes, plan.Notes...)
		if err := p.checkLocks(ctx, plan.Change.Locks); err != nil || dryRun || plan.Change.Steps == nil {
			return nil, err
		}
		return plan.Change, nil
	})
}

// checkLocks names all the locks that hold now. The runtime checks them again, in the log's order.
func (p *Platform) checkLocks(ctx context.Context, locks []catalog.Lock) error {
	if locks == nil {
		return nil
	}
	standing, err := p.read(ctx, ledger.QueryFor(locks...))
	if err != nil {
		return err
	}
	var refusals []string
	for _, lock := range locks {
		if standing.Holds(lock) {
			refusals = append(refusals, lock.Refusal)
		}
	}
	if refusals != nil {
		return fault.New(fault.InvalidSetup, "%s", strings.Join(refusals[:min(len(refusals), 20)], "\n"))
	}
	return nil
}
