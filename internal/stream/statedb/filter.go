package statedb

import (
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"

	"github.com/permille/permille/internal/state"
)

// table says whether the filter knows a state.Table's keys on disk, which takes a scan of them.
// A short command never needs that, and nor does a large table in which most keys are found.
type table struct {
	filtered atomic.Bool
	misses   uint64
	scanAt   uint64 // misses
}

const (
	leastMisses = 2000
	// bytesPerMiss can be scanned in about the time of one look for a key that is not there.
	bytesPerMiss = 2 << 10
)

// missed counts a look at the disk that the filter would have saved, and starts a scan once they have cost as much as one.
func (db *DB) missed(number byte) {
	t, keys := &db.tables[number], pebble.IterOptions{LowerBound: []byte{number}, UpperBound: []byte{number + 1}}
	if t.misses++; t.misses == leastMisses {
		size, _ := db.pebble.EstimateDiskUsage(keys.LowerBound, keys.UpperBound) // without it, the scan only comes early
		t.scanAt = max(size/bytesPerMiss, leastMisses)
	}
	if t.misses == t.scanAt {
		db.scans.Go(func() {
			err := db.visit(keys, func(key, _ []byte) bool {
				db.cache.admit((*state.Key)(key))
				return !db.closing.Load()
			})
			t.filtered.Store(err == nil && !db.closing.Load()) // otherwise reads just keep going to disk
		})
	}
}
