package duck

import (
	"context"
	"errors"
	"reflect"
	"sync"
	"unsafe"

	"github.com/duckdb/duckdb-go/v2"

	"github.com/permille/permille/internal/hugepage"
	"github.com/permille/permille/internal/warehouse"
)

// tally counts signed rows by a hash, in 8 bytes each. DuckDB's own groups take 64, and so spill.
// A hash's top bits choose a shard. A slot has the others, and in place of those its count.
type tally struct {
	mu      sync.Mutex
	shards  [1 << countBits]shard
	slab    []uint64 // slots that no shard has yet
	room    int64    // bytes
	full    bool
	touched uint64 // keeps the compiler from dropping early loads
}

type shard struct {
	slots []uint64
	used  int
}

const (
	lineSlots = 8
	countBits = 12
	countMask = 1<<countBits - 1
	uncounted = 64 // what a slot holds for a count of 0. Cancelling rows may be read first
)

func (t *tally) shardOf(hash uint64) *shard { return &t.shards[hash>>(64-countBits)] }

// place is where the search for a key starts. It seldom has to leave that line of the CPU's cache.
func (s *shard) place(key uint64) int { return int(key>>32) & (len(s.slots) - lineSlots) }

// find returns the slot that has a key, or else the free one that is to have it.
func (s *shard) find(key uint64) *uint64 {
	for at := s.place(key); ; at = (at + 1) & (len(s.slots) - 1) {
		if slot := &s.slots[at]; *slot == 0 || *slot&^countMask == key {
			return slot
		}
	}
}

// grow doubles a shard. The shards grow at about the same time, so many can share huge pages.
func (t *tally) grow(s *shard) {
	old, size := s.slots, max(2*len(s.slots), lineSlots)
	if len(t.slab) < size {
		t.slab = hugepage.Make[uint64](256*size, 256*size)
	}
	s.slots, t.slab, t.room = t.slab[:size], t.slab[size:], t.room-8*int64(size-len(old))
	for _, slot := range old {
		if slot != 0 {
			*s.find(slot &^ countMask) = slot
		}
	}
}

// add counts rows, each a hash whose last bit is 1 if it cancels. It says how each changes the number of hashes with a count above zero.
func (t *tally) add(rows []uint64, changes []int8) (err error) {
	const together = 128 // few enough for the CPU to remember their pages
	t.mu.Lock()
	defer t.mu.Unlock()
	for start := 0; start < len(rows) && err == nil; start += together {
		err = t.addFew(rows[start:min(start+together, len(rows))], changes[start:])
	}
	return err
}

func (t *tally) addFew(rows []uint64, changes []int8) error {
	var touched uint64
	for _, row := range rows { // in a loop of their own, the loads overlap
		if s := t.shardOf(row); s.slots != nil {
			touched += s.slots[s.place(row<<countBits)]
		}
	}
	t.touched = touched
	for i, row := range rows {
		s, key := t.shardOf(row), row&^1<<countBits
		if 5*s.used >= 4*len(s.slots) {
			t.grow(s)
		}
		slot := s.find(key)
		if *slot == 0 {
			*slot, s.used = key|uncounted, s.used+1
		}
		before := *slot & countMask
		if t.full = t.full || t.room < 0 || before == 1 || before == countMask; t.full {
			return warehouse.ErrTally
		}
		after := before + 1 - 2*(row&1)
		*slot, changes[i] = key|after, 0
		if min(before, after) == uncounted {
			changes[i] = int8(after - before)
		}
	}
	return nil
}

type tallyKey struct{}

// EachWithTally implements warehouse.Tallier. One query at a time has a tally, which bounds their memory.
func (v *view) EachWithTally(ctx context.Context, query string, args, targets []any, visit func() error) error {
	if !v.warehouse.tallying.TryLock() {
		return warehouse.ErrTally
	}
	defer v.warehouse.tallying.Unlock()
	t := &tally{room: v.warehouse.memoryBytes}
	err := v.Each(context.WithValue(ctx, tallyKey{}, t), query, args, targets, visit)
	if t.full {
		return warehouse.ErrTally
	}
	return err
}

// tallyFunction is the SQL function of a tally.
type tallyFunction struct{}

func (*tallyFunction) Config() duckdb.ScalarFuncConfig {
	row, _ := duckdb.NewTypeInfo(duckdb.TYPE_UBIGINT) // it fails only for a type with parts
	change, _ := duckdb.NewTypeInfo(duckdb.TYPE_TINYINT)
	return duckdb.ScalarFuncConfig{InputTypeInfos: []duckdb.TypeInfo{row}, ResultTypeInfo: change, Volatile: true, SpecialNullHandling: true}
}

func (*tallyFunction) Executor() duckdb.ScalarFuncExecutor {
	// Without a binder, each of DuckDB's threads would store the query's context at once.
	bind := func(ctx context.Context, _ []duckdb.ScalarUDFArg) (context.Context, error) { return ctx, nil }
	return duckdb.ScalarFuncExecutor{ScalarBinder: bind, ChunkContextExecutor: func(ctx context.Context, chunk *duckdb.ChunkIteratorState) error {
		t, given := ctx.Value(tallyKey{}).(*tally)
		if !given {
			return errors.New("the query has no tally")
		}
		input := chunk.GetInputChunk()
		rows, err := input.GetVector(0)
		if err != nil {
			return err
		}
		return t.add(valuesOf[uint64](rows, input.GetSize()), valuesOf[int8](chunk.GetResultVector(), input.GetSize()))
	}}
}

// valuesOf returns the memory of a flat vector with no nulls. The driver offers numbers only boxed, one at a time, which takes longer than the tally.
func valuesOf[T uint64 | int8](vector duckdb.Vector, count int) []T {
	return unsafe.Slice((*T)(reflect.ValueOf(vector).FieldByName("v").Elem().FieldByName("dataPtr").UnsafePointer()), count)
}
