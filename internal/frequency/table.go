package frequency

import (
	"hash/maphash"
	"maps"
	"slices"
	"sync"
)

const (
	shards = 256
	// maxMarks bounds a table's memory. Past it, the oldest are forgotten early.
	maxMarks = 4 << 20
)

// table keeps a visitor's latest marks for a subject under consecutive keys, newest first. So it holds no pointers.
type table [shards]shard

type shard struct {
	sync.Mutex
	seen    map[uint64]mark
	sweepAt int
}

type mark struct{ at, expires int64 }

func (t *table) lock(subject, visitor uint64) (_ *shard, newest uint64) {
	key := maphash.Comparable(seed, [2]uint64{subject, visitor})
	s := &t[key%shards]
	s.Lock()
	return s, key
}

// add keeps a mark if it is among so many of the latest.
func (t *table) add(subject, visitor uint64, next mark, latest int, now int64) {
	if next.expires <= now {
		return
	}
	s, newest := t.lock(subject, visitor)
	defer s.Unlock()
	if len(s.seen) >= s.sweepAt {
		s.sweep(now)
	}
	for i := uint64(0); i < uint64(latest) && next.expires > now; i++ {
		if old := s.seen[newest+i]; old.at < next.at {
			s.seen[newest+i], next = next, old
		}
	}
}

func (s *shard) sweep(now int64) {
	const most = maxMarks / shards
	if s.seen == nil {
		s.seen = map[uint64]mark{}
	}
	maps.DeleteFunc(s.seen, func(_ uint64, m mark) bool { return m.expires <= now })
	if len(s.seen) > most {
		var times []int64
		for _, m := range s.seen {
			times = append(times, m.at)
		}
		slices.Sort(times)
		horizon := times[len(times)-most-1]
		maps.DeleteFunc(s.seen, func(_ uint64, m mark) bool { return m.at <= horizon })
	}
	s.sweepAt = len(s.seen) + len(s.seen)/4 + 64
}
