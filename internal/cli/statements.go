package cli

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/table"
)

// documentOutput holds the flags of a command that can also write a page to print.
type documentOutput struct {
	Format string `enum:",table,csv,json,xlsx,html" default:"" placeholder:"FORMAT" help:"table, csv, json, xlsx, or html to print (default: by the ending of --output, else table)."`
	Output string `filled:"" placeholder:"FILE" help:"Write to a file instead of standard output."`
}

func (d *documentOutput) plain() *output {
	o := output(*d)
	if o.Format == "" && o.ending() == "html" {
		o.Format = "html"
	}
	return &o
}

// Validate is called by the parser.
func (d *documentOutput) Validate() error { return d.plain().Validate() }

func (d *documentOutput) checkOutput(inputs []string) error { return d.plain().checkOutput(inputs) }

// print prints a file that the server was asked for in this format.
func (o *output) print(file *client.Export, err error) error {
	if err != nil {
		return err
	}
	return o.copy(file)
}

type periodArgument struct {
	Period string `arg:"" help:"A month such as 2026-03, a day, or days such as 2026-03-02..2026-03-08."`
}

type statementArguments struct {
	ID string `arg:"" help:"The advertiser."`
	periodArgument
}

type statementCommand struct {
	Show    showStatementCommand `cmd:"" existing:"" default:"withargs" help:"Print an account's statement."`
	Charges chargesCommand       `cmd:"" existing:"" help:"List the events behind a line."`
	Bridge  bridgeCommand        `cmd:"" existing:"" help:"Explain the difference between a report and a statement."`
}

type showStatementCommand struct {
	statementArguments
	documentOutput
}

func (s *showStatementCommand) Run(ctx context.Context, server *client.Client) error {
	out := s.plain()
	return out.print(server.ExportStatement(ctx, s.ID, s.Period, out.format()))
}

type chargesCommand struct {
	statementArguments
	Campaign string `arg:"" help:"The line's campaign."`
	Kind     string `enum:"charge,refund,reversal" default:"charge" help:"The line's kind: charge, refund or reversal."`
	Date     string `filled:"" placeholder:"DAY" help:"The date of a line that came late."`
	For      string `filled:"" placeholder:"DAY" help:"The day that such a line is for."`
	output
}

func (c *chargesCommand) Run(ctx context.Context, server *client.Client) error {
	var uncertain bool
	columns := append(table.Texts("id", "type", "time", "received", "item", "query", "keyword", "placement"), table.Of(table.Money, "bid", "price", "charged", "refunded")...)
	line := client.LineKey{Kind: c.Kind, Campaign: c.Campaign, Date: c.Date, For: c.For}
	err := printAll(&c.output, columns, server.Charges(ctx, c.ID, c.Period, line), func(x client.Charge) []string {
		uncertain = x.Uncertain
		return []string{x.ID, x.Type, x.Time.Format(time.RFC3339Nano), x.Received.Format(time.RFC3339Nano), x.Item, x.Query, x.Keyword, x.Placement, x.Bid, x.Price, x.Charged, x.Refunded}
	})
	if uncertain {
		warn("note: some were charged or changed well after they were received, so these are all the campaign's charges of those days, on whichever line")
	}
	return err
}

type bridgeCommand struct {
	statementArguments
	output
}

func (b *bridgeCommand) Run(ctx context.Context, server *client.Client) error {
	bridge, err := server.Bridge(ctx, b.ID, b.Period)
	if err != nil {
		return err
	}
	steps := slices.Concat([]client.BridgeStep{{Cause: "report", Amount: bridge.Report}}, bridge.Steps, []client.BridgeStep{{Cause: "statement", Amount: bridge.Statement}})
	return printAll(&b.output, append(table.Texts("step", "advertiser", "kind", "day"), table.Of(table.Money, "spend")...), each(steps), func(s client.BridgeStep) []string {
		return []string{s.Cause, s.Advertiser, s.Kind, s.Day, s.Amount}
	})
}

type refundChargesCommand struct {
	spanFlags
	Advertiser string   `filled:"" placeholder:"ID" help:"Only this advertiser's."`
	Campaign   string   `filled:"" placeholder:"ID" help:"Only this campaign's."`
	Where      []string `sep:"none" placeholder:"FIELD=VALUE" help:"Only what matches, such as placement=home. Repeat it for more values or fields."`
	Apply      bool     `help:"Make the refund. Without it, nothing changes."`
	Reason     string   `filled:"" placeholder:"TEXT" help:"Why; needed with --apply."`
	Expect     string   `filled:"" placeholder:"AMOUNT" help:"Refund nothing unless the total is still this."`
	Ref        ref      `placeholder:"KEY" help:"With the same key, a repeat finishes the first or gets its answer."`
	output
}

func (r *refundChargesCommand) Run(ctx context.Context, server *client.Client) error {
	refund, err := server.RefundCharges(ctx, client.BulkRefundRequest{
		Span: client.Span(r.spanFlags), Advertiser: r.Advertiser, Campaign: r.Campaign, Where: r.Where, Apply: r.Apply, Reason: r.Reason, Expect: client.Amount(r.Expect),
	}, string(r.Ref))
	if err != nil {
		return err
	}
	switch events := humanize.Comma(refund.Events); {
	case refund.Repeated:
		warn("The ref %q was used before, so nothing moved. This was its answer:", r.Ref)
	case refund.Run != "":
		defer warn("Refunded %s for %s charges. To undo it: permille rollback %q", refund.Amount, events, refund.Run)
	case refund.Events == 0:
		defer warn("No charge that is still standing matches.")
	default:
		defer warn("%s would be refunded for %s charges. Nothing was changed; --apply with --reason does that.", refund.Amount, events)
	}
	columns := slices.Concat(table.Texts("advertiser", "campaign"), table.Of(table.Count, "events"), table.Of(table.Money, "amount"))
	err = printAll(&r.output, columns, each(refund.Campaigns), func(c client.CampaignRefund) []string {
		return []string{c.Advertiser, c.Campaign, strconv.FormatInt(c.Events, 10), c.Amount}
	})
	if err != nil && refund.Run != "" {
		return errUnwritten(err)
	}
	return err
}
