package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

// Brokers say how to reach Kafka.
type Brokers struct {
	Addresses []string
	TLS       *tls.Config    // or nil
	SASL      sasl.Mechanism // or nil
}

// SASL returns a way to sign in, by its name.
func SASL(mechanism, user, password string) (sasl.Mechanism, error) {
	switch mechanism {
	case "plain":
		return plain.Auth{User: user, Pass: password}.AsMechanism(), nil
	case "scram-sha-256":
		return scram.Auth{User: user, Pass: password}.AsSha256Mechanism(), nil
	case "scram-sha-512":
		return scram.Auth{User: user, Pass: password}.AsSha512Mechanism(), nil
	}
	return nil, fmt.Errorf("the SASL mechanism %q is not plain, scram-sha-256 or scram-sha-512", mechanism)
}

// settings are those of every client, and then some more.
func (b Brokers) settings(more ...kgo.Opt) []kgo.Opt {
	settings := []kgo.Opt{
		kgo.SeedBrokers(b.Addresses...), kgo.ClientID("permille"), kgo.DialTLSConfig(b.TLS), kgo.DisableClientMetrics(),
		kgo.MetadataMinAge(100 * time.Millisecond),
		kgo.RetryBackoffFn(func(tries int) time.Duration { return min(20*time.Millisecond<<min(tries, 6), time.Second) }),

		kgo.RequiredAcks(kgo.AllISRAcks()), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0),
		kgo.ProducerBatchMaxBytes(maxRecordBytes),
		kgo.ProducerBatchCompression(kgo.NoCompression()), // messages come compressed, so a broker need not open them

		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(250 * time.Millisecond), kgo.FetchMaxBytes(8 << 20),
	}
	if b.SASL != nil {
		settings = append(settings, kgo.SASL(b.SASL))
	}
	return append(settings, more...)
}

func (b Brokers) newClient(more ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(b.settings(more...)...)
}

// newReader returns a client that reads some partitions of a topic, each from an offset. It also yields the
// markers that end transactions, without which it could not tell when it has reached an offset.
func (b Brokers) newReader(topic string, from map[int32]int64) (*kgo.Client, error) {
	offsets := map[int32]kgo.Offset{}
	for partition, offset := range from {
		offsets[partition] = kgo.NewOffset().At(offset)
	}
	return b.newClient(kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: offsets}),
		kgo.ConsumeResetOffset(kgo.NoResetOffset()), kgo.KeepControlRecords())
}

// readRange visits the committed records of a partition between two offsets. It waits for the transactions among them to end.
func (b Brokers) readRange(ctx context.Context, topic string, partition int32, from, to int64, visit func(*kgo.Record) error) error {
	if from >= to {
		return nil
	}
	reader, err := b.newReader(topic, map[int32]int64{partition: from})
	if err != nil {
		return err
	}
	defer reader.Close()
	for {
		fetches := reader.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("reading %s: %w", topic, err)
		}
		for record := range fetches.RecordsAll() {
			if record.Offset < to && !record.Attrs.IsControl() {
				if err := visit(record); err != nil {
					return err
				}
			}
			if record.Offset+1 >= to {
				return nil
			}
		}
	}
}

// pollTime is how long a loop waits for records before it sees to its other duties.
const pollTime = 50 * time.Millisecond

// poll returns what a client has fetched, if it comes soon.
func poll(ctx context.Context, client *kgo.Client) (kgo.Fetches, error) {
	soon, cancel := context.WithTimeout(ctx, pollTime)
	defer cancel()
	fetches := client.PollFetches(soon)
	for _, failed := range fetches.Errors() {
		_, rejoins := errors.AsType[*kgo.ErrGroupSession](failed.Err)
		if !rejoins && !errors.Is(failed.Err, context.DeadlineExceeded) {
			return nil, failed.Err
		}
	}
	return fetches, ctx.Err()
}
