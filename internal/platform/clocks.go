package platform

import (
	"slices"
	"sync"

	"github.com/permille/permille/internal/calendar"
)

// clocks estimates how far each source's clock is ahead. A line cannot arrive before it is sent, so the quickest line of each
// minute shows the offset best. The median of the last minutes leaves out both a wild time and a backlog.
type clocks struct {
	mu      sync.Mutex
	sources map[string]*clock
}

type clock struct {
	minute int64
	ahead  []int64 // the most in each of the last minutes that had any line
	offset int64
}

const (
	clockMinutes = 15
	// An offset up to clockTolerance may be only the network.
	clockTolerance = 5 * calendar.SecondMillis
)

// clockOf returns a source.Reader's Clock. Only live lines teach it.
func (p *Platform) clockOf(source string, live bool) func(sent int64) int64 {
	now := p.now().UnixMilli()
	return func(sent int64) int64 {
		p.clocks.mu.Lock()
		defer p.clocks.mu.Unlock()
		if p.clocks.sources == nil {
			p.clocks.sources = map[string]*clock{}
		}
		c := p.clocks.sources[source]
		if c == nil {
			c = &clock{}
			p.clocks.sources[source] = c
		}
		if live && sent != 0 {
			c.observe(sent-now, now/calendar.MinuteMillis)
		}
		return c.offset
	}
}

func (c *clock) observe(ahead, minute int64) {
	if last := len(c.ahead) - 1; minute > c.minute {
		c.minute, c.ahead = minute, append(c.ahead[max(last+2-clockMinutes, 0):], ahead)
	} else if ahead > c.ahead[last] {
		c.ahead[last] = ahead
	} else {
		return
	}
	median := slices.Sorted(slices.Values(c.ahead))[len(c.ahead)/2]
	if c.offset = median; max(median, -median) <= clockTolerance {
		c.offset = 0
	}
}
