package cli

import (
	"context"
	"slices"
	"strconv"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/setup"
	"github.com/permille/permille/internal/source"
	"github.com/permille/permille/internal/table"
)

type productCommand struct {
	List   productListCommand   `cmd:"" existing:"" help:"List the products on sale, with a row for each seller."`
	Show   productShowCommand   `cmd:"" existing:"" help:"Print a product, as JSON."`
	Upload productUploadCommand `cmd:"" help:"Take in a feed of products, whole or as changes."`
}

type productListCommand struct {
	Seller string `filled:"" placeholder:"ID" help:"Only this seller's."`
	output
}

// Run prints the columns of a feed, so that the list can be uploaded again.
func (l *productListCommand) Run(ctx context.Context, server *client.Client) error {
	rows := func(yield func([]string, error) bool) {
		for p, err := range server.Products(ctx, l.Seller) {
			if err != nil {
				yield(nil, err)
			}
			for _, offer := range p.Offers {
				var stock string
				if offer.Stock != nil {
					stock = strconv.FormatInt(*offer.Stock, 10)
				}
				row := []string{p.ID, offer.Seller, string(offer.Price), stock, p.Title, p.Brand, source.JoinPaths(p.Categories), p.Image, p.URL}
				if (l.Seller == "" || offer.Seller == l.Seller) && !yield(row, nil) {
					return
				}
			}
		}
	}
	columns := slices.Concat(table.Texts("id", "seller"), table.Of(table.Money, "price"), table.Of(table.Count, "stock"), table.Texts("title", "brand", "categories", "image", "url"))
	return printAll(&l.output, columns, rows, func(row []string) []string { return row })
}

type productShowCommand struct {
	ID string `arg:""`
}

func (s *productShowCommand) Run(ctx context.Context, server *client.Client) error {
	return printJSON(server.Product(ctx, s.ID))
}

type productUploadCommand struct {
	upload
	Replace bool `help:"The file is whole: what it does not name is no longer sold."`
}

func (u *productUploadCommand) Run(ctx context.Context, c *connection) error {
	return u.send(ctx, c, setup.MaxFeedBytes, func(server *client.Client, upload client.Upload) (*client.Applied, error) {
		return server.UploadProducts(ctx, upload, u.Replace)
	})
}

type placementCommand struct {
	List     placementListCommand `cmd:"" existing:"" help:"List the declared placements."`
	Calendar calendarCommand      `cmd:"" existing:"" help:"List a placement's slots, with their prices and who has them."`
}

type placementListCommand struct{ output }

func (l *placementListCommand) Run(ctx context.Context, server *client.Client) error {
	serving, err := server.Serving(ctx)
	if err != nil {
		return err
	} else if serving.Stopped {
		warn("All auctions are stopped; `permille resume` starts them again.")
	}
	columns := slices.Concat(table.Texts("id", "size"), table.Of(table.Money, "reserve"), table.Texts("stopped", "name"))
	return printAll(&l.output, columns, server.Placements(ctx), func(p client.Placement) []string {
		return []string{p.ID, pixels(p.Width, p.Height), string(p.Reserve), strconv.FormatBool(p.Stopped), p.Name}
	})
}

type stopCommand struct {
	Placement string `arg:"" optional:"" help:"Only this placement's."`
	output
}

func (s *stopCommand) Run(ctx context.Context, server *client.Client) error {
	return s.printChanges(server.Stop(ctx, s.Placement))
}

type resumeCommand stopCommand

func (r *resumeCommand) Run(ctx context.Context, server *client.Client) error {
	return r.printChanges(server.Resume(ctx, r.Placement))
}
