package setup

import (
	"encoding/json"
	"slices"

	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/fault"
)

const maxActivities = 200

// termKeys are the keys of an advertiser that are about its money.
var termKeys = []string{"credit_limit", "low_balance", "daily_budget", "monthly_budget", "total_budget", "activities"}

// EditTerms plans an Edit of an advertiser's credit line, budgets and activities.
func EditTerms(cat *catalog.Catalog, edit Edit) (*Plan, error) {
	if err := json.Unmarshal(edit.Body, new(struct{})); err != nil {
		return nil, fault.New(fault.InvalidRequest, "the body is not a JSON object: %v", err)
	}
	p := newPlanner(cat, Operator, nowhere, budgetFor(edit.Body))
	if cat.Advertisers[edit.ID] == nil {
		return nil, fault.New(fault.NotFound, "%s", unknown(p, "advertiser", edit.ID, cat.Advertisers))
	}
	terms, others := partition(p.pairs(parseJSON(edit.Body), 0), termKeys...)
	for _, other := range others {
		p.problem(0, "%s", fault.Unknown("key", other.key.Value, termKeys))
	}
	p.readAdvertiser(edit.ID, 0, terms)
	return p.finish(fault.InvalidSetup)
}

func (p *planner) checkTerms(line int, advertiser *catalog.Advertiser) {
	if advertiser.SpendsParentFunds && advertiser.CreditLimit+advertiser.LowBalance != 0 {
		p.problem(line, "%s spends its parent's funds, so it can have no credit_limit or low_balance", advertiser.ID)
	}
	p.checkCount(line, "activities", len(advertiser.Activities), maxActivities)
	if old := p.old.Advertisers[advertiser.ID]; old != nil {
		for _, activity := range old.Activities {
			if advertiser.Activity(activity.ID) == nil {
				p.problem(line, "the activity %s keeps its spend and its money, so it cannot be removed; give it `campaigns: []`", activity.ID)
			}
		}
	}
}

func (p *planner) admitActivity(line int, activity *catalog.Activity) {
	p.checkIDOf(line, "an activity's id", activity.ID)
	p.checkLength(line, "name", activity.Name)
	p.checkCount(line, "campaigns", len(activity.Campaigns), maxTargets)
}

// checkActivities checks those that have not changed too, since a campaign's advertiser may have left their tree.
func (p *planner) checkActivities(next *catalog.Catalog, advertisers []string) {
	homes := map[string]string{}
	for _, id := range advertisers {
		line := p.lines[[2]string{"advertiser", id}]
		for _, activity := range next.Advertisers[id].Activities {
			for _, member := range activity.Campaigns {
				switch campaign := next.Campaigns[member]; {
				case campaign == nil:
					p.problem(line, "the activity %s: %s", activity.ID, unknown(p, "campaign", member, next.Campaigns))
				case !next.Within(campaign.Advertiser, id):
					p.problem(line, "the activity %s can hold only campaigns of %s and its sub-accounts, and %s is not one", activity.ID, id, member)
				case homes[member] != "":
					p.problem(line, "the campaign %s is in the activity %s, so it cannot also be in %s", member, homes[member], activity.ID)
				}
				homes[member] = activity.ID
			}
		}
	}
}

func (p *planner) checkSlots(line int, placement *catalog.Placement) {
	const hour = calendar.Span(calendar.HourMillis)
	if slot := placement.Slot; slot != 0 && (slot%hour != 0 || 24*hour%slot != 0) {
		p.problem(line, "slot is %s; it must be 1d, or whole hours that divide a day", slot)
	}
	p.checkCount(line, "prices", len(placement.Prices), maxTargets)
	if slices.ContainsFunc(placement.Prices, func(price catalog.SlotPrice) bool { return price.From == 0 || price.To != 0 && price.To < price.From }) {
		p.problem(line, "each of the prices of %s needs a from, and its to cannot be before that", placement.ID)
	}
}
