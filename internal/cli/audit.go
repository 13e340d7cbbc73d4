package cli

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/alecthomas/kong"
	"github.com/dustin/go-humanize"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/money"
	"github.com/permille/permille/internal/source"
	"github.com/permille/permille/internal/table"
)

type auditCommands struct {
	Audit    auditCommand `cmd:"" existing:"" help:"Look for invalid traffic, and act on the strict findings."`
	Findings struct {
		List    findingsCommand      `cmd:"" default:"withargs" existing:"" help:"List the audit's findings, and blocks."`
		Events  findingEventsCommand `cmd:"" existing:"" help:"List a finding's events."`
		Confirm verdictCommand       `cmd:"" existing:"" help:"Refund the events of findings, and block their subjects."`
		Dismiss verdictCommand       `cmd:"" existing:"" help:"Undo all that findings did."`
		Unblock verdictCommand       `cmd:"" existing:"" help:"Lift the blocks of findings, and leave their refunds."`
	} `cmd:"" help:"See the audit's findings, and decide on them."`
	Block     blockCommand `cmd:"" existing:"" help:"Block an address, visitor, placement or channel for a while."`
	Addresses struct {
		Load   loadAddressesCommand   `cmd:"" help:"Make or replace a list from a file."`
		List   addressListsCommand    `cmd:"" existing:"" help:"List the lists."`
		Remove removeAddressesCommand `cmd:"" existing:"" help:"Remove a list."`
	} `cmd:"" help:"Keep lists of addresses to block or allow."`
}

type auditCommand struct {
	spanFlags
	output
}

func (a *auditCommand) Run(ctx context.Context, server *client.Client) error {
	found, err := server.Audit(ctx, client.Span(a.spanFlags))
	if err != nil {
		return err
	}
	return printFindings(&a.output, found.Items)
}

// printFindings puts the latest day first, and within it the dearest.
func printFindings(o *output, findings []client.Finding) error {
	spend := func(f client.Finding) money.Micros { amount, _ := money.Parse(f.Spend); return amount }
	slices.SortStableFunc(findings, func(a, b client.Finding) int {
		return cmp.Or(cmp.Compare(b.Day, a.Day), cmp.Compare(spend(b), spend(a)))
	})
	columns := slices.Concat(table.Texts("id", "day", "check", "kind", "subject", "status"), table.Of(table.Count, "events"), table.Of(table.Money, "spend"), table.Texts("blocked_until", "evidence"))
	return printAll(o, columns, each(findings), func(f client.Finding) []string {
		if f.Strict && f.Status == "open" {
			f.Evidence += " (strict, but over the daily cap)"
		}
		return []string{f.ID, f.Day, f.Check, f.Kind, f.Subject, f.Status, strconv.FormatInt(f.Events, 10), f.Spend, spellTime(f.BlockedUntil), f.Evidence}
	})
}

// findingFlags are a client.FindingFilter.
type findingFlags struct {
	Status   string `filled:"" help:"Only those that are open, shadow, automatic, confirmed, dismissed or withdrawn."`
	Check    string `filled:"" help:"Only those of this check."`
	Subject  string `filled:"" help:"Only those about this address, visitor, placement, channel or source."`
	Day      string `filled:"" help:"Only those of this UTC day."`
	Blocking bool   `help:"Only those that block their subject now."`
}

type findingsCommand struct {
	findingFlags
	output
}

func (f *findingsCommand) Run(ctx context.Context, server *client.Client) error {
	var all []client.Finding
	for finding, err := range server.Findings(ctx, client.FindingFilter(f.findingFlags)) {
		if err != nil {
			return err
		}
		all = append(all, finding)
	}
	return printFindings(&f.output, all)
}

type findingEventsCommand struct {
	ID string `arg:"" help:"The finding."`
	output
}

func (f *findingEventsCommand) Run(ctx context.Context, server *client.Client) error {
	columns := slices.Concat(table.Texts("id", "type", "time", "visitor", "ip", "placement", "channel", "campaign", "status", "reason"), table.Of(table.Money, "spend", "refunded"))
	return printAll(&f.output, columns, server.FindingEvents(ctx, f.ID), func(e client.FindingEvent) []string {
		return []string{e.ID, e.Type, e.Time.Format(time.RFC3339Nano), e.Visitor, e.IP, e.Placement, e.Channel, e.Campaign, e.Status, e.Reason, e.Spend, e.Refunded}
	})
}

type verdictCommand struct {
	IDs []string `arg:"" optional:"" name:"id" help:"The findings; or leave them out, and pick some by the flags."`
	findingFlags
	output
}

func (v *verdictCommand) Run(ctx context.Context, server *client.Client, parsed *kong.Context) error {
	decided, err := server.Decide(ctx, client.Decision{Verdict: parsed.Selected().Name, IDs: v.IDs, Filter: client.FindingFilter(v.findingFlags)})
	if err != nil {
		return err
	}
	if decided.Overlapping != nil {
		defer warn("note: other findings still hold some of these events. To undo those too: permille findings dismiss %s", strings.Join(decided.Overlapping, " "))
	}
	defer warn("Decided on %s findings, which changed %s events.", humanize.Comma(int64(len(decided.Findings))), humanize.Comma(decided.Events))
	return printFindings(&v.output, decided.Findings)
}

type blockCommand struct {
	Kind    string `arg:"" enum:"address,visitor,placement,channel" help:"address, visitor, placement or channel."`
	Subject string `arg:"" help:"Which one."`
	For     string `filled:"" placeholder:"LENGTH" help:"Such as 12h or 30d (default: the setting audit.block_for)."`
	Why     string `help:"A note for the record."`
}

func (b *blockCommand) Run(ctx context.Context, server *client.Client) error {
	f, err := server.Block(ctx, client.Block(*b))
	if err == nil {
		say("Blocked until %s. To lift it: permille findings unblock %s", spellTime(f.BlockedUntil), f.ID)
	}
	return err
}

type loadAddressesCommand struct {
	ID     string `arg:"" help:"The list, such as crawlers or offices."`
	File   string `arg:"" help:"Addresses and ranges: one a line, in a table, or in JSON; - is standard input."`
	Action string `enum:",block,allow,shadow" default:"" placeholder:"ACTION" help:"block, allow or shadow (default: as the list was, or block)."`
}

func (l *loadAddressesCommand) Run(ctx context.Context, c *connection) error {
	return sendFile(ctx, c, l.File, source.MaxNetworksBytes, func(server *client.Client, file *input) error {
		list, err := server.LoadAddresses(ctx, l.ID, l.Action, file.name, file.Reader)
		if err == nil {
			say("The list %s has %s networks, to %s.", list.ID, humanize.Comma(int64(list.Networks)), list.Action)
		}
		return err
	})
}

type addressListsCommand struct{ output }

func (a *addressListsCommand) Run(ctx context.Context, server *client.Client) error {
	return printAll(&a.output, append(table.Texts("id", "action"), table.Of(table.Count, "networks")...), server.AddressLists(ctx), func(l client.AddressList) []string {
		return []string{l.ID, l.Action, strconv.Itoa(l.Networks)}
	})
}

type removeAddressesCommand struct {
	ID string `arg:"" help:"The list."`
}

func (r *removeAddressesCommand) Run(ctx context.Context, server *client.Client) error {
	_, err := server.RemoveAddresses(ctx, r.ID)
	if err == nil {
		say("Removed the list %s.", r.ID)
	}
	return err
}
