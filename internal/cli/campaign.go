package cli

import (
	"context"
	"slices"
	"strconv"

	"github.com/alecthomas/kong"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/setup"
	"github.com/permille/permille/internal/table"
)

type campaignCommand struct {
	List     campaignListCommand     `cmd:"" existing:"" help:"List campaigns."`
	Show     campaignShowCommand     `cmd:"" existing:"" help:"Print a campaign in full, as JSON."`
	Create   campaignCreateCommand   `cmd:"" existing:"" help:"Create a campaign."`
	Update   campaignUpdateCommand   `cmd:"" existing:"" help:"Change some of a campaign's keys."`
	Pause    campaignStatusCommand   `cmd:"" existing:"" status:"paused" help:"Take a campaign, a group or an ad out of the auction."`
	Resume   campaignStatusCommand   `cmd:"" existing:"" status:"active" help:"Put a campaign, a group or an ad back in the auction."`
	Archive  campaignStatusCommand   `cmd:"" existing:"" status:"archived" help:"Retire a campaign, a group or an ad."`
	Download campaignDownloadCommand `cmd:"" existing:"" help:"Print campaigns, ads and keywords as a sheet."`
	Upload   campaignUploadCommand   `cmd:"" existing:"" help:"Make the changes in a sheet: all of them or none."`
}

type ofAdvertiser struct {
	Advertiser string `filled:"" placeholder:"ID" help:"Only those of this advertiser and its sub-accounts."`
}

type campaignListCommand struct {
	ofAdvertiser
	Status string `enum:",active,paused,archived" default:"" help:"Only those that are active, paused or archived."`
	output
}

func (l *campaignListCommand) Run(ctx context.Context, server *client.Client) error {
	columns := slices.Concat(table.Texts("id", "advertiser", "status", "pricing"), table.Of(table.Money, "bid", "daily_budget", "total_budget"),
		table.Of(table.Count, "ads", "keywords"), table.Texts("start", "end", "name"))
	return printAll(&l.output, columns, server.Campaigns(ctx, l.Advertiser, l.Status), func(c client.ListedCampaign) []string {
		return []string{
			c.ID, c.Advertiser, c.Status, c.Pricing, string(c.Bid), string(c.DailyBudget), string(c.TotalBudget),
			strconv.Itoa(c.AdCount), strconv.Itoa(c.KeywordCount), c.Start, c.End, c.Name,
		}
	})
}

type campaignShowCommand struct {
	ID string `arg:""`
}

func (s *campaignShowCommand) Run(ctx context.Context, server *client.Client) error {
	return printJSON(server.Campaign(ctx, s.ID))
}

// creation holds what the commands that create an advertiser's object share.
type creation struct {
	ID string `arg:""`
	settings
	Advertiser string `filled:"" placeholder:"ID" help:"Whose it is. An advertiser's key may leave out its own."`
	revision
}

func (c *creation) create(ctx context.Context, create func(context.Context, any, client.EditOptions) (*client.Applied, error)) error {
	body, err := c.body("id", c.ID, "advertiser", c.Advertiser)
	if err != nil {
		return err
	}
	return c.printChanges(create(ctx, body, client.EditOptions{DryRun: c.DryRun}))
}

// amendment holds what the commands that update one share.
type amendment struct {
	ID string `arg:""`
	settings
	revision
}

func (a *amendment) update(ctx context.Context, update func(context.Context, string, any, client.EditOptions) (*client.Applied, error)) error {
	body, err := a.body()
	if err != nil {
		return err
	}
	return a.printChanges(update(ctx, a.ID, body, client.EditOptions{DryRun: a.DryRun}))
}

type campaignCreateCommand struct{ creation }

func (c *campaignCreateCommand) Run(ctx context.Context, server *client.Client) error {
	return c.create(ctx, server.CreateCampaign)
}

type campaignUpdateCommand struct{ amendment }

func (u *campaignUpdateCommand) Run(ctx context.Context, server *client.Client) error {
	return u.update(ctx, server.UpdateCampaign)
}

type campaignStatusCommand struct{ part }

func (s *campaignStatusCommand) Run(ctx context.Context, server *client.Client, parsed *kong.Context) error {
	return s.change(ctx, server, map[string]any{"status": parsed.Selected().Tag.Get("status")}, mustExist)
}

type campaignDownloadCommand struct {
	ID string `arg:"" optional:"" help:"Only this campaign."`
	ofAdvertiser
	output
}

func (d *campaignDownloadCommand) Run(ctx context.Context, server *client.Client) error {
	if d.Format == "" && table.ContentTypes[d.ending()] == "" {
		d.Format = "csv" // an aligned table could not be uploaded again
	}
	export, err := server.DownloadCampaigns(ctx, d.Advertiser, d.ID, d.format())
	if err != nil {
		return err
	}
	return d.copy(export)
}

type campaignUploadCommand struct{ upload }

func (u *campaignUploadCommand) Run(ctx context.Context, c *connection) error {
	return u.send(ctx, c, setup.MaxSheetBytes, func(server *client.Client, upload client.Upload) (*client.Applied, error) {
		return server.UploadCampaigns(ctx, upload)
	})
}
