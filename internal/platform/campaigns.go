package platform

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/setup"
)

func (c Caller) scope() setup.Scope {
	if c.Role == catalog.RoleAdvertiser {
		return setup.Scope(c.Advertiser)
	}
	return setup.Operator
}

// narrow returns the caller's scope or, if one is named, that of an advertiser within it.
func (c Caller) narrow(cat *catalog.Catalog, advertiser string) (setup.Scope, error) {
	if advertiser == "" {
		return c.scope(), nil
	}
	_, err := c.advertiser(cat, advertiser)
	return setup.Scope(advertiser), err
}

// errUnknown suggests no id, which might be another advertiser's.
func errUnknown(kind, id string) error {
	return fault.New(fault.NotFound, "unknown %s %s", kind, fault.Quote(id))
}

func (c Caller) campaign(cat *catalog.Catalog, id string) (*catalog.Campaign, error) {
	if campaign := cat.Campaigns[id]; campaign != nil && c.sees(cat, campaign.Advertiser) {
		return campaign, nil
	}
	return nil, errUnknown("campaign", id)
}

// showCampaign goes by way of JSON, in which the API's names are the catalog's.
func showCampaign(campaign *catalog.Campaign, inFull bool) client.Campaign {
	var stored any = campaign
	if !inFull {
		stored = struct {
			*catalog.Campaign
			Negatives []catalog.Negative `json:"negatives,omitempty"` // these hide the campaign's own
			Groups    []catalog.Group    `json:"groups,omitempty"`
		}{Campaign: campaign}
	}
	shown := client.Campaign{Status: "active", Pacing: "even"}
	if data, err := json.Marshal(stored); err != nil || json.Unmarshal(data, &shown) != nil {
		panic("unreachable: a stored campaign is JSON of the API's shape")
	}
	return shown
}

// Campaign returns a campaign in full.
func (p *Platform) Campaign(caller Caller, id string) (*client.Campaign, error) {
	campaign, err := caller.campaign(p.runtime.Catalog(), id)
	if err != nil {
		return nil, err
	}
	return new(showCampaign(campaign, true)), nil
}

// Campaigns lists campaigns by id, without their ads.
func (p *Platform) Campaigns(caller Caller, advertiser, status string, paging Paging) (*client.Page[client.ListedCampaign], error) {
	cat := p.runtime.Catalog()
	scope, err := caller.narrow(cat, advertiser)
	if err != nil {
		return nil, err
	}
	return pageOf(cat.Campaigns, paging, func(campaign *catalog.Campaign) bool {
		return scope.Holds(cat, campaign.Advertiser) && (status == "" || campaign.Status.String() == status)
	}, func(campaign *catalog.Campaign) client.ListedCampaign {
		listed := client.ListedCampaign{Campaign: showCampaign(campaign, false)}
		for _, ad := range campaign.AllAds() {
			listed.AdCount, listed.KeywordCount = listed.AdCount+1, listed.KeywordCount+len(ad.Keywords)
		}
		return listed
	})
}

// EditCampaign creates or updates a campaign.
func (p *Platform) EditCampaign(ctx context.Context, caller Caller, edit setup.Edit, dryRun bool) (*client.Applied, error) {
	return p.revise(ctx, caller, dryRun, func(cat *catalog.Catalog) (*setup.Plan, error) { return setup.EditCampaign(cat, caller.scope(), edit) })
}

// CampaignSheet passes on the rows of a sheet: of the caller's campaigns, those of an advertiser's tree, or one.
func (p *Platform) CampaignSheet(caller Caller, advertiser, only string, write func(cells []string) error) error {
	cat := p.runtime.Catalog()
	scope, err := caller.narrow(cat, advertiser)
	if err == nil && only != "" {
		_, err = caller.campaign(cat, only)
	}
	for _, id := range slices.Sorted(maps.Keys(cat.Campaigns)) {
		if campaign := cat.Campaigns[id]; err == nil && (only == "" || id == only) && scope.Holds(cat, campaign.Advertiser) {
			err = setup.WriteSheet(campaign, write)
		}
	}
	return err
}

// UploadCampaigns makes the changes in a sheet. A sheet with any fault changes nothing.
func (p *Platform) UploadCampaigns(ctx context.Context, caller Caller, upload setup.Upload, dryRun bool) (*client.Applied, error) {
	p.readingSheet.Lock()
	defer p.readingSheet.Unlock()
	sheet, err := setup.ReadSheet(upload)
	if err != nil {
		return nil, err
	}
	return p.revise(ctx, caller, dryRun, func(cat *catalog.Catalog) (*setup.Plan, error) { return sheet.Plan(cat, caller.scope()) })
}
