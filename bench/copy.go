package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// plainCopy times the least that any exactly-once job on Kafka does: it copies the events, a record each,
// from one topic to another in transactions. It has as many partitions as the cluster, and the client's defaults.
func (v *services) plainCopy(ctx context.Context, w *workload) (seconds float64, err error) {
	namespace := v.namespace()
	defer func() { err = errors.Join(err, namespace.Remove(ctx)) }()
	topics := []string{namespace.Name + ".source"}
	for run := range runs {
		topics = append(topics, fmt.Sprint(namespace.Name, ".copy", run))
	}
	created, err := v.admin.CreateTopics(ctx, partitions, 1, nil, topics...)
	if err = errors.Join(err, created.Error()); err != nil {
		return 0, err
	} else if err := v.fill(ctx, topics[0], w.events()); err != nil {
		return 0, err
	}
	var times []float64
	for _, target := range topics[1:] {
		if seconds, err = v.copyTopic(ctx, topics[0], target, w.expected.Events); err != nil {
			return 0, err
		}
		times = append(times, seconds)
		log.Printf("copied %s in %.2f s", w.shape, seconds)
	}
	return median(times), nil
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
