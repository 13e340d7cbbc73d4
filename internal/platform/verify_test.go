package platform

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/ledger"
	"github.com/permille/permille/internal/stream/local"
	"github.com/permille/permille/internal/warehouse"
	"github.com/permille/permille/internal/warehouse/duck"
)

func TestVerifyNamesEachKindOfDifference(t *testing.T) {
	strayFact := event.Fact{Event: event.Event{Origin: &event.Origin{}}, Amounts: event.Amounts{Cash: 7}}
	strayFact.Text[event.Campaign] = "desks"
	for want, stray := range map[string]warehouse.Rows{
		"":                                    {},
		"entry 5 is out of balance by 0.0000": {Postings: []ledger.Posting{{Entry: 5, Account: ledger.Bank, Amount: 1}}},
		"oak holds 9.00 cash":                 {Postings: []ledger.Posting{{Advertiser: "oak", Account: ledger.Cash, Amount: 1}, {Account: ledger.Bank, Amount: -1}}},
		"the budgets of desks count 1.00":     {Postings: []ledger.Posting{{Campaign: "desks", Account: ledger.Revenue, Amount: 1}, {Account: ledger.Bank, Amount: -1}}},
		"adds up to 0.000001, 0.00 and 0.00":  {Postings: []ledger.Posting{{Advertiser: "oak", Account: ledger.Credit, Amount: -1}, {Account: ledger.Bank, Amount: 1}}},
		"adds up to 0.00, 0.000001 and 0.00":  {Postings: []ledger.Posting{{Advertiser: "oak", Account: ledger.Debt, Amount: -1}, {Account: ledger.Bank, Amount: 1}}},
		"adds up to 0.00, 0.00 and 0.000001":  {Postings: []ledger.Posting{{Advertiser: "oak", Account: ledger.Held, Amount: 1}, {Account: ledger.Bank, Amount: -1}}},
		"the facts of desks differ":           {Facts: []event.Fact{strayFact}},
	} {
		must := func(_ any, err error) {
			if err != nil {
				t.Fatal(err)
			}
		}
		runtime, err := local.Open(local.Options{FS: vfs.Default, Dir: t.TempDir(), MemoryBytes: 1 << 20, Now: time.Now, CheckpointBytes: 1 << 30})
		must(nil, err)
		tables := duck.New(runtime.Lake(), 256<<20)
		p := New(runtime, tables, nil, "", time.Now)
		must(p.Apply(t.Context(), Caller{}, "", []byte("advertisers: [{id: oak, opening_balance: {cash: 10}, campaigns: [{id: desks, pricing: cpc, bid: 1}]}]"), false))
		must(p.SendEvents(t.Context(), Caller{}, "", `{"id":"c","type":"click","time":"2025-05-03","campaign":"desks"}`))
		must(nil, runtime.Barrier(context.Background())) // the runtime is now idle, so the lake can be written to
		must(nil, runtime.Lake().Write(stray))

		result, err := p.Verify(t.Context())
		must(nil, errors.Join(err, tables.Close(), runtime.Close()))
		if result.OK != (want == "") || want != "" && (len(result.Differences) != 1 || !strings.Contains(result.Differences[0], want)) {
			t.Errorf("want %q, got %+v", want, result)
		}
	}
}
