package statedb

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/permille/permille/internal/disk"
	"github.com/permille/permille/internal/state"
)

// Delta is what changed between two calls of Freeze.
type Delta struct {
	runs     [][]byte
	end      uint64
	discards []state.Range
}

// Freeze sets aside the changes so far, without copying them. Each Delta must be saved, in order.
func (db *DB) Freeze() *Delta {
	delta := &Delta{discards: db.discards}
	delta.runs, delta.end = db.cache.freeze()
	db.discards = nil
	return delta
}

const discardsNote = "discards"

// Save durably stores a delta and the caller's notes: all of them or, after a crash, none.
// It writes them as sorted tables for Pebble to ingest, which is several times cheaper than a batch.
func (db *DB) Save(delta *Delta, notes map[string][]byte) (err error) {
	notes = maps.Clone(notes)
	if notes[discardsNote], err = json.Marshal(delta.discards); err != nil {
		return err
	}
	tables := tableWriter{db: db, buffer: bufio.NewWriterSize(nil, 256<<10)}
	for _, name := range slices.Sorted(maps.Keys(notes)) {
		tables.add(append([]byte{0}, name...), notes[name], false)
	}
	var last [state.RangeBytes]byte
	for e := range sorted(delta.runs) {
		key := e.key()
		// A table of its own for each range keeps new writes from overlapping old periods.
		prefix := [state.RangeBytes]byte(key[:])
		tables.add(key[:], e.value(), prefix[0] != last[0] || prefix != last && tables.size >= 1<<20 || tables.size >= tableBytes)
		last = prefix
	}
	if err := tables.finish(); err != nil {
		return fmt.Errorf("writing the state to %s: %w", db.dir, err)
	}
	if err := db.pebble.Ingest(context.Background(), tables.paths); err != nil {
		return fmt.Errorf("saving the state in %s: %w", db.dir, err)
	}
	db.cache.saved.Store(delta.end)
	return db.finishDiscards()
}

// finishDiscards deletes the ranges that the last checkpoint gave up. It is safe to repeat.
func (db *DB) finishDiscards() error {
	note, closer, err := db.pebble.Get(append([]byte{0}, discardsNote...))
	if errors.Is(err, pebble.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	var ranges []state.Range
	if err := errors.Join(json.Unmarshal(note, &ranges), closer.Close()); err != nil {
		return err
	}
	for _, r := range ranges {
		prefix := r.Prefix()
		end := append(prefix[:], bytes.Repeat([]byte{0xFF}, state.KeyBytes)...)
		if err := db.pebble.DeleteRange(prefix[:], end, pebble.Sync); err != nil {
			return err
		}
	}
	return nil
}

// Tidy merges a table's checkpoints if they make up much of it, as after a bulk load. Any goroutine may call it.
func (db *DB) Tidy(ctx context.Context, table state.Table) error {
	from, to := []byte{byte(table)}, []byte{byte(table) + 1}
	levels, err := db.pebble.SSTables(pebble.WithKeyRangeFilter(from, to))
	if err != nil {
		return err
	}
	var above, all uint64
	for _, files := range levels {
		above = all
		for _, file := range files {
			all += file.Size
		}
	}
	if above < max(all/8, 4*tableBytes) {
		return nil
	}
	return db.pebble.Compact(ctx, from, to, false)
}

func (db *DB) incoming() string { return db.fs.PathJoin(db.dir, "incoming") }

// tableWriter writes sorted keys into a series of tables. Its first error sticks.
type tableWriter struct {
	db     *DB
	paths  []string
	writer *sstable.Writer
	buffer *bufio.Writer
	size   int
	err    error
}

func (t *tableWriter) add(key, value []byte, split bool) {
	if (t.writer == nil || split) && t.finish() == nil {
		t.start()
	}
	if t.err == nil {
		t.size += len(key) + len(value)
		t.err = t.writer.Set(key, value)
	}
}

func (t *tableWriter) start() {
	path := t.db.fs.PathJoin(t.db.incoming(), fmt.Sprintf("%d.sst", len(t.paths)))
	file, err := disk.Create(t.db.fs, path)
	if t.err = err; err == nil {
		t.paths, t.size = append(t.paths, path), 0
		t.buffer.Reset(file)
		t.writer = sstable.NewWriter(tableFile{file, t.buffer}, t.db.options.MakeWriterOptions(0, t.db.pebble.TableFormat()))
	}
}

// finish syncs and closes the open table.
func (t *tableWriter) finish() error {
	if t.writer != nil {
		t.err = errors.Join(t.err, t.writer.Close())
		t.writer = nil
	}
	return t.err
}

// tableFile is an objstorage.Writable. Pebble's own calls the system for each block.
type tableFile struct {
	file   vfs.File
	buffer *bufio.Writer
}

func (f tableFile) Write(data []byte) error {
	_, err := f.buffer.Write(data)
	return err
}

func (f tableFile) Finish() error {
	return errors.Join(f.buffer.Flush(), f.file.Sync(), f.file.Close())
}

func (f tableFile) Abort() { _ = f.file.Close() }
