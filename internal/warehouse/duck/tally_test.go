package duck

import (
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/permille/permille/internal/warehouse"
)

func TestATallyCountsWhatStandsInAnyOrder(t *testing.T) {
	random, counts := rand.New(rand.NewPCG(1, 0)), map[uint64]int{}
	rows := make([]uint64, 300_000)
	for i := range rows {
		hash, cancels := uint64(random.IntN(100_000))*0x9E3779B97F4A7C15&^1, uint64(random.IntN(4)/3)
		rows[i] = hash | cancels
		counts[hash] += 1 - 2*int(cancels)
	}
	changes, got, want := make([]int8, len(rows)), 0, 0
	if err := newTally(4<<20).add(rows, changes); err != nil {
		t.Fatal(err)
	}
	for _, change := range changes {
		got += int(change)
	}
	for _, count := range counts {
		want += max(min(count, 1), 0)
	}
	if got != want {
		t.Errorf("%d stand, not %d", got, want)
	}
	for room, rows := range map[int64][]uint64{1 << 19: rows, 4 << 20: make([]uint64, 5000)} {
		if err := newTally(room).add(rows, changes); !errors.Is(err, warehouse.ErrTally) {
			t.Errorf("with %d bytes: %v", room, err)
		}
	}
}
