package node_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/node"
)

// onWrite returns a disk that calls a function before each write, which fails if the function does.
func onWrite(fs vfs.FS, before func(op errorfs.Op) error) vfs.FS {
	return errorfs.Wrap(fs, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind.ReadOrWrite() == errorfs.OpIsWrite {
			return before(op)
		}
		return nil
	}))
}

// history counts how often each click and top-up was sent, and how often acknowledged.
type history struct{ sent, acknowledged map[string]int }

func (h history) clone() history { return history{maps.Clone(h.sent), maps.Clone(h.acknowledged)} }

func TestPowerCutsLoseAndDoubleNothingThatWasAcknowledged(t *testing.T) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			random, fs := rand.New(rand.NewPCG(seed, 1)), memoryDisk(t)
			open(t, node.Config{FS: fs, Dir: memoryDir}, oak("1000", "pricing: cpc, bid: 0.25")).stop()
			past := history{map[string]int{}, map[string]int{}}
			for range 4 { // later cuts may also hit the recovery from earlier ones
				fs, past = workUntilPowerCut(t, random, fs, past)
				checkSurvivors(t, openCopy(t, fs), past)
			}
		})
	}
}

// workUntilPowerCut sends clicks and top-ups, new and repeated, and cuts the power before a random write.
func workUntilPowerCut(t *testing.T, random *rand.Rand, fs *vfs.MemFS, past history) (left *vfs.MemFS, atCut history) {
	var mu sync.Mutex
	writesLeft, kept, seed := 1+random.IntN(400), []int{0, 0, 30, 70, 100}[random.IntN(5)], random.Uint64()
	failing := onWrite(fs, func(errorfs.Op) error {
		mu.Lock()
		defer mu.Unlock()
		if writesLeft--; writesLeft == 0 {
			left, atCut = powerCut(fs, kept, seed), past.clone()
		}
		return nil
	})
	s := open(t, node.Config{FS: failing, Dir: memoryDir, CheckpointBytes: int64(200 + random.IntN(4000))}, "")
	count := func(counts map[string]int, ids []string) (powered bool) {
		mu.Lock()
		defer mu.Unlock()
		for _, id := range ids {
			counts[id]++
		}
		return left == nil
	}
	for powered := true; powered; {
		ids := []string{fmt.Sprint("t", random.IntN(40))}
		if random.IntN(4) == 0 {
			count(past.sent, ids)
			_, err := s.TopUp(t.Context(), "oak", client.TopUp{Amount: "5", Fund: "bonus"}, ids[0])
			s.check(err)
		} else {
			var events []client.Event
			for ids = nil; len(ids) == 0 || random.IntN(5) > 0; {
				e := click(fmt.Sprint("c", random.IntN(800)), "desks", "2027-05-10T12:00:00Z")
				e.Item = e.ID
				ids, events = append(ids, e.ID), append(events, e)
			}
			count(past.sent, ids)
			s.send(events...)
		}
		powered = count(past.acknowledged, ids)
		if random.IntN(30) == 0 {
			s.restart()
		}
	}
	s.stop()
	return left, atCut
}

func checkSurvivors(t *testing.T, s *shop, past history) {
	t.Helper()
	stored, cents := map[string]int{}, 100_000
	for _, row := range s.csv("item", "events clicks spend") {
		cells := strings.SplitN(row, ",", 3)
		equal(t, "clicks and spend of "+cells[0], cells[2], "1,0.25")
		stored[cells[0]], _ = strconv.Atoi(cells[1])
		cents -= 25
	}
	for posting, err := range s.Journal(t.Context(), "oak") {
		if s.check(err); posting.Kind == "topup" && posting.Account == "bonus" {
			stored[posting.Ref]++
			cents += 500
		}
	}
	for id, sent := range past.sent {
		least, most := past.acknowledged[id], sent
		if id[0] == 't' {
			least, most = min(least, 1), 1
		}
		if stored[id] < least || stored[id] > most {
			t.Errorf("%s is there %d times; it was sent %d times and acknowledged %d", id, stored[id], sent, past.acknowledged[id])
		}
	}
	equal(t, "balance", s.balance("oak"), fmt.Sprintf("%d.%02d", cents/100, cents%100))
	s.verify()
	s.stop()
}

// Each write of the log fails in turn, with a power cut after each call.
func TestAFailedWriteIsNotAcknowledgedAndLeavesNoMark(t *testing.T) {
	c1 := []client.Event{click("c1", "desks", "2027-05-10T12:00:00Z")}
	for failAt, failed := int64(1), true; failed; failAt++ {
		fs := memoryDisk(t)
		open(t, node.Config{FS: fs, Dir: memoryDir}, oak("10", "pricing: cpc, bid: 0.50")).stop()
		var writes atomic.Int64
		writes.Store(-1 << 40)
		s := open(t, node.Config{Dir: memoryDir, FS: onWrite(fs, func(op errorfs.Op) error {
			if strings.HasPrefix(op.Path, memoryDir+"/log") && writes.Add(1) == failAt {
				return errorfs.ErrInjected
			}
			return nil
		})}, "")
		writes.Store(0)

		_, err := s.SendEvents(t.Context(), c1)
		refusal, refused := errors.AsType[*client.Error](err)
		failed = writes.Swap(-1<<40) >= failAt
		if failed != refused || refused && refusal.Code != "unavailable" {
			t.Fatalf("write %d failed: %v; the caller was told: %v", failAt, failed, err)
		} else if !failed && failAt < 4 {
			t.Fatalf("only %d writes were tried", failAt-1)
		}
		cuts := []*vfs.MemFS{powerCut(fs, 0, 0), powerCut(fs, 100, 0)}
		s.send(c1...)
		cuts = append(cuts, powerCut(fs, 0, 0))
		s.send(c1...)
		s.stop()
		for _, left := range append(cuts, fs) {
			after := openCopy(t, left)
			after.send(c1...)
			rows(t, after.csv("", "clicks spend"), "1,0.50")
			equal(t, "balance", after.balance("oak"), "9.50")
			after.stop()
		}
	}
}

