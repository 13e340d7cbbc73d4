package setup

import (
	"cmp"
	"slices"

	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/catalog"
)

const maxAudienceSpan = calendar.Span(365 * calendar.DayMillis)

func (p *planner) readAudience(id string, line int, pairs []pair) {
	old := p.old.Audiences[id]
	next, _ := update(p, old, pairs)
	for key, list := range map[string]*[]string{"visitors": &next.Visitors, "items": &next.Items} {
		if names(pairs, key) { // otherwise it is the old catalog's, and in order
			slices.Sort(*list)
			*list = slices.Compact(*list)
		}
	}
	was := cmp.Or(old, &catalog.Audience{})
	if was.Clicked != next.Clicked || was.Bought != next.Bought || was.Advertiser != next.Advertiser || !slices.Equal(was.Items, next.Items) {
		next.Revision++
	}
	p.checkAudience(line, next)
	if record(p, catalog.Step{Kind: "audience", ID: id}, old, next) {
		p.change.Audiences = append(p.change.Audiences, next)
	}
}

func (p *planner) checkAudience(line int, audience *catalog.Audience) {
	within(p, line, "clicked", audience.Clicked, 0, maxAudienceSpan)
	within(p, line, "bought", audience.Bought, 0, maxAudienceSpan)
	if len(audience.Items) > 0 && !audience.Behavioural() {
		p.problem(line, "the audience %s has items, so it needs clicked or bought", audience.ID)
	}
	p.later = append(p.later, func(next *catalog.Catalog) {
		if audience.Advertiser != "" && next.Advertisers[audience.Advertiser] == nil {
			p.problem(line, "advertiser: %s", unknown(p, "advertiser", audience.Advertiser, next.Advertisers))
		}
	})
}

// admitAudience checks that a campaign may use an audience. To an advertiser, another's is as unknown as one that does not exist.
func (p *planner) admitAudience(line int, key, id string) {
	owner := p.owner
	p.later = append(p.later, func(next *catalog.Catalog) {
		switch audience := next.Audiences[id]; {
		case audience != nil && (audience.Advertiser == "" || next.Within(owner, audience.Advertiser)):
		case audience != nil && p.scope == Operator:
			p.problem(line, "%s: the audience %s is only for %s and its sub-accounts", key, id, audience.Advertiser)
		default:
			p.problem(line, "%s: %s", key, unknown(p, "audience", id, next.Audiences))
		}
	})
}
