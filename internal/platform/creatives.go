package platform

import (
	"context"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/setup"
)

func showCreative(c *catalog.Creative) client.Creative {
	return client.Creative{
		ID: c.ID, Advertiser: c.Advertiser, Image: c.Image, Width: c.Width, Height: c.Height, URL: c.URL, Content: c.Content,
		Review: c.Review.String(), ReviewNote: c.ReviewNote, Revision: setup.Revision(c),
	}
}

// Creative returns a creative.
func (p *Platform) Creative(caller Caller, id string) (*client.Creative, error) {
	cat := p.runtime.Catalog()
	creative := cat.Creatives[id]
	if creative == nil || !caller.sees(cat, creative.Advertiser) {
		return nil, errUnknown("creative", id)
	}
	return new(showCreative(creative)), nil
}

// Creatives lists creatives by id.
func (p *Platform) Creatives(caller Caller, advertiser, review string, paging Paging) (*client.Page[client.Creative], error) {
	cat := p.runtime.Catalog()
	scope, err := caller.narrow(cat, advertiser)
	if err != nil {
		return nil, err
	}
	return pageOf(cat.Creatives, paging, func(creative *catalog.Creative) bool {
		return scope.Holds(cat, creative.Advertiser) && (review == "" || creative.Review.String() == review)
	}, showCreative)
}

// EditCreative creates or updates a creative.
func (p *Platform) EditCreative(ctx context.Context, caller Caller, edit setup.Edit, dryRun bool) (*client.Applied, error) {
	return p.revise(ctx, caller, dryRun, func(cat *catalog.Catalog) (*setup.Plan, error) { return setup.EditCreative(cat, caller.scope(), edit) })
}

// ReviewCreative records the operator's verdict.
func (p *Platform) ReviewCreative(ctx context.Context, caller Caller, id string, verdict client.Verdict) (*client.Applied, error) {
	return p.revise(ctx, caller, false, func(cat *catalog.Catalog) (*setup.Plan, error) {
		creative, err := find("creative", id, cat.Creatives)
		if err != nil {
			return nil, err
		}
		return setup.Review(cat, creative, verdict.Review, verdict.Note, verdict.Revision)
	})
}
