package frequency

import (
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/seeded"
)

func TestCapsAgreeWithACountOfAllImpressions(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		limit := catalog.FrequencyCap{Impressions: rapid.IntRange(1, 5).Draw(t, "cap"), Per: calendar.Span(rapid.IntRange(1, 100).Draw(t, "per"))}
		campaign, caps, seen, now := &catalog.Campaign{ID: "c", FrequencyCap: limit}, new(Caps), map[string][]int64{}, int64(1000)
		for range 200 {
			visitor := rapid.SampledFrom([]string{"a", "b"}).Draw(t, "visitor")
			at := now - rapid.Int64Range(0, 50).Draw(t, "late")
			caps.Count(campaign, visitor, at, now)
			seen[visitor], now = append(seen[visitor], at), now+rapid.Int64Range(0, 20).Draw(t, "wait")
			recent := 0
			for _, at := range seen[visitor] {
				if at > now-int64(limit.Per) {
					recent++
				}
			}
			if caps.Reached(campaign, visitor, now) != (recent >= limit.Impressions) {
				t.Fatalf("wrong with %d recent impressions", recent)
			}
		}
	})
}

func TestAFullShardKeepsItsNewest(t *testing.T) {
	const most = maxMarks / shards
	s := shard{seen: map[uint64]mark{}}
	for i := range int64(2 * most) {
		s.seen[uint64(i)] = mark{i, 1 << 40}
	}
	if s.sweep(2 * most); len(s.seen) != most || s.seen[most].at != most {
		t.Fatal("it kept " + strconv.Itoa(len(s.seen)))
	}
}
