package local

import (
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/ledger"
	"github.com/permille/permille/internal/stream/wal"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, fs vfs.FS) *Runtime {
	t.Helper()
	r, err := Open(Options{FS: fs, Dir: "/", MemoryBytes: 1 << 20, Now: time.Now, CheckpointBytes: 1 << 30})
	check(t, err)
	t.Cleanup(func() { check(t, r.Close()) })
	return r
}

func cash(t *testing.T, r *Runtime) int64 {
	t.Helper()
	standing, err := r.Read(t.Context(), ledger.Query{Accounts: []string{"oak"}})
	check(t, err)
	return standing.Accounts["oak"].Cash
}

func move(kind ledger.Kind, micros int64) *ledger.Command {
	return &ledger.Command{Move: &ledger.Move{Kind: kind, Account: "oak", Amount: micros}}
}

var createOak = &catalog.Change{Version: 1, Advertisers: []*catalog.Advertiser{{ID: "oak"}}}

// unsynced is a disk on which the files that it creates are never synced.
type unsynced struct{ vfs.FS }

type unsyncedFile struct{ vfs.File }

func (u unsynced) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := u.FS.Create(name, category)
	return unsyncedFile{file}, err
}

func (unsyncedFile) SyncData() error { return nil }

// leaveLog writes records as a process would that was then killed.
func leaveLog(t *testing.T, fs vfs.FS, records ...*record) {
	t.Helper()
	log, err := wal.Open(fs, "/log")
	check(t, err)
	check(t, log.Replay(1, nil))
	for _, rec := range records {
		payload, _, err := rec.encode()
		check(t, err)
		_, err = log.Append([][]byte{payload})
		check(t, err)
	}
}

func TestARerunKeepsTheAnswerThatAnOlderBuildGave(t *testing.T) {
	fs, refusal := vfs.NewMem(), ledger.Answer{Refusal: fault.New(fault.InsufficientFunds, "not then")}
	leaveLog(t, fs, &record{Change: createOak}, &record{Command: move(ledger.TopUp, 100)},
		&record{Command: move(ledger.Withdrawal, 70)}, &record{Answer: &givenAnswer{Record: 3, Answer: refusal}})
	if got := cash(t, open(t, fs)); got != 100 {
		t.Fatalf("a withdrawal that was refused left %d of 100", got)
	}
}

func TestATailThatWasNeverSyncedIsSavedBeforeItIsBuiltOn(t *testing.T) {
	fs := vfs.NewCrashableMem()
	leaveLog(t, unsynced{fs}, &record{Change: createOak}, &record{Command: move(ledger.TopUp, 100)})
	_, err := open(t, fs).Execute(t.Context(), move(ledger.Withdrawal, 70))
	check(t, err)
	if got := cash(t, open(t, fs.CrashClone(vfs.CrashCloneCfg{}))); got != 30 {
		t.Fatalf("after a power cut there is %d, not 30", got)
	}
}

func TestALockIsCheckedInTheLogsOrder(t *testing.T) {
	r := open(t, vfs.NewMem())
	check(t, r.Amend(t.Context(), createOak))
	amend := func(lock catalog.Lock) error {
		return r.Amend(t.Context(), &catalog.Change{Version: r.Catalog().Version + 1, Locks: []catalog.Lock{lock}})
	}
	zone, parent := catalog.Lock{Accounts: []string{"oak"}, Refusal: "zone"}, catalog.Lock{Accounts: []string{"oak"}, Tree: true, Refusal: "parent"}
	check(t, amend(parent))

	refused := move(ledger.Withdrawal, 1)
	refused.Ref = "remembered"
	_, err := r.Execute(t.Context(), refused)
	check(t, err)
	check(t, amend(zone))
	_, err = r.Execute(t.Context(), move(ledger.TopUp, 1))
	if check(t, err); amend(parent) == nil || amend(zone) == nil || r.Catalog().Version != 3 {
		t.Fatalf("a locked change was made: the version is %d", r.Catalog().Version)
	}
}
