package kafka

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/permille/permille/internal/state"
	"github.com/permille/permille/internal/stream/statedb"
)

// task is one partition of a stage, on the node that holds it.
type task struct {
	w         *worker
	out       *outbox // its lane's
	partition int32
	changelog topic
	dir       string
	memory    int64

	db     *statedb.DB
	mark   mark
	offset int64 // the state is that of the changelog before this offset
	stage  stage

	changes changes     // of the transaction in hand
	acted   bool        // it does more than answer questions
	last    *kgo.Record // its last record in the changelog, if it has any
	sweep   *sweep

	uncommitted, unsaved bool
	saving               sync.WaitGroup

	// The worker's own, which a restore does not touch.
	ready, fetching bool
	trimmed         int64
	nudged          time.Time
	meter           meter
}

func (w *worker) newTask(partition int32) *task {
	lane := w.topics.laneOf(partition)
	if w.outboxes[lane] == nil {
		w.outboxes[lane] = newOutbox(w.topics, lane)
	}
	return &task{
		w: w, out: w.outboxes[lane], partition: partition, changelog: w.topics.changelog(w.stage), memory: w.taskMemory,
		dir: filepath.Join(w.options.Dir, w.topics.ID, fmt.Sprint(w.stage, "-", partition)),
	}
}

// removeOtherCaches removes what a node kept for any layout but one.
func removeOtherCaches(dir, layoutID string) error {
	if err := os.MkdirAll(filepath.Join(dir, layoutID), 0o700); err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.Name() != layoutID {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}

// Get, Put, Prefetch and Discard make the task a state.Store that notes each change for the changelog.

func (t *task) Get(key state.Key) []byte  { return t.db.Get(key) }
func (t *task) Prefetch(keys []state.Key) { t.db.Prefetch(keys) }

func (t *task) Put(key state.Key, value []byte) {
	t.changes.put(key, value)
	t.db.Put(key, value)
}

func (t *task) Discard(r state.Range) {
	t.changes.discard(r)
	t.db.Discard(r)
}

// positionNote is the note in a checkpoint that ties it to the changelog.
const positionNote = "position"

type position struct {
	Offset int64 `json:"offset"`
	Mark   mark  `json:"mark"`
}

// openCache opens the last checkpoint.
func (t *task) openCache() (err error) {
	if t.db, err = statedb.Open(vfs.Default, t.dir, t.memory); err != nil {
		return err
	}
	var saved position
	notes, err := t.db.Notes()
	if note := notes[positionNote]; note != nil {
		err = errors.Join(err, json.Unmarshal(note, &saved))
	}
	t.offset, t.mark = saved.Offset, saved.Mark
	return err
}

// emptyCache starts from nothing. A node that cannot even do that must leave its partitions to the others.
func (t *task) emptyCache() error {
	t.unsaved = false
	t.close()
	err := os.RemoveAll(t.dir)
	if err == nil {
		err = t.openCache()
	}
	if err != nil {
		t.w.halt(err)
	}
	return err
}

// restore brings the state up to the changelog's end. That holds every record of any transaction that can
// still commit, since an earlier holder can commit offsets no more, and it wrote its records before them.
func (t *task) restore(ctx context.Context) error {
	starts, ends, err := t.w.extent(ctx, t.changelog)
	if err != nil {
		return err
	}
	start, end, began := starts[t.partition], ends[t.partition], time.Now()
	if t.db == nil {
		err = t.openCache()
	}
	if err != nil || t.offset < start || t.offset > end {
		if err != nil {
			slog.Warn("a partition's cache is damaged, and will be rebuilt", "error", err)
		}
		if err := t.emptyCache(); err != nil {
			return err
		}
		t.offset = start
	}
	var restoredBytes int
	err = t.w.options.readRange(ctx, t.changelog.name, t.partition, t.offset, end, func(record *kgo.Record) error {
		m, err := open(record.Value)
		if restoredBytes += len(m.body); err == nil {
			err = readChanges(m, &t.mark, t.db.Put, t.db.Discard)
		}
		if err != nil {
			return err
		}
		if t.offset, t.unsaved = record.Offset+1, true; t.db.Pressing() {
			t.checkpoint()
		}
		return nil
	})
	if err != nil {
		return err
	}
	if restoredBytes > 0 {
		slog.Info("restored", "stage", t.w.stage, "partition", t.partition, "bytes", restoredBytes, "seconds", time.Since(began).Round(time.Millisecond).Seconds())
	}
	t.offset, t.sweep, t.stage = end, nil, t.newStage()
	_, err = t.w.catalog.await(ctx, func(e *edition) bool { return e.offset >= t.mark.CatalogOffset })
	return err
}

// committed notes that the transaction in hand went through.
func (t *task) committed() {
	if t.uncommitted = false; t.last == nil {
		return
	}
	if t.offset, t.unsaved = t.last.Offset+1, true; t.db.Pressing() {
		t.checkpoint()
	}
	t.tendSweep()
}

// checkpoint saves the state in the background. All of it must be committed.
func (t *task) checkpoint() {
	t.saving.Wait()
	delta, db, note := t.db.Freeze(), t.db, jsonMessage(0, 0, position{t.offset, t.mark}).body
	t.unsaved = false
	t.saving.Go(func() {
		if t.w.Err() != nil { // an earlier checkpoint may be missing
			return
		} else if err := db.Save(delta, map[string][]byte{positionNote: note}); err != nil {
			t.w.halt(err)
		}
	})
}

func (t *task) close() {
	if t.db == nil {
		return
	}
	if t.unsaved && !t.uncommitted {
		t.checkpoint()
	}
	t.saving.Wait()
	damaged := t.db.Err() != nil
	if err := t.db.Close(); err != nil || damaged {
		slog.Warn("a partition's cache is given up", "error", errors.Join(t.db.Err(), err, os.RemoveAll(t.dir)))
	}
	t.db = nil
}
