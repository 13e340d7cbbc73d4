package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"os"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/permille/permille/internal/testcluster"
)

// plainCopy times the least that any exactly-once job on Kafka does: it copies the events, a record each,
// from one topic to another in transactions. It has as many partitions as the cluster, and the client's defaults.
func (v *services) plainCopy(ctx context.Context, w *workload, source *testcluster.Namespace) (seconds float64, err error) {
	target := v.namespace()
	defer func() { err = errors.Join(err, target.Remove(ctx)) }()
	if err := v.createTopic(ctx, target); err != nil {
		return 0, err
	}
	syscall.Sync()
	return v.copyTopic(ctx, topicOf(source), topicOf(target), w.expected.Events)
}

func topicOf(namespace *testcluster.Namespace) string { return namespace.Name + ".copy" }

func (v *services) createTopic(ctx context.Context, namespace *testcluster.Namespace) error {
	_, err := v.admin.CreateTopic(ctx, partitions, 1, nil, topicOf(namespace))
	return err
}

func (v *services) fill(ctx context.Context, topic, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	producer, err := kgo.NewClient(kgo.SeedBrokers(v.kafka), kgo.DefaultProduceTopic(topic), kgo.UnknownTopicRetries(-1))
	if err != nil {
		return err
	}
	defer producer.Close()
	first, lines := kgo.AbortingFirstErrPromise(producer), bufio.NewScanner(bufio.NewReaderSize(file, 1<<20))
	for lines.Scan() {
		producer.Produce(ctx, kgo.SliceRecord(bytes.Clone(lines.Bytes())), first.Promise())
	}
	return errors.Join(lines.Err(), first.Err())
}

// copyTopic starts its clock when it has joined its group, and has the first records.
func (v *services) copyTopic(ctx context.Context, source, target string, records int64) (seconds float64, err error) {
	session, err := kgo.NewGroupTransactSession(kgo.SeedBrokers(v.kafka), kgo.ConsumeTopics(source), kgo.ConsumerGroup(target),
		kgo.TransactionalID(target), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.DefaultProduceTopic(target))
	if err != nil {
		return 0, err
	}
	defer session.Close()
	var started time.Time
	for copied := int64(0); copied < records; {
		fetches := session.PollFetches(ctx)
		if err := errors.Join(fetches.Err(), session.Begin()); err != nil {
			return 0, err
		} else if started.IsZero() {
			started = time.Now()
		}
		first := kgo.AbortingFirstErrPromise(session.Client())
		for record := range fetches.RecordsAll() {
			session.Produce(ctx, kgo.SliceRecord(record.Value), first.Promise())
		}
		if err := errors.Join(session.Client().Flush(ctx), first.Err()); err != nil {
			return 0, err
		}
		committed, err := session.End(ctx, kgo.TryCommit)
		if err != nil {
			return 0, err
		} else if committed {
			copied += int64(fetches.NumRecords())
		}
	}
	return time.Since(started).Seconds(), nil
}
