package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/table"
)

type catalogCommands struct {
	Campaign  campaignCommand  `cmd:"" help:"List, create and change campaigns, one by one or as a sheet."`
	Ad        adCommand        `cmd:"" help:"Add, change and remove a campaign's ads."`
	Keyword   keywordCommand   `cmd:"" help:"Add, change and remove keywords and negatives."`
	Creative  creativeCommand  `cmd:"" help:"List, create, change and review banners."`
	Product   productCommand   `cmd:"" help:"Take in and list the shop's products."`
	Placement placementCommand `cmd:"" help:"List the places where the shop shows ads."`
	Stop      stopCommand      `cmd:"" existing:"" help:"Stop all auctions, or those of a placement."`
	Resume    resumeCommand    `cmd:"" existing:"" help:"Undo a stop."`
	History   historyCommand   `cmd:"" existing:"" help:"List who changed what, oldest first."`
}

// revision holds the flags of a command that changes the catalog and can be tried first.
type revision struct {
	DryRun bool `help:"Print the changes without making them."`
	output
}

func (r *revision) printChanges(applied *client.Applied, err error) error {
	if err == nil && r.DryRun && len(applied.Changes) > 0 {
		defer warn("A dry run: nothing was changed.")
	}
	return r.output.printChanges(applied, err)
}

func (o *output) printChanges(applied *client.Applied, err error) error {
	if err != nil {
		return err
	}
	for _, note := range applied.Notes {
		warn("note: %s", note)
	}
	if len(applied.Changes) == 0 && o.format() == "table" && o.Output == "" {
		warn("Nothing to change.")
		return nil
	}
	return printSteps(o, table.Texts("action", "kind", "id"), each(applied.Changes), func(c client.Change) ([]string, []string) {
		return []string{c.Action, c.Kind, c.ID}, c.Details
	})
}

// printSteps adds a column of details. People get a line for each; programs get a row for each step.
func printSteps[T any](o *output, columns []table.Column, steps iter.Seq2[T, error], split func(T) (cells, details []string)) error {
	rows := func(yield func([]string, error) bool) {
		for step, err := range steps {
			cells, details := split(step)
			if o.format() != "table" || len(details) == 0 {
				details = []string{strings.Join(details, "; ")}
			}
			for _, detail := range details {
				if !yield(append(cells, detail), err) {
					return
				}
				cells = slices.Repeat([]string{" "}, len(cells))
			}
		}
	}
	return printAll(o, append(columns, table.Texts("details")...), rows, func(row []string) []string { return row })
}

// settings are arguments such as bid=0.80, daily_budget=null and 'geos=[US, CA]'.
type settings struct {
	Settings []string `arg:"" optional:"" name:"key=value" help:"Keys of the setup file, such as bid=0.80, daily_budget=null or 'geos=[US, CA]'."`
}

// body returns the settings as the keys of a request, beside some names and their values.
func (s settings) body(names ...string) (map[string]any, error) {
	body := map[string]any{}
	for both := range slices.Chunk(names, 2) {
		if both[1] != "" {
			body[both[0]] = both[1]
		}
	}
	for _, setting := range s.Settings {
		key, text, _ := strings.Cut(setting, "=")
		key = strings.ReplaceAll(key, "-", "_")
		if _, twice := body[key]; twice {
			return nil, usage("%s is given twice", key)
		}
		var node yaml.Node
		switch {
		case text == "":
			return nil, usage("%q is not key=value; to clear a key, give it null", setting)
		case text == "null":
			body[key] = nil
		case key == "name" || text[0] != '[' && text[0] != '{':
			body[key] = text
		case yaml.Unmarshal([]byte(text), &node) != nil:
			return nil, usage("the value of %s is not a list such as [a, b], or keys such as {a: 1, b: 2}", key)
		default:
			body[key] = plainValue(node.Content[0])
		}
	}
	return body, nil
}

// plainValue keeps every single value as text, so that no float touches an amount.
func plainValue(node *yaml.Node) any {
	items, members := []any{}, map[string]any{}
	switch {
	case node.Kind == yaml.SequenceNode:
		for _, item := range node.Content {
			items = append(items, plainValue(item))
		}
		return items
	case node.Kind == yaml.MappingNode:
		for both := range slices.Chunk(node.Content, 2) {
			members[both[0].Value] = plainValue(both[1])
		}
		return members
	case node.Tag == "!!null":
		return nil
	}
	return node.Value
}

// printJSON prints one object. Its texts are spelled so that a terminal obeys nothing in them.
func printJSON[T any](object *T, err error) error {
	if err != nil {
		return err
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err = encoder.Encode(object)
	for line := range strings.Lines(text.String()) {
		say("%s", strings.TrimSuffix(line, "\n"))
	}
	return err
}

// upload holds what the commands that send a file of rows share.
type upload struct {
	File    string `arg:"" help:"CSV, TSV, JSON Lines or Excel, also as .gz or .zst; - is standard input."`
	Decimal string `enum:",point,comma" default:"" placeholder:"MARK" help:"point or comma, for a file whose amounts have two readings."`
	revision
}

func (u *upload) inputs() []string { return []string{u.File} }

func (u *upload) send(ctx context.Context, c *connection, limit int64, send func(*client.Client, client.Upload) (*client.Applied, error)) error {
	return sendFile(ctx, c, u.File, limit, func(server *client.Client, file *input) error {
		return u.printChanges(send(server, client.Upload{Name: file.name, File: file.Reader, Decimal: u.Decimal, DryRun: u.DryRun}))
	})
}

// sendFile opens a file and connects, for send to use both.
func sendFile(ctx context.Context, c *connection, path string, limit int64, send func(*client.Client, *input) error) error {
	if size, err := totalBytes([]string{path}); err != nil {
		return err
	} else if size > limit {
		return fmt.Errorf("%s is over the limit of %d MiB", path, limit>>20)
	}
	file, err := openInput(ctx, path)
	if err != nil {
		return err
	}
	defer file.Close()
	// The stream's writer may need the data folder, so that is not taken before the first byte.
	if _, err := file.Peek(1); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	server, err := c.connect(ctx)
	if err != nil {
		return err
	}
	return send(server, file)
}

type historyCommand struct {
	ID         string `arg:"" optional:"" help:"Only the object with this id."`
	Kind       string `filled:"" help:"Only objects of this kind, such as campaign."`
	Advertiser string `filled:"" placeholder:"ID" help:"Only those of this advertiser and its sub-accounts."`
	output
}

func (h *historyCommand) Run(ctx context.Context, server *client.Client) error {
	changes := server.History(ctx, client.HistoryFilter{Advertiser: h.Advertiser, Kind: h.Kind, ID: h.ID})
	return printSteps(&h.output, table.Texts("time", "author", "advertiser", "action", "kind", "id"), changes, func(c client.PastChange) ([]string, []string) {
		return []string{c.Time.Format(time.RFC3339), c.Author, c.Advertiser, c.Action, c.Kind, c.ID}, c.Details
	})
}
