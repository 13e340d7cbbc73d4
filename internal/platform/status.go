package platform

import (
	"context"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/stream"
)

// Status says how a cluster's work is divided, and how it goes. On one machine its lists are empty.
func (p *Platform) Status(ctx context.Context) (*client.Status, error) {
	status := &stream.Status{}
	if cluster, is := p.runtime.(stream.Cluster); is {
		var err error
		if status, err = cluster.Status(ctx); err != nil {
			return nil, err
		}
	}
	hot := func(k stream.HotKey) client.HotKey { return client.HotKey{ID: k.Key, PerSecond: k.Rate} }
	return &client.Status{
		Nodes: showEach(status.Nodes, func(n stream.Node) client.Node { return client.Node(n) }),
		Partitions: showEach(status.Partitions, func(at stream.Partition) client.Partition {
			return client.Partition{
				Stage: at.Stage, Partition: at.Number, Node: at.Node, State: at.State, Lag: at.Lag, DelayMillis: at.Delay.Milliseconds(), PerSecond: at.Rate,
			}
		}),
		HotVisitors: showEach(status.HotVisitors, hot), HotAccounts: showEach(status.HotAccounts, hot),
	}, nil
}

func showEach[Item, Shown any](items []Item, show func(Item) Shown) []Shown {
	shown := make([]Shown, len(items))
	for i, item := range items {
		shown[i] = show(item)
	}
	return shown
}
