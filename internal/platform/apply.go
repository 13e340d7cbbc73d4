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
	applied := &client.Applied{Changes: []client.Change{}, Notes: []string{}}
	return applied, p.amend(ctx, caller.Name, func(cat *catalog.Catalog) (*catalog.Change, error) {
		plan, err := setup.Read(cat, name, file)
		if err != nil {
			return nil, err
		}
		for _, step := range plan.Steps {
			applied.Changes = append(applied.Changes, client.Change(step))
		}
		applied.Notes = append(applied.Notes, plan.Notes...)
		if err := p.checkLocks(ctx, plan.Locks); err != nil || dryRun || plan.Steps == nil {
			return nil, err
		}
		return plan.Change, nil
	})
}

func (p *Platform) checkLocks(ctx context.Context, locks []setup.Lock) error {
	var query ledger.Query
	for _, lock := range locks {
		if query.Accounts = append(query.Accounts, lock.Accounts...); lock.Campaign != "" {
			query.Campaigns = append(query.Campaigns, lock.Campaign)
		}
	}
	standing, err := p.read(ctx, query)
	if err != nil {
		return err
	}
	var refusals []string
	for _, lock := range locks {
		if standing.Campaigns[lock.Campaign].Moved || slices.ContainsFunc(lock.Accounts, func(id string) bool { return standing.Accounts[id].Moved }) {
			refusals = append(refusals, lock.Refusal)
		}
	}
	if refusals != nil {
		return fault.New(fault.InvalidSetup, "%s", strings.Join(refusals[:min(len(refusals), 20)], "\n"))
	}
	return nil
}
