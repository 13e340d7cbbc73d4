package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/report"
	"github.com/permille/permille/internal/table"
)

type reportCommand struct {
	reportFlags
	output
}

// reportFlags are those of a report, and of a saved one.
type reportFlags struct {
	By      []string `placeholder:"DIMENSION" help:"Group by any of: ${dimensions}."`
	Metrics []string `placeholder:"METRIC" help:"Any of: ${metrics} (default: ${default_metrics})."`
	Where   []string `sep:"none" placeholder:"DIMENSION=VALUE" help:"Keep only what matches. Repeat it for more values or dimensions."`
	From    string   `placeholder:"DAY" help:"The first day, such as 2026-03-02."`
	To      string   `placeholder:"DAY" help:"The last day."`
	Model   string   `placeholder:"MODEL" help:"Credit a sale to its last touch (the default), its first, or linear to all."`
	Stale   bool     `help:"Do not wait for what is still being processed."`
}

func reportHelp() kong.Vars {
	var dimensions, metrics []string
	for _, dimension := range report.Dimensions {
		dimensions = append(dimensions, dimension.Name)
	}
	for _, metric := range report.Metrics {
		metrics = append(metrics, metric.Name)
	}
	return kong.Vars{
		"dimensions": strings.Join(dimensions, ", "), "metrics": strings.Join(metrics, ", "),
		"default_metrics": strings.Join(report.DefaultMetrics, ", "),
	}
}

func (r *reportCommand) Run(ctx context.Context, server *client.Client) error {
	export, err := server.ExportReport(ctx, client.ReportRequest(r.reportFlags), r.format())
	if err != nil {
		return err
	}
	if r.Stale {
		warnStale(export.AsOf)
	}
	return r.copy(export)
}

func warnStale(asOf time.Time) {
	if asOf.Unix() == 0 {
		warn("Nothing has been processed yet.")
		return
	}
	warn("As of %s.", asOf.Format(time.RFC3339))
}

type explainCommand struct {
	ID string `arg:"" name:"event-id"`
	output
}

func (e *explainCommand) Run(ctx context.Context, server *client.Client) error {
	events := server.Explain(ctx, e.ID)
	if e.Format != "" || e.Output != "" {
		columns := slices.Concat(table.Texts("type", "time", "received", "visitor", "advertiser", "campaign", "status", "reason"),
			table.Of(table.Money, "price", "cash", "bonus", "overdelivery", "refunded"), table.Texts("file"), table.Of(table.Count, "line"), table.Texts("why"))
		return printAll(&e.output, columns, events, func(x client.Explanation) []string {
			return []string{
				x.Type, x.Time.Format(time.RFC3339Nano), x.Received.Format(time.RFC3339Nano), x.Visitor, x.Fields["advertiser"], x.Fields["campaign"],
				x.Status, x.Reason, x.Price, x.Cash, x.Bonus, x.Overdelivery, x.Refunded, x.File, strconv.FormatInt(x.Line, 10), x.Why,
			}
		})
	}
	first := true
	for x, err := range events {
		if err != nil {
			return err
		} else if !first {
			say("")
		}
		first = false
		tell(x)
	}
	return nil
}

func tell(x client.Explanation) {
	verdict := x.Status
	if x.Reason != "" {
		verdict += " (" + x.Reason + ")"
	}
	say("%s %s: %s", x.Type, x.Fields["id"], verdict)
	say("  %s", x.Why)
	field := func(name, value string) { say("  %-12s %s", name, value) }
	field("time", x.Time.Format(time.RFC3339Nano))
	field("received", x.Received.Format(time.RFC3339Nano))
	if x.File != "" {
		field("from", x.File+":"+strconv.FormatInt(x.Line, 10))
	}
	field("price", x.Price)
	for _, name := range slices.Sorted(maps.Keys(x.Fields)) {
		if name != "id" {
			field(name, x.Fields[name])
		}
	}
	if x.Person != nil {
		field("person", strings.Join(x.Person, ", "))
	}
	for _, c := range x.Credits {
		field(c.Model, strings.Join(append([]string{fmt.Sprintf("%s to %s, for %s at %s", c.Sales, c.Campaign, c.Touch, c.Time.Format(time.RFC3339))}, c.Kinds...), ", "))
	}
}
