package kafka

import (
	"context"
	"encoding/binary"
	"hash/crc32"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

func TestAMissingMarkerIsWrittenWithItsTransactionsOutcome(t *testing.T) {
	r := serveOnly(t)
	const setting = "transaction.partition.verification.enable"
	_, err := r.admin.AlterBrokerConfigs(t.Context(), []kadm.AlterConfig{{Name: setting, Value: new("false")}})
	check(t, err)
	t.Cleanup(func() {
		_, err := r.admin.AlterBrokerConfigs(context.Background(), []kadm.AlterConfig{{Op: kadm.DeleteConfig, Name: setting}})
		check(t, err)
	})

	rows := r.topics.rows()
	in := kadm.TopicsSet{rows.name: {0: {}}}
	var producers []int64
	var endings []func() error
	for name, end := range map[string]kgo.TransactionEndTry{"committed": kgo.TryCommit, "aborted": kgo.TryAbort} {
		client, err := r.options.newClient(kgo.TransactionalID(r.topics.group(name)))
		check(t, err)
		defer client.Close()
		producer, epoch, err := client.ProducerID(t.Context())
		check(t, err)
		check(t, client.BeginTransaction())
		check(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: rows.name, Partition: 1}).FirstErr())
		writeUnannounced(t, r, rows.name, producer, epoch, name)
		producers, endings = append(producers, producer), append(endings, func() error { return client.EndTransaction(t.Context(), end) })
	}
	check(t, r.mend(in)) // it must leave live transactions alone
	for _, end := range endings {
		check(t, end())
	}

	soon, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	if r.awaitMarkers(soon, producers[0], in) == nil {
		t.Fatal("a worker would have begun its next transaction")
	}
	r.running.Go(r.keepMending)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for _, producer := range producers {
		check(t, r.awaitMarkers(ctx, producer, in))
	}
	_, ends, err := r.extent(ctx, rows)
	check(t, err)
	var read []string
	check(t, r.options.readRange(ctx, rows.name, 0, 0, ends[0], func(record *kgo.Record) error {
		read = append(read, string(record.Value))
		return nil
	}))
	if !slices.Equal(read, []string{"committed"}) {
		t.Fatalf("read %q", read)
	}
}

// writeUnannounced adds a record to a transaction without its coordinator's knowledge, so that no marker will follow it.
// Only the older protocol can, and only once the broker has stopped checking.
func writeUnannounced(t *testing.T, r *Runtime, topic string, producer int64, epoch int16, value string) {
	t.Helper()
	client, err := r.options.newClient(kgo.MaxVersions(kversion.V3_7_0()))
	check(t, err)
	defer client.Close()
	record := kmsg.Record{Value: []byte(value)}
	record.Length = int32(len(record.AppendTo(nil)) - 1)
	const transactional, lengthAt, checksumAt = 0x10, 8, 17
	now := time.Now().UnixMilli()
	batch := (&kmsg.RecordBatch{
		Magic: 2, Attributes: transactional, FirstTimestamp: now, MaxTimestamp: now,
		ProducerID: producer, ProducerEpoch: epoch, NumRecords: 1, Records: record.AppendTo(nil),
	}).AppendTo(nil)
	binary.BigEndian.PutUint32(batch[lengthAt:], uint32(len(batch[lengthAt+4:])))
	binary.BigEndian.PutUint32(batch[checksumAt:], crc32.Checksum(batch[checksumAt+4:], crc32.MakeTable(crc32.Castagnoli)))
	cluster, err := r.admin.Metadata(t.Context(), topic)
	check(t, err)
	for tries := 1; ; tries++ {
		response, err := (&kmsg.ProduceRequest{TransactionID: new("unknown"), TimeoutMillis: 10_000, Topics: []kmsg.ProduceRequestTopic{
			{Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch}}},
		}}).RequestWith(t.Context(), client.Broker(int(cluster.Topics[topic].Partitions[0].Leader)))
		check(t, err)
		if err = kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode); err == nil || tries == 100 {
			check(t, err)
			return
		}
		pause(t.Context(), 100*time.Millisecond)
	}
}
