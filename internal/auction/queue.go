package auction

import (
	"cmp"
	"container/heap"
	"strings"

	"github.com/permille/permille/internal/pacing"
)

// candidate is an ad that waits to be judged. Its score is the most that it can turn out to have.
type candidate struct {
	scored
	*part
	rest     []scored // those that follow it in a long list
	via      via
	admitted bool // it has been judged, and its bid and score are final
}

func (c *candidate) campaign() *campaign { return &c.campaigns[c.ads[c.ad].campaign] }

func (c *candidate) meter() *pacing.Meter {
	return c.meters[c.ads[c.ad].campaign].OfGroup(c.ads[c.ad].group)
}

// advance makes c the next ad of its list, and reports whether there was one.
func (c *candidate) advance(a *Auctioneer) bool {
	for i := range c.rest {
		if c.via != viaTitle || a.matchesTitle(c.part, c.rest[i].ad) {
			c.scored, c.rest = c.rest[i], c.rest[i+1:]
			return true
		}
	}
	return false
}

// queue is a heap with the best candidate first. Most are never judged, so it is never fully sorted.
type queue []candidate

func (q queue) Len() int      { return len(q) }
func (q queue) Swap(i, j int) { q[i], q[j] = q[j], q[i] }

func (q queue) Less(i, j int) bool {
	a, b := &q[i], &q[j]
	switch {
	case a.score != b.score:
		return a.score > b.score
	case a.part == b.part:
		return a.compare(&b.scored) < 0
	}
	return cmp.Or(strings.Compare(a.campaign().ID, b.campaign().ID), a.compare(&b.scored)) < 0
}

// Push and Pop would allocate, so push and pop use only heap.Fix.
func (q *queue) Push(any) { panic("unreachable") }
func (q *queue) Pop() any { panic("unreachable") }

func (q *queue) push(c *candidate) {
	*q = append(*q, *c)
	heap.Fix(q, len(*q)-1)
}

func (q *queue) pop(a *Auctioneer) candidate {
	best, last := (*q)[0], len(*q)-1
	if !(*q)[0].advance(a) {
		(*q)[0], (*q)[last] = (*q)[last], candidate{}
		*q = (*q)[:last]
	}
	if len(*q) > 0 {
		heap.Fix(q, 0)
	}
	return best
}
