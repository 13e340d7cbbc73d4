package setup

import (
	"fmt"
	"reflect"

	"github.com/permille/permille/internal/catalog"
)

func (p *planner) readPlacement(id string, line int, pairs []pair) {
	old := p.old.Placements[id]
	next, _ := update(p, old, pairs)
	p.checkSize(line, next.Width, next.Height)
	p.checkSlots(line, next)
	if record(p, catalog.Step{Kind: "placement", ID: id}, old, next) {
		p.change.Placements = append(p.change.Placements, next)
	}
}

// readProduct takes the keys of one offer beside the product's own.
func (p *planner) readProduct(id string, line int, pairs []pair) {
	old := p.old.Products[id]
	offer, pairs := partition(pairs, "seller", "price", "stock")
	next, _ := update(p, old, pairs, "seller", "price", "stock")
	if offer != nil || old == nil && !names(pairs, "offers") {
		if !names(offer, "seller") {
			offer = append(offer, entry("seller", scalar(onlySeller(next), line)))
		}
		p.list(entry("offers", sequence(line, mapping(line, offer...))), reflect.ValueOf(&next.Offers).Elem())
	}
	p.checkProduct(line, next)
	p.keepProduct(old, next)
}

// onlySeller returns the seller that goes without saying, if there is one.
func onlySeller(product *catalog.Product) string {
	if product == nil || len(product.Offers) != 1 {
		return ""
	}
	return product.Offers[0].Seller
}

func (p *planner) checkProduct(line int, product *catalog.Product) {
	p.checkLength(line, "title", product.Title)
	p.checkLength(line, "brand", product.Brand)
	p.checkURL(line, "image", product.Image)
	p.checkURL(line, "url", product.URL)
	p.checkCount(line, "categories", len(product.Categories), maxTargets)
	p.checkCount(line, "offers", len(product.Offers), maxTargets)
}

func (p *planner) keepProduct(old, next *catalog.Product) {
	if old == nil || !reflect.DeepEqual(old, next) && differences(old, next) != nil {
		p.change.Products = append(p.change.Products, next)
	}
}

// maxProductSteps is how many products a change lists one by one.
const maxProductSteps = 20

func (p *planner) recordProducts() {
	var added, updated, withdrawn int
	for _, next := range p.change.Products {
		switch old := p.old.Products[next.ID]; {
		case len(p.change.Products) <= maxProductSteps:
			record(p, catalog.Step{Kind: "product", ID: next.ID}, old, next)
		case old == nil:
			added++
		case len(next.Offers) == 0 && len(old.Offers) > 0:
			withdrawn++
		default:
			updated++
		}
	}
	if len(p.change.Products) > maxProductSteps {
		summary := fmt.Sprintf("%d added, %d updated, %d no longer sold", added, updated, withdrawn)
		p.change.Steps = append(p.change.Steps, catalog.Step{Action: "update", Kind: "products", Details: []string{summary}})
	}
}
