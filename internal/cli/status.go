package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/table"
)

type statusCommand struct{ output }

func (s *statusCommand) Run(ctx context.Context, server *client.Client) error {
	status, err := server.Status(ctx)
	if err != nil {
		return err
	}
	forPerson := s.format() == "table" && !s.toFile()
	if len(status.Partitions) == 0 && forPerson {
		say("It runs on one machine, with no partitions.")
		return nil
	}
	columns := table.Texts("stage", "partition", "node", "state")
	for _, name := range []string{"lag", "delay_ms", "per_second"} {
		columns = append(columns, table.Column{Name: name, Kind: table.Count})
	}
	err = printAll(&s.output, columns, each(status.Partitions), func(p client.Partition) []string {
		return []string{p.Stage, fmt.Sprint(p.Partition), p.Node, p.State, fmt.Sprint(p.Lag), fmt.Sprint(p.DelayMillis), fmt.Sprintf("%.0f", p.PerSecond)}
	})
	if err == nil && forPerson {
		say("")
		for _, node := range status.Nodes {
			say("node %s: %s", node.Name, node.Description)
		}
		sayHottest("visitors", status.HotVisitors)
		sayHottest("accounts", status.HotAccounts)
	}
	return err
}

func sayHottest(kind string, keys []client.HotKey) {
	var shown []string
	for _, key := range keys {
		shown = append(shown, fmt.Sprintf("%s (%.1f/s)", key.ID, key.PerSecond))
	}
	if shown != nil {
		say("hottest %s: %s", kind, strings.Join(shown, ", "))
	}
}
