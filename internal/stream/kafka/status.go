package kafka

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/permille/permille/internal/stream"
)

// Status implements stream.Cluster.
func (r *Runtime) Status(ctx context.Context) (*stream.Status, error) {
	ctx, cancel := context.WithTimeout(ctx, refreshTime)
	defer cancel()
	status := &stream.Status{}
	for _, group := range []string{visitorStage, ledgerStage, loading} {
		input := r.topics.input(group)
		ends, err := offsetsOf(ctx, r.admin.ListCommittedOffsets, input)
		if err != nil {
			return nil, unavailable("Kafka does not answer", err)
		}
		for _, partition := range input.allPartitions() {
			status.Partitions = append(status.Partitions, r.peers.describe(place{group, partition}, ends[partition]))
		}
	}
	r.peers.mu.Lock()
	defer r.peers.mu.Unlock()
	for name, node := range r.peers.nodes {
		status.Nodes = append(status.Nodes, stream.Node{Name: name, Description: node.Description})
		for _, s := range node.Shares {
			if s.Group == visitorStage {
				status.HotVisitors = hottest(append(status.HotVisitors, s.Hottest...))
			} else {
				status.HotAccounts = hottest(append(status.HotAccounts, s.Hottest...))
			}
		}
	}
	slices.SortFunc(status.Nodes, func(a, b stream.Node) int { return cmp.Compare(a.Name, b.Name) })
	return status, nil
}

func (p *peers) describe(at place, end int64) stream.Partition {
	p.mu.Lock()
	defer p.mu.Unlock()
	c := p.claims[at]
	described := stream.Partition{Stage: at.group, Number: int(at.partition), Node: c.node, State: "running", Rate: c.Rate}
	// The offset after a transaction's last record is its marker, which nobody has to read.
	if described.Lag = max(end-c.Next-1, 0); c.Next == 0 && at.group == loading {
		described.Lag = 0 // it has read nothing since it took over
	} else if described.Lag > 0 {
		described.Delay = time.Duration(c.Delay) * time.Millisecond
	}
	switch {
	case time.Since(c.at) > informedTime:
		described.Node, described.State, described.Rate = "", "unclaimed", 0
	case c.Restoring:
		described.State = "restoring"
	case c.trouble != "":
		described.State = c.trouble
	}
	return described
}
