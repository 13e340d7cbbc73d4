package kafka

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// sessionTime is how long a node may be silent before it loses its partitions. Brokers allow no less by default.
	sessionTime       = 6 * time.Second
	heartbeatInterval = 500 * time.Millisecond
	// transactionTime only ends the transactions that abortOrphans misses.
	transactionTime = 30 * time.Second
)

// membership is a node's place in a consumer group. Every rebalance takes all its partitions and gives it a new set.
type membership struct {
	group, member string
	assigned      atomic.Pointer[assignment]
	cancel        context.CancelFunc
}

// assignment is told from the next by its address.
type assignment struct{ partitions []int32 }

// enrol returns a membership and the settings of its client. onAssigned runs before anything is fetched.
func (r *Runtime) enrol(group string, onAssigned func(*kgo.Client), more ...kgo.Opt) (*membership, []kgo.Opt) {
	m := &membership{group: r.topics.group(group)}
	m.member = m.group + "." + r.name + "." + newID() // to take up an old transactional id would wipe out its last outcome
	m.assigned.Store(&assignment{})
	ctx, cancel := context.WithCancel(context.Background())
	m.cancel = cancel
	lose := func(context.Context, *kgo.Client, map[string][]int32) { m.assigned.Store(&assignment{}) }
	return m, r.options.settings(append(more,
		kgo.WithContext(ctx), kgo.ConsumerGroup(m.group), kgo.ClientID(m.member), kgo.DisableAutoCommit(),
		kgo.Balancers(kgo.StickyBalancer()), kgo.SessionTimeout(sessionTime), kgo.HeartbeatInterval(heartbeatInterval),
		kgo.ConsumeStartOffset(kgo.NewOffset().AtStart()), kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()),
		kgo.OnPartitionsRevoked(lose), kgo.OnPartitionsLost(lose),
		kgo.OnPartitionsAssigned(func(_ context.Context, client *kgo.Client, given map[string][]int32) {
			onAssigned(client)
			next := &assignment{}
			for _, partitions := range given { // there is one topic
				next.partitions = slices.Sorted(slices.Values(partitions))
			}
			m.assigned.Store(next)
		}))...)
}

// leave closes the client, and does not wait long for a Kafka that is down.
func (m *membership) leave(client *kgo.Client) {
	defer m.cancel()
	closed := make(chan struct{})
	go func() { client.Close(); close(closed) }()
	select {
	case <-closed:
	case <-time.After(leaveTime):
	}
}

// abortOrphans ends the open transactions of nodes that have left the group. Until they end, nobody can read past
// them, and a broker takes up to 10 s to notice even that one has timed out.
func (r *Runtime) abortOrphans(ctx context.Context, m *membership) error {
	open, err := r.admin.ListTransactions(ctx, nil, []string{"Ongoing"})
	if err != nil {
		return err
	}
	described, err := r.admin.DescribeGroups(ctx, m.group)
	if err = errors.Join(err, described.Error()); err != nil {
		return err
	}
	for id := range open {
		isOwner := func(member kadm.DescribedGroupMember) bool { return member.ClientID == id }
		if strings.HasPrefix(id, m.group+".") && !slices.ContainsFunc(described[m.group].Members, isOwner) {
			fence := kmsg.NewPtrInitProducerIDRequest()
			fence.TransactionalID, fence.TransactionTimeoutMillis = &id, int32(transactionTime.Milliseconds())
			if _, err := fence.RequestWith(ctx, r.client); err != nil {
				return err
			}
		}
	}
	return nil
}
