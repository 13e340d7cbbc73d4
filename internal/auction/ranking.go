package auction

import (
	"cmp"
	"math"
	"slices"

	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/pacing"
)

// shortList is the most ads that are scored afresh for each auction. A longer list keeps its ranking for a while.
const shortList = 8

// scored is a posting with its predicted weight, and its score under its campaign's highest raise.
type scored struct {
	posting
	score  float64
	weight Weight
}

func (s *segment) score(p posting, r rates, quality float64) scored {
	weight, bid := cpmWeight, p.bid
	if p.pricing != event.CPM {
		weight = math.Round(wholeWeight * r.predict(&s.ads[p.ad].history))
	}
	if p.pricing.Pays(event.Commission) {
		weight *= pacing.ConversionRate
	}
	if p.raised {
		bid = s.campaigns[s.ads[p.ad].campaign].TopRaise().Raise(bid)
	}
	w := Weight(max(math.Round(weight*quality), 1))
	return scored{p, w.score(bid), w}
}

// compare puts the better of two postings of a segment first. Ads are numbered in the order of their campaigns' ids.
func (s *scored) compare(other *scored) int {
	return cmp.Or(cmp.Compare(other.score, s.score), cmp.Compare(s.ad, other.ad), cmp.Compare(uint16(s.keyword), uint16(other.keyword)))
}

type ranking struct {
	ads     []scored
	prior   float64
	expires int64
}

// ranked returns a long list, best first. Only its click rates can be out of date, and the longer it is,
// the longer they may be: that bounds the time spent on sorting.
func (s *segment) ranked(l list, r rates, now int64) []scored {
	cache := &s.rankings[l.ranking]
	old := cache.Load()
	if old != nil && old.prior == r.prior && now < old.expires {
		return old.ads
	}
	life := min(10*calendar.SecondMillis+int64(l.len())*10, 5*calendar.MinuteMillis)
	next := &ranking{make([]scored, l.len()), r.prior, now + life}
	for i, p := range s.postings[l.start:l.end] {
		if old != nil {
			p = old.ads[i].posting // nearly in order already
		}
		next.ads[i] = s.score(p, r, 1)
	}
	slices.SortFunc(next.ads, func(a, b scored) int { return a.compare(&b) })
	cache.Store(next)
	return next.ads
}
