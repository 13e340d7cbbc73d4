package platform

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/source"
	"github.com/permille/permille/internal/stream"
)

// ReadTopics takes in the topics that sources name, together with the other nodes, until ctx ends.
// Like any sender it may send some events twice after a failure, and they then count as duplicates.
func (p *Platform) ReadTopics(ctx context.Context, cluster stream.Cluster) {
	type subscription struct{ source, topic string }
	var readers sync.WaitGroup
	defer readers.Wait()
	running := map[subscription]context.CancelFunc{}
	for ; ctx.Err() == nil; rest(ctx, 500*time.Millisecond) {
		sources := cluster.Catalog().Sources
		for s, stop := range running {
			if sources[s.source].Topic != s.topic {
				stop()
				delete(running, s)
			}
		}
		for id, layout := range sources {
			if s := (subscription{id, layout.Topic}); s.topic != "" && running[s] == nil {
				var reading context.Context
				reading, running[s] = context.WithCancel(ctx)
				readers.Go(func() { p.readTopic(reading, cluster, s.source, s.topic) })
			}
		}
	}
}

func (p *Platform) readTopic(ctx context.Context, cluster stream.Cluster, sourceID, topic string) {
	for ; ctx.Err() == nil; rest(ctx, 2*time.Second) {
		err := cluster.Tail(ctx, sourceID, topic, func(lines string) error {
			ctx := context.WithoutCancel(ctx) // finishing spares the next reader some duplicates
			if err := cluster.Refresh(ctx); err != nil {
				return err
			}
			cat := cluster.Catalog()
			reader, err := source.ReadText(lines, cat.Sources[sourceID], cat.Settings.Timezone)
			if err != nil {
				return err
			}
			in := intake{Platform: p, origin: event.Origin{Source: sourceID, File: topic}}
			return in.run(ctx, reader)
		})
		if ctx.Err() == nil {
			slog.Warn("a source's topic could not be read, and will be tried again", "source", sourceID, "topic", topic, "error", err)
		}
	}
}

func rest(ctx context.Context, length time.Duration) {
	select {
	case <-time.After(length):
	case <-ctx.Done():
	}
}
