// Package lake keeps the warehouse's tables as Parquet files in a folder.
//
// Which files make up the tables is not stored here: the runtime saves that list in its checkpoint,
// with the log position that it stands for, and hands it to Open. Any other file is a leftover.
package lake

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/permille/permille/internal/disk"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/ledger"
	"github.com/permille/permille/internal/warehouse"
)

// File is a finished, synced Parquet file.
type File struct {
	Table  string `json:"table"`
	Number int64  `json:"number"`
	Rows   int64  `json:"rows"`
	Bytes  int64  `json:"bytes"`
	Text   int64  `json:"text"` // the bytes of its texts, before compression
	CRC    uint32 `json:"crc"`
	Rolled bool   `json:"rolled,omitempty"` // its facts are in the rollups
}

const suffix = ".parquet"

// Lake is safe for one goroutine that calls Write and Seal, and any number that take snapshots.
type Lake struct {
	fs         vfs.FS
	dir        string
	lastNumber atomic.Int64

	facts   *tableWriter[event.Fact]
	journal *tableWriter[ledger.Posting]
	rejects *tableWriter[event.Reject]
	changes *tableWriter[warehouse.Change]
	tables  []anyWriter       // all of the above
	formats map[string]format // by table

	mu      sync.Mutex
	live    []File
	holders map[int64]int  // by a file's number: the live list and snapshots. It is removed when the last lets go
	busy    map[int64]bool // the files that are being merged or rolled up
	asOf    int64
	merging bool
	merges  sync.WaitGroup
}

// Open takes over a folder whose tables are the given files, last added to at asOf, and removes any others.
func Open(fs vfs.FS, dir string, files []File, asOf int64) (*Lake, error) {
	l := &Lake{fs: fs, dir: dir, live: slices.Clone(files), holders: map[int64]int{}, busy: map[int64]bool{}, asOf: asOf, formats: map[string]format{}}
	l.facts, l.journal = newWriter(l, warehouse.Facts), newWriter(l, warehouse.Journal)
	l.rejects, l.changes = newWriter(l, warehouse.Rejects), newWriter(l, warehouse.Changes)
	if err := disk.MakeDir(fs, dir); err != nil {
		return nil, err
	}
	listed := map[string]bool{}
	for _, file := range files {
		if info, err := fs.Stat(l.Path(file)); err != nil {
			return nil, fmt.Errorf("the warehouse is damaged: %w", err)
		} else if info.Size() != file.Bytes {
			return nil, fmt.Errorf("%s is damaged: it has %d bytes, not %d", l.Path(file), info.Size(), file.Bytes)
		}
		listed[l.Path(file)], l.holders[file.Number] = true, 1
		l.lastNumber.Store(max(l.lastNumber.Load(), file.Number))
	}
	names, err := fs.List(dir)
	for _, name := range names {
		if path := fs.PathJoin(dir, name); strings.HasSuffix(name, suffix) && !listed[path] {
			err = errors.Join(err, fs.Remove(path))
		}
	}
	return l, err
}

// Dir is the lake's folder.
func (l *Lake) Dir() string { return l.dir }

// Path is where a file lies.
func (l *Lake) Path(file File) string {
	return l.fs.PathJoin(l.dir, fmt.Sprintf("%s-%08d%s", file.Table, file.Number, suffix))
}

// Write adds rows to the open files. Snapshots see them after Seal.
func (l *Lake) Write(rows warehouse.Rows) error {
	return errors.Join(l.facts.write(rows.Facts), l.facts.write(rows.Corrections), l.journal.write(rows.Postings),
		l.rejects.write(rows.Rejects), l.changes.write(rows.Changes))
}

// Seal finishes the open files and adds them to the tables, all at once.
func (l *Lake) Seal(now int64) error {
	var sealed []File
	for _, table := range l.tables {
		files, err := table.finish()
		if err != nil {
			return err
		}
		sealed = append(sealed, files...)
	}
	if len(sealed) == 0 {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.asOf = now
	l.replace(nil, sealed)
	if !l.merging && l.mergeable() != nil {
		l.merging = true
		l.merges.Go(l.mergeAll)
	}
	return nil
}

// replace changes the live list. The caller holds mu.
func (l *Lake) replace(old, added []File) {
	l.live = append(slices.DeleteFunc(l.live, func(file File) bool { return slices.Contains(old, file) }), added...)
	for _, file := range added {
		l.holders[file.Number]++
	}
	l.release(old)
}

func (l *Lake) release(files []File) {
	for _, file := range files {
		if l.holders[file.Number]--; l.holders[file.Number] == 0 {
			delete(l.holders, file.Number)
			_ = l.fs.Remove(l.Path(file)) // if this fails, the next Open removes it
		}
	}
}

func (l *Lake) setBusy(files []File, busy bool) {
	for _, file := range files {
		if l.busy[file.Number] = busy; !busy {
			delete(l.busy, file.Number)
		}
	}
}

// Settle waits for merges to end. The caller must not Seal meanwhile.
func (l *Lake) Settle() { l.merges.Wait() }

// Close gives up the open files.
func (l *Lake) Close() {
	l.Settle()
	for _, table := range l.tables {
		table.abandon()
	}
}
