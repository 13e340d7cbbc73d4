package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/platform"
	"github.com/permille/permille/internal/table"
)

type peopleCommands struct {
	Seed     seedCommand     `cmd:"" help:"Take in a file of existing users, who then never count as new."`
	TryLinks tryLinksCommand `cmd:"" existing:"" help:"Say what importing a file of links would change, and change nothing."`
	Unlink   unlinkCommand   `cmd:"" existing:"" help:"Undo the link between two visitors."`
}

type seedCommand struct {
	File   string `arg:"" help:"CSV, TSV, JSON Lines or Excel, with a column user, device, device_md5 or device_sha256; - is standard input."`
	App    string `filled:"" help:"The app of the rows that name none. Without it, they hold for every app."`
	DryRun bool   `help:"Only check the file."`
}

func (s *seedCommand) Run(ctx context.Context, c *connection) error {
	return sendFile(ctx, c, s.File, platform.MaxSeedBytes, func(server *client.Client, file *input) error {
		seeded, err := server.Seed(ctx, file.name, file.Reader, s.App, s.DryRun)
		if err != nil {
			return err
		} else if s.DryRun {
			defer warn("A dry run: nothing was changed.")
		}
		if len(seeded.Unread) > 0 {
			warn("note: these columns were not read: %s", strings.Join(seeded.Unread, ", "))
		}
		say("%s visitors are known, and %s rows named none.", humanize.Comma(seeded.Visitors), humanize.Comma(seeded.Skipped))
		return nil
	})
}

type tryLinksCommand struct {
	File   string `arg:"" help:"Events of the types link and unlink, as for import; - is standard input."`
	Source string `filled:"" placeholder:"ID" help:"The source, from the setup file, whose layout the file has."`
	output
}

func (t *tryLinksCommand) inputs() []string { return []string{t.File} }

func (t *tryLinksCommand) Run(ctx context.Context, c *connection) error {
	return sendFile(ctx, c, t.File, platform.MaxTrialBytes, func(server *client.Client, file *input) error {
		trial, err := server.TryLinks(ctx, file.name, file.Reader, t.Source)
		if err != nil {
			return err
		}
		for _, idle := range trial.Idle {
			warn("%s:%d: %s", file.name, idle.Line, idle.Error)
		}
		defer warn("A dry run: nothing was changed. Of %s lines, %s would do nothing.", humanize.Comma(trial.Lines), humanize.Comma(trial.IdleCount))
		columns := slices.Concat(table.Texts("figure", "campaign"), table.Of(table.Ratio, "before", "after", "change"))
		return printAll(&t.output, columns, each(trial.Effects), func(e client.Effect) []string {
			return []string{e.Figure, e.Campaign, e.Before, e.After, e.Change}
		})
	})
}

type unlinkCommand struct {
	Visitor string `arg:"" help:"One visitor of the link."`
	Other   string `arg:"" help:"The other."`
}

func (u *unlinkCommand) Run(ctx context.Context, server *client.Client) error {
	id := "unlink-" + rand.Text()
	receipt, err := server.SendEvents(ctx, []client.Event{{ID: id, Type: "unlink", Time: time.Now(), User: u.Visitor, To: u.Other}})
	if err != nil {
		return err
	} else if len(receipt.Rejected) > 0 {
		return errors.New(receipt.Rejected[0].Error)
	}
	for sent, err := range server.Explain(ctx, id) {
		switch {
		case err != nil: // an events key may not ask
			say("Any link between %s and %s is undone. Other links may still join them.", u.Visitor, u.Other)
		case slices.Contains(sent.Person, u.Other):
			return fmt.Errorf("%s and %s are still one person, by a later link or through others of %s", u.Visitor, u.Other, strings.Join(sent.Person, ", "))
		default:
			say("%s and %s are not one person.", u.Visitor, u.Other)
		}
	}
	return nil
}
