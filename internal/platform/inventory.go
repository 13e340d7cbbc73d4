package platform

import (
	"context"
	"reflect"
	"slices"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/setup"
)

// seesOffer reports whether an offer is one that the caller's tree can advertise: its own or a parent's.
func (c Caller) seesOffer(cat *catalog.Catalog, offer catalog.Offer) bool {
	return c.sees(cat, offer.Seller) || cat.Within(c.Advertiser, offer.Seller)
}

func (c Caller) showProduct(cat *catalog.Catalog, p *catalog.Product) client.Product {
	shown := client.Product{ID: p.ID, Title: p.Title, Brand: p.Brand, Categories: p.Categories, Image: p.Image, URL: p.URL, Offers: []client.Offer{}}
	for _, offer := range p.Offers {
		if c.seesOffer(cat, offer) {
			shown.Offers = append(shown.Offers, client.Offer{Seller: offer.Seller, Stock: offer.Stock})
			if offer.Price > 0 {
				shown.Offers[len(shown.Offers)-1].Price = client.Amount(offer.Price.String())
			}
		}
	}
	return shown
}

// seesProduct reports whether the caller may read a product, and whether it is a seller's if one is named.
func (c Caller) seesProduct(cat *catalog.Catalog, product *catalog.Product, seller string) bool {
	return seller == "" && c.Role != catalog.RoleAdvertiser ||
		slices.ContainsFunc(product.Offers, func(o catalog.Offer) bool { return (seller == "" || o.Seller == seller) && c.seesOffer(cat, o) })
}

// Product returns a product.
func (p *Platform) Product(caller Caller, id string) (*client.Product, error) {
	cat := p.runtime.Catalog()
	product := cat.Products[id]
	if product == nil || !caller.seesProduct(cat, product, "") {
		return nil, errUnknown("product", id)
	}
	return new(caller.showProduct(cat, product)), nil
}

// Products lists products by id.
func (p *Platform) Products(caller Caller, seller string, paging Paging) (*client.Page[client.Product], error) {
	cat := p.runtime.Catalog()
	return pageOf(cat.Products, paging, func(product *catalog.Product) bool { return caller.seesProduct(cat, product, seller) },
		func(product *catalog.Product) client.Product { return caller.showProduct(cat, product) })
}

// UploadProducts takes a feed. A large one is slow to read, so other changes go on meanwhile,
// and it is read again only if one of them changed a product.
func (p *Platform) UploadProducts(ctx context.Context, caller Caller, upload setup.Upload, whole, dryRun bool) (*client.Applied, error) {
	p.readingFeed.Lock()
	defer p.readingFeed.Unlock()
	seen := p.runtime.Catalog()
	plan, err := setup.ReadFeed(seen, upload, whole)
	if err != nil {
		return nil, err
	}
	return p.revise(ctx, caller, dryRun, func(cat *catalog.Catalog) (*setup.Plan, error) {
		if reflect.ValueOf(cat.Products).Pointer() != reflect.ValueOf(seen.Products).Pointer() {
			return setup.ReadFeed(cat, upload, whole)
		}
		return plan, nil
	})
}

// Placements lists the declared placements by id.
func (p *Platform) Placements(paging Paging) (*client.Page[client.Placement], error) {
	return pageOf(p.runtime.Catalog().Placements, paging, func(*catalog.Placement) bool { return true }, func(at *catalog.Placement) client.Placement {
		shown := client.Placement{ID: at.ID, Name: at.Name, Width: at.Width, Height: at.Height, Stopped: at.Stopped}
		if at.Reserve != nil {
			shown.Reserve = client.Amount(at.Reserve.String())
		}
		return shown
	})
}

// Stopped reports whether every auction is stopped.
func (p *Platform) Stopped() bool {
	return p.runtime.Catalog().Settings.Auction.Stopped
}

// Switch stops or resumes the auctions of a placement, or all of them if none is named.
func (p *Platform) Switch(ctx context.Context, caller Caller, placement string, stopped bool) (*client.Applied, error) {
	return p.revise(ctx, caller, false, func(cat *catalog.Catalog) (*setup.Plan, error) { return setup.Switch(cat, placement, stopped) })
}
