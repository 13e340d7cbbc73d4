package cli

import (
	"context"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
	"time"
)

// limitHeap holds Go's heap to a size. The catalog is all in memory whatever the size, and with
// no room to spare the collector would never rest, so the limit stays above what is in use by half of what it must scan, and some more.
func limitHeap(bytes int64) {
	debug.SetMemoryLimit(bytes)
	debug.SetGCPercent(200) // auctions are slower while the collector runs, so let it run less often
	go func() {
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
		for range time.Tick(200 * time.Millisecond) {
			metrics.Read(live)
			used, scanned := int64(live[0].Value.Uint64()), int64(live[1].Value.Uint64())
			debug.SetMemoryLimit(max(bytes, used+min(scanned, used)/2+bytes/5, used+auctionRoom.Load()))
		}
	}()
}

// auctionRoom is the least that the heap may grow by between collections.
var auctionRoom atomic.Int64

// keepAuctionRoom keeps collections under a hundredth of a server's time: each takes longer the more ads there are.
func keepAuctionRoom(ctx context.Context, countAds func() int) {
	const roomPerAd, maxRoom = 2 << 10, 1 << 30
	for tick := time.Tick(5 * time.Second); ; {
		auctionRoom.Store(min(roomPerAd*int64(countAds()), maxRoom))
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
	}
}
