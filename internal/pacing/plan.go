package pacing

import (
	"slices"

	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/money"
)

// Traffic is how a day's requests spread over the platform's 24 hours, in any unit.
type Traffic [24]float64

// Step is the grain of a plan. Every time zone's hours start on one.
const Step = 15 * calendar.MinuteMillis

// spareSteps end a plan early, to leave time for its last clicks.
const spareSteps = 4

// plan is how much of a daily budget may be spent by each step of the rest of its day.
type plan struct {
	basis
	from    int64
	targets []float64 // at from, and after each step
}

// basis is what a plan was made from.
type basis struct {
	day      calendar.Day
	budget   money.Micros
	campaign *catalog.Campaign // nil in an account's or an activity's plan
	raised   bool              // the campaign's raises lift this budget
	settings *catalog.Settings
	usual    *Traffic
}

func (p *plan) target(now int64) float64 {
	elapsed := max(now-p.from, 0)
	step := int(elapsed / Step)
	if step+1 >= len(p.targets) {
		return float64(p.budget)
	}
	return p.targets[step] + (p.targets[step+1]-p.targets[step])*float64(elapsed%Step)/float64(Step)
}

// ahead reports whether one more charge, of the usual size, would put a level, which is locked, ahead of its plan.
func (m *Meter) ahead(at int, now int64, today calendar.Day, budget, charge money.Micros) bool {
	l := &m.levels[at]
	spent, current := l.spentOn(today), basis{today, budget, nil, at == 0, m.settings, m.pacer.traffic.Load()}
	if at == 0 || l.tier == catalog.GroupTier {
		current.campaign = m.campaign
	}
	switch old := &l.plan; {
	case old.day != today || old.budget != budget:
		l.plan = newPlan(current, l.zone, now, float64(spent+headStart(budget, 0)))
	case old.basis != current:
		l.plan = newPlan(current, l.zone, now, old.target(now-now%Step))
	}
	target := l.plan.target(now)
	if target >= float64(budget) {
		return false
	}
	target += float64(headStart(budget, charge)-headStart(budget, 0)) * (1 - target/float64(budget))
	kept := min(float64(2*charge)+l.awaited.luck(), float64(budget/10)) // so that a run of luck cannot end the day early
	return float64(spent+charge)+l.awaited.mean > target || float64(spent+charge)+kept+l.awaited.atWorst() > float64(budget)
}

// headStart lets a new campaign show at once.
func headStart(budget, charge money.Micros) money.Micros {
	return max(budget/50, min(10*min(charge, budget/10), budget/2))
}

// newPlan spreads what a first target leaves of the budget over the hours to come, by their traffic.
// What a raise adds goes to the hours of that raise.
func newPlan(b basis, zone calendar.Zone, now int64, first float64) plan {
	p := plan{basis: b, from: now - now%Step, targets: []float64{first}}
	var usual, raised []float64
	for at := p.from; zone.Day(at) == b.day; at += Step {
		weight, raise := b.trafficAt(at), money.Percent(0)
		if b.campaign != nil {
			if _, raise = b.campaign.RaisesAt(zone, max(at, now)); !b.campaign.RunsAt(zone, at) {
				weight = 0
			}
		}
		usual, raised = append(usual, weight), append(raised, weight*float64(min(raise, 1)))
	}
	for len(usual) > 0 && usual[len(usual)-1] == 0 {
		usual = usual[:len(usual)-1]
	}
	usual = usual[:max(len(usual)-spareSteps, min(len(usual), spareSteps), 0)]
	raised = raised[:len(usual)]

	rest, extra := max(float64(b.budget)-first, 0), 0.0
	if normalize(usual); normalize(raised) && b.raised {
		base, _ := b.campaign.DailyBudget.Limit()
		extra = min(float64(b.budget-base), rest)
	}
	for i := range usual {
		p.targets = append(p.targets, p.targets[i]+(rest-extra)*usual[i]+extra*raised[i])
	}
	return p
}

// normalize scales weights to add up to 1, and reports whether there were any.
func normalize(weights []float64) bool {
	sum := 0.0
	for _, weight := range weights {
		sum += weight
	}
	for i := 0; i < len(weights) && sum > 0; i++ {
		weights[i] /= sum
	}
	return sum > 0
}

// trafficAt returns the traffic expected at an instant, against that of its day's average hour.
func (b *basis) trafficAt(at int64) float64 {
	zone, shapes := b.settings.Timezone, b.settings.Auction.TrafficShapes
	day, hours := calendar.Date(zone.Day(at)), Traffic{}
	if given := slices.IndexFunc(shapes, func(s catalog.TrafficShape) bool { return s.Date == day }); given >= 0 {
		for hour, weight := range shapes[given].Hours {
			hours[hour] = float64(weight)
		}
	} else if b.usual != nil {
		hours = *b.usual
	}
	if !normalize(hours[:]) {
		return 1
	}
	return hours[zone.Time(at).Hour()] * float64(len(hours))
}
