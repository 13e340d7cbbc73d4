package statedb

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"sync/atomic"

	"github.com/permille/permille/internal/hugepage"
	"github.com/permille/permille/internal/state"
)

// cache holds the latest writes and reads from disk, in the order they were made, in chunks that the collector need not scan.
//
// An entry is the address of the entry before it in its hash chain (8 bytes), the length of its value (4),
// its key and its value. Addresses only grow, so a chain ends where it points into a dropped chunk,
// and dropping one costs nothing. Entries before the frozen address belong to a checkpoint and keep
// their keys and values; later ones are updated in place.
type cache struct {
	buckets    []bucket
	chunks     [][]byte
	oldest     uint64 // the address of chunks[0]
	frozen     uint64
	saved      atomic.Uint64 // entries before this address are on disk
	limitBytes int64
	touched    byte // keeps the compiler from dropping prefetch's loads
}

// bucket puts a chain's head and its part of the Bloom filter in one cache line.
type bucket struct {
	head   uint64
	filter atomic.Uint64
}

const (
	chunkShift  = 21
	chunkBytes  = 1 << chunkShift
	keyOffset   = 12
	valueOffset = keyOffset + state.KeyBytes
)

type entry []byte

func (e entry) previous() uint64 { return binary.LittleEndian.Uint64(e) }
func (e entry) key() *state.Key  { return (*state.Key)(e[keyOffset:]) }
func (e entry) length() uint32   { return binary.LittleEndian.Uint32(e[8:]) }
func (e entry) value() []byte    { return e[valueOffset:][: e.length()&^flags : e.length()&^flags] }
func (e entry) size() int        { return valueOffset + room(e.length()) }

// The top bits of an entry's length are flags.
const (
	roomy = 1 << 31 // the value has grown and has room to double, so that a growing list is not copied at every step
	clean = 1 << 30 // the value was read from disk, so no checkpoint needs it. An empty one says that the disk has none
	flags = roomy | clean
)

func room(length uint32) int {
	if length&roomy == 0 {
		return int(length &^ flags)
	}
	return 1 << bits.Len32(length&^flags-1)
}

// superseded entries have no table.
func (e entry) superseded() bool { return e[keyOffset] == 0 }

func newCache(bucketBytes, limitBytes int64) *cache {
	count := max(int(bucketBytes/16), 1)
	c := &cache{buckets: hugepage.Make[bucket](count, count), oldest: chunkBytes, frozen: chunkBytes, limitBytes: limitBytes}
	c.chunks = [][]byte{make([]byte, 0, chunkBytes)}
	return c
}

// locate returns a key's bucket and the bits that it sets in the bucket's filter.
func (c *cache) locate(key *state.Key) (*bucket, uint64) {
	period := uint64(binary.BigEndian.Uint32(key[1:]))<<8 | uint64(key[0])
	stir := period * 0x9E3779B97F4A7C15
	index, _ := bits.Mul64(binary.LittleEndian.Uint64(key[state.RangeBytes:])^stir, uint64(len(c.buckets)))
	h := binary.LittleEndian.Uint64(key[state.RangeBytes+8:]) ^ stir
	return &c.buckets[index], 1<<(h&63) | 1<<(h>>6&63) | 1<<(h>>12&63) | 1<<(h>>18&63) | 1<<(h>>24&63)
}

func (c *cache) at(address uint64) entry {
	return c.chunks[(address-c.oldest)>>chunkShift][address&(chunkBytes-1):]
}

func (c *cache) tail() uint64 {
	last := len(c.chunks) - 1
	return c.oldest + uint64(last)<<chunkShift + uint64(len(c.chunks[last]))
}

func (c *cache) unfrozenBytes() int64 { return int64(c.tail() - c.frozen) }

// find returns a key's entry and its address, and the entry that points to it, if any.
func (c *cache) find(b *bucket, key *state.Key) (found entry, address uint64, later entry) {
	for address = b.head; address >= c.oldest; address, later = found.previous(), found {
		if found = c.at(address); *found.key() == *key {
			return found, address, later
		}
	}
	return nil, 0, nil
}

// get returns a key's value if it is here, and whether the filter may have seen the key.
func (c *cache) get(key *state.Key) (value []byte, maybe bool) {
	b, mask := c.locate(key)
	if b.filter.Load()&mask != mask {
		return nil, false
	}
	if found, _, _ := c.find(b, key); found != nil {
		return found.value(), true
	}
	return nil, true
}

// prefetch loads the buckets and newest entries of some keys into the CPU's cache. In tight loops
// the loads overlap, where one lookup at a time would wait for each.
func (c *cache) prefetch(keys []state.Key) {
	var buckets [64]*bucket
	var masks [len(buckets)]uint64
	var heads [len(buckets)]uint64
	for part := range slices.Chunk(keys, len(buckets)) {
		for i := range part {
			buckets[i], masks[i] = c.locate(&part[i])
		}
		for i := range part {
			masks[i], heads[i] = masks[i]&^buckets[i].filter.Load(), buckets[i].head
		}
		known := 0
		for i := range part {
			if heads[known] = heads[i]; masks[i] == 0 && heads[i] >= c.oldest {
				known++
			}
		}
		for _, head := range heads[:known] {
			e := c.at(head)
			c.touched += e[0] + e[valueOffset-1]
		}
	}
}

// admit adds a key to the filter. Any goroutine may call it.
func (c *cache) admit(key *state.Key) {
	b, mask := c.locate(key)
	b.filter.Or(mask)
}

func (c *cache) put(key *state.Key, value []byte, flag uint32) {
	length := uint32(len(value)) | flag
	b, mask := c.locate(key)
	if b.filter.Load()&mask != mask {
		b.filter.Or(mask)
	} else if old, address, later := c.find(b, key); old != nil {
		if had := len(old.value()); had > 0 && len(value) > max(had, 32) {
			length |= roomy
		}
		if address >= c.frozen && room(length) == room(old.length()) {
			binary.LittleEndian.PutUint32(old[8:], length)
			copy(old.value(), value)
			return
		}
		if address >= c.frozen {
			old[keyOffset] = 0
		}
		if later == nil {
			b.head = old.previous()
		} else {
			binary.LittleEndian.PutUint64(later, old.previous())
		}
	}

	size := valueOffset + room(length)
	if len(c.chunks[len(c.chunks)-1])+size > chunkBytes {
		c.grow()
	}
	address, chunk := c.tail(), &c.chunks[len(c.chunks)-1]
	*chunk = (*chunk)[:len(*chunk)+size]
	added := c.at(address)
	binary.LittleEndian.PutUint64(added, b.head)
	binary.LittleEndian.PutUint32(added[8:], length)
	*added.key() = *key
	copy(added[valueOffset:], value)
	b.head = address
}

// grow adds a chunk. At the limit it reuses the oldest, if that is saved.
func (c *cache) grow() {
	if int64(len(c.chunks))*chunkBytes >= c.limitBytes && c.oldest+chunkBytes <= c.saved.Load() {
		c.chunks = append(c.chunks[1:], c.chunks[0][:0])
		c.oldest += chunkBytes
		return
	}
	c.chunks = append(c.chunks, hugepage.Make[byte](0, chunkBytes))
}

// freeze returns the runs of entries written since the last call, and the address after them.
func (c *cache) freeze() (runs [][]byte, end uint64) {
	if end = c.tail(); end > c.frozen {
		runs = append(runs, c.at(c.frozen))
		runs = append(runs, c.chunks[(c.frozen-c.oldest)>>chunkShift+1:]...)
	}
	c.frozen = end
	return runs, end
}
