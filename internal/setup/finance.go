package setup

import (
	"maps"
	"slices"

	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/money"
)

func (p *planner) checkFinance(line int, f catalog.Finance) {
	within(p, line, "finance.close_after", f.CloseAfter, 0, calendar.Span(calendar.DayMillis))
	within(p, line, "finance.tax_rate", f.TaxRate, 0, money.Whole)
	p.checkParty(line, "finance.company", f.Company)
	accounts := slices.Concat(catalog.FundAccounts, catalog.PlatformAccounts, []string{catalog.RoundingAccount})
	for _, account := range slices.Sorted(maps.Keys(f.AccountCodes)) {
		if !slices.Contains(accounts, account) {
			p.problem(line, "finance.account_codes: %s", fault.Unknown("account", account, accounts))
		}
		p.checkIDOf(line, "finance.account_codes: the code of "+fault.Quote(account), f.AccountCodes[account])
	}
}

func (p *planner) checkBilling(line int, advertiser *catalog.Advertiser) {
	if p.checkParty(line, "billing", advertiser.Billing); advertiser.TaxRate != nil {
		within(p, line, "tax_rate", *advertiser.TaxRate, 0, money.Whole)
	}
}

func (p *planner) checkParty(line int, key string, party catalog.Party) {
	p.checkLength(line, key+".name", party.Name)
	p.checkLength(line, key+".address", party.Address)
	p.checkLength(line, key+".tax_id", party.TaxID)
	p.checkLength(line, key+".note", party.Note)
}

func (p *planner) readChannel(id string, line int, pairs []pair) {
	old := p.old.Channels[id]
	next, _ := update(p, old, pairs)
	p.checkChannel(line, next, old == nil)
	if record(p, catalog.Step{Kind: "channel", ID: id}, old, next) {
		p.change.Channels = append(p.change.Channels, next)
	}
}

func (p *planner) checkChannel(line int, c *catalog.Channel, isNew bool) {
	switch c.Pays {
	case catalog.PaysNewUsers, catalog.PaysClicks:
		if c.Rate == 0 || c.Share != 0 {
			p.problem(line, "the channel %s is paid for %s, so it needs a rate, and no share", c.ID, c.Pays)
		}
	case catalog.PaysSales:
		if c.Share == 0 || c.Rate != 0 {
			p.problem(line, "the channel %s is paid for sales, so it needs a share, and no rate", c.ID)
		}
	default:
		if c.Pays != "" || isNew {
			p.problem(line, "the channel %s: pays must be new_users, clicks or sales", c.ID)
		}
	}
	within(p, line, "share", c.Share, 0, money.Whole)
	within(p, line, "min_retention", c.MinRetention, 0, money.Whole)
	if c.MaxInvalid != nil {
		within(p, line, "max_invalid", *c.MaxInvalid, 0, money.Whole)
	}
	if !slices.Contains([]int{0, 1, 7, 30}, c.RetentionDay) {
		p.problem(line, "retention_day is %d; it must be 1, 7 or 30", c.RetentionDay)
	}
}
