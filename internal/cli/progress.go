package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"

	"github.com/permille/permille/internal/table"
)

// progress counts the bytes written to it, and shows them on standard error:
// on a terminal as one line that changes, and elsewhere as a line every few seconds.
type progress struct {
	total    int64 // 0 if unknown
	done     atomic.Int64
	started  time.Time
	terminal bool
}

func newProgress(total int64) *progress {
	return &progress{total: total, started: time.Now(), terminal: term.IsTerminal(int(os.Stderr.Fd()))}
}

func (p *progress) Write(data []byte) (int, error) {
	p.done.Add(int64(len(data)))
	return len(data), nil
}

// show starts showing progress under a file's name, until stop is called.
func (p *progress) show(name string) (stop func()) {
	interval, start, end := 2*time.Second, "", "\n"
	if p.terminal {
		interval, start, end = 100*time.Millisecond, "\r\033[K", ""
	}
	ticker, stopped := time.NewTicker(interval), make(chan struct{})
	var showing sync.WaitGroup
	showing.Go(func() {
		for {
			select {
			case <-ticker.C:
				fmt.Fprint(os.Stderr, start, table.Printable(filepath.Base(name)), ": ", p.describe(), end)
			case <-stopped:
				fmt.Fprint(os.Stderr, start)
				return
			}
		}
	})
	return func() {
		ticker.Stop()
		close(stopped)
		showing.Wait()
	}
}

func (p *progress) describe() string {
	done := p.done.Load()
	rate := humanize.Bytes(uint64(float64(done)/time.Since(p.started).Seconds())) + "/s"
	if p.total == 0 {
		return fmt.Sprintf("%s, %s", humanize.Bytes(uint64(done)), rate)
	}
	return fmt.Sprintf("%d%% of %s, %s", min(100*done/p.total, 100), humanize.Bytes(uint64(p.total)), rate)
}
