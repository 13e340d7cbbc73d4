package kafka

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/permille/permille/internal/state"
)

// The consumer groups.
const (
	visitorStage = "visitor"
	ledgerStage  = "ledger"
	loading      = "warehouse"
)

// maxPartitions is the number of shards.
const maxPartitions = 256

// CheckPartitions says why a cluster cannot have so many partitions, if it cannot.
func CheckPartitions(count int) error {
	if count < 1 || maxPartitions%count != 0 {
		return fmt.Errorf("the number of partitions must be a power of two from 1 to %d", maxPartitions)
	}
	return nil
}

var namespacePattern = regexp.MustCompile(`^[a-z][a-z0-9_]{0,47}$`)

// CheckNamespace says why a name cannot be a namespace, if it cannot.
func CheckNamespace(name string) error {
	if !namespacePattern.MatchString(name) {
		return fmt.Errorf("the namespace %q must be a lower-case letter and up to 47 more letters, digits or underscores", name)
	}
	return nil
}

// layout is how a cluster is divided. The catalog's log holds it.
type layout struct {
	ID         string `json:"id"`
	Cluster    string `json:"cluster"` // stays the same when the layout is replaced
	Partitions int    `json:"partitions"`
	Moving     bool   `json:"moving,omitempty"` // no node may run
}

func (l layout) partitionOf(shard state.Shard) int32 { return int32(int(shard) % l.Partitions) }

// lanes is how many partitions the rows and the feed have. They are few, since a warehouse likes large inserts.
func (l layout) lanes() int { return max(l.Partitions/4, 1) }

func (l layout) laneOf(partition int32) int32 { return partition % int32(l.lanes()) }

type topic struct {
	name       string
	partitions int
	retention  time.Duration // or 0 if its readers trim it
}

// topics names a cluster's topics. Those that a new layout replaces have their number of partitions in their name.
type topics struct {
	namespace string
	layout
}

func (t topics) divided(name string) string {
	return fmt.Sprintf("%s.%s.%d", t.namespace, name, t.Partitions)
}

func (t topics) catalog() topic { return topic{name: t.namespace + ".catalog", partitions: 1} }
func (t topics) rows() topic    { return topic{name: t.namespace + ".rows", partitions: t.lanes()} }
func (t topics) feed() topic    { return topic{t.divided("feed"), t.lanes(), time.Hour} }

func (t topics) changelog(stage string) topic {
	return topic{name: t.divided(stage + "-state"), partitions: t.Partitions}
}

func (t topics) group(name string) string { return t.namespace + "." + name }

// input is what a group reads.
func (t topics) input(group string) topic {
	switch group {
	case visitorStage:
		return topic{name: t.divided("events"), partitions: t.Partitions}
	case ledgerStage:
		return topic{name: t.divided("accounts"), partitions: t.Partitions}
	}
	return t.rows()
}

// replaceable lists the topics of this layout alone.
func (t topics) replaceable() []topic {
	return []topic{t.input(visitorStage), t.input(ledgerStage), t.changelog(visitorStage), t.changelog(ledgerStage), t.feed()}
}

func (t topics) all() []topic { return append(t.replaceable(), t.rows()) }

func (t topic) allPartitions() []int32 {
	all := make([]int32, t.partitions)
	for i := range all {
		all[i] = int32(i)
	}
	return all
}

// replication returns how many copies of a record some brokers keep, and how many of them must have it before it is acknowledged.
func replication(brokers int) (replicas, inSync int) {
	replicas = min(brokers, 3)
	return replicas, min(replicas, 2)
}

// createTopics creates those that are missing, and returns once each partition has a leader.
func (r *Runtime) createTopics(ctx context.Context, wanted ...topic) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	cluster, err := r.admin.Metadata(ctx, names(wanted)...)
	if err != nil {
		return err
	}
	replicas, inSync := replication(r.brokers)
	request := kmsg.NewPtrCreateTopicsRequest()
	for _, t := range wanted {
		if found := cluster.Topics[t.name]; found.Err == nil && len(found.Partitions) < t.partitions {
			grown, err := r.admin.UpdatePartitions(ctx, t.partitions, t.name)
			if err = errors.Join(err, grown.Error()); err != nil {
				return fmt.Errorf("adding partitions to %s: %w", t.name, err)
			}
			continue
		} else if !errors.Is(found.Err, kerr.UnknownTopicOrPartition) {
			continue
		}
		retention := int64(-1)
		if t.retention > 0 {
			retention = t.retention.Milliseconds()
		}
		created := kmsg.CreateTopicsRequestTopic{Topic: t.name, NumPartitions: int32(t.partitions), ReplicationFactor: int16(replicas)}
		for name, value := range map[string]any{
			"min.insync.replicas": inSync, "unclean.leader.election.enable": false, "max.message.bytes": maxRecordBytes,
			"cleanup.policy": "delete", "retention.ms": retention, "retention.bytes": -1, "compression.type": "producer",
			"segment.bytes": 128 << 20, "segment.ms": time.Hour.Milliseconds(),
		} {
			created.Configs = append(created.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: new(fmt.Sprint(value))})
		}
		request.Topics = append(request.Topics, created)
	}
	if request.Topics != nil {
		response, err := request.RequestWith(ctx, r.client)
		if err != nil {
			return err
		}
		for _, created := range response.Topics {
			if err := kerr.ErrorForCode(created.ErrorCode); err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
				return fmt.Errorf("creating the topic %s: %w", created.Topic, err)
			}
		}
	}
	return r.awaitLeaders(ctx, wanted)
}

