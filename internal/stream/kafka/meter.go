package kafka

import (
	"cmp"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/stream"
)

// meterTime is about how far back rates look: a count fades to 1/e in that time.
const meterTime = 10 * time.Second

// behindTime is how long records wait for a stage that has a backlog.
const behindTime = 2 * time.Second

// fading returns the factor by which counts have faded since it was last called with a clock.
func fading(clock *time.Time) float64 {
	factor := math.Exp(-time.Since(*clock).Seconds() / meterTime.Seconds())
	*clock = time.Now()
	return factor
}

// meter measures the load on a partition.
type meter struct {
	total float64
	clock time.Time
	delay time.Duration
}

func (m *meter) count(items int) { m.total = m.total*fading(&m.clock) + float64(items) }

func (m *meter) waited(logged time.Time) { m.delay = max(time.Since(logged), 0) }

func (m *meter) claim(partition int32, next int64) claim {
	m.count(0)
	return claim{Partition: partition, Next: next, Delay: m.delay.Milliseconds(), Rate: m.total / meterTime.Seconds()}
}

const (
	hottestKeys = 5
	maxHotKeys  = 1024
	stepSamples = 8
)

// hotKeys estimates which keys have the most events, from a sample, in bounded memory.
type hotKeys struct {
	mu     sync.Mutex // for sample, which lanes call at once
	counts map[string]float64
	clock  time.Time
}

func (h *hotKeys) sample(facts []event.Fact, keyOf func(*event.Fact) string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.counts == nil {
		h.counts, h.clock = map[string]float64{}, time.Now()
	}
	stride := len(facts)/stepSamples + 1
	for i := rand.IntN(stride); i < len(facts); i += stride {
		if key := keyOf(&facts[i]); key != "" {
			h.counts[strings.Clone(key[:min(len(key), 256)])] += float64(stride)
		}
	}
	if len(h.counts) > maxHotKeys {
		median := slices.Sorted(maps.Values(h.counts))[len(h.counts)/2]
		maps.DeleteFunc(h.counts, func(_ string, count float64) bool { return count <= median })
	}
}

func (h *hotKeys) top() (keys []stream.HotKey) {
	factor := fading(&h.clock)
	for key, count := range h.counts {
		if h.counts[key] = count * factor; count*factor < 0.5 {
			delete(h.counts, key)
		} else {
			keys = append(keys, stream.HotKey{Key: key, Rate: count * factor / meterTime.Seconds()})
		}
	}
	return hottest(keys)
}

func hottest(keys []stream.HotKey) []stream.HotKey {
	slices.SortFunc(keys, func(a, b stream.HotKey) int { return cmp.Or(cmp.Compare(b.Rate, a.Rate), cmp.Compare(a.Key, b.Key)) })
	return keys[:min(len(keys), hottestKeys)]
}
