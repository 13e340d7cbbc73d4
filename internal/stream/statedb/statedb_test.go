package statedb

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/permille/permille/internal/state"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// The store is small enough for its cache to drop chunks and its chains to be long, and saves run beside the writes.
func TestTheStoreAgreesWithAMapThroughSavesAndPowerCuts(t *testing.T) {
	const memory = 64 << 10
	for seed := range map[bool]uint64{false: 3, true: 1}[testing.Short()] {
		random, fs := rand.New(rand.NewPCG(seed, 0)), vfs.NewCrashableMem()
		db, err := Open(fs, "/state", memory)
		check(t, err)
		model, saved, saves, saving := state.Map{}, state.Map{}, 0, make(chan error, 1)
		saving <- nil
		anyKey := func() state.Key {
			return state.NewKey(state.Table(1+random.IntN(2)), 0, fmt.Sprint(random.IntN(3000))).In(uint32(random.IntN(2)))
		}
		for range 30_000 {
			key := anyKey()
			switch dice := random.IntN(20_000); {
			case dice < 10_000:
				var ahead []state.Key
				for len(ahead) < map[int]int{0: 1, 1: 12}[dice%16] {
					ahead = append(ahead, key, anyKey(), anyKey())
				}
				db.Prefetch(ahead)
				if got := db.Get(key); !bytes.Equal(got, model[key]) || (got == nil) != (model[key] == nil) {
					t.Fatalf("seed %d: got %d bytes, want %d", seed, len(got), len(model[key]))
				}
			case dice < 19_985:
				value := bytes.Repeat([]byte{byte(dice)}, []int{1, 8, 8, 40 + dice%40, 2000 + dice%2000}[dice%5])
				db.Put(key, value)
				model.Put(key, value)
			case dice < 19_999:
				check(t, <-saving)
				saves, saved = saves+1, maps.Clone(model)
				delta, notes := db.Freeze(), map[string][]byte{"saves": fmt.Append(nil, saves)}
				go func(db *DB) { saving <- db.Save(delta, notes) }(db)
			default:
				check(t, <-saving)
				fs, model = fs.CrashClone(vfs.CrashCloneCfg{}), maps.Clone(saved)
				check(t, db.Close())
				db, err = Open(fs, "/state", memory)
				check(t, err)
				if notes, err := db.Notes(); saves > 0 && string(notes["saves"]) != fmt.Sprint(saves) {
					t.Fatalf("after %d saves the notes are %q, %v", saves, notes, err)
				}
				saving <- nil
			}
			if len(db.cache.chunks) > 8 {
				t.Fatalf("seed %d: the cache has grown to %d chunks", seed, len(db.cache.chunks))
			}
		}
		check(t, <-saving)
		check(t, errors.Join(db.Err(), db.Close()))
	}
}

func TestADiscardedRangeLeavesTheDisk(t *testing.T) {
	db, err := Open(vfs.NewMem(), "/state", 1<<20)
	check(t, err)
	for period := range uint32(3) {
		db.Put(state.NewKey(state.BulkIDs, 255, "id").In(period), []byte{byte(period)})
	}
	db.Discard(state.Range{Table: state.BulkIDs, Period: 1})
	check(t, db.Save(db.Freeze(), map[string][]byte{}))
	var left []byte
	check(t, db.visit(stateKeys, func(_, value []byte) bool { left = append(left, value...); return true }))
	if check(t, db.Close()); !bytes.Equal(left, []byte{0, 2}) {
		t.Fatalf("the periods left are %v", left)
	}
}
