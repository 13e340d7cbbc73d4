package kafka

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/warehouse"
)

const (
	// Rows are loaded when someone asks for them, when they have waited loadInterval, or when there are loadBytes.
	loadInterval = 2 * time.Second
	loadBytes    = 64 << 20
	loadTime     = time.Minute

	// historyLane is the catalog's log as the warehouse knows it. Its offsets are versions.
	historyLane = maxPartitions
)

// loader moves a node's lanes of rows into the warehouse. The sink makes that exactly once,
// so the group only divides the work, and its offsets only say where to start reading.
type loader struct {
	*Runtime
	member *membership
	client *kgo.Client

	assigned   *assignment
	lanes      map[int32]*lane
	history    int64 // the version up to which the catalog's history is known to be loaded
	trouble    string
	lastUpkeep time.Time
}

// lane is what has been read of a partition of rows, and not yet loaded.
type lane struct {
	parcels  []warehouse.Parcel
	bytes    int
	since    time.Time
	requests []string
	version  int64 // of the catalog, whose history the requests need

	parts assembler
	next  int64       // the offset after the last record read
	whole *kgo.Record // the last one after which no message was unfinished, so that reading can start there
	meter meter

	loaded, committed int64
}

// load runs until something fails or the runtime ends.
func (r *Runtime) load() (err error) {
	l := &loader{Runtime: r, lastUpkeep: time.Now()}
	var settings []kgo.Opt
	l.member, settings = r.enrol(loading, func(*kgo.Client) {}, kgo.ConsumeTopics(r.topics.rows().name),
		kgo.FetchMaxPartitionBytes(4<<20), kgo.BlockRebalanceOnPoll())
	if l.client, err = kgo.NewClient(settings...); err != nil {
		return err
	}
	defer l.member.leave(l.client)
	defer r.shares.Delete(loading)
	for err == nil {
		if err = l.read(); err == nil {
			l.flush()
		}
	}
	return err
}

func (l *loader) read() error {
	fetches, err := poll(l.life, l.client)
	assigned := l.member.assigned.Load() // the one that the records were fetched under, since a rebalance must wait
	l.client.AllowRebalance()
	if assigned != l.assigned { // the client has gone back to the committed offsets
		l.assigned, l.lanes = assigned, map[int32]*lane{}
		for _, partition := range assigned.partitions {
			l.lanes[partition] = &lane{parts: assembler{}}
		}
	}
	for record := range fetches.RecordsAll() {
		if at := l.lanes[record.Partition]; at != nil && err == nil {
			err = at.take(record)
		}
	}
	return err
}

func (at *lane) take(record *kgo.Record) error {
	value, _ := at.parts.add(record)
	if at.next = record.Offset + 1; len(at.parts) == 0 {
		at.whole = new(*record)
		at.whole.Value = nil
	}
	if value == nil {
		return nil
	}
	m, err := open(value)
	switch {
	case err != nil:
	case m.kind == rowsKind:
		if len(at.parcels) == 0 {
			at.since = time.Now()
		}
		parcel := warehouse.Parcel{Offset: record.Offset, Time: record.Timestamp.UnixMilli()}
		parcel.Blocks, err = warehouse.ReadBlocks(m.body)
		at.parcels, at.bytes = append(at.parcels, parcel), at.bytes+len(m.body)
	case m.kind == requestKind:
		var r request
		err = json.Unmarshal(m.body, &r)
		at.requests, at.version = append(at.requests, r.ID), max(at.version, m.version)
	default:
		err = m.unknown()
	}
	return err
}

// flush loads what is due. While the warehouse is down it goes on trying, and the rows wait in Kafka.
func (l *loader) flush() {
	for {
		l.note(l.share())
		err := l.loadDue()
		if err == nil || l.life.Err() != nil {
			l.trouble = ""
			return
		}
		if l.trouble == "" {
			slog.Error("the warehouse cannot be loaded; billing goes on, and reports will catch up", "error", err)
		}
		l.trouble = "the warehouse cannot be loaded; the log of node " + l.name + " has the cause"
		if refusal, known := errors.AsType[*fault.Error](err); known {
			l.trouble = refusal.Message
		}
		pause(l.life, 500*time.Millisecond)
	}
}

