package kafka

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

// Kafka ends a transaction by writing a marker into each partition that it touched. Kafka 4.3 and 4.4 leave out any
// partition that has no leader just then, as after a broker's crash, and report success. Its records stay open, and
// share the fate of the producer's next transaction there. So a worker begins a transaction only once all the markers
// of its last are written. That keeps the outcome known to Kafka, and any node can write a marker that is missing.

const (
	offsetsTopic = "__consumer_offsets"
	mendInterval = time.Second
)

// unended is a transaction that is open in one partition.
type unended struct {
	topic            string
	partition        int32
	producer, start  int64
	epoch            int16
	coordinatorEpoch int32
}

// findUnended returns what it found, even if some partitions could not be asked.
func (r *Runtime) findUnended(ctx context.Context, in kadm.TopicsSet) (found []unended, err error) {
	described, err := r.admin.DescribeProducers(ctx, in)
	described.EachPartition(func(d kadm.DescribedProducersPartition) {
		err = errors.Join(err, d.Err)
		for _, p := range d.ActiveProducers {
			if p.CurrentTxnStartOffset >= 0 {
				found = append(found, unended{p.Topic, p.Partition, p.ProducerID, p.CurrentTxnStartOffset, p.ProducerEpoch, p.CoordinatorEpoch})
			}
		}
	})
	return found, err
}

// awaitMarkers returns once a producer has nothing open in some partitions.
func (r *Runtime) awaitMarkers(ctx context.Context, producer int64, in kadm.TopicsSet) error {
	for wait := time.Millisecond; len(in) > 0; wait = min(2*wait, 100*time.Millisecond) {
		open, err := r.findUnended(ctx, in)
		if err == nil && !slices.ContainsFunc(open, func(u unended) bool { return u.producer == producer }) {
			break
		} else if !pause(ctx, wait) {
			return errors.Join(errors.New("the last transaction has not ended in every partition"), err)
		}
	}
	return nil
}

// keepMending writes missing markers until the runtime ends.
func (r *Runtime) keepMending() {
	var warning sync.Once
	for pause(r.life, mendInterval) {
		var ours kadm.TopicsSet
		for _, t := range r.topics.all() {
			ours.Add(t.name, t.allPartitions()...)
		}
		// They are asked apart, since the user may have no right to the offsets. Other failures pass, or show elsewhere.
		if _, denied := errors.AsType[*kadm.AuthError](errors.Join(r.mend(ours), r.mend(kadm.TopicsSet{offsetsTopic: nil}))); denied {
			warning.Do(func() {
				slog.Warn("the Kafka user may not read " + offsetsTopic + " or alter the cluster, so a broker's crash can stop billing")
			})
		}
	}
}

// mend ends the transactions that are open in some partitions both before and after their coordinator calls them ended.
func (r *Runtime) mend(in kadm.TopicsSet) error {
	ctx, cancel := context.WithTimeout(r.life, 5*time.Second)
	defer cancel()
	before, err := r.findUnended(ctx, in)
	if before == nil {
		return err
	}
	producers := map[int64]bool{}
	for _, u := range before {
		producers[u.producer] = true
	}
	// A producer is Empty after it was fenced, which aborts.
	ended, err := r.admin.ListTransactions(ctx, slices.Collect(maps.Keys(producers)), []string{"CompleteCommit", "CompleteAbort", "Empty"})
	after, _ := r.findUnended(ctx, in)
	for id, t := range ended {
		for _, u := range after {
			if u.producer == t.ProducerID && strings.HasPrefix(id, r.topics.group("")) && slices.Contains(before, u) {
				// Workers do not wait for this marker of their offsets. To leave those behind is always safe: a task skips what its mark has passed.
				err = errors.Join(err, r.writeMarker(ctx, u, t.State == "CompleteCommit" && u.topic != offsetsTopic))
			}
		}
	}
	return err
}

// writeMarker uses the transaction's own epoch, so a broker refuses it once the producer has begun another.
func (r *Runtime) writeMarker(ctx context.Context, u unended, commit bool) error {
	written, err := r.admin.WriteTxnMarkers(ctx, kadm.TxnMarkers{
		ProducerID: u.producer, ProducerEpoch: u.epoch, CoordinatorEpoch: max(u.coordinatorEpoch, 0), Commit: commit,
		Topics: kadm.TopicsSet{u.topic: {u.partition: {}}},
	})
	written.EachPartition(func(p kadm.TxnMarkersPartitionResponse) { err = errors.Join(err, p.Err) })
	slog.Warn("ending a transaction that Kafka left open", "partition", fmt.Sprint(u.topic, "-", u.partition), "commit", commit, "error", err)
	return err
}
