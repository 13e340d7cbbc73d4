// Package frequency remembers when each visitor last saw each campaign that has a frequency cap.
package frequency

import (
	"hash/maphash"
	"maps"
	"slices"
	"sync"

	"github.com/permille/permille/internal/catalog"
)

const (
	shards = 256
	// MaxImpressions bounds the memory. Past it, the oldest are forgotten early.
	MaxImpressions = 4 << 20
)

// Caps is safe for concurrent use. The zero Caps remembers nothing yet.
type Caps struct {
	shards [shards]shard

	linking sync.RWMutex
	next    map[uint64]uint64 // for each linked visitor, the next round a ring of its person's
}

// shard keeps a visitor's latest impressions of a campaign under consecutive keys, newest first.
// So it holds no pointers.
type shard struct {
	sync.Mutex
	seen    map[uint64]impression
	sweepAt int
}

type impression struct{ at, expires int64 }

var seed = maphash.MakeSeed()

func hash(text string) uint64 { return maphash.String(seed, text) }

func (c *Caps) lock(campaign *catalog.Campaign, visitor uint64) (_ *shard, newest uint64) {
	key := maphash.Comparable(seed, [2]uint64{hash(campaign.ID), visitor})
	s := &c.shards[key%shards]
	s.Lock()
	return s, key
}

// Link says which visitor follows another in their person, or with "" that it stands alone.
func (c *Caps) Link(visitor, next string) {
	c.linking.Lock()
	defer c.linking.Unlock()
	if c.next == nil {
		c.next = map[uint64]uint64{}
	}
	if c.next[hash(visitor)] = hash(next); next == "" {
		delete(c.next, hash(visitor))
	}
}

// Reached reports whether a visitor's person has seen a campaign as often as it allows.
func (c *Caps) Reached(campaign *catalog.Campaign, visitor string, now int64) bool {
	limit := campaign.FrequencyCap
	if limit.Impressions == 0 || visitor == "" {
		return false
	}
	c.linking.RLock()
	defer c.linking.RUnlock()
	left, members := limit.Impressions, make([]uint64, 0, 8)
	// While a link is on its way a ring may not close, or may close on a later member.
	for member, linked := hash(visitor), true; linked && left > 0 && !slices.Contains(members, member); member, linked = c.next[member] {
		s, key := c.lock(campaign, member)
		for ; left > 0 && s.seen[key].at > max(now-int64(limit.Per), 0); key++ {
			left--
		}
		s.Unlock()
		members = append(members, member)
	}
	return left == 0
}

// Count notes a valid impression.
func (c *Caps) Count(campaign *catalog.Campaign, visitor string, at, now int64) {
	limit := campaign.FrequencyCap
	next := impression{at, at + int64(limit.Per)}
	if limit.Impressions == 0 || visitor == "" || next.expires <= now {
		return
	}
	s, newest := c.lock(campaign, hash(visitor))
	defer s.Unlock()
	if len(s.seen) >= s.sweepAt {
		s.sweep(now)
	}
	for i := uint64(0); i < uint64(limit.Impressions) && next.expires > now; i++ {
		if old := s.seen[newest+i]; old.at < next.at {
			s.seen[newest+i], next = next, old
		}
	}
}

func (s *shard) sweep(now int64) {
	const most = MaxImpressions / shards
	if s.seen == nil {
		s.seen = map[uint64]impression{}
	}
	maps.DeleteFunc(s.seen, func(_ uint64, i impression) bool { return i.expires <= now })
	if len(s.seen) > most {
		var times []int64
		for _, i := range s.seen {
			times = append(times, i.at)
		}
		slices.Sort(times)
		horizon := times[len(times)-most-1]
		maps.DeleteFunc(s.seen, func(_ uint64, i impression) bool { return i.at <= horizon })
	}
	s.sweepAt = len(s.seen) + len(s.seen)/4 + 64
}
