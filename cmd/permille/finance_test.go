package main

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/folder"
	"github.com/permille/permille/internal/node"
)

// TestTheFinancePageWorks runs its commands on books that were kept in the past, which only a node in this process can do.
func TestTheFinancePageWorks(t *testing.T) {
	then := time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)
	held, err := folder.Hold(filepath.Join(t.TempDir(), "data"))
	if err != nil {
		t.Fatal(err)
	}
	running, err := node.Open(node.Config{Dir: held.Path, Now: func() time.Time { return then }})
	if err != nil {
		t.Fatal(err)
	}
	var clicks []client.Event
	for id, placement := range map[string]string{"a": "home", "b": "home", "c": "search"} {
		clicks = append(clicks, client.Event{ID: id, User: id, Type: "click", Time: then, Campaign: "spring", Channel: "partner", Placement: placement, Query: "boots"})
	}
	_, err = running.Client().Apply(t.Context(), "page.yaml", []byte(blocks(t, "docs/finance.md", "yaml")[0]), false)
	_, unsent := running.Client().SendEvents(t.Context(), clicks)
	if err := errors.Join(err, unsent, running.Close(), held.Release()); err != nil {
		t.Fatal(err)
	}
	commands := strings.ReplaceAll("\n"+strings.Join(blocks(t, "docs/finance.md", "sh"), ""), "\npermille", "\nexec permille")
	runScript(t, "env GORACE=atexit_sleep_ms=0 PERMILLE_DATA="+held.Path+commands+`
stderr 'Refunded 1.60 for 2 charges'
grep '<title>Invoice INV-000001</title>' invoice.html
grep '^2026-03-02,2026-03-02-charge,4000,charge: revenue,,2.40,USD$' journal.csv
exists statement.xlsx
exec permille statement acme 2026-03 --format csv
stdout '^acme,2026-03,charge,,,spring,cash,,-1.92\nacme,2026-03,closing_balance,,,,cash,,98.08$'
exec permille statement bridge acme 2026-03 --format csv
stdout '^report,,,,0.80\nbooked_later,,refund,2026-03-02,1.60\nstatement,,,,2.40$'
exec permille statement charges acme 2026-03 spring --format csv
stdout '^a,click,2026-03-02T12:00:00Z,2026-03-02T12:00:00Z,,boots,,home,,0.80,0.80,0.80$'
exec permille invoice list --month 2026-03 --format csv
stdout '^INV-000001,,2026-03,.*,acme,Acme Shoes Ltd,GB-67890,20%,1.92,0.00,1.92,0.38,2.30$'
exec permille finance sellers 2026-03 --format csv
stdout '^acme,,acme,2.40,0.48,1.92,0.00,1.92$'
exec permille settlements --format csv
stdout '^partner,2026-03,approved,clicks,0.10,3,,0.00,0.30,0.30,,local,$'
exec permille close days
stderr 'is open, and can be closed at'
exec permille closed days --format csv
stdout '^2026-03-02,.*,local,1,127.40,[0-9a-f]{16},$'
exec permille closed months --format csv
stdout '^2026-03,.*,local,1,0,1.92,0.00,1.92,0.38,2.30$'
! exec permille statement acme 2026-03 --output statement.pdf
stderr 'cannot write .pdf'
`, nil)
}
