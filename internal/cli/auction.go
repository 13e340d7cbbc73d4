package cli

import (
	"context"
	"strconv"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/table"
)

type auctionCommand struct {
	Query     string   `help:"What the shopper searches for."`
	Product   []string `sep:"none" placeholder:"ID" help:"A product that may be shown. Repeat it for more."`
	Category  []string `sep:"none" placeholder:"ID" help:"A category that the ads must be in. Repeat it for more."`
	Banner    string   `xor:"where" placeholder:"PLACEMENT" help:"Ask for a banner for this placement, and not for listings."`
	Placement string   `xor:"where" help:"The listings' placement: a number, or a page's type such as search."`
	Slots     int      `default:"3" help:"How many ads to choose (default: 3)."`
	Visitor   string   `placeholder:"ID" help:"Who the shopper is."`
	Device    string   `help:"desktop or mobile."`
	Geo       string   `help:"Where the shopper is."`
	output
}

func (a *auctionCommand) auction() client.Auction {
	auction := client.Auction{Type: "listings", Slots: &a.Slots, SearchQuery: a.Query, OpaqueUserID: a.Visitor, Device: a.Device, Explain: true}
	if a.Banner != "" {
		auction.Type, auction.SlotID = "banners", a.Banner
	}
	if a.Product != nil {
		auction.Products = &client.ProductList{IDs: a.Product}
	}
	if a.Category != nil {
		auction.Category = &client.CategoryRule{IDs: a.Category}
	}
	if a.Geo != "" {
		auction.GeoTargeting = &client.GeoTargeting{Location: a.Geo}
	}
	if number, err := strconv.ParseInt(a.Placement, 10, 32); err == nil {
		auction.PlacementID = new(int32(number))
	} else if a.Placement != "" {
		auction.Page = &client.ShopPage{Type: a.Placement, PageID: a.Placement}
	}
	return auction
}

func (a *auctionCommand) Run(ctx context.Context, c *connection) error {
	if a.Query+a.Banner == "" && a.Product == nil && a.Category == nil {
		return usage("give --query, --product, --category or --banner")
	}
	server, err := c.connect(ctx)
	if err != nil {
		return err
	}
	results, err := server.RunAuctions(ctx, client.Shopper{}, a.auction())
	if err != nil {
		return err
	}
	if result := results[0]; result.Closed != "" {
		warn("No ad was considered: %s.", result.Closed)
	} else if len(result.Candidates) == 0 {
		warn("No ad matches.")
	}
	columns := append(table.Texts("outcome", "advertiser", "campaign", "item", "creative", "keyword"),
		table.Column{Name: "bid", Kind: table.Money}, table.Column{Name: "weight", Kind: table.Ratio}, table.Column{Name: "price", Kind: table.Money})
	return printAll(&a.output, columns, each(results[0].Candidates), func(c client.Candidate) []string {
		return []string{c.Outcome, c.Advertiser, c.Campaign, c.Item, c.Creative, c.Keyword, c.Bid, strconv.FormatFloat(c.Weight, 'f', 6, 64), c.Price}
	})
}

type rotateTokensCommand struct {
	RevokeOld bool `help:"Also stop every token issued so far from working, as after a leak of the data folder."`
}

func (r *rotateTokensCommand) Run(ctx context.Context, server *client.Client) error {
	key, err := server.RotateTokenKey(ctx, client.TokenKeyRequest(*r))
	if err == nil {
		say("Tokens are now sealed with key %d.", key.Number)
	}
	return err
}
