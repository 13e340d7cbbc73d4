package kafka

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/permille/permille/internal/testcluster"
	"github.com/permille/permille/internal/warehouse"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// serveOnly starts the one node of a cluster with two lanes. Nothing answers its requests.
func serveOnly(t *testing.T) *Runtime {
	t.Helper()
	t.Parallel()
	namespace := testcluster.For(t)
	r, err := Open(t.Context(), Options{
		Brokers: Brokers{Addresses: namespace.Kafka}, Namespace: namespace.Name, Partitions: 8,
		Sink: func(string) warehouse.Sink { return nil }, Now: time.Now,
	})
	check(t, err)
	t.Cleanup(func() { check(t, r.Close()) })
	return r
}

func TestOneLaneThatAnswersTwiceDoesNotSpeakForAnother(t *testing.T) {
	r := serveOnly(t)
	go func() {
		for pause(t.Context(), 10*time.Millisecond) {
			for id := range r.replies.Range {
				var records []*kgo.Record
				for _, lane := range []int32{0, 0, 1} { // all through one lane of the feed, which keeps their order
					records = append(records, jsonMessage(replyKind, 0, reply{ID: id.(string), Partition: lane}).record(r.topics.feed(), 0))
				}
				r.produce(records, nil)
				return
			}
		}
	}()
	replies, err := r.drain(t.Context(), loading)
	if check(t, err); len(replies) != 2 || replies[0].Partition == replies[1].Partition {
		t.Fatalf("got %+v", replies)
	}
}

func TestASourcesTopicThatIsMissingIsAnError(t *testing.T) {
	r := serveOnly(t)
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	if err := r.Tail(ctx, "shop", r.options.Namespace+"-typo", nil); !errors.Is(err, kerr.UnknownTopicOrPartition) {
		t.Fatal(err)
	}
}

func TestThreeBrokersKeepThreeCopiesWithTwoInSync(t *testing.T) {
	for brokers, want := range map[int]string{1: "1 1", 2: "2 2", 3: "3 2", 9: "3 2"} {
		if got := fmt.Sprint(replication(brokers)); got != want {
			t.Errorf("%d brokers: got %s, want %s", brokers, got, want)
		}
	}
}