func (l *loader) loadDue() error {
	ctx, cancel := context.WithTimeout(l.life, loadTime)
	defer cancel()
	var loads errgroup.Group
	for partition, at := range l.lanes {
		full := at.bytes*len(l.lanes) >= min(loadBytes*len(l.lanes), int(l.options.MemoryBytes/4))
		if at.requests != nil || at.parcels != nil && (full || time.Since(at.since) >= loadInterval) {
			loads.Go(func() error { return l.loadLane(ctx, partition, at) })
		} else if partition == 0 {
			loads.Go(func() error { return l.loadHistory(ctx, 0) })
		}
	}
	if err := loads.Wait(); err != nil {
		return err
	}
	if time.Since(l.lastUpkeep) >= l.options.Upkeep {
		before := map[int32]int64{}
		for partition, at := range l.lanes {
			if at.committed > 0 {
				before[partition], at.committed = at.committed, 0
			}
		}
		l.lastUpkeep = time.Now()
		l.trim(l.topics.rows(), before)
	}
	return nil
}

func (l *loader) loadLane(ctx context.Context, partition int32, at *lane) error {
	if partition == 0 {
		if err := l.loadHistory(ctx, at.version); err != nil {
			return err
		}
	}
	if at.parcels != nil {
		if err := l.sink.Load(ctx, int(partition), at.parcels); err != nil {
			return err
		}
		at.meter.waited(time.UnixMilli(at.parcels[0].Time))
	}
	for _, parcel := range at.parcels {
		for _, block := range parcel.Blocks {
			at.meter.count(block.Rows)
		}
	}
	var replies []*kgo.Record
	for _, id := range at.requests {
		replies = append(replies, jsonMessage(replyKind, 0, reply{ID: id, Partition: partition, Loaded: at.next}).record(l.topics.feed(), partition))
	}
	at.parcels, at.bytes, at.requests, at.loaded = nil, 0, nil, at.next
	// If either of these fails, the worst is that a caller must ask again, or that the next loader reads some rows in vain.
	soon, cancel := context.WithTimeout(ctx, leaveTime)
	defer cancel()
	if l.produce(replies, nil)(soon) == nil && at.whole != nil && l.client.CommitRecords(soon, at.whole) == nil {
		at.committed = at.whole.Offset + 1
	}
	return nil
}

// loadHistory loads the changes to the catalog, at least as far as a version.
func (l *loader) loadHistory(ctx context.Context, version int64) error {
	edition, err := l.catalog.awaitVersion(ctx, version)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(edition.since(l.history), func(r revision) bool { return r.steps > 0 }) {
		next, err := l.sink.Next(ctx, historyLane, warehouse.Changes.Name)
		if err != nil {
			return err
		}
		for _, r := range edition.since(max(l.history, next-1)) {
			if r.steps == 0 {
				continue
			}
			accepted, err := l.catalog.reread(ctx, r.span)
			if err != nil {
				return err
			}
			parcel := warehouse.Parcel{Offset: r.version, Time: r.time, Blocks: warehouse.NewBlocks()}
			parcel.Blocks.Add(warehouse.Rows{Changes: warehouse.History(accepted.Change, r.seq, r.time)})
			if err := l.sink.Load(ctx, historyLane, []warehouse.Parcel{parcel}); err != nil {
				return err
			}
		}
	}
	l.history = edition.catalog.Version
	return nil
}

func (l *loader) share() *share {
	s := &share{Group: loading, Trouble: l.trouble}
	for _, partition := range l.assigned.partitions {
		s.Partitions = append(s.Partitions, l.lanes[partition].meter.claim(partition, l.lanes[partition].loaded))
	}
	return s
}
