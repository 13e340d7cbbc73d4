package pacing

import (
	"slices"

	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/ledger"
	"github.com/permille/permille/internal/money"
)

// Limit names what holds a campaign back.
type Limit string

// The limits.
const (
	NoFunds       Limit = "no_funds"
	DailyBudget   Limit = "daily_budget"
	MonthlyBudget Limit = "monthly_budget"
	TotalBudget   Limit = "total_budget"
	AwaitedClicks Limit = "awaited_clicks"
	Paced         Limit = "paced"
)

// Meter paces one campaign, as one version of the catalog has it.
type Meter struct {
	pacer    *Pacer
	settings *catalog.Settings
	campaign *catalog.Campaign
	levels   []level  // the campaign's, any group's and activity's, and then those of the accounts above it
	groups   []*Meter // by the campaign's groups, if any of them has a budget

	// These spare an auction the cache misses of looking elsewhere.
	pricing      event.Pricing
	even, raised bool
	usualLevels  [2]level
}

type level struct {
	*purse
	zone                  calendar.Zone
	daily, monthly, total catalog.Budget
	creditLimit           money.Micros
	tier                  catalog.Tier
	pays                  bool // its funds can
}

// Meter returns a campaign's meter.
func (p *Pacer) Meter(cat *catalog.Catalog, c *catalog.Campaign) *Meter {
	m := p.meter(cat, c, nil)
	if c.BudgetsGroups() {
		m.groups = slices.Repeat([]*Meter{m}, len(c.Groups))
		for i := range c.Groups {
			if group := &c.Groups[i]; group.Budgeted() {
				m.groups[i] = p.meter(cat, c, group)
			}
		}
	}
	return m
}

func (p *Pacer) meter(cat *catalog.Catalog, c *catalog.Campaign, group *catalog.Group) *Meter {
	m, payer := &Meter{pacer: p, settings: cat.Settings, campaign: c}, cat.Payer(c.Advertiser)
	m.pricing, m.even, m.raised, m.levels = event.Pricing(c.Pricing), c.Pacing == catalog.Even, len(c.Raises) > 0, m.usualLevels[:0]
	add := func(of catalog.Spender, pays bool) {
		owner := cat.Advertisers[of.Advertiser]
		m.levels = append(m.levels, level{p.purse(of.SpenderID), cat.Zone(owner), of.Daily, of.Monthly, of.Total, owner.CreditLimit, of.Tier, pays})
	}
	if add(c.Spender(), true); group != nil {
		add(c.GroupSpender(group), false)
	}
	if activity, in := cat.ActivityOf(c); in {
		add(activity, activity.Advertiser == payer)
	}
	for a := range cat.Lineage(c.Advertiser) {
		add(a.Spender(), a.ID == payer)
	}
	return m
}

// OfGroup returns the meter for the ads of the campaign's group with an index.
func (m *Meter) OfGroup(index int32) *Meter {
	if m == nil || m.groups == nil {
		return m
	}
	return m.groups[index]
}

// OfAd returns the meter for the ad that an event names.
func (m *Meter) OfAd(item, creative string) *Meter {
	if m.groups != nil {
		group := m.campaign.GroupOf(item, creative)
		for i := range m.groups {
			if group == &m.campaign.Groups[i] {
				return m.groups[i]
			}
		}
	}
	return m
}

// Zone is that of the campaign's advertiser.
func (m *Meter) Zone() calendar.Zone { return m.levels[0].zone }

// ConversionRate is the share of clicks that are taken to lead to a sale.
const ConversionRate = 0.05

// terms returns how many charges a price is for, and a high guess at the share of served ads that are charged.
func (m *Meter) terms() (charges money.Micros, guess float64) {
	switch m.pricing {
	case event.CPM:
		return 1000, 1
	case event.CPC:
		return 1, 0.1
	}
	return 1, 0.1 * ConversionRate
}

// allowance is the most that one charge can be, and what makes it so.
type allowance struct {
	most  money.Micros
	limit Limit
}

// within lowers the allowance to what a limit leaves, or to nothing if the awaited clicks may take it all.
func (a *allowance) within(left money.Micros, limit Limit, awaited float64) {
	if left > 0 && awaited >= float64(left) {
		left, limit = 0, AwaitedClicks
	}
	if left < a.most {
		*a = allowance{left, limit}
	}
}

// Allow returns as much of a bid as the campaign could pay, and if that is not all of it, why.
func (m *Meter) Allow(now int64, bid money.Micros) (money.Micros, Limit) {
	charges, _ := m.terms()
	allowed := allowance{most: (bid + charges - 1) / charges}
	var earmarked, usual money.Micros
	early := false
	for i := range m.levels {
		l := m.levels[i]
		l.Lock()
		l.awaited.age(now)
		if i == 0 {
			if usual = money.Micros(l.yield.charge); m.raised {
				l.daily = m.campaign.DailyBudgetAt(l.zone, now)
			}
		}
		atWorst := l.awaited.atWorst()
		switch {
		case !l.pays:
		case l.tier != catalog.AccountTier:
			earmarked += l.funds
		case l.frozen:
			allowed.within(0, NoFunds, 0)
		default:
			allowed.within(ledger.Spendable(l.funds, l.credit, l.creditLimit)+earmarked, NoFunds, atWorst)
		}
		if _, limited := l.monthly.Limit(); limited {
			allowed.within(l.monthly.Left(l.spentInMonth(l.zone.Day(now))), MonthlyBudget, atWorst)
		}
		allowed.within(l.total.Left(l.spent), TotalBudget, atWorst)
		if budget, limited := l.daily.Limit(); limited {
			today := l.zone.Day(now)
			allowed.within(l.daily.Left(l.spentOn(today)), DailyBudget, atWorst)
			early = early || m.even && allowed.most > 0 && m.ahead(i, now, today, budget, min(usual, allowed.most))
		}
		l.Unlock()
	}
	if early && allowed.most > 0 {
		return 0, Paced
	}
	return min(bid, allowed.most*charges), allowed.limit
}

// Frozen returns NoFunds if the campaign's payer is closed or in debt, which stops even an ad that is paid for.
func (m *Meter) Frozen() (limit Limit) {
	for _, l := range m.levels {
		if l.Lock(); l.pays && l.frozen {
			limit = NoFunds
		}
		l.Unlock()
	}
	return limit
}

// Served notes that an ad was served at a price.
func (m *Meter) Served(now int64, price money.Micros) {
	charges, _ := m.terms()
	m.await(now, price, 1, func(y *yield) { y.serve(float64(price) / float64(charges)) })
}

// Charged notes that an ad served earlier has had the click or impression that it pays for, and is no longer awaited.
func (m *Meter) Charged(now, served int64, price money.Micros) {
	m.await(now, price, -fading(now-served, clickDelay), func(y *yield) { y.paid++ })
}

func (m *Meter) await(now int64, price money.Micros, ads float64, learn func(*yield)) {
	charges, chance := m.terms()
	for i, l := range m.levels {
		l.Lock()
		if i == 0 {
			chance = l.yield.chance(now, chance)
			learn(&l.yield)
		}
		l.awaited.age(now)
		l.awaited.add(ads, float64(price)/float64(charges), chance)
		l.Unlock()
	}
}
