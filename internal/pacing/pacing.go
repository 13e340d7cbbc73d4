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
	"github.com/permille/permille/internal/ledger"
	"github.com/permille/permille/internal/money"
)

// Pacer follows the money of every account and campaign. The zero Pacer knows of none yet.
type Pacer struct {
	mu      sync.Mutex
	purses  map[owner]*purse
	traffic atomic.Pointer[Traffic]
}

type owner struct {
	id       string
	campaign bool
}

// purse is what is known of one account's or campaign's money.
type purse struct {
	sync.Mutex
	spent, funds money.Micros
	days         [4]daySpend // the latest, by day modulo 4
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

func (p *Pacer) purse(of owner) *purse {
	p.mu.Lock()
	defer p.mu.Unlock()
	found := p.purses[of]
	if found == nil {
		if found = new(purse); p.purses == nil {
			p.purses = map[owner]*purse{}
		}
		p.purses[of] = found
	}
	return found
}

// Observe takes the ledger's word for how some books stand.
func (p *Pacer) Observe(levels []ledger.Level) {
	for _, level := range levels {
		purse := p.purse(owner{level.ID, level.Campaign})
		purse.Lock()
		if !level.Daily {
			purse.spent, purse.funds = level.Spent, level.Funds
		} else if known := purse.day(level.Day); level.Day >= known.day {
			*known = daySpend{level.Day, level.Spent}
		}
		purse.Unlock()
	}
}

// Expect sets the shape of a usual day's traffic. Until then it is flat.
func (p *Pacer) Expect(usual Traffic) { p.traffic.Store(&usual) }
