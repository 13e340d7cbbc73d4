package cli

import (
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// limitHeap holds Go's heap to a size. The catalog is all in memory whatever the size, and with
// no room to spare the collector would never rest, so the limit stays half again above what is in use.
func limitHeap(bytes int64) {
	debug.SetMemoryLimit(bytes)
	debug.SetGCPercent(200) // auctions are slower while the collector runs, so let it run less often
	go func() {
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		for range time.Tick(200 * time.Millisecond) {
			metrics.Read(live)
			debug.SetMemoryLimit(max(bytes, int64(live[0].Value.Uint64())*3/2))
		}
	}()
}
