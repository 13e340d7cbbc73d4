package serving

import (
	"hash/maphash"
	"net/netip"
	"sync/atomic"

	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/event"
)

// Anyone can read a public key, and with it ask for a rival's ad over and over: to spoil its click rate, or to make its
// budget look spoken for. So only the first few times in an hour that one browser meets a campaign count towards those.
const fairTimes = 5

// repeats counts meetings in a table of a fixed size. A newcomer takes its slot over, so it never counts too many.
type repeats struct{ slots [1 << 18]atomic.Uint32 }

var repeatsSeed = maphash.MakeSeed()

// browserOf tells browsers apart by address, unless that is some proxy's.
func browserOf(e *event.Event) string {
	address, err := netip.ParseAddr(e.Text[event.IP])
	if err != nil || address.IsLoopback() || address.IsPrivate() {
		return e.Visitor()
	} else if address.Is6() { // a home has a whole network
		network, _ := address.Prefix(64)
		return network.String()
	}
	return e.Text[event.IP]
}

// fair adds some meetings, and reports whether there have been no more than are fair.
func (r *repeats) fair(browser, campaign string, now int64, meetings uint32) bool {
	type key struct {
		browser, campaign string
		hour              int64
	}
	const countMask = 0xFF
	sum := maphash.Comparable(repeatsSeed, key{browser, campaign, now / calendar.HourMillis})
	slot, next := &r.slots[sum%uint64(len(r.slots))], uint32(sum>>32)&^countMask
	if old := slot.Load(); old&^countMask == next {
		next = old
	}
	next += min(meetings, countMask-next&countMask)
	slot.Store(next)
	return browser == "" || next&countMask <= fairTimes
}
