package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/money"
	"github.com/permille/permille/internal/table"
)

type importCommand struct {
	Files  []string `arg:"" name:"file" help:"JSON Lines, CSV, TSV, Excel or Parquet, also as .gz or .zst; - is standard input."`
	Source string   `filled:"" placeholder:"ID" help:"The source, from the setup file, whose layout the files have."`
	DryRun bool     `help:"Only show how the first lines would be read."`
	output

	accepted, rejected, filtered int64
	outcomes                     []outcome
	spendHidden                  bool // from a key that reads no money
}

type outcome struct {
	status, reason string
	events         int64
	spend          money.Micros
}

func (i *importCommand) inputs() []string { return i.Files }

func (i *importCommand) Run(ctx context.Context, c *connection) error {
	total, err := totalBytes(i.Files) // a misspelt name stops the command before it takes anything
	if err != nil {
		return err
	}
	if i.DryRun {
		return i.preview(ctx, c)
	}
	files := make([]*input, len(i.Files))
	if at := slices.IndexFunc(i.Files, isStream); at >= 0 {
		if files[at], err = openInput(ctx, i.Files[at]); err != nil {
			return err
		}
		// The stream's writer may need the data folder, so that is not taken before the first byte.
		if _, err := files[at].Peek(1); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
	}
	server, err := c.connect(ctx)
	if err != nil {
		return err
	}
	started, failed, bar := time.Now(), false, newProgress(total)
	for at, file := range files {
		if file == nil {
			if file, err = openInput(ctx, i.Files[at]); err != nil {
				return err
			}
		}
		err := i.importFile(ctx, server, file, bar)
		if refusal, ok := errors.AsType[*client.Error](err); ok && (refusal.Code == string(fault.InvalidFile) || refusal.Code == string(fault.TooLarge)) {
			warn("permille: %s", refusal.Message) // the other files go on
			failed = true
		} else if err != nil {
			code := conclude(ctx, err)
			if at > 0 || wasCutOff(err) {
				warn("permille: some events may be in already; importing again is safe, and bills none of them twice")
			}
			return exit(code)
		}
	}
	if failed && i.accepted+i.rejected == 0 {
		return exit(exitFailed)
	}
	err = i.summarize(time.Since(started))
	switch {
	case err != nil:
		return err
	case failed:
		return exit(exitFailed)
	case i.rejected > 0:
		return exit(exitRejected)
	}
	return nil
}

func (i *importCommand) summarize(took time.Duration) error {
	warn("Imported %s events and rejected %s lines in %.1f s.", humanize.Comma(i.accepted), humanize.Comma(i.rejected), took.Seconds())
	if i.filtered > 0 {
		warn("The source's filter left out %s lines.", humanize.Comma(i.filtered))
	}
	for _, o := range i.outcomes {
		if o.reason == "unknown_campaign" {
			warn("note: events with an unknown campaign (%s) stay unbilled, even if it is created later; "+
				"`permille report --by campaign --where reason=unknown_campaign` names them", humanize.Comma(o.events))
		}
	}
	slices.SortFunc(i.outcomes, func(a, b outcome) int {
		return cmp.Or(cmp.Compare(a.status, b.status), cmp.Compare(a.reason, b.reason))
	})
	columns := slices.Concat(table.Texts("status", "reason"), table.Of(table.Count, "events"))
	if !i.spendHidden {
		columns = append(columns, table.Of(table.Money, "spend")...)
	}
	return printAll(&i.output, columns, each(i.outcomes), func(o outcome) []string {
		return []string{o.status, o.reason, strconv.FormatInt(o.events, 10), o.spend.String()}[:len(columns)]
	})
}

// wasCutOff reports whether an import may have failed after it began.
func wasCutOff(err error) bool {
	if refusal, refused := errors.AsType[*client.Error](err); refused {
		return refusal.Status >= http.StatusInternalServerError
	}
	failure, ok := errors.AsType[*net.OpError](err)
	return !ok || failure.Op != "dial"
}

// totalBytes returns the size of all the files, or 0 if one of them is a stream.
func totalBytes(paths []string) (total int64, err error) {
	known := true
	for _, path := range paths {
		if path == "-" {
			known = false
			continue
		}
		info, err := os.Stat(path)
		if err != nil {
			return 0, fmt.Errorf("%s: %w", path, errors.Unwrap(err))
		} else if info.IsDir() {
			return 0, fmt.Errorf("%s is a folder; name the files in it", path)
		}
		total, known = total+info.Size(), known && info.Mode().IsRegular()
	}
	if !known {
		return 0, nil
	}
	return total, nil
}

func (i *importCommand) importFile(ctx context.Context, server *client.Client, file *input, bar *progress) error {
	defer file.Close()
	name := file.name
	stop := bar.show(name)
	result, err := server.Import(ctx, name, io.TeeReader(file, bar), i.Source)
	if stop(); err != nil {
		return err
	}
	for _, rejection := range result.Rejected {
		warn("%s:%d: %s", name, rejection.Line, rejection.Error)
	}
	if more := result.RejectedCount - int64(len(result.Rejected)); more > 0 {
		warn("%s: and %s more; `permille rejects --import %s` lists them all (with --url, it needs an admin key)", name, humanize.Comma(more), result.ID)
	}
	if result.Placeholders > 0 {
		warn("note: %s: ids such as null or 0 name nobody, and were ignored (in %s of its events)", name, humanize.Comma(result.Placeholders))
	}
	i.accepted, i.rejected, i.filtered = i.accepted+result.Accepted, i.rejected+result.RejectedCount, i.filtered+result.Filtered
	for _, next := range result.Outcomes {
		at := slices.IndexFunc(i.outcomes, func(o outcome) bool { return o.status == next.Status && o.reason == next.Reason })
		if at < 0 {
			at, i.outcomes = len(i.outcomes), append(i.outcomes, outcome{status: next.Status, reason: next.Reason})
		}
		i.spendHidden = next.Spend == ""
		spend, err := money.Parse(cmp.Or(next.Spend, "0"))
		if err != nil {
			return fmt.Errorf("%s was imported, but its spend of %s %w", name, next.Spend, err)
		}
		i.outcomes[at].events += next.Events
		i.outcomes[at].spend += spend
	}
	return nil
}
