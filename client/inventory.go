package client

import (
	"context"
	"io"
	"iter"
	"net/http"
	"net/url"
	"time"
)

// Product is something that the shop sells.
type Product struct {
	ID         string   `json:"id"`
	Title      string   `json:"title,omitempty"`
	Brand      string   `json:"brand,omitempty"`
	Categories []string `json:"categories,omitempty"`
	Image      string   `json:"image,omitempty"`
	URL        string   `json:"url,omitempty"`
	Offers     []Offer  `json:"offers" doc:"None once it is no longer sold. An advertiser sees only its own"`
}

// Offer is one seller's terms for a product.
type Offer struct {
	Seller string `json:"seller"`
	Price  Amount `json:"price,omitempty"`
	Stock  *int64 `json:"stock,omitempty" doc:"Absent if the shop does not say"`
}

// Products yields every product, or one seller's, sorted by id.
func (c *Client) Products(ctx context.Context, seller string) iter.Seq2[Product, error] {
	return list[Product](ctx, c, "/v1/products", url.Values{"seller": {seller}})
}

// Product returns a product.
func (c *Client) Product(ctx context.Context, id string) (*Product, error) {
	return get[Product](ctx, c, "/v1/products/"+url.PathEscape(id), nil)
}

// Upload is a file of rows: CSV, TSV, JSON Lines or Excel.
type Upload struct {
	Name    string // for messages; end it with .gz or .zst if the file is compressed
	File    io.Reader
	Decimal string // point or comma, for a file whose amounts have two readings
	DryRun  bool
}

// UploadProducts takes a feed with a row for each product and seller. With replace, what it does not name is no longer sold.
func (c *Client) UploadProducts(ctx context.Context, upload Upload, replace bool) (*Applied, error) {
	return c.upload(ctx, "/v1/products", upload, url.Values{"replace": flag(replace)})
}

func (c *Client) upload(ctx context.Context, path string, upload Upload, query url.Values) (*Applied, error) {
	query["name"], query["decimal"], query["dry_run"] = []string{upload.Name}, []string{upload.Decimal}, flag(upload.DryRun)
	return call[Applied](ctx, c, request{method: http.MethodPost, path: path, query: query, header: fileHeader(), body: upload.File})
}

// Placement is a place where the shop shows ads.
type Placement struct {
	ID      string `json:"id"`
	Name    string `json:"name,omitempty"`
	Width   int    `json:"width,omitempty"`
	Height  int    `json:"height,omitempty"`
	Reserve Amount `json:"reserve,omitempty"`
	Stopped bool   `json:"stopped"`
}

// Placements yields the declared placements, sorted by id.
func (c *Client) Placements(ctx context.Context) iter.Seq2[Placement, error] {
	return list[Placement](ctx, c, "/v1/placements", url.Values{})
}

// Serving says whether ads are being served at all.
type Serving struct {
	Stopped bool `json:"stopped"`
}

// Serving returns the state of the switch that stops every auction.
func (c *Client) Serving(ctx context.Context) (*Serving, error) {
	return get[Serving](ctx, c, "/v1/serving", nil)
}

// Stop stops the auctions of a placement or, with none, all auctions.
func (c *Client) Stop(ctx context.Context, placement string) (*Applied, error) {
	return c.turn(ctx, placement, "/stop")
}

// Resume undoes the Stop with the same placement.
func (c *Client) Resume(ctx context.Context, placement string) (*Applied, error) {
	return c.turn(ctx, placement, "/resume")
}

func (c *Client) turn(ctx context.Context, placement, action string) (*Applied, error) {
	path := "/v1/serving"
	if placement != "" {
		path = "/v1/placements/" + url.PathEscape(placement)
	}
	return call[Applied](ctx, c, request{method: http.MethodPost, path: path + action})
}

// PastChange is an entry of the history.
type PastChange struct {
	Time   time.Time `json:"time"`
	Author string    `json:"author" doc:"To an advertiser, anyone outside its own tree is the operator"`
	Change
}

// HistoryFilter narrows the history. The zero value keeps all that the key may see.
type HistoryFilter struct {
	Advertiser string // with its sub-accounts
	Kind, ID   string
}

// History yields the changes to the catalog, oldest first.
func (c *Client) History(ctx context.Context, filter HistoryFilter) iter.Seq2[PastChange, error] {
	return list[PastChange](ctx, c, "/v1/history", url.Values{"advertiser": {filter.Advertiser}, "kind": {filter.Kind}, "id": {filter.ID}})
}
