package setup

import (
	"reflect"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/money"
)

// The auction walks these lists for every candidate.
const (
	maxTargets = 1000
	maxRaises  = 100
)

func (p *planner) readCampaign(advertiser, id string, line int, pairs []pair) {
	old, problems := p.old.Campaigns[id], len(p.problems)
	if old != nil && !p.owns(line, advertiser, "campaign", id, old.Advertiser) {
		return
	}
	p.owner = advertiser
	next, lists := update(p, old, pairs, "ads")
	if ads, named := lists["ads"]; named {
		p.readUngroupedAds(next, ads)
	}
	if old != nil && old.Pricing != next.Pricing {
		next.HighestBid = 0 // it was in another unit
		p.lock(catalog.Lock{Campaign: id, Refusal: p.locked(line, "the pricing of "+id)})
	}
	top := next.TopBid()
	next.Name, next.Advertiser, next.HighestBid = tidy(next.Name), advertiser, max(next.HighestBid, top, next.TopRaise().Raise(min(top, money.Max)))
	if len(p.problems) == problems { // a value that could not be read is not also missing
		p.checkCampaign(line, next)
	}
	if record(p, catalog.Step{Kind: "campaign", ID: id, Advertiser: advertiser}, old, next) {
		p.change.Campaigns = append(p.change.Campaigns, next)
	}
}

// owns reports whether an advertiser is an object's owner. It names the owner only to those who may see it.
func (p *planner) owns(line int, advertiser, kind, id, owner string) bool {
	if advertiser != owner && p.scope.Holds(p.old, owner) {
		p.problem(line, "the %s %s belongs to %s; a %[1]s's id is unique in the deployment", kind, id, owner)
	} else if advertiser != owner {
		p.problem(line, "the id %s cannot be used for a %s; choose another", fault.Quote(id), kind)
	}
	return advertiser == owner
}

// readUngroupedAds updates each ad in whichever group it is, and puts new ones in the default group.
func (p *planner) readUngroupedAds(campaign *catalog.Campaign, ads pair) {
	campaign.Groups = slices.Clone(campaign.Groups)
	home, homes := len(campaign.Groups), map[identity]int{}
	for at, group := range campaign.Groups {
		if group.ID == catalog.DefaultGroup {
			home = at
		}
		for _, ad := range group.Ads {
			homes[identity{ad.Item, ad.Creative}] = at
		}
	}
	if home == len(campaign.Groups) {
		campaign.Groups = append(campaign.Groups, catalog.Group{ID: catalog.DefaultGroup})
		defer func() {
			if campaign.Groups[home].Ads == nil {
				campaign.Groups = campaign.Groups[:home]
			}
		}()
	}
	nodes, byGroup := p.items(ads), make([][]*yaml.Node, len(campaign.Groups))
	if isNull(ads.value) || len(nodes) == 0 && !p.merges {
		campaign.Groups[home].Ads = nil
	}
	for _, node := range nodes {
		pairs := p.pairs(node, 0)
		at, exists := homes[identity{scalarUnder(pairs, "item"), scalarUnder(pairs, "creative")}]
		if !exists {
			at = home
		}
		byGroup[at] = append(byGroup[at], mapping(node.Line, pairs...))
	}
	for at, nodes := range byGroup {
		if nodes != nil {
			p.list(pair{ads.key, sequence(ads.value.Line, nodes...)}, reflect.ValueOf(&campaign.Groups[at].Ads).Elem())
		}
	}
}

func (p *planner) checkCampaign(line int, campaign *catalog.Campaign) {
	if campaign.Pricing == 0 {
		p.problem(line, "the campaign %s needs a pricing", campaign.ID)
	}
	if sells := event.Pricing(campaign.Pricing) == event.CPS; sells != (campaign.Commission > 0) || campaign.Commission > money.Whole {
		p.problem(line, "the campaign %s: cps, and no other pricing, needs a commission, above 0%% and up to 100%%", campaign.ID)
	}
	if campaign.HighestBid > money.Max {
		p.problem(line, "a bid of %s, with its premium, is over the limit of %s", campaign.ID, money.Max)
	}
	if limit := campaign.FrequencyCap; limit != (catalog.FrequencyCap{}) && (limit.Impressions < 1 || limit.Per < 1) {
		p.problem(line, "the frequency_cap of %s needs impressions and per, both more than 0", campaign.ID)
	}
	if campaign.End != 0 && campaign.Start > campaign.End {
		p.problem(line, "end: %s is before the start, %s", describe(reflect.ValueOf(campaign.End)), describe(reflect.ValueOf(campaign.Start)))
	}
	p.checkLength(line, "name", campaign.Name)
	p.checkCount(line, "raises", len(campaign.Raises), maxRaises)
	p.checkCount(line, "hours", len(campaign.Hours), 7*24)
	p.checkCount(line, "platforms", len(campaign.Platforms), len(catalog.Platforms))
	p.checkCount(line, "geos", len(campaign.Geos), maxTargets)
	p.checkCount(line, "placements", len(campaign.Placements), maxTargets)
	p.checkCount(line, "audiences", len(campaign.Audiences), maxTargets)
	p.checkCount(line, "excluded_audiences", len(campaign.ExcludedAudiences), maxTargets)
	p.checkCount(line, "negatives", len(campaign.Negatives), maxTargets)
	groups := map[identity]string{}
	for group, ad := range campaign.AllAds() {
		if other, seen := groups[identity{ad.Item, ad.Creative}]; seen {
			p.problem(line, "%s has the %s in two groups, %s and %s; remove it from one", campaign.ID, label(ad), other, group.ID)
		}
		groups[identity{ad.Item, ad.Creative}] = group.ID
	}
}
