package clickhouse

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"net/http/httptest"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/ledger"
	"github.com/permille/permille/internal/testcluster"
	"github.com/permille/permille/internal/warehouse"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T) (*Warehouse, *testcluster.Namespace) {
	t.Helper()
	t.Parallel()
	namespace := testcluster.For(t)
	address, err := ParseAddress(namespace.ClickHouse)
	check(t, err)
	return New(address, namespace.Name, "one"), namespace
}

// lane returns parcels that each hold ten clicks at 0.20 and, if its index is even, a posting.
// They lie at every third offset, and a day apart.
func lane(count int) (parcels []warehouse.Parcel) {
	for i := range int64(count) {
		rows := warehouse.Rows{Facts: make([]event.Fact, 10)}
		for f := range rows.Facts {
			rows.Facts[f] = event.Fact{Event: event.Event{Type: event.Click, Origin: &event.Origin{}}, Seq: 10*i + int64(f), Amounts: event.Amounts{Cash: 200_000}}
		}
		if i%2 == 0 {
			rows.Postings = []ledger.Posting{{Seq: i}}
		}
		blocks := warehouse.NewBlocks()
		blocks.Add(rows)
		parcels = append(parcels, warehouse.Parcel{Offset: 3 * i, Time: i * 86_400_000, Blocks: blocks})
	}
	return parcels
}

// holds checks how many clicks a view has, how many different ones, their spend, and how many postings.
func holds(t *testing.T, view warehouse.View, want string) {
	t.Helper()
	var clicks, different, postings int64
	var spend *big.Int
	check(t, view.Each(t.Context(), "SELECT count(*), count(DISTINCT seq), sum(cash), (SELECT count(*) FROM journal) FROM facts",
		nil, []any{&clicks, &different, &spend, &postings}, func() error { return nil }))
	if got := fmt.Sprint(clicks, different, spend, postings); got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
}

func TestWritersThatRaceAndCutTheirRunsDifferentlyStoreEachRowOnce(t *testing.T) {
	w, _ := open(t)
	parcels := lane(100)
	check(t, w.Load(t.Context(), 0, parcels[:60])) // and it dies before saving its position
	var writers errgroup.Group
	for seed := range uint64(3) {
		writers.Go(func() (err error) {
			random := rand.New(rand.NewPCG(seed, 0))
			for rest := parcels; len(rest) > 0 && err == nil; {
				count := min(1+random.IntN(25), len(rest))
				err, rest = w.Load(t.Context(), 0, rest[:count]), rest[count:]
			}
			return err
		})
	}
	check(t, writers.Wait())
	holds(t, w.ViewBefore(nil), "1000 1000 200000000 50")
	holds(t, w.ViewBefore([]int64{30}), "100 100 20000000 5")
	if damage, err := w.ViewBefore(nil).Check(t.Context()); damage != nil || err != nil {
		t.Fatal(damage, err)
	}
}

func TestAWriterThatStalledAfterReadingItsPositionAddsNothing(t *testing.T) {
	w, _ := open(t)
	parcels := lane(4)
	check(t, w.Load(t.Context(), 0, parcels[:3]))
	_, now, err := w.position(t.Context(), "facts", 0, 0)
	check(t, err)
	stalled := []piece{{Block: parcels[0].Blocks[0]}, {offset: 3, Block: parcels[1].Blocks[0]}}
	check(t, w.insert(t.Context(), tables[0], 0, stalled, "0/0/0", now+leaseSeconds))
	if err := w.insert(t.Context(), tables[0], 0, stalled, "forgotten", now-1); err == nil || !strings.Contains(err.Error(), "VIOLATED_CONSTRAINT") {
		t.Fatalf("after its lease: %v", err)
	}
	holds(t, w.ViewBefore(nil), "30 30 6000000 2")
}

func TestRowsThatWereLostWhileTheirTokenWasKeptAreLoadedAgain(t *testing.T) {
	w, namespace := open(t)
	check(t, w.Load(t.Context(), 0, lane(2)))
	check(t, namespace.Exec(t.Context(), "ALTER TABLE "+w.path("facts")+" DELETE WHERE seq >= 0 SETTINGS mutations_sync = 1"))
	holds(t, w.ViewBefore(nil), "0 0 0 1")
	check(t, w.Load(t.Context(), 0, lane(3)))
	holds(t, w.ViewBefore(nil), "30 30 6000000 2")
}

func TestAnUpgradeAddsColumnsAndReadsTheOlderBuildsParcels(t *testing.T) {
	w, namespace := open(t)
	check(t, w.prepare(t.Context()))
	check(t, namespace.Exec(t.Context(), "ALTER TABLE "+w.path("facts")+" DROP COLUMN geo, DROP COLUMN public"))
	upgraded, parcels := New(&w.address, w.database, w.owner), lane(2)
	older := &parcels[0].Blocks[0]
	older.Columns = older.Columns[1 : len(older.Columns)-1]
	check(t, upgraded.Load(t.Context(), 0, parcels))
	holds(t, upgraded.ViewBefore(nil), "20 20 4000000 1")

	newer := lane(3)[2:]
	newer[0].Blocks[0].Columns[0].Name = "colour"
	if err := upgraded.Load(t.Context(), 0, newer); err == nil || !strings.Contains(err.Error(), "upgrade this node") {
		t.Fatalf("a newer build's column: %v", err)
	}
	if err := New(&w.address, w.database, "another").Load(t.Context(), 0, parcels); err == nil || !strings.Contains(err.Error(), "not made by this cluster") {
		t.Fatalf("another cluster: %v", err)
	}
}

func TestEveryByteOfATextComesBack(t *testing.T) {
	w, _ := open(t)
	sent := `\N ? // sum( '"`
	for c := range 256 {
		sent += string([]byte{byte(c)})
	}
	var got, quoted string
	var number int64
	check(t, w.ViewBefore(nil).Each(t.Context(), "SELECT ?, '? // sum(', 0 - ? // 2", []any{sent, -7}, []any{&got, &quoted, &number}, func() error { return nil }))
	if got != sent || quoted != "? // sum(" || number != 3 {
		t.Fatalf("got %q, %q and %d", got, quoted, number)
	}
}

func TestAServerThatIsDownIsUnavailableAndItsPasswordStaysSecret(t *testing.T) {
	server := httptest.NewServer(nil)
	server.Close()
	address, err := ParseAddress(strings.Replace(server.URL, "//", "//ann:secret@", 1) + "/?password=secret")
	check(t, err)
	if err := New(address, "d", "one").Load(t.Context(), 0, nil); fault.CodeOf(err) != fault.Unavailable || strings.Contains(err.Error(), "secret") {
		t.Fatal(err)
	}
}
