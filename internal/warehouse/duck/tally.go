package duck

import (
	"context"
	"errors"
	"sync"

	"github.com/duckdb/duckdb-go/v2"

	"github.com/permille/permille/internal/warehouse"
)

// tally counts signed rows by a hash, in 8 bytes each. DuckDB's own groups take 64, and so spill.
// A hash's top bits choose a shard. A slot has the others, and in place of those its count.
type tally struct {
	mu      sync.Mutex
	shards  [1 << countBits]shard
	room    int64 // bytes
	full    bool
	touched uint64 // keeps the compiler from dropping early loads
}

type shard struct {
	slots []uint64
	used  int
}

const (
	countBits = 12
	countMask = 1<<countBits - 1
	uncounted = 64 // what a slot holds for a count of 0. Cancelling rows may be read first
)

func (t *tally) shardOf(hash uint64) *shard { return &t.shards[hash>>(64-countBits)] }

func (s *shard) place(key uint64) int { return int(key>>32) & (len(s.slots) - 1) }

// find returns the slot that has a key, or else the free one that is to have it.
func (s *shard) find(key uint64) *uint64 {
	for at := s.place(key); ; at = (at + 1) & (len(s.slots) - 1) {
		if slot := &s.slots[at]; *slot == 0 || *slot&^countMask == key {
			return slot
		}
	}
}

func (s *shard) grow() (bytes int64) {
	old := s.slots
	s.slots = make([]uint64, max(2*len(old), 4))
	for _, slot := range old {
		if slot != 0 {
			*s.find(slot &^ countMask) = slot
		}
	}
	return 8 * int64(len(s.slots)-len(old))
}

// add counts rows, each a hash whose last bit is 1 if it cancels. It says how each changes the number of hashes with a count above zero.
func (t *tally) add(rows []uint64, changes []int8) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, row := range rows { // in a loop of their own, the loads overlap
		if s := t.shardOf(row); s.slots != nil {
			t.touched += s.slots[s.place(row<<countBits)]
		}
	}
	for i, row := range rows {
		s, key := t.shardOf(row), row&^1<<countBits
		if 5*s.used >= 4*len(s.slots) {
			t.room -= s.grow()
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
		rows, changes := make([]uint64, input.GetSize()), make([]int8, input.GetSize())
		for i := range rows {
			value, err := input.GetValue(0, i)
			if rows[i], _ = value.(uint64); err != nil {
				return err
			}
		}
		err := t.add(rows, changes)
		for row := range chunk.Rows() {
			if err == nil {
				err, changes = row.SetResult(changes[0]), changes[1:]
			}
		}
		return err
	}}
}
