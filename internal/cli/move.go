package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/permille/permille/internal/folder"
	"github.com/permille/permille/internal/node"
)

type clusterCommand struct {
	Move moveCommand `cmd:"" help:"Copy the one-machine deployment in the data folder into a new cluster."`
	Grow growCommand `cmd:"" help:"Give a stopped cluster more --partitions."`
}

type moveCommand struct{ clusterFlags }

func (m *moveCommand) Run(ctx context.Context, c *connection) error {
	if err := folder.CheckExists(c.Data); err != nil {
		return err
	} else if err := m.whileStopped(ctx, c, node.MoveToCluster); err != nil {
		return err
	}
	warn("Moved into the namespace %s. Start its nodes with `permille serve`; reports catch up as they load the history.", m.Namespace)
	return nil
}

type growCommand struct{ clusterFlags }

func (g *growCommand) Run(ctx context.Context, c *connection) error {
	if err := g.whileStopped(ctx, c, node.GrowCluster); err != nil {
		return err
	}
	warn("The cluster has %d partitions. Start its nodes again.", g.Partitions)
	return nil
}

// whileStopped runs a move with the data folder held.
func (f *clusterFlags) whileStopped(ctx context.Context, c *connection, move func(context.Context, node.Config) error) error {
	cluster, err := f.cluster()
	if err != nil {
		return err
	}
	if c.folder, err = folder.Hold(c.Data); errors.Is(err, folder.ErrHeld) {
		return fmt.Errorf("%w; stop the server first", err)
	} else if err != nil {
		return err
	}
	return move(ctx, node.Config{Dir: c.folder.Path, MemoryBytes: int64(c.Memory), Cluster: cluster})
}
