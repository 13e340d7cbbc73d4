package setup

import (
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/money"
	"github.com/permille/permille/internal/source"
)

// The limits of a feed of products.
const (
	MaxFeedBytes = 512 << 20
	maxFeedRows  = 2_000_000
)

var feedColumns = []source.SheetColumn{
	{Name: "id", Kind: source.IDCell}, {Name: "seller", Kind: source.IDCell}, {Name: "title", Kind: source.PlainCell},
	{Name: "brand", Kind: source.PlainCell}, {Name: "categories", Kind: source.PathsCell}, {Name: "price", Kind: source.AmountCell},
	{Name: "image", Kind: source.PlainCell}, {Name: "url", Kind: source.PlainCell}, {Name: "stock", Kind: source.WholeCell},
	{Name: "remove", Kind: source.FlagCell},
}

var stockNames = regexp.MustCompile(`(?i)^(availab|in.?stock|inventory|quantity|qty)`)

// Upload is a file of rows.
type Upload struct {
	Name         string // its ending gives its format and compression
	File         *io.SectionReader
	DecimalComma *bool
}

func (u Upload) where(row int) string { return fmt.Sprintf("%s row %d: ", u.Name, row) }

// read passes on each row that can be read, and notes the faults of the others.
func (u Upload) read(d *decoder, layout source.SheetLayout, visit func(source.Row)) error {
	layout.DecimalComma = u.DecimalComma
	lacksStock := slices.ContainsFunc(layout.Columns, func(c source.SheetColumn) bool { return c.Name == "stock" })
	unread, err := source.ReadSheet(u.Name, io.NewSectionReader(u.File, 0, u.File.Size()), layout, func(row source.Row) bool {
		if row.Fault != nil {
			d.problem(row.Number, "%v", row.Fault)
		} else {
			lacksStock = lacksStock && row.Text("stock") == ""
			visit(row)
		}
		return len(d.problems) < maxProblems
	})
	if len(unread) > 0 {
		// Leaving such a column unread would advertise what is sold out.
		if at := slices.IndexFunc(unread, stockNames.MatchString); at >= 0 && lacksStock {
			d.problem(1, "the column %s is not read; give each offer's stock as a number, in a column named stock", fault.Quote(unread[at]))
		}
		d.notes = append(d.notes, u.Name+": these columns are not read: "+strings.Join(unread, ", "))
	}
	return err
}

// feed holds the products that the rows so far have named. A large shop has a million, so it sets their
// fields directly, and shares the texts that they have in common.
type feed struct {
	*planner
	whole      bool
	drafts     map[string]*catalog.Product
	order      []*catalog.Product
	names      map[string]string
	categories map[string][]string
}

// ReadFeed plans a file with a row for each product and seller. If it is whole, what it does not name is no longer sold.
func ReadFeed(cat *catalog.Catalog, upload Upload, whole bool) (*Plan, error) {
	f := &feed{
		planner: newPlanner(cat, Operator, upload.where, 0), whole: whole,
		drafts: map[string]*catalog.Product{}, names: map[string]string{}, categories: map[string][]string{},
	}
	if err := upload.read(&f.decoder, source.SheetLayout{Columns: feedColumns, MaxBytes: MaxFeedBytes, MaxRows: maxFeedRows}, f.readRow); err != nil {
		return nil, err
	}
	for _, next := range f.order {
		f.keepProduct(cat.Products[next.ID], next)
	}
	if whole {
		f.withdrawUnnamed()
	}
	f.recordProducts()
	f.noteStrangers()
	return f.finish(fault.InvalidFile)
}

func (f *feed) withdrawUnnamed() {
	named := len(f.change.Products)
	for id, old := range f.old.Products {
		if len(old.Offers) > 0 && f.drafts[id] == nil {
			next := *old
			next.Offers = nil
			f.change.Products = append(f.change.Products, &next)
		}
	}
	slices.SortFunc(f.change.Products[named:], func(a, b *catalog.Product) int { return strings.Compare(a.ID, b.ID) })
}

