// Package state is what a stage remembers: small values under keys of a fixed size.
//
// A key holds a SHA-256 digest of its parts, cut to 128 bits. Nobody can make two of them collide,
// so a lookup is as exact as comparing the parts would be.
package state

import (
	"crypto/sha256"
	"encoding/binary"
	"hash/crc32"
	"unsafe"

	"github.com/permille/permille/internal/wire"
)

// Store is a stage's memory. The runtime commits it together with the stage's input position and
// outputs, and discards all three if a read fails, so a stage handles no errors.
type Store interface {
	// Get returns the value under a key, or nil. The value is good until the next call.
	Get(Key) []byte
	// Put copies a value, of 1 to MaxValueBytes bytes, under a key.
	Put(Key, []byte)
	// Prefetch says that some keys are about to be used. It changes no answer.
	Prefetch([]Key)
	// Discard says that no key in a range will be asked for again.
	Discard(Range)
}

// MaxValueBytes bounds a value. It is several times the longest line that the edge takes.
const MaxValueBytes = 1 << 20

// Table is a kind of key. The numbers are stored: add new ones at the end, and to their stage's Tables.
type Table uint8

// The tables of all the stages.
const (
	BulkIDs Table = iota + 1
	LastingIDs
	ImpressionCounts
	ClickTimes
	ClickedRequests
	Accounts
	Campaigns
	AccountDays
	CampaignDays
	Clicks
	EarlyRefunds
	Answers
	LaterClicks
	UsualClicks
	UnboundTokens
	Commissions
	Histories
	MatesHistories
	StatedCredits
	Links
	Orders
	LooseTouches
	Revisions
	ReplacedCredits
	ReversedCommissions
	Groups
	GroupDays
	Activities
	ActivityDays
	Traces
	Bookings
	Notices
	Noticed
)

// Range is a table's keys of one period. Keeping a period together on disk spares old periods from
// being rewritten, and lets one be dropped whole.
type Range struct {
	Table  Table
	Period uint32
}

// RangeBytes is the length of the prefix that the keys of a Range share.
const RangeBytes = 5

// Prefix is what the range's keys start with.
func (r Range) Prefix() (prefix [RangeBytes]byte) {
	prefix[0] = byte(r.Table)
	binary.BigEndian.PutUint32(prefix[1:], r.Period)
	return prefix
}

// Shard is one of 256 fixed groups of keys. Partitions own whole shards, so state can move between them.
type Shard uint8

// Shards is how many there are.
const Shards = 256

// ShardOf returns the shard of a visitor or a root account.
func ShardOf(owner string) Shard {
	return Shard(crc32.Checksum(unsafe.Slice(unsafe.StringData(owner), len(owner)), castagnoli))
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// KeyBytes is the length of a Key.
const KeyBytes = RangeBytes + 16 + 1

// Key is a range's prefix, a digest and a shard.
type Key [KeyBytes]byte

// NewKey returns the key of some parts in period 0. Each part is hashed after its length,
// so ("a", "b:7") and ("a:b", "7") differ.
func NewKey(table Table, shard Shard, parts ...string) (key Key) {
	joined := make([]byte, 0, 256)
	for _, part := range parts {
		joined = wire.AppendString(joined, part)
	}
	digest := sha256.Sum256(joined)
	key[0] = byte(table)
	copy(key[RangeBytes:], digest[:16])
	key[KeyBytes-1] = byte(shard)
	return key
}

// IsZero reports whether k is the zero Key, which is in no table.
func (k Key) IsZero() bool { return k[0] == 0 }

// Shard returns the key's shard.
func (k Key) Shard() Shard { return Shard(k[KeyBytes-1]) }

// In returns the same key in another period.
func (k Key) In(period uint32) Key {
	binary.BigEndian.PutUint32(k[1:], period)
	return k
}

// Item returns one of 256 keys in another table that belong to this one. They lie together on disk, and apart in a hash table.
func (k Key) Item(table Table, index int) Key {
	k[0] = byte(table)
	k[RangeBytes+7] ^= byte(index)
	return k
}

// Map is a Store in memory.
type Map map[Key][]byte

// Get implements Store.
func (m Map) Get(key Key) []byte { return m[key] }

// Put implements Store.
func (m Map) Put(key Key, value []byte) { m[key] = append([]byte(nil), value...) }

// Prefetch implements Store.
func (m Map) Prefetch([]Key) {}

// Discard implements Store.
func (m Map) Discard(r Range) {
	for key := range m {
		if [RangeBytes]byte(key[:]) == r.Prefix() {
			delete(m, key)
		}
	}
}
