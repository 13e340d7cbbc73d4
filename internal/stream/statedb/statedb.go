// Package statedb keeps the stages' state: recent writes in memory, and everything in Pebble.
//
// Writes reach Pebble only as checkpoints, each one atomic. Memory follows a setting, not history:
// the cache drops the oldest writes that a checkpoint holds, and a Bloom filter of fixed size spares
// most new keys a look at the disk. The filter only ever saves a lookup; it never decides one.
package statedb

import (
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/permille/permille/internal/disk"
	"github.com/permille/permille/internal/state"
)

// DB is a state.Store. One goroutine owns it; only Save may be called from another.
type DB struct {
	fs      vfs.FS
	dir     string
	options *pebble.Options
	pebble  *pebble.DB
	cache   *cache

	discards []state.Range
	err      error

	reads []read // from disk, kept for their buffers

	tables  [256]table
	closing atomic.Bool
	scans   sync.WaitGroup
}

// tableBytes keeps a table's filter small, since a read loads all of it when it is not in the cache.
const tableBytes = 16 << 20

// Open opens or creates the store in a folder. It will use about memoryBytes.
func Open(fs vfs.FS, dir string, memoryBytes int64) (*DB, error) {
	options := &pebble.Options{
		FS:                 fs,
		Logger:             logger{},
		FormatMajorVersion: pebble.FormatTableFormatV6,
		CacheSize:          memoryBytes / 8,
		// Every checkpoint spans the whole range of digests. Few reads get past the filter,
		// so it is cheaper to let several pile up than to merge each one.
		L0CompactionThreshold: 24,
		L0StopWritesThreshold: 200,
		LBaseMaxBytes:         1 << 30,
	}
	for level := range options.TargetFileSizes {
		options.TargetFileSizes[level] = tableBytes
	}
	options.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	options.Levels[0].Compression = func() *sstable.CompressionProfile { return sstable.NoCompression }
	options.Levels[1].Compression = func() *sstable.CompressionProfile { return sstable.SnappyCompression }
	options.EnsureDefaults()

	db := &DB{fs: fs, dir: dir, options: options}
	if err := errors.Join(disk.MakeDir(fs, dir), fs.RemoveAll(db.incoming()), disk.MakeDir(fs, db.incoming())); err != nil {
		return nil, err
	}
	var err error
	if db.pebble, err = pebble.Open(dir, options); err != nil {
		return nil, fmt.Errorf("opening the state in %s: %w", dir, err)
	}
	empty := true
	err = db.visit(stateKeys, func(_, _ []byte) bool { empty = false; return false })
	if err = errors.Join(err, db.finishDiscards()); err != nil {
		return nil, errors.Join(err, db.pebble.Close())
	}
	for i := range db.tables {
		db.tables[i].filtered.Store(empty)
	}
	db.cache = newCache(memoryBytes/4, memoryBytes/2)
	return db, nil
}

// Warm has the system provide the filter's memory now, which would otherwise stall the first keys. Any goroutine may call it.
func (db *DB) Warm() {
	const bucketsAPage = 256
	for i := 0; i < len(db.cache.buckets); i += bucketsAPage {
		db.cache.buckets[i].filter.Or(0)
	}
}

// Put implements state.Store.
func (db *DB) Put(key state.Key, value []byte) { db.cache.put(&key, value, 0) }

// Discard implements state.Store.
func (db *DB) Discard(r state.Range) { db.discards = append(db.discards, r) }

// Err reports whether a Get has failed. If so, nothing that the stages made of it may be kept.
func (db *DB) Err() error { return db.err }

// Pressing reports whether so much is unsaved that a checkpoint must start for memory to stay bounded.
func (db *DB) Pressing() bool { return db.cache.unfrozenBytes() >= db.cache.limitBytes/3 }

// Keys that start with 0 are notes; no state.Table is 0.
var (
	noteKeys  = pebble.IterOptions{UpperBound: []byte{1}}
	stateKeys = pebble.IterOptions{LowerBound: []byte{1}}
)

func (db *DB) visit(bounds pebble.IterOptions, visit func(key, value []byte) bool) error {
	iterator, err := db.pebble.NewIter(&bounds)
	if err != nil {
		return err
	}
	for valid := iterator.First(); valid && visit(iterator.Key(), iterator.Value()); {
		valid = iterator.Next()
	}
	return iterator.Close()
}

// Scan visits the saved keys in order, from one on, with their latest values, until visit returns false.
func (db *DB) Scan(from state.Key, visit func(state.Key, []byte) bool) error {
	from[0] = max(from[0], 1)
	return db.visit(pebble.IterOptions{LowerBound: from[:]}, func(key, value []byte) bool {
		if latest, _ := db.cache.get((*state.Key)(key)); len(latest) > 0 {
			value = latest
		}
		return visit(state.Key(key), value)
	})
}

// Notes returns the latest of each note that was saved.
func (db *DB) Notes() (map[string][]byte, error) {
	notes := map[string][]byte{}
	return notes, db.EachNote(func(name string, note []byte) error {
		notes[name] = append([]byte(nil), note...)
		return nil
	})
}

// EachNote is Notes without holding them all in memory. read must not keep a note.
func (db *DB) EachNote(read func(name string, note []byte) error) (err error) {
	visitErr := db.visit(noteKeys, func(key, value []byte) bool {
		if name := string(key[1:]); name != discardsNote {
			err = read(name, value)
		}
		return err == nil
	})
	return errors.Join(err, visitErr)
}

// Close drops whatever was not saved.
func (db *DB) Close() error {
	db.closing.Store(true)
	db.scans.Wait()
	return db.pebble.Close()
}

type logger struct{}

func (logger) Infof(string, ...any) {}

func (logger) Errorf(format string, args ...any) {
	slog.Error("state: " + fmt.Sprintf(format, args...))
}

// Fatalf must not return: Pebble would carry on as if a failed commit had succeeded.
func (logger) Fatalf(format string, args ...any) { panic("state: " + fmt.Sprintf(format, args...)) }
