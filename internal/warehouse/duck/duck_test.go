package duck

import (
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/warehouse/lake"
)

func TestAQueryThatRunsOutOfMemoryIsRunAloneAndThenRefused(t *testing.T) {
	files, err := lake.Open(vfs.Default, t.TempDir(), nil, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer files.Close()
	w := New(files, 32<<20)
	defer w.Close()
	view := w.View()
	defer view.Close()
	var length int64
	list := func(size string) error { // a list cannot spill
		return view.Each(t.Context(), "SELECT len(list(range)) FROM range("+size+")", nil, []any{&length}, func() error { return nil })
	}
	if err := list("if(current_setting('threads') = 1, 7, 50000000)"); err != nil || length != 7 {
		t.Errorf("got %d, %v", length, err)
	}
	if err := list("50000000"); fault.CodeOf(err) != fault.TooLarge {
		t.Errorf("got %v", err)
	}
}
