package node_test

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/permille/permille/internal/money"
)

// purses is the rules of money as docs/money.md gives them, with no regard for speed, and sharing no code with the ledger.
// A budget or an earmark is named by its account, its campaign, "campaign/group" or "account+activity".
type purses struct {
	now      time.Time
	accounts map[string]*purse
	limits   map[[2]string]money.Micros // by name and period
	activity map[string]string          // by campaign
	costs    []*cost
}

type purse struct {
	parcels                         map[parcel]money.Micros
	credit, debt, held, creditLimit money.Micros
	closed                          bool
}

// parcel is a kind of money.
type parcel struct {
	pot     string
	bonus   bool
	expires int64
}

// cost is a click or a booked slot.
type cost struct {
	campaign string
	at       time.Time
	amount   money.Micros
	counted  []string
	paid     map[parcel]money.Micros
	held     bool
}

// A campaign's name starts with its account's. The stall spends the money of the top account, which is over both others.
func ownerOf(name string) string { return name[:strings.IndexAny(name+"-", "-+")] }

func payerOf(name string) string { return strings.Replace(ownerOf(name), "stall", "top", 1) }

func zoneOf(name string) *time.Location {
	return time.FixedZone("", map[string]int{"shop": 8 * 3600}[ownerOf(name)])
}

func (p *purse) sum(wanted func(parcel) bool) (sum money.Micros) {
	for kind, amount := range p.parcels {
		if wanted(kind) {
			sum += amount
		}
	}
	return sum
}

func (p *purse) fund(pot string, bonus bool) money.Micros {
	return p.sum(func(k parcel) bool { return k.pot == pot && k.bonus == bonus })
}

// put adds money. Free cash pays a debt first, and then credit.
func (p *purse) put(kind parcel, amount money.Micros) {
	if !kind.bonus && kind.pot == ownerOf(kind.pot) {
		for _, owed := range []*money.Micros{&p.debt, &p.credit} {
			repaid := min(amount, *owed)
			*owed, amount = *owed-repaid, amount-repaid
		}
	}
	p.parcels[kind] += amount
}

// take removes up to an amount from a fund, the first to expire first, and returns what the fund lacked.
func (p *purse) take(pot string, bonus bool, amount money.Micros, taken map[parcel]money.Micros) money.Micros {
	for _, kind := range slices.SortedFunc(maps.Keys(p.parcels), func(a, b parcel) int { return cmp.Compare(uint64(a.expires-1), uint64(b.expires-1)) }) {
		if part := min(amount, p.parcels[kind]); kind.pot == pot && kind.bonus == bonus {
			p.parcels[kind], taken[kind], amount = p.parcels[kind]-part, taken[kind]+part, amount-part
		}
	}
	return amount
}

// expire returns how much bonus it cancelled.
func (m *purses) expire() (cancelled money.Micros) {
	for _, p := range m.accounts {
		for kind, amount := range p.parcels {
			if kind.bonus && (p.closed || kind.expires != 0 && kind.expires <= m.now.UnixMilli()) {
				cancelled += amount
				delete(p.parcels, kind)
			}
		}
	}
	return cancelled
}

func (m *purses) spent(name, period string, at time.Time) (sum money.Micros) {
	layout := map[string]string{"daily": time.DateOnly, "monthly": "2006-01"}[period]
	for _, c := range m.costs {
		if slices.Contains(c.counted, name) && c.at.In(zoneOf(name)).Format(layout) == at.In(zoneOf(name)).Format(layout) {
			sum += c.amount
		}
	}
	return sum
}

var periods = []string{"daily", "monthly", "total"}

// budgetsOver names all that a campaign's cost counts against now.
func (m *purses) budgetsOver(campaign, group string) []string {
	names := slices.Compact([]string{campaign, ownerOf(campaign), "top"})
	if slices.ContainsFunc(periods, func(period string) bool { _, set := m.limits[[2]string{campaign + "/" + group, period}]; return set }) {
		names = append(names, campaign+"/"+group)
	}
	if activity := m.activity[campaign]; activity != "" {
		names = append(names, activity)
	}
	return names
}

// potsOf names what pays for a campaign, in order. An account holds only the pots that it was topped up for.
func (m *purses) potsOf(campaign string) []string {
	return []string{campaign, m.activity[campaign], payerOf(campaign)}
}

func (m *purses) funds(campaign string) money.Micros {
	p := m.accounts[payerOf(campaign)]
	if p.closed || p.debt > 0 {
		return 0
	}
	return p.sum(func(k parcel) bool { return slices.Contains(m.potsOf(campaign), k.pot) }) + max(p.creditLimit-p.credit, 0)
}

func (m *purses) room(campaign, group string, at time.Time) money.Micros {
	room := m.funds(campaign)
	for _, name := range m.budgetsOver(campaign, group) {
		for _, period := range periods {
			if limit, set := m.limits[[2]string{name, period}]; set {
				room = min(room, max(limit-m.spent(name, period, at), 0))
			}
		}
	}
	return room
}

func (m *purses) pay(campaign, group string, at time.Time, amount money.Micros) *cost {
	c := &cost{campaign: campaign, at: at, amount: amount, counted: m.budgetsOver(campaign, group), paid: map[parcel]money.Micros{}}
	p := m.accounts[payerOf(campaign)]
	for _, pot := range m.potsOf(campaign) {
		cash, bonus := p.fund(pot, false), p.fund(pot, true)
		if part := min(amount, cash+bonus); part > 0 {
			share := part * bonus / (cash + bonus)
			p.take(pot, true, share, c.paid)
			p.take(pot, false, part-share, c.paid)
			amount -= part
		}
	}
	p.credit += amount
	c.paid[parcel{pot: payerOf(campaign)}] += amount
	m.costs = append(m.costs, c)
	return c
}

func (m *purses) giveBack(c *cost) {
	for kind, amount := range c.paid {
		m.accounts[payerOf(c.campaign)].put(kind, amount)
	}
	c.amount, c.paid = 0, nil
}