func TestRowsWrittenBeforeACrashAreNotCountedTwice(t *testing.T) {
	s := open(t, node.Config{}, oak("500", "pricing: cpc, bid: 0.20"))
	s.restart()
	clicks := series(1000, click("c", "desks", "2027-05-10T12:00:00Z"))
	s.send(clicks[:600]...)
	rows(t, s.csv("", "clicks"), "600") // they are now in Parquet, and no checkpoint says so
	s.send(clicks[600:]...)
	s.balance("oak") // the stages are idle, so the folder can be copied
	dir := filepath.Join(t.TempDir(), "crashed")
	s.check(os.CopyFS(dir, os.DirFS(s.config.Dir)))
	stale, err := filepath.Glob(filepath.Join(dir, "warehouse", "facts-*"))
	s.check(err)
	oldRows, err := os.ReadFile(stale[0])
	s.check(err)

	after := open(t, node.Config{Dir: dir}, "")
	rows(t, after.csv("", "events clicks spend"), "1000,1000,200.00")
	for batch := range slices.Chunk(clicks, 250) {
		after.send(batch...)
	}
	// The old writer wakes up and finishes a file.
	s.check(os.WriteFile(filepath.Join(dir, "warehouse", "facts-00000099.parquet"), oldRows, 0o600))
	for range 2 {
		rows(t, after.csv("status", "events spend"), "billed,1000,200.00", "duplicate,1000,0.00")
		equal(t, "balance", after.balance("oak"), "300.00")
		after.verify()
		after.restart()
	}
}

func TestAWarehouseThatCannotBeWrittenHaltsTheNodeAndLosesNothing(t *testing.T) {
	fs := memoryDisk(t)
	open(t, node.Config{FS: fs, Dir: memoryDir}, oak("10", "pricing: cpc, bid: 0.50")).stop()
	s := open(t, node.Config{Dir: memoryDir, FS: onWrite(fs, func(op errorfs.Op) error {
		if strings.HasSuffix(op.Path, ".parquet") {
			return errorfs.ErrInjected
		}
		return nil
	})}, "")
	// The node may halt before it has answered; the click is then in the log, unacknowledged.
	_, _ = s.SendEvents(t.Context(), []client.Event{click("c1", "desks", "2027-05-10T12:00:00Z")})
	equal(t, "a report", s.call(s.node.LocalKey, "GET", "/v1/report", nil).Code, 503)
	equal(t, "health", s.call("", "GET", "/healthz", nil).Code, 503)
	if err := s.node.Close(); !errors.Is(err, errorfs.ErrInjected) {
		t.Fatalf("Close gave %v, and not the cause", err)
	}
	s.node = nil
	rows(t, openCopy(t, fs).csv("", "clicks spend"), "1,0.50")
}

func TestTuningNeverChangesAnAnswer(t *testing.T) {
	const setup = `{advertisers: [
		{id: oak, daily_budget: 300, opening_balance: {cash: 400, bonus: 133}, campaigns: [{id: c0, pricing: cpc, bid: 0.77}, {id: c1, pricing: cpm, bid: 3.333333}]},
		{id: elm, timezone: Asia/Kolkata, opening_balance: {cash: 900}, campaigns: [{id: c2, pricing: cpc, bid: 0.9, daily_budget: 70, total_budget: 200}]}]}`
	random := rand.New(rand.NewPCG(7, 7))
	events := make([]client.Event, 12_000)
	for i := range events {
		events[i] = client.Event{
			ID: fmt.Sprint(random.IntN(9000)), Type: []string{"click", "click", "impression", "refund"}[random.IntN(4)], Ref: fmt.Sprint(random.IntN(30_000)),
			Time: at("2027-05-10T00:00:00Z").Add(time.Duration(random.IntN(3*86_400)) * time.Second), User: fmt.Sprint("u", random.IntN(8)),
			Campaign: fmt.Sprint("c", random.IntN(4)), Query: strings.Repeat("q", 900), // so that the state outgrows its memory
		}
		if events[i].Type == "refund" && events[i].Campaign == "c3" {
			events[i].Type = "activity" // a refund must name a known campaign
		}
	}
	var first []string
	for _, tuning := range []struct {
		batch, restartEvery int
		config              node.Config
	}{{12_000, 2, node.Config{}}, {997, 3, node.Config{MemoryBytes: 1 << 20}}, {101, 50, node.Config{CheckpointBytes: 20_000}}} {
		s, batches := open(t, tuning.config, setup), 0
		for batch := range slices.Chunk(events, tuning.batch) {
			s.send(batch...)
			if batches++; batches%tuning.restartEvery == 0 {
				s.restart()
			} else if batches%4 == 0 {
				s.csv("", "events") // seals a small file, and so brings about merges
			}
		}
		s.verify()
		got := append(s.csv("campaign day type reason", "events cash_spend bonus_spend refunds overdelivery"), s.balance("oak"), s.balance("elm"))
		if first == nil {
			first = got
		}
		rows(t, got, first...)
	}
	for _, reason := range []string{"repeated_id", "click_flood", "refunded", "no_funds", "daily_budget", "total_budget", "unknown_campaign"} {
		if !strings.Contains(strings.Join(first, "\n"), reason) {
			t.Errorf("the traffic never met %s", reason)
		}
	}
}
