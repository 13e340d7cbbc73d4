package duck

import (
	"context"
	"errors"
	"math/bits"
	"reflect"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/duckdb/duckdb-go/v2"

	"github.com/permille/permille/internal/hugepage"
	"github.com/permille/permille/internal/warehouse"
)

// tally counts signed rows by a hash, in 8 bytes each. DuckDB's own groups take 64, and so spill.
// A hash's top bits choose a stripe and a shard of it. A slot has the others, and in place of those its count.
type tally struct {
	stripes [1 << stripeBits]stripe
	full    atomic.Bool
}

// stripe is the shards that one thread at a time may use.
type stripe struct {
	mu       sync.Mutex
	shards   [1 << (countBits - stripeBits)]shard
	maxSlots int      // in a shard
	slab     []uint64 // slots that no shard has yet
	touched  uint64   // keeps the compiler from dropping early loads
}

type shard struct {
	slots []uint64
	used  int
}

const (
	stripeBits = 4 // so a vector has few enough rows in each for the CPU to remember their pages
	countBits  = 12
	countMask  = 1<<countBits - 1
	uncounted  = 64 // what a slot holds for a count of 0. Cancelling rows may be read first
	lineSlots  = 8
)

func newTally(bytes int64) *tally {
	t := &tally{}
	for i := range t.stripes {
		t.stripes[i].maxSlots = max(1<<bits.Len64(uint64(bytes/8>>countBits))/2, lineSlots)
	}
	return t
}

func (s *stripe) shardOf(hash uint64) *shard {
	return &s.shards[hash<<stripeBits>>(64-countBits+stripeBits)]
}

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

// grow enlarges a shard, if it may. The shards grow at about the same time, so many can share huge pages.
func (s *stripe) grow(small *shard) bool {
	old, size := small.slots, min(max(4*len(small.slots), lineSlots), s.maxSlots)
	if size == len(old) {
		return false
	} else if len(s.slab) < size {
		s.slab = hugepage.Make[uint64](len(s.shards)*size, len(s.shards)*size)
	}
	small.slots, s.slab = s.slab[:size], s.slab[size:]
	for _, slot := range old {
		if slot != 0 {
			*small.find(slot &^ countMask) = slot
		}
	}
	return true
}

// add counts rows, each a hash whose last bit is 1 if it cancels. It says how each changes the number of hashes with a count above zero.
func (t *tally) add(rows []uint64, changes []int8) error {
	var starts [len(t.stripes) + 1]int
	for _, row := range rows {
		starts[row>>(64-stripeBits)+1]++
	}
	for i := range t.stripes {
		starts[i+1] += starts[i]
	}
	next, order := starts, make([]int32, len(rows))
	for i, row := range rows {
		at := &next[row>>(64-stripeBits)]
		order[*at] = int32(i)
		*at++
	}
	for i := range t.stripes {
		if !t.stripes[i].add(order[starts[i]:starts[i+1]], rows, changes) {
			t.full.Store(true)
			return warehouse.ErrTally
		}
	}
	return nil
}

// add counts the rows at some indexes, and reports whether they fit.
func (s *stripe) add(indexes []int32, rows []uint64, changes []int8) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	var touched uint64
	for _, i := range indexes { // in a loop of their own, the loads overlap
		if in := s.shardOf(rows[i]); in.slots != nil {
			touched += in.slots[in.place(rows[i]<<countBits)]
		}
	}
	s.touched = touched
	for _, i := range indexes {
		in, key := s.shardOf(rows[i]), rows[i]&^1<<countBits
		if 4*in.used >= 3*len(in.slots) && !s.grow(in) {
			return false
		}
		slot := in.find(key)
		if *slot == 0 {
			*slot, in.used = key|uncounted, in.used+1
		}
		before := *slot & countMask
		if before == 1 || before == countMask {
			return false
		}
		after := before + 1 - 2*(rows[i]&1)
		*slot, changes[i] = key|after, 0
		if min(before, after) == uncounted {
			changes[i] = int8(after - before)
		}
	}
	return true
}

type tallyKey struct{}

// EachWithTally implements warehouse.Tallier. One query at a time has a tally, which bounds their memory.
func (v *view) EachWithTally(ctx context.Context, query string, args, targets []any, visit func() error) error {
	if !v.warehouse.tallying.TryLock() {
		return warehouse.ErrTally
	}
	defer v.warehouse.tallying.Unlock()
	t := newTally(v.warehouse.memoryBytes)
	err := v.Each(context.WithValue(ctx, tallyKey{}, t), query, args, targets, visit)
	if t.full.Load() {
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
