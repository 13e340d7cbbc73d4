package cli

import (
	"context"
	"io"

	"github.com/dustin/go-humanize"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/table"
)

type repairCommands struct {
	Replay   replayCommand   `cmd:"" existing:"" help:"Judge stored events again, and show what would change."`
	Rollback rollbackCommand `cmd:"" existing:"" help:"Undo a replay's corrections, or a bulk refund."`
	Runs     runsCommand     `cmd:"" existing:"" help:"List the replays and bulk refunds that were applied, and the checks that found something."`
	Check    checkCommand    `cmd:"" existing:"" help:"Fill the last closed hour's gaps from the sources' archives, and replay it."`
}

type replayCommand struct {
	spanFlags
	Rules  string `filled:"" placeholder:"FILE" help:"A setup file, whose rules and windows are tried in place of today's."`
	Apply  bool   `help:"Append the corrections to the facts and the journal."`
	Resume string `filled:"" placeholder:"RUN" help:"Finish a run that was interrupted."`
	output
}

func (r *replayCommand) inputs() []string { return []string{r.Rules} }

func (r *replayCommand) Run(ctx context.Context, c *connection) error {
	request := client.ReplayRequest{Span: client.Span(r.spanFlags), Apply: r.Apply, Resume: r.Resume}
	if r.Rules == "" {
		server, err := c.connect(ctx)
		if err != nil {
			return err
		}
		return r.replay(ctx, server, request)
	}
	const maxRulesBytes = 16 << 20
	return sendFile(ctx, c, r.Rules, maxRulesBytes, func(server *client.Client, file *input) error {
		text, err := io.ReadAll(io.LimitReader(file, maxRulesBytes+1))
		if request.Rules = string(text); err != nil {
			return err
		} else if len(text) == 0 {
			return usage("%s is empty", file.name)
		}
		return r.replay(ctx, server, request)
	})
}

func (r *replayCommand) replay(ctx context.Context, server *client.Client, request client.ReplayRequest) error {
	result, err := server.Replay(ctx, request)
	if err != nil {
		if r.Apply && wasCutOff(err) {
			defer warn("permille: if `permille runs` shows it as applying, finish it with --resume, or roll it back")
		}
		return err
	}
	switch events, changed := humanize.Comma(result.Events), humanize.Comma(result.Changed); {
	case result.Run != "":
		defer warn("Changed %s of %s events. To undo it: permille rollback %s", changed, events, result.Run)
	case result.Changed == 0:
		defer warn("None of %s events would change.", events)
	default:
		defer warn("%s of %s events would change. Nothing was changed; --apply does that.", changed, events)
	}
	return printEffects(&r.output, result.Effects)
}

func printEffects(o *output, effects []client.ReplayEffect) error {
	return printAll(o, append(table.Texts("advertiser", "metric"), table.Of(table.Ratio, "change")...), each(effects), func(e client.ReplayEffect) []string {
		return []string{e.Advertiser, e.Metric, e.Change}
	})
}

type rollbackCommand struct {
	ID string `arg:"" name:"run" help:"As permille runs lists it."`
}

func (r *rollbackCommand) Run(ctx context.Context, server *client.Client) error {
	result, err := server.Rollback(ctx, r.ID)
	if err != nil {
		return err
	}
	if say("Restored %s events.", humanize.Comma(int64(result.Undone))); result.Left > 0 {
		warn("note: %s others have been changed again since, and stay as they are; roll later runs back first", humanize.Comma(int64(result.Left)))
	}
	return nil
}

type runsCommand struct{ output }

func (r *runsCommand) Run(ctx context.Context, server *client.Client) error {
	return printAll(&r.output, table.Texts("id", "state", "from", "to", "author", "summary"), server.Runs(ctx), func(run client.Run) []string {
		return []string{run.ID, run.State, spellTime(run.From), spellTime(run.To), run.Author, run.Summary}
	})
}

type checkCommand struct {
	spanFlags
	output
}

func (c *checkCommand) Run(ctx context.Context, server *client.Client) error {
	checked, err := server.Check(ctx, client.Span(c.spanFlags))
	if err != nil {
		return err
	}
	warn("Filled in %s events, and rejected %s lines. A replay differs on %s of %s.", humanize.Comma(checked.Filled), humanize.Comma(checked.Rejected), humanize.Comma(checked.Changed), humanize.Comma(checked.Events))
	if checked.Unreadable != "" {
		warn("permille: %s", checked.Unreadable)
	}
	if err = printEffects(&c.output, checked.Effects); err == nil && (checked.Changed > 0 || checked.Unreadable != "") {
		return exit(exitFailed)
	} else if err == nil && checked.Rejected > 0 {
		return exit(exitRejected)
	}
	return err
}
