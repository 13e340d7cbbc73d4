package lake

import (
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/permille/permille/internal/ledger"
	"github.com/permille/permille/internal/warehouse"
)

func TestSmallFilesAreMergedAndRemovedOnlyOnceNobodyHoldsThem(t *testing.T) {
	fs := vfs.NewMem()
	lake, err := Open(fs, "/lake", nil, 0)
	if err != nil {
		t.Fatal(err)
	}
	var early *Snapshot
	for i := range 100 {
		if err := lake.Write(warehouse.Rows{Postings: make([]ledger.Posting, 40)}); err != nil || lake.Seal(1) != nil {
			t.Fatal(err)
		}
		if lake.Settle(); i == 2 {
			early = lake.Snapshot()
		}
	}
	late, rows := lake.Snapshot(), int64(0)
	for _, file := range late.Files {
		rows += file.Rows
	}
	if damage, err := early.Check(t.Context()); damage != nil || err != nil || rows != 4000 || len(late.Files) > 2*mergeWidth {
		t.Fatalf("%d rows in %d files; the early snapshot: %q, %v", rows, len(late.Files), damage, err)
	}
	early.Release()
	if names, _ := fs.List("/lake"); len(names) != len(late.Files) {
		t.Fatalf("%d files are on disk, and %d in use", len(names), len(late.Files))
	}
}
