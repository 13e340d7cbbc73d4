package platform

import (
	"bytes"
	"errors"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/ledger"
	"github.com/permille/permille/internal/stream/local"
	"github.com/permille/permille/internal/warehouse"
	"github.com/permille/permille/internal/warehouse/duck"
)

func TestClosingADayAlertsWhenTheLedgerOrTheFactsDiffer(t *testing.T) {
	must := func(_ any, err error) {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
	}
	var logged bytes.Buffer
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&logged, nil)))
	var day atomic.Int64
	now := func() time.Time { return time.Date(2027, 5, 3+int(day.Load()), 12, 0, 0, 0, time.UTC) }
	runtime, err := local.Open(local.Options{FS: vfs.Default, Dir: t.TempDir(), MemoryBytes: 1 << 20, Now: now, CheckpointBytes: 1 << 30})
	must(nil, err)
	tables := duck.New(runtime.Lake(), 256<<20)
	defer func() { must(nil, errors.Join(tables.Close(), runtime.Close())) }()
	p := New(runtime, tables, nil, "", now)
	must(p.Apply(t.Context(), Caller{}, "", []byte("advertisers: [{id: oak, opening_balance: {cash: 10}}]"), false))
	must(nil, runtime.Barrier(t.Context())) // the runtime is now idle, so the lake can be written to

	fact, at := event.Fact{Event: event.Event{Origin: &event.Origin{}}, Amounts: event.Amounts{Cash: 7}}, now().UnixMilli()
	fact.Text[event.Campaign] = "desks"
	must(nil, runtime.Lake().Write(warehouse.Rows{
		Facts: []event.Fact{fact}, Postings: []ledger.Posting{{Time: at, Advertiser: "oak", Account: ledger.Cash, Amount: 1}, {Time: at, Account: ledger.Bank, Amount: -1}},
	}))
	day.Add(1)
	must(nil, p.CloseDueDays(t.Context()))
	days, err := p.ClosedDays(Paging{Limit: 10})
	must(nil, err)
	if len(days.Items) != 1 || len(days.Items[0].Differences) != 2 {
		t.Fatalf("closed %+v", days.Items)
	}
	for _, want := range []string{"alert: closing a day", "day=2027-05-03", "oak holds 10.00 cash", "the facts of desks differ"} {
		if !strings.Contains(logged.String(), want) {
			t.Errorf("the log lacks %q: %s", want, &logged)
		}
	}
}
