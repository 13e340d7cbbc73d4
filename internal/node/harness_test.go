package node_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/disk"
	"github.com/permille/permille/internal/node"
	"github.com/permille/permille/internal/table"
)

// shop is a node with a clock that the test sets.
type shop struct {
	*client.Client
	t      *testing.T
	config node.Config
	node   *node.Node
	clock  *atomic.Int64

	onClock  atomic.Pointer[func()] // called at each reading of the clock
	readings atomic.Int64
}

func at(text string) time.Time {
	parsed, err := time.Parse(time.RFC3339, text)
	if err != nil {
		panic(err)
	}
	return parsed
}

// open starts a node on the real disk, unless config names another, and applies a setup file.
func open(t *testing.T, config node.Config, setup string) *shop {
	t.Helper()
	s := &shop{t: t, config: config, clock: new(atomic.Int64)}
	s.setClock("2027-12-01T00:00:00Z")
	s.config.Now = func() time.Time {
		if hook := s.onClock.Load(); hook != nil {
			(*hook)()
		}
		return time.UnixMilli(s.clock.Load())
	}
	if config.MemoryBytes == 0 {
		s.config.MemoryBytes = 16 << 20
	}
	if config.Dir == "" {
		s.config.Dir = t.TempDir()
	}
	if onACluster(t) {
		s.config.Cluster = newCluster(t)
	}
	s.start()
	t.Cleanup(s.stop)
	if setup != "" {
		s.apply(setup)
	}
	return s
}

func (s *shop) start() {
	s.t.Helper()
	var err error
	s.node, err = node.Open(s.config)
	s.check(err)
	s.Client = s.node.Client()
}

func (s *shop) stop() {
	s.t.Helper()
	if running := s.node; running != nil {
		s.node = nil
		s.check(running.Close())
	}
}

func (s *shop) restart() { s.stop(); s.start() }

func (s *shop) setClock(now string) { s.clock.Store(at(now).UnixMilli()) }

func (s *shop) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *shop) apply(setup string) {
	s.t.Helper()
	_, err := s.Apply(s.t.Context(), "setup.yaml", []byte(setup), false)
	s.check(err)
}

func (s *shop) send(events ...client.Event) {
	s.t.Helper()
	receipt, err := s.SendEvents(s.t.Context(), events)
	if s.check(err); receipt.Accepted != int64(len(events)) {
		s.t.Fatalf("rejected: %+v", receipt.Rejected)
	}
	s.settle()
}

// csv returns a report's rows, without the header.
func (s *shop) csv(by, metrics string, where ...string) []string {
	s.t.Helper()
	return s.csvOf(by, metrics, client.ReportRequest{Where: where})
}

func (s *shop) csvOf(by, metrics string, request client.ReportRequest) []string {
	s.t.Helper()
	request.By, request.Metrics = strings.Fields(by), strings.Fields(metrics)
	export, err := s.ExportReport(s.t.Context(), request, "csv")
	s.check(err)
	defer export.Close()
	text, err := io.ReadAll(export)
	s.check(err)
	return strings.Split(strings.TrimSuffix(strings.TrimPrefix(string(text), table.ByteOrderMark), "\n"), "\n")[1:]
}

func (s *shop) balance(id string) string {
	s.t.Helper()
	account, err := s.Account(s.t.Context(), id)
	s.check(err)
	return account.Balance
}

func (s *shop) verify() {
	s.t.Helper()
	result, err := s.Verify(s.t.Context())
	if s.check(err); !result.OK {
		s.t.Fatalf("verify: %q", result.Differences)
	}
}

// call makes a raw request. The headers come in pairs.
func (s *shop) call(key, method, target string, body io.Reader, headers ...string) *httptest.ResponseRecorder {
	request := httptest.NewRequestWithContext(s.t.Context(), method, target, body)
	if request.Header = (http.Header{"Content-Type": {"application/json"}}); key != "" {
		request.Header.Set("Authorization", "Bearer "+key)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	reply := httptest.NewRecorder()
	s.node.Handler.ServeHTTP(reply, request)
	return reply
}

func (s *shop) key(role, advertiser string) string {
	s.t.Helper()
	key, err := s.CreateKey(s.t.Context(), client.KeyRequest{Role: role, Advertiser: advertiser})
	s.check(err)
	return key.Secret
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func rows(t *testing.T, got []string, want ...string) {
	t.Helper()
	if strings.Join(got, "\n") == strings.Join(want, "\n") {
		return
	}
	for len(got) > 10 && len(want) > 10 && got[0] == want[0] {
		got, want = got[1:], want[1:]
	}
	t.Fatalf("got:\n%s\nwant:\n%s", strings.Join(got[:min(len(got), 10)], "\n"), strings.Join(want[:min(len(want), 10)], "\n"))
}

// series returns n events like a template, each with its own id and visitor.
func series(n int, template client.Event) []client.Event {
	events := make([]client.Event, n)
	for i := range events {
		events[i] = template
		events[i].ID, events[i].User = fmt.Sprint(template.ID, i), fmt.Sprint("visitor-", template.ID, i)
	}
	return events
}

func click(id, campaign, when string) client.Event {
	return client.Event{ID: id, Type: "click", Time: at(when), User: "visitor-" + id, Campaign: campaign}
}

const memoryDir = "/data"

// memoryDisk returns a disk that can lose what was not synced.
func memoryDisk(t *testing.T) *vfs.MemFS {
	t.Helper()
	fs := vfs.NewCrashableMem()
	if err := disk.MakeDir(fs, memoryDir); err != nil {
		t.Fatal(err)
	}
	return fs
}

// powerCut returns what is left of a disk: all that was synced, and some percent of the rest.
func powerCut(fs *vfs.MemFS, percent int, seed uint64) *vfs.MemFS {
	return fs.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: percent, RNG: rand.New(rand.NewPCG(seed, 0))})
}

// openCopy starts a node on a copy of a memory disk. DuckDB can read only real files.
func openCopy(t *testing.T, fs vfs.FS) *shop {
	t.Helper()
	dir := t.TempDir()
	if _, err := vfs.Clone(fs, vfs.Default, memoryDir, dir); err != nil {
		t.Fatal(err)
	}
	return open(t, node.Config{Dir: dir}, "")
}
