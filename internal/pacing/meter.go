package pacing

import (
	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/money"
)

// Limit names what holds a campaign back.
type Limit string

// The limits.
const (
	NoFunds       Limit = "no_funds"
	DailyBudget   Limit = "daily_budget"
	TotalBudget   Limit = "total_budget"
	AwaitedClicks Limit = "awaited_clicks"
	Paced         Limit = "paced"
)

// Meter paces one campaign, as one version of the catalog has it.
type Meter struct {
	pacer    *Pacer
	settings *catalog.Settings
	campaign *catalog.Campaign
	levels   []level // the campaign's, and then those of the accounts above it

	// These spare an auction the cache misses of looking elsewhere.
	pricing      event.Pricing
	even, raised bool
	usualLevels  [2]level
}

type level struct {
	*purse
	zone         calendar.Zone
	daily, total catalog.Budget
	pays         bool
}

// Meter returns a campaign's meter.
func (p *Pacer) Meter(cat *catalog.Catalog, c *catalog.Campaign) *Meter {
	m, payer := &Meter{pacer: p, settings: cat.Settings, campaign: c}, cat.Payer(c.Advertiser)
	m.pricing, m.even, m.raised = event.Pricing(c.Pricing), c.Pacing == catalog.Even, len(c.Raises) > 0
	m.levels = append(m.usualLevels[:0], level{p.purse(owner{c.ID, true}), cat.Zone(cat.Advertisers[c.Advertiser]), c.DailyBudget, c.TotalBudget, false})
	for a := range cat.Lineage(c.Advertiser) {
		m.levels = append(m.levels, level{p.purse(owner{a.ID, false}), cat.Zone(a), a.DailyBudget, a.TotalBudget, a.ID == payer})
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
			if earmarked, usual = l.funds, money.Micros(l.yield.charge); m.raised {
				l.daily = m.campaign.DailyBudgetAt(l.zone, now)
			}
		}
		atWorst := l.awaited.atWorst()
		if l.pays {
			allowed.within(max(l.funds, 0)+earmarked, NoFunds, atWorst)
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
