package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/table"
)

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