// checkNoneLost refuses a cluster that has been in use, and lacks a topic other than its feed. Made again, a changelog
// would forget balances and ids, and any other topic's new records would be skipped, since their offsets count as done.
func (r *Runtime) checkNoneLost(ctx context.Context) error {
	for tries := 1; ; tries++ {
		ends, err := r.admin.ListEndOffsets(ctx, names(r.topics.all())...)
		if ends == nil { // otherwise only some broker is away
			return fmt.Errorf("listing the cluster's topics: %w", err)
		}
		used, lost := false, ""
		ends.Each(func(o kadm.ListedOffset) {
			used = used || o.Err == nil && o.Offset > 0 // no node writes before all are there
			if o.Partition < 0 && errors.Is(o.Err, kerr.UnknownTopicOrPartition) && o.Topic != r.topics.feed().name {
				lost = o.Topic
			}
		})
		if !used || lost == "" {
			return nil
		} else if tries == 4 || !pause(ctx, 500*time.Millisecond) { // a broker may not have heard of a new topic yet
			return fmt.Errorf("the topic %s has been deleted, and the cluster cannot go on without it; restore it with its offsets, or choose another namespace", lost)
		}
	}
}

func (r *Runtime) awaitLeaders(ctx context.Context, wanted []topic) error {
	for {
		ends, err := r.admin.ListEndOffsets(ctx, names(wanted)...)
		if err == nil {
			err = ends.Error()
		}
		for _, t := range wanted {
			if found := len(ends[t.name]); err == nil && found < t.partitions {
				err = errors.New(t.name + " has only " + strconv.Itoa(found) + " partitions")
			}
		}
		if err == nil {
			return nil
		} else if !pause(ctx, 50*time.Millisecond) {
			return fmt.Errorf("the topics are not ready: %w", err)
		}
	}
}

func names(topics []topic) (names []string) {
	for _, t := range topics {
		names = append(names, t.name)
	}
	return names
}

// offsetsOf lists one end of each partition of a topic.
func offsetsOf(ctx context.Context, list func(context.Context, ...string) (kadm.ListedOffsets, error), t topic) (map[int32]int64, error) {
	listed, err := list(ctx, t.name)
	if err == nil {
		err = listed.Error()
	}
	offsets := map[int32]int64{}
	listed.Each(func(o kadm.ListedOffset) { offsets[o.Partition] = o.Offset })
	if err == nil && len(offsets) < t.partitions {
		err = errors.New("some partitions are missing")
	}
	if err != nil {
		return nil, fmt.Errorf("listing the offsets of %s: %w", t.name, err)
	}
	return offsets, nil
}

// extent lists both ends of each partition of a topic.
func (r *Runtime) extent(ctx context.Context, t topic) (starts, ends map[int32]int64, err error) {
	if starts, err = offsetsOf(ctx, r.admin.ListStartOffsets, t); err == nil {
		ends, err = offsetsOf(ctx, r.admin.ListEndOffsets, t)
	}
	return starts, ends, err
}

// trim deletes, in the background, the records before an offset in some partitions. A later call makes up for a failure.
func (r *Runtime) trim(t topic, before map[int32]int64) {
	var offsets kadm.Offsets
	for partition, offset := range before {
		offsets.AddOffset(t.name, partition, offset, -1)
	}
	if offsets == nil {
		return
	}
	r.running.Go(func() {
		trimmed, err := r.admin.DeleteRecords(r.life, offsets)
		if err = errors.Join(err, trimmed.Error()); err != nil && r.life.Err() == nil {
			slog.Warn("a topic could not be trimmed", "topic", t.name, "error", err)
		}
	})
}