// noteStrangers names a seller that is no advertiser. It need not be one yet, but it may be misspelt.
func (f *feed) noteStrangers() {
	strangers := map[string]bool{}
	for _, product := range f.change.Products {
		for _, offer := range product.Offers {
			if f.old.Advertisers[offer.Seller] == nil {
				strangers[offer.Seller] = true
			}
		}
	}
	if ids := slices.Sorted(maps.Keys(strangers)); ids != nil {
		f.notes = append(f.notes, fmt.Sprintf("sellers that are not advertisers yet: %d, such as %s", len(ids), fault.Quote(ids[0])))
	}
}

func (f *feed) readRow(row source.Row) {
	id, seller := row.Text("id"), row.Text("seller")
	old, product := f.old.Products[id], f.drafts[id]
	removes, isFirst := row.Text("remove") == "true", product == nil
	if f.checkIDOf(row.Number, "id", id); removes && old == nil && isFirst {
		return
	} else if isFirst {
		product = f.draftOf(id, old)
	}
	if removes {
		product.Offers = slices.DeleteFunc(product.Offers, func(o catalog.Offer) bool { return seller == "" || o.Seller == seller })
		return
	}
	offer := new(catalog.Offer) // stays out of the product if the row has nothing for a seller
	if seller != "" || f.whole || old == nil && isFirst || row.Text("price") != "" || row.Text("stock") != "" {
		offer = f.offerOf(row.Number, old, product, seller)
	}
	for _, cell := range row.Cells {
		// In a whole feed a blank cell is no value, though a product's own need be only on its first row.
		if cell.Text == source.Null {
			f.set(row.Number, product, offer, cell.Column, "")
		} else if cell.Text != "" || f.whole && (isFirst || cell.Column == "price" || cell.Column == "stock") {
			f.set(row.Number, product, offer, cell.Column, cell.Text)
		}
	}
	f.checkProduct(row.Number, product)
}

func (f *feed) draftOf(id string, old *catalog.Product) *catalog.Product {
	product := new(catalog.Product)
	if old == nil {
		product.ID = strings.Clone(id)
	} else if *product = *old; f.whole {
		product.Offers = nil
	}
	product.Offers = slices.Clone(product.Offers)
	f.drafts[product.ID], f.order = product, append(f.order, product)
	return product
}

func (f *feed) offerOf(line int, old, product *catalog.Product, seller string) *catalog.Offer {
	if seller == "" {
		seller = onlySeller(old)
	}
	isTheirs := func(o catalog.Offer) bool { return o.Seller == seller }
	if at := slices.IndexFunc(product.Offers, isTheirs); at >= 0 {
		if f.whole {
			f.problem(line, "id: %s is on an earlier row with the same seller", fault.Quote(product.ID))
		}
		return &product.Offers[at]
	}
	offer := catalog.Offer{Seller: f.shared(seller)}
	if old != nil {
		if at := slices.IndexFunc(old.Offers, isTheirs); at >= 0 {
			offer = old.Offers[at]
		}
	}
	product.Offers = append(product.Offers, offer)
	f.admitItem("offers", line, nil, &product.Offers[len(product.Offers)-1])
	return &product.Offers[len(product.Offers)-1]
}

func (f *feed) set(line int, product *catalog.Product, offer *catalog.Offer, column, text string) {
	keep := func(field *string) {
		if *field != text {
			*field = strings.Clone(text) // the cell is part of a large buffer
		}
	}
	switch column {
	case "title":
		keep(&product.Title)
	case "image":
		keep(&product.Image)
	case "url":
		keep(&product.URL)
	case "brand":
		product.Brand = f.shared(text)
	case "categories":
		product.Categories = f.sharedCategories(line, text)
	case "price":
		offer.Price, _ = money.Parse(text) // the reader has checked it, and no text is no price
	case "stock":
		offer.Stock = nil
		if stock, err := strconv.ParseInt(text, 10, 64); err == nil {
			offer.Stock = &stock
		}
	}
}

func (f *feed) shared(name string) string {
	if _, known := f.names[name]; !known {
		name = strings.Clone(name)
		f.names[name] = name
	}
	return f.names[name]
}

func (f *feed) sharedCategories(line int, text string) []string {
	categories, known := f.categories[text]
	if !known && text != "" {
		text = strings.Clone(text)
		categories = strings.Split(text, "\n")
		for i := range categories {
			f.admitText(line, "categories", &categories[i])
		}
		f.categories[text] = categories
	}
	return categories
}
