package edge

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/formula"
)

// Judge bars an event that comes from a crawler or from someone who is blocked, or that meets one of the operator's rules.
func (s *Stamper) Judge(cat *catalog.Catalog, e *event.Event) { s.judge(cat, e, cat.BlockOn(e)) }

// Rejudge is Judge for a stored event. The audit's blocks held only for their time, so it leaves them out.
func (s *Stamper) Rejudge(cat *catalog.Catalog, e *event.Event) { s.judge(cat, e, "") }

// Allows reports whether an event is on an allow list, which overrides every block and finding.
func (s *Stamper) Allows(cat *catalog.Catalog, e *event.Event) bool { return s.guard.of(cat).allows(e) }

func (s *Stamper) judge(cat *catalog.Catalog, e *event.Event, finding string) {
	g, rules := s.guard.of(cat), &cat.Settings.Rules
	if e.Barred = event.NoReason; s.isBot(e.Text[event.UserAgent]) && rules.Enforces(event.Bot, e) {
		e.Barred = event.Bot
		return
	}
	for i := range g.blocked {
		if list := &g.blocked[i]; list.holds(e) && !g.allows(e) && (list.shadow || rules.Enforces(event.Blocked, e)) && bar(e, event.Blocked, list.id, list.shadow) {
			return
		}
	}
	if finding != "" && !g.allows(e) && rules.Enforces(event.Blocked, e) {
		e.Marks |= event.Audited
		bar(e, event.Blocked, finding, false)
		return
	}
	for i, condition := range g.custom {
		// One that cannot be worked out for an event does not hold for it.
		if holds, _ := condition.Holds(e, nil); holds && bar(e, event.CustomRule, rules.Custom[i].ID, rules.Custom[i].Shadow) {
			return
		}
	}
}

// bar notes a rule that an event has met, and reports whether that refuses it.
func bar(e *event.Event, reason event.Reason, rule string, shadow bool) bool {
	if shadow {
		e.Text[event.Rule] = cmp.Or(e.Text[event.Rule], rule)
	} else {
		e.Barred, e.Text[event.Rule] = reason, rule
	}
	return !shadow
}

// guard is a catalog's lists and rules, ready for use.
type guard struct {
	settings *catalog.Settings
	version  int64

	ownBlocked, ownAllowed list // from the settings
	blocked, allowed       []list
	custom                 []*formula.Formula
}

// of brings the guard up to a catalog.
func (g *guard) of(cat *catalog.Catalog) *guard {
	if g.settings == cat.Settings && g.version == cat.Version {
		return g
	}
	if rules := &cat.Settings.Rules; g.settings != cat.Settings {
		g.ownBlocked = list{networks: catalog.NewNetworkSet(rules.BlockedIPs), visitors: setOf(rules.BlockedVisitors), placements: setOf(rules.BlockedPlacements)}
		g.ownAllowed = list{
			networks: catalog.NewNetworkSet(rules.AllowedIPs), visitors: setOf(rules.AllowedVisitors),
			placements: setOf(rules.AllowedPlacements), channels: setOf(rules.AllowedChannels),
		}
		g.custom = nil
		for _, rule := range rules.Custom {
			condition, err := formula.Condition(rule.When)
			if err != nil {
				panic(err) // the catalog takes only rules that compile
			}
			g.custom = append(g.custom, condition)
		}
	}
	g.settings, g.version, g.blocked, g.allowed = cat.Settings, cat.Version, []list{g.ownBlocked}, []list{g.ownAllowed}
	for _, id := range slices.Sorted(maps.Keys(cat.AddressLists)) {
		if loaded := cat.AddressLists[id]; loaded.Action == catalog.ListAllows {
			g.allowed = append(g.allowed, list{networks: loaded.Networks})
		} else {
			g.blocked = append(g.blocked, list{id: id, shadow: loaded.Action == catalog.ListShadows, networks: loaded.Networks})
		}
	}
	return g
}

func (g *guard) allows(e *event.Event) bool {
	return slices.ContainsFunc(g.allowed, func(l list) bool { return l.holds(e) })
}

// list answers in a time that hardly grows with its length.
type list struct {
	id                             string
	shadow                         bool
	networks                       catalog.NetworkSet
	visitors, placements, channels map[string]bool
}

func setOf(names []string) map[string]bool {
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[name] = name != ""
	}
	return set
}

func (l *list) holds(e *event.Event) bool {
	if len(l.visitors) > 0 && slices.ContainsFunc(event.VisitorFields, func(f event.Field) bool { return l.visitors[e.Text[f]] }) {
		return true
	}
	return l.placements[e.Text[event.Placement]] || l.channels[e.Text[event.Channel]] || len(l.networks) > 0 && anyAddress(e.Text[event.IP], l.networks.Holds)
}

// anyAddress takes an address as servers log it: alone, with a port, or in a list of proxies.
func anyAddress(text string, test func(netip.Addr) bool) bool {
	for part := range strings.SplitSeq(text, ",") {
		if address, ok := catalog.ParseAddress(part); ok && test(address) {
			return true
		}
	}
	return false
}
