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
	minute  int64
	highest []int64 // this minute's two highest readings, rising, so that one wild line moves nothing
	ahead   []int64 // the reading of each of the last minutes that had any line
	offset  int64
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
	switch {
	case minute > c.minute:
		c.minute, c.highest, c.ahead = minute, []int64{ahead}, append(c.ahead[max(len(c.ahead)+1-clockMinutes, 0):], ahead)
	case slices.Contains(c.highest, ahead) || len(c.highest) == 2 && ahead < c.highest[0]:
		return
	default:
		c.highest = append(c.highest, ahead)
		slices.Sort(c.highest)
		c.highest = slices.Delete(c.highest, 0, len(c.highest)-2)
		c.ahead[len(c.ahead)-1] = believed(c.highest[0], c.highest[1])
	}
	sorted := slices.Sorted(slices.Values(c.ahead))
	if c.offset = believed(sorted[(len(sorted)-1)/2], sorted[len(sorted)/2]); max(c.offset, -c.offset) <= clockTolerance {
		c.offset = 0
	}
}

// believed picks between two readings: the higher if they agree, else the one that moves events less.
func believed(low, high int64) int64 {
	if high-low <= calendar.MinuteMillis || high < -low {
		return high
	}
	return low
}
