package statedb

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"

	"github.com/permille/permille/internal/state"
)

// Get implements state.Store.
func (db *DB) Get(key state.Key) []byte {
	value, known := db.recall(&key)
	if !known {
		db.want(&key, 0)
		db.fetch(db.reads[:1])
		value, _ = db.cache.get(&key)
	}
	if len(value) == 0 {
		return nil
	}
	return value
}

// recall returns a key's value, if memory alone can tell it.
func (db *DB) recall(key *state.Key) (value []byte, known bool) {
	complete := db.tables[key[0]].filtered.Load() // first: the scan may add this key and finish at any moment
	value, maybe := db.cache.get(key)
	return value, value != nil || !maybe && complete
}

// Prefetch implements state.Store.
func (db *DB) Prefetch(keys []state.Key) {
	db.cache.prefetch(keys)
	count := 0
	for i := range keys {
		if _, known := db.recall(&keys[i]); !known {
			db.want(&keys[i], count)
			count++
		}
	}
	if count > 0 {
		db.fetch(db.reads[:count])
	}
}

// read is one look at the disk.
type read struct {
	key   state.Key
	value []byte
	err   error
}

func (db *DB) want(key *state.Key, index int) {
	if index == len(db.reads) {
		db.reads = append(db.reads, read{})
	}
	db.reads[index].key = *key
}

// maxReaders wait for the disk side by side, since it takes little longer for many reads than for one.
const maxReaders = 16

// fetch does some reads, and puts what they find in the cache.
func (db *DB) fetch(reads []read) {
	var taken atomic.Int64
	var left sync.WaitGroup // of reads and not of readers, since one may not start before all are done
	left.Add(len(reads))
	work := func() {
		for i := taken.Add(1); i <= int64(len(reads)); i = taken.Add(1) {
			reads[i-1].from(db.pebble)
			left.Done()
		}
	}
	for range min(len(reads)/2, maxReaders) - 1 {
		go work()
	}
	work()
	left.Wait()

	for i := range reads {
		r := &reads[i]
		if r.err != nil {
			db.err = fmt.Errorf("reading the state in %s: %w", db.dir, r.err)
			continue
		}
		if db.cache.put(&r.key, r.value, clean); len(r.value) == 0 && !db.tables[r.key[0]].filtered.Load() {
			db.missed(r.key[0])
		} else if cap(r.value) > 4<<10 { // hundreds of the largest would be much memory to keep
			r.value = nil
		}
	}
}

func (r *read) from(disk *pebble.DB) {
	value, closer, err := disk.Get(r.key[:])
	if r.value, r.err = append(r.value[:0], value...), err; err == nil {
		r.err = closer.Close()
	} else if errors.Is(err, pebble.ErrNotFound) {
		r.err = nil
	}
}
