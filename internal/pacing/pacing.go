// Package pacing says how much a campaign may bid now: what its funds and budgets leave, less what the
// ads already served may still cost, and no sooner than an even day allows.
//
// It only advises the auction. The ledger decides every charge, and tells a Pacer what is left.
// It reads no clock, and all of it is safe for concurrent use.
package pacing

import (
	"sync"
	"sync/atomic"

	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/ledger"
	"github.com/permille/permille/internal/money"
)

// Pacer follows the money of every account and campaign. The zero Pacer knows of none yet.
type Pacer struct {
	mu      sync.Mutex
	purses  map[catalog.SpenderID]*purse
	traffic atomic.Pointer[Traffic]
}

// purse is what is known of the money of one account, campaign, group or activity.
type purse struct {
	sync.Mutex
	spent, funds money.Micros
	days         [4]daySpend  // the latest, by day modulo 4
	credit       money.Micros // that it has used
	frozen       bool
	months       [2]daySpend // the latest two, each under its first day
	awaited      awaited
	yield        yield // a campaign's
	plan         plan
}

type daySpend struct {
	day   calendar.Day
	spent money.Micros
}

func (p *purse) day(day calendar.Day) *daySpend { return &p.days[uint32(day)%uint32(len(p.days))] }

func (p *purse) spentOn(day calendar.Day) money.Micros {
	if known := p.day(day); known.day == day {
		return known.spent
	}
	return 0
}

func (p *purse) spentInMonth(day calendar.Day) money.Micros {
	first, _ := day.Month()
	for _, known := range p.months {
		if known.day == first {
			return known.spent
		}
	}
	return 0
}

func (p *purse) observe(level ledger.Level) {
	known := p.day(level.Day)
	switch level.Period {
	case ledger.Total:
		p.spent, p.funds, p.credit, p.frozen = money.Micros(level.Spent), money.Micros(level.Funds), money.Micros(level.Credit), level.Frozen
		return
	case ledger.Monthly:
		known = &p.months[calendar.UTC.Time(level.Day.Start()).Month()%2]
	}
	if level.Day >= known.day {
		*known = daySpend{level.Day, money.Micros(level.Spent)}
	}
}

func (p *Pacer) purse(of catalog.SpenderID) *purse {
	p.mu.Lock()
	defer p.mu.Unlock()
	found := p.purses[of]
	if found == nil {
		if found = new(purse); p.purses == nil {
			p.purses = map[catalog.SpenderID]*purse{}
		}
		p.purses[of] = found
	}
	return found
}

// Observe takes the ledger's word for how some books stand.
func (p *Pacer) Observe(levels []ledger.Level) {
	for _, level := range levels {
		purse := p.purse(level.Of)
		purse.Lock()
		purse.observe(level)
		purse.Unlock()
	}
}

// Expect sets the shape of a usual day's traffic. Until then it is flat.
func (p *Pacer) Expect(usual Traffic) { p.traffic.Store(&usual) }
