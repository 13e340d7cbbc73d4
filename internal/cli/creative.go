package cli

import (
	"context"
	"fmt"

	"github.com/alecthomas/kong"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/table"
)

type creativeCommand struct {
	List    creativeListCommand   `cmd:"" existing:"" help:"List creatives."`
	Show    creativeShowCommand   `cmd:"" existing:"" help:"Print a creative in full, as JSON."`
	Create  creativeCreateCommand `cmd:"" existing:"" help:"Create a creative."`
	Update  creativeUpdateCommand `cmd:"" existing:"" help:"Change some of a creative's keys."`
	Approve creativeReviewCommand `cmd:"" existing:"" review:"approved" help:"Let a creative be shown."`
	Reject  creativeReviewCommand `cmd:"" existing:"" review:"rejected" help:"Keep a creative from being shown."`
}

type creativeListCommand struct {
	ofAdvertiser
	Review string `enum:",pending,approved,rejected" default:"" help:"Only those that are pending, approved or rejected."`
	output
}

func (l *creativeListCommand) Run(ctx context.Context, server *client.Client) error {
	columns := table.Texts("id", "advertiser", "review", "size", "image", "url", "revision", "review_note")
	return printAll(&l.output, columns, server.Creatives(ctx, l.Advertiser, l.Review), func(c client.Creative) []string {
		return []string{c.ID, c.Advertiser, c.Review, pixels(c.Width, c.Height), c.Image, c.URL, c.Revision, c.ReviewNote}
	})
}

func pixels(width, height int) string {
	if width == 0 {
		return ""
	}
	return fmt.Sprintf("%dx%d", width, height)
}

type creativeShowCommand struct {
	ID string `arg:""`
}

func (s *creativeShowCommand) Run(ctx context.Context, server *client.Client) error {
	return printJSON(server.Creative(ctx, s.ID))
}

type creativeCreateCommand struct{ creation }

func (c *creativeCreateCommand) Run(ctx context.Context, server *client.Client) error {
	return c.create(ctx, server.CreateCreative)
}

type creativeUpdateCommand struct{ amendment }

func (u *creativeUpdateCommand) Run(ctx context.Context, server *client.Client) error {
	return u.update(ctx, server.UpdateCreative)
}

type creativeReviewCommand struct {
	ID       string `arg:""`
	Note     string `help:"What to tell the advertiser."`
	Revision string `filled:"" help:"The revision that you looked at. If the creative has been edited since, nothing is done."`
	output
}

func (r *creativeReviewCommand) Run(ctx context.Context, server *client.Client, parsed *kong.Context) error {
	return r.printChanges(server.ReviewCreative(ctx, r.ID, client.Verdict{Review: parsed.Selected().Tag.Get("review"), Note: r.Note, Revision: r.Revision}))
}
