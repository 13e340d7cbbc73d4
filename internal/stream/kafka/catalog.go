package kafka

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/permille/permille/internal/fault"
)

// catalogLog follows and writes the catalog's topic.
type catalogLog struct {
	r        *Runtime
	topic    topic
	edition  atomic.Pointer[edition]
	verdicts sync.Map // a channel for each entry that this node awaits
	refresh  rounds
}

func newCatalogLog(r *Runtime) *catalogLog { return &catalogLog{r: r, topic: r.topics.catalog()} }

func (c *catalogLog) latest() *edition { return c.edition.Load() }

// follow reads the log so far, and goes on reading in the background.
func (c *catalogLog) follow(ctx context.Context) error {
	end, err := c.end(ctx)
	if err != nil {
		return err
	}
	reader, err := c.r.options.newReader(c.topic.name, map[int32]int64{0: 0})
	if err != nil {
		return err
	}
	editor := newEditor()
	first, _ := editor.publish(0)
	c.edition.Store(first)
	c.r.follow(reader, func(fetches kgo.Fetches, parts assembler) error {
		var next int64
		for record := range fetches.RecordsAll() {
			next = record.Offset + 1
			if value, from := parts.add(record); value != nil {
				read, err := readEntry(value)
				if err != nil {
					return err
				}
				editor.read(read, span{from, next})
			}
		}
		if next >= end {
			c.publish(editor.publish(next))
		}
		return nil
	})
	_, err = c.await(ctx, func(e *edition) bool { return e.offset >= end })
	return err
}

func readEntry(value []byte) (read entry, err error) {
	m, err := open(value)
	if err != nil {
		return read, err
	} else if m.kind != entryKind {
		return read, m.unknown()
	}
	return read, json.Unmarshal(m.body, &read)
}

func (c *catalogLog) publish(next *edition, verdicts map[string]*fault.Error) {
	close(c.edition.Swap(next).superseded)
	for id, refusal := range verdicts {
		if waiting, found := c.verdicts.LoadAndDelete(id); found {
			waiting.(chan *fault.Error) <- refusal
		}
	}
}

// await returns the first edition that is new enough.
func (c *catalogLog) await(ctx context.Context, enough func(*edition) bool) (*edition, error) {
	for {
		latest := c.latest()
		if enough(latest) {
			return latest, nil
		}
		if _, err := receive(ctx, c.r, latest.superseded); err != nil {
			return nil, err
		}
	}
}

func (c *catalogLog) awaitVersion(ctx context.Context, version int64) (*edition, error) {
	return c.await(ctx, func(e *edition) bool { return e.catalog.Version >= version })
}

// end returns the offset before which the log is settled. It takes one round trip.
func (c *catalogLog) end(ctx context.Context) (int64, error) {
	partition := kmsg.NewListOffsetsRequestTopicPartition()
	partition.Timestamp = -1
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel = 1
	request.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: c.topic.name, Partitions: []kmsg.ListOffsetsRequestTopicPartition{partition}}}
	response, err := request.RequestWith(ctx, c.r.client)
	if err != nil {
		return 0, err
	} else if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return 0, fmt.Errorf("the broker gave no offset of %s", c.topic.name)
	}
	listed := response.Topics[0].Partitions[0]
	return listed.Offset, kerr.ErrorForCode(listed.ErrorCode)
}

func (c *catalogLog) records(e entry) []*kgo.Record {
	return jsonMessage(entryKind, 0, e).fragments(c.topic, 0)
}

// propose writes an entry, and returns why it does not count, if it does not.
func (c *catalogLog) propose(ctx context.Context, e entry) error {
	e.ID, e.Time = newID(), c.r.now()
	verdict := make(chan *fault.Error, 1)
	c.verdicts.Store(e.ID, verdict)
	defer c.verdicts.Delete(e.ID)
	if err := c.r.produce(c.records(e), nil)(ctx); err != nil {
		return err
	}
	refusal, err := receive(ctx, c.r, verdict)
	if refusal != nil {
		return refusal
	}
	return err
}

// reread fetches an accepted change again.
func (c *catalogLog) reread(ctx context.Context, at span) (found entry, err error) {
	parts := assembler{}
	err = c.r.options.readRange(ctx, c.topic.name, 0, at.from, at.to, func(record *kgo.Record) (err error) {
		if value, _ := parts.add(record); record.Offset == at.to-1 {
			found, err = readEntry(value)
		}
		return err
	})
	return found, err
}
