package notify

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"time"
)

// weComPerMinute is how many messages a WeCom robot takes.
const weComPerMinute = 20

// ErrTooSoon means that nothing was sent, and that there will be room within a minute.
var ErrTooSoon = errors.New("a WeCom robot takes 20 messages a minute, and this one has had them")

// pace remembers the calls of the last minute, by address.
type pace struct {
	mu    sync.Mutex
	calls map[string][]time.Time
}

// admit counts a call, unless the address has had its share.
func (p *pace) admit(address string, now time.Time) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	old := func(call time.Time) bool { return now.Sub(call) >= time.Minute }
	maps.DeleteFunc(p.calls, func(_ string, calls []time.Time) bool { return old(calls[len(calls)-1]) })
	recent := slices.DeleteFunc(p.calls[address], old)
	admitted := len(recent) < weComPerMinute
	if admitted {
		recent = append(recent, now)
	}
	p.calls[address] = recent
	return admitted
}
