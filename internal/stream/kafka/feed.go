package kafka

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/ledger"
)

// follow hands all that a reader fetches to take, until the runtime ends. A node that has missed a record, or
// cannot read one, must not go on serving, so it halts.
func (r *Runtime) follow(reader *kgo.Client, take func(kgo.Fetches, assembler) error) {
	r.running.Go(func() {
		defer reader.Close()
		for parts := (assembler{}); r.life.Err() == nil; {
			fetches := reader.PollFetches(r.life)
			var failure error
			if fetches.NumRecords() > 0 {
				failure = take(fetches, parts)
			}
			for _, failed := range fetches.Errors() {
				if _, lost := errors.AsType[*kgo.ErrDataLoss](failed.Err); lost || errors.Is(failed.Err, kerr.OffsetOutOfRange) {
					failure = fmt.Errorf("records of %s are gone: %w", failed.Topic, failed.Err)
				} else if pause(r.life, 100*time.Millisecond) {
					slog.Warn("reading a topic failed", "topic", failed.Topic, "error", failed.Err)
				}
			}
			if failure != nil && r.life.Err() == nil {
				r.halt(failure)
			}
		}
	})
}

// followFeed starts at the feed's end, so it misses no reply to a later request.
func (r *Runtime) followFeed(ctx context.Context) error {
	ends, err := offsetsOf(ctx, r.admin.ListCommittedOffsets, r.topics.feed())
	if err != nil {
		return err
	}
	reader, err := r.options.newReader(r.topics.feed().name, ends)
	if err != nil {
		return err
	}
	listener := &listener{Runtime: r}
	r.follow(reader, func(fetches kgo.Fetches, parts assembler) error {
		for record := range fetches.RecordsAll() {
			if value, _ := parts.add(record); value != nil {
				if err := listener.hear(record.Partition, value); err != nil {
					return fmt.Errorf("reading %s: %w", record.Topic, err)
				}
			}
		}
		return nil
	})
	return nil
}

// listener is what the goroutine that reads the feed owns.
type listener struct {
	*Runtime
	facts  []event.Fact
	levels []ledger.Level
}

func (l *listener) hear(lane int32, value []byte) error {
	watcher := l.watcher.Load()
	if kind(value[0]) == newsKind && watcher == nil {
		return nil
	}
	m, err := open(value)
	if err != nil {
		return err
	}
	switch m.kind {
	case newsKind:
		if _, err := l.catalog.awaitVersion(l.life, m.version); err != nil {
			return err
		}
		if l.facts, l.levels, err = readNews(l.facts[:0], l.levels[:0], m.body); err == nil {
			(*watcher)(l.facts, l.levels)
		}
	case replyKind:
		var arrived reply
		err = json.Unmarshal(m.body, &arrived)
		if in, awaited := l.replies.Load(arrived.ID); awaited && err == nil {
			in.(*inbox).put(arrived)
		}
	case beatKind:
		var heard beat
		if err = json.Unmarshal(m.body, &heard); err == nil {
			l.peers.hear(l.topics.layout, lane, &heard)
			l.peers.review(l.topics.layout)
		}
	default:
		err = m.unknown()
	}
	return err
}
