package catalog

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/permille/permille/internal/fault"
)

// Tier is a level at which budgets are set. The numbers are stored.
type Tier uint8

// The tiers.
const (
	AccountTier Tier = iota
	CampaignTier
	GroupTier
	ActivityTier
)

func (t Tier) String() string { return [...]string{"account", "campaign", "group", "activity"}[t] }

// Activity is a named set of an account's campaigns, such as a sale, with budgets and earmarked money of its own.
type Activity struct {
	ID            string   `json:"id"`
	Name          string   `json:"name,omitempty"`
	Campaigns     []string `json:"campaigns,omitempty"`
	DailyBudget   Budget   `json:"daily_budget,omitzero"`
	MonthlyBudget Budget   `json:"monthly_budget,omitzero"`
	TotalBudget   Budget   `json:"total_budget,omitzero"`
}

// SpenderID names an account, a campaign, a group or an activity.
type SpenderID struct {
	Tier Tier   `json:"tier"`
	Name string `json:"name"` // a group's starts with its campaign's id, and an activity's with its account's
}

// ActivityID names one of an account's activities.
func ActivityID(account, id string) SpenderID { return SpenderID{ActivityTier, account + "\n" + id} }

// Parts returns the campaign's id, the group's and the activity's, where it has them.
func (id SpenderID) Parts() (campaign, group, activity string) {
	first, second, _ := strings.Cut(id.Name, "\n")
	switch id.Tier {
	case CampaignTier, GroupTier:
		return first, second, ""
	case ActivityTier:
		return "", "", second
	}
	return "", "", ""
}

// Label gives its tier and its own id, for a message.
func (id SpenderID) Label() string {
	campaign, group, activity := id.Parts()
	return id.Tier.String() + " " + fault.Quote(cmp.Or(group, campaign, activity, id.Name))
}

// Spender is something whose spend is counted against budgets.
type Spender struct {
	SpenderID
	Advertiser            string // whose days and months they count
	Daily, Monthly, Total Budget
}

// Spender returns the account's budgets.
func (a *Advertiser) Spender() Spender {
	return Spender{SpenderID{AccountTier, a.ID}, a.ID, a.DailyBudget, a.MonthlyBudget, a.TotalBudget}
}

// ActivitySpender returns the budgets of one of the account's activities.
func (a *Advertiser) ActivitySpender(of *Activity) Spender {
	return Spender{ActivityID(a.ID, of.ID), a.ID, of.DailyBudget, of.MonthlyBudget, of.TotalBudget}
}

// Activity returns the account's activity with an id, or nil.
func (a *Advertiser) Activity(id string) *Activity {
	if at := slices.IndexFunc(a.Activities, func(of Activity) bool { return of.ID == id }); at >= 0 {
		return &a.Activities[at]
	}
	return nil
}

// Spenders yields the account and its activities.
func (a *Advertiser) Spenders() iter.Seq[Spender] {
	return func(yield func(Spender) bool) {
		for i, more := 0, yield(a.Spender()); more && i < len(a.Activities); i++ {
			more = yield(a.ActivitySpender(&a.Activities[i]))
		}
	}
}

// Spender returns the campaign's budgets, before any raise.
func (c *Campaign) Spender() Spender {
	return Spender{SpenderID{CampaignTier, c.ID}, c.Advertiser, c.DailyBudget, c.MonthlyBudget, c.TotalBudget}
}

// GroupSpender returns the budgets of one of the campaign's groups.
func (c *Campaign) GroupSpender(g *Group) Spender {
	return Spender{SpenderID{GroupTier, c.ID + "\n" + g.ID}, c.Advertiser, g.DailyBudget, g.MonthlyBudget, g.TotalBudget}
}

// Spenders yields the campaign and those of its groups that have a budget.
func (c *Campaign) Spenders() iter.Seq[Spender] {
	return func(yield func(Spender) bool) {
		for i, more := 0, yield(c.Spender()); more && i < len(c.Groups); i++ {
			more = !c.Groups[i].Budgeted() || yield(c.GroupSpender(&c.Groups[i]))
		}
	}
}

// Budgeted reports whether the group has a budget. Only then is its spend counted.
func (g *Group) Budgeted() bool { return g.DailyBudget.set || g.MonthlyBudget.set || g.TotalBudget.set }

// BudgetsGroups reports whether any of the campaign's groups has a budget.
func (c *Campaign) BudgetsGroups() bool {
	return slices.ContainsFunc(c.Groups, func(g Group) bool { return g.Budgeted() })
}

// ActivityOf returns the activity that a campaign is in, if it is in one.
func (c *Catalog) ActivityOf(campaign *Campaign) (Spender, bool) {
	for advertiser := range c.Lineage(campaign.Advertiser) {
		for i := range advertiser.Activities {
			if slices.Contains(advertiser.Activities[i].Campaigns, campaign.ID) {
				return advertiser.ActivitySpender(&advertiser.Activities[i]), true
			}
		}
	}
	return Spender{}, false
}

// Spender finds one by its id. A group that has been removed has no budgets.
func (c *Catalog) Spender(id SpenderID) Spender {
	owner, part, _ := strings.Cut(id.Name, "\n")
	switch id.Tier {
	case AccountTier:
		return c.Advertisers[owner].Spender()
	case ActivityTier:
		return c.Advertisers[owner].ActivitySpender(c.Advertisers[owner].Activity(part))
	}
	for spender := range c.Campaigns[owner].Spenders() {
		if spender.SpenderID == id {
			return spender
		}
	}
	return Spender{SpenderID: id, Advertiser: c.Campaigns[owner].Advertiser}
}
