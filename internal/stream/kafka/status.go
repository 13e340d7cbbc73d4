package kafka

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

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
		var read kadm.OffsetResponses
		if err == nil {
			read, err = r.admin.FetchOffsets(ctx, r.topics.group(group))
		}
		if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
			return nil, unavailable("Kafka does not answer", err)
		}
		for _, partition := range input.allPartitions() {
			lag := ends[partition] - max(read[input.name][partition].At, 0)
			if group != visitorStage { // the offset after a transaction's last record is its marker, which nobody has to read
				lag--
			}
			status.Partitions = append(status.Partitions, r.peers.describe(place{group, partition}, max(lag, 0)))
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

func (p *peers) describe(at place, lag int64) stream.Partition {
	p.mu.Lock()
	defer p.mu.Unlock()
	c := p.claims[at]
	described := stream.Partition{Stage: at.group, Number: int(at.partition), Node: c.node, State: "running", Lag: lag, Rate: c.Rate}
	if lag > 0 {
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
