package platform

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/ledger"
	"github.com/permille/permille/internal/money"
)

// Terms returns an account's credit line, budgets and activities. It goes by way of JSON, in which the API's names are the catalog's.
func (p *Platform) Terms(caller Caller, id string) (*client.Terms, error) {
	advertiser, err := caller.advertiser(p.runtime.Catalog(), id)
	if err != nil {
		return nil, err
	}
	stored, err := json.Marshal(advertiser)
	if err != nil {
		return nil, err
	}
	var terms client.Terms
	return &terms, json.Unmarshal(stored, &terms)
}

// Budgets lists those of an account and of its own activities, campaigns and groups, with what is spent of each.
func (p *Platform) Budgets(ctx context.Context, caller Caller, id string, paging Paging) (*client.Page[client.Budget], error) {
	cat, now := p.runtime.Catalog(), p.now().UnixMilli()
	advertiser, err := caller.advertiser(cat, id)
	if err != nil {
		return nil, err
	} else if _, err := p.balances(ctx, []string{cat.Payer(id)}); err != nil {
		return nil, err
	}
	query, spenders := ledger.Query{Accounts: []string{id}, LevelsAt: now}, map[catalog.SpenderID]catalog.Spender{}
	for spender := range advertiser.Spenders() {
		spenders[spender.SpenderID] = spender
	}
	for _, campaign := range cat.Campaigns {
		if campaign.Advertiser == id {
			query.Campaigns = append(query.Campaigns, campaign.ID)
			for spender := range campaign.Spenders() {
				if spender.Tier == catalog.CampaignTier {
					spender.Daily = campaign.DailyBudgetAt(cat.Zone(advertiser), now)
				}
				spenders[spender.SpenderID] = spender
			}
		}
	}
	standing, err := p.read(ctx, query)
	if err != nil {
		return nil, err
	}
	rows := map[string]client.Budget{}
	for _, level := range standing.Levels {
		if spender, asked := spenders[level.Of]; asked {
			if row := showBudget(spender, level); row.Limit+row.Earmarked != "" {
				rows[fmt.Sprintf("%s\t%s\t%s\t%s", row.Campaign, row.Group, row.Activity, row.Period)] = row
			}
		}
	}
	keys, err := idsOnPage(slices.Collect(maps.Keys(rows)), paging)
	page := newPager[client.Budget](paging)
	for i := 0; i < len(keys) && err == nil; i++ {
		err = page.add(rows[keys[i]], keys[i])
	}
	return &page.Page, err
}

func showBudget(of catalog.Spender, level ledger.Level) client.Budget {
	row := client.Budget{Level: of.Tier.String(), Period: level.Period.String(), Spent: level.Spent.String()}
	row.Campaign, row.Group, row.Activity = of.Parts()
	budget := [...]catalog.Budget{ledger.Total: of.Total, ledger.Daily: of.Daily, ledger.Monthly: of.Monthly}[level.Period]
	if limit, limited := budget.Limit(); limited {
		row.Limit, row.Left = limit.String(), budget.Left(money.Micros(level.Spent)).String()
	}
	if of.Tier != catalog.AccountTier && level.Funds != 0 {
		row.Earmarked = level.Funds.String()
	}
	return row
}
