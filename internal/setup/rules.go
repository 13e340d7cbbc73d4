package setup

import (
	"slices"

	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/formula"
	"github.com/permille/permille/internal/money"
)

const (
	maxOwnRules = 100
	maxLateness = calendar.Span(30 * calendar.DayMillis)
)

// shadowable are the reasons whose rules can be tried in shadow mode.
var shadowable = func() (names []string) {
	for reason, name := range event.ReasonNames() {
		if r := event.Reason(reason); r.Status() == event.Invalid && r != event.TooOld && r != event.Refunded && r != event.Disputed && r != event.CustomRule {
			names = append(names, name)
		}
	}
	return names
}()

func (p *planner) checkOwnRules(line int, rules *catalog.Rules) {
	for _, name := range rules.Shadow {
		if !slices.Contains(shadowable, name) {
			p.problem(line, "rules.shadow: %s", fault.Unknown("rule", name, shadowable))
		}
	}
	p.checkCount(line, "rules.custom", len(rules.Custom), maxOwnRules)
	for i, rule := range rules.Custom[:min(len(rules.Custom), maxOwnRules)] {
		p.checkIDOf(line, "a custom rule's id", rule.ID)
		if condition, err := formula.Condition(rule.When); err != nil {
			p.problem(line, "the rule %s: %v", fault.Quote(rule.ID), err)
		} else if condition.Columns != nil {
			p.problem(line, "the rule %s reads a column, which only a source can; map it to a field there", fault.Quote(rule.ID))
		} else if slices.ContainsFunc(rules.Custom[:i], func(other catalog.CustomRule) bool { return other.ID == rule.ID }) {
			p.problem(line, "the rule %s is given twice", fault.Quote(rule.ID))
		}
	}
}

func (p *planner) checkAudit(line int, a catalog.Audit) {
	const most, second, day = 1 << 30, calendar.Span(calendar.SecondMillis), calendar.Span(calendar.DayMillis)
	within(p, line, "audit.daily_blocks", a.DailyBlocks, 0, 100_000)
	within(p, line, "audit.block_for", a.BlockFor, second, 3650*day)
	within(p, line, "audit.maturity", a.Maturity, 0, 7*day)
	within(p, line, "audit.address_devices", a.AddressDevices, 2, most)
	within(p, line, "audit.address_clicks", a.AddressClicks, 2, most)
	within(p, line, "audit.click_rate", a.ClickRate, money.Whole/1000, money.Whole)
	within(p, line, "audit.least_impressions", a.LeastImpressions, 1, most)
	within(p, line, "audit.even_clicks", a.EvenClicks, 5, most)
	within(p, line, "audit.stacked_ads", a.StackedAds, 2, most)
	within(p, line, "audit.no_referrer_clicks", a.NoReferrerClicks, 2, most)
	within(p, line, "audit.dead_clicks", a.DeadClicks, 2, most)
	within(p, line, "audit.install_delay", a.InstallDelay, 0, day)
	within(p, line, "audit.join_window", a.JoinWindow, second, day)
}
