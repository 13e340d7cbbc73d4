package cli

import (
	"context"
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
	Metrics []string `placeholder:"METRIC" help:"Any that permille metrics lists (default: ${default_metrics})."`
	Where   []string `sep:"none" placeholder:"DIMENSION=VALUE" help:"Keep only what matches. Repeat it for more values or dimensions."`
	From    string   `placeholder:"DAY" help:"The first day, such as 2026-03-02."`
	To      string   `placeholder:"DAY" help:"The last day."`
	Model   string   `placeholder:"MODEL" help:"Credit a sale to its last touch (the default), its first, or linear to all."`
	Time    string   `placeholder:"TIME" help:"Go by the time of the event (the default), when it was received, or for a sale its click."`
	Sort    []string `placeholder:"COLUMN" help:"Sort by these. A metric has its largest first, unless it ends in :asc; a dimension may end in :desc."`
	Top     int      `placeholder:"N" help:"Keep so many rows: by --sort, or else by the first metric."`
	Totals  bool     `help:"End with the totals of all the rows."`
	Compare bool     `help:"Add each metric for as many days just before --from, and its change."`
	Stale   bool     `help:"Do not wait for what is still being processed."`
}

func reportHelp() kong.Vars {
	var dimensions []string
	for _, dimension := range report.Dimensions {
		dimensions = append(dimensions, dimension.Name)
	}
	return kong.Vars{"dimensions": strings.Join(dimensions, ", "), "default_metrics": strings.Join(report.DefaultMetrics, ", ")}
}

func (r *reportCommand) Run(ctx context.Context, server *client.Client) error {
	export, err := server.ExportReport(ctx, client.ReportRequest(r.reportFlags), r.format())
	if err != nil {
		return err
	}
	if r.Stale {
		warnStale(export.AsOf)
	}
	if !export.CompleteUntil.IsZero() {
		defer warn("Complete up to %s.", export.CompleteUntil.Format(time.RFC3339))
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

type metricsCommand struct{ output }

func (m *metricsCommand) Run() error {
	return printAll(&m.output, table.Texts("metric", "kind", "meaning", "fields", "formula"), func(yield func(report.Metric, error) bool) {
		for _, metric := range report.Metrics {
			if !yield(metric, nil) {
				return
			}
		}
	}, func(m report.Metric) []string {
		return []string{m.Name, string(m.Kind), m.Meaning, strings.Join(m.Fields(), ", "), m.Formula()}
	})
}

type eventsCommand struct {
	Metric string   `arg:"" help:"The figure's metric."`
	Where  []string `sep:"none" placeholder:"DIMENSION=VALUE" help:"The report's own, and one for each cell that names the figure's row."`
	From   string   `placeholder:"DAY" help:"As for report."`
	To     string   `placeholder:"DAY" help:"As for report."`
	Model  string   `placeholder:"MODEL" help:"As for report."`
	Time   string   `placeholder:"TIME" help:"As for report."`
	output
}

func (e *eventsCommand) Run(ctx context.Context, server *client.Client) error {
	columns := slices.Concat(table.Texts("id", "type", "time", "received", "status", "reason"), table.Of(table.Number, "amount", "divisor"),
		table.Texts("source", "import", "file"), table.Of(table.Count, "line"))
	figure := client.Figure{Metric: e.Metric, Where: e.Where, From: e.From, To: e.To, Model: e.Model, Time: e.Time}
	return printAll(&e.output, columns, server.FigureEvents(ctx, figure), func(x client.FigureEvent) []string {
		return []string{
			x.ID, x.Type, x.Time.Format(time.RFC3339Nano), x.Received.Format(time.RFC3339Nano), x.Status, x.Reason,
			x.Amount, x.Divisor, x.Source, x.Import, x.File, strconv.FormatInt(x.Line, 10),
		}
	})
}
