package cli

import (
	"context"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/source"
	"github.com/permille/permille/internal/table"
)

// preview prints the first lines of each file, with a column for each field that any of them has.
func (i *importCommand) preview(ctx context.Context, c *connection) error {
	var lines []map[string]string
	rejected := false
	for _, path := range i.Files {
		err := sendFile(ctx, c, path, math.MaxInt64, func(server *client.Client, file *input) error {
			start := io.LimitReader(file, source.MaxSealedBytes+1)
			if ending := strings.ToLower(filepath.Ext(path)); ending == ".parquet" || ending == ".xlsx" { // their index is at their end
				start = file
			}
			preview, err := server.Preview(ctx, file.name, start, i.Source)
			if err != nil {
				return err
			} else if preview.Filtered > 0 {
				warn("%s: the source's filter left out %s lines", file.name, humanize.Comma(preview.Filtered))
			}
			for _, l := range preview.Lines {
				if rejected = rejected || l.Error != ""; l.Error != "" {
					warn("%s:%d: %s", file.name, l.Line, l.Error)
				} else {
					l.Fields["at"] = file.name + ":" + strconv.FormatInt(l.Line, 10)
					lines = append(lines, l.Fields)
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	names := []string{"at", "note", "type", "time", "price", "value", "quantity"}
	for field := event.ID; field < event.FieldCount; field++ {
		names = append(names, field.String())
	}
	names = slices.DeleteFunc(names, func(name string) bool {
		return name != "at" && !slices.ContainsFunc(lines, func(l map[string]string) bool { return l[name] != "" })
	})
	defer warn("A dry run: nothing was taken.")
	err := printAll(&i.output, table.Texts(names...), each(lines), func(fields map[string]string) (cells []string) {
		for _, name := range names {
			cells = append(cells, fields[name])
		}
		return cells
	})
	if err == nil && rejected {
		return exit(exitRejected)
	}
	return err
}

type rejectsCommand struct {
	Import string `filled:"" placeholder:"ID" help:"Only the lines of this import."`
	Source string `filled:"" placeholder:"ID" help:"Only the lines of this source."`
	Retry  bool   `help:"Read them again, under their sources as they are now. It lists those that still cannot be read."`
	output
}

func (r *rejectsCommand) Run(ctx context.Context, server *client.Client) error {
	filter := client.RejectFilter{Import: r.Import, Source: r.Source}
	rejects, outcome := server.Rejects(ctx, filter), error(nil)
	if r.Retry {
		retried, err := server.RetryRejects(ctx, filter)
		if err != nil {
			return err
		}
		warn("Read %s lines, with %s events; %s are still rejected.", humanize.Comma(retried.Mended), humanize.Comma(retried.Accepted), humanize.Comma(retried.Left))
		if rejects, outcome = each(retried.Causes), exit(exitRejected); retried.Left == 0 {
			return nil
		}
	}
	columns := slices.Concat(table.Texts("received", "import", "source", "file"), table.Of(table.Count, "line"), table.Texts("error", "text"))
	if err := printAll(&r.output, columns, rejects, func(r client.Reject) []string {
		return []string{r.Received.Format(time.RFC3339), r.Import, r.Source, r.File, strconv.FormatInt(r.Line, 10), r.Error, r.Text}
	}); err != nil {
		return err
	}
	return outcome
}

// spanFlags are a client.Span.
type spanFlags struct {
	From string `filled:"" placeholder:"WHEN" help:"The first day, such as 2026-03-02, or a time, such as 2026-03-02T10:00."`
	To   string `filled:"" placeholder:"WHEN" help:"The last day, or the time at which to stop."`
}

type sourcesCommand struct {
	spanFlags
	output
}

func (s *sourcesCommand) Run(ctx context.Context, server *client.Client) error {
	sources, err := server.Sources(ctx, client.Span(s.spanFlags))
	if err != nil {
		return err
	}
	columns := slices.Concat(table.Texts("source"), table.Of(table.Count, "events", "rejected"),
		table.Of(table.Ratio, "rejected_share", "no_visitor_share", "unknown_campaign_share", "unknown_value_share", "late_share"),
		table.Of(table.Number, "mean_delay_s", "max_delay_s", "clock_skew_s"), table.Texts("watermark"))
	return printAll(&s.output, columns, each(sources.Items), func(q client.SourceQuality) []string {
		cells := []string{q.Source, strconv.FormatInt(q.Events, 10), strconv.FormatInt(q.Rejected, 10)}
		for _, number := range []float64{q.RejectedShare, q.NoVisitor, q.UnknownCampaign, q.UnknownValue, q.Late, q.MeanDelay, q.MaxDelay, q.Skew} {
			cells = append(cells, strconv.FormatFloat(math.Round(number*1e6)/1e6, 'f', -1, 64))
		}
		return append(cells, spellTime(q.Watermark))
	})
}

func spellTime(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return at.Format(time.RFC3339)
}
