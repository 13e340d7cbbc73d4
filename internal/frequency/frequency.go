// Package frequency remembers what each person has lately done: when it last saw each campaign that has a frequency cap,
// and which audiences its clicks and orders have put it in.
package frequency

import (
	"hash/maphash"
	"slices"
	"sync"

	"github.com/permille/permille/internal/catalog"
)

// Caps is safe for concurrent use. The zero Caps remembers nothing yet.
type Caps struct {
	impressions, members table

	linking sync.RWMutex
	next    map[uint64]uint64 // for each visitor that has been linked, the next round a ring of its person's
}

var seed = maphash.MakeSeed()

func hash(text string) uint64 { return maphash.String(seed, text) }

// Link says which visitor follows another in their person. One that stands alone follows itself.
func (c *Caps) Link(visitor, next string) { c.link(visitor, next, true) }

// RecallLink is Link for what was so a while ago. It yields to whatever Link has been told.
func (c *Caps) RecallLink(visitor, next string) { c.link(visitor, next, false) }

func (c *Caps) link(visitor, next string, latest bool) {
	c.linking.Lock()
	defer c.linking.Unlock()
	if c.next == nil {
		c.next = map[uint64]uint64{}
	}
	if _, known := c.next[hash(visitor)]; latest || !known {
		c.next[hash(visitor)] = hash(next)
	}
}

// person appends the visitors of a visitor's person.
func (c *Caps) person(members []uint64, visitor string) []uint64 {
	c.linking.RLock()
	defer c.linking.RUnlock()
	// While a link is on its way a ring may not close, or may close on a later member.
	for member, linked := hash(visitor), true; linked && !slices.Contains(members, member); member, linked = c.next[member] {
		members = append(members, member)
	}
	return members
}

// Reached reports whether a visitor's person has seen a campaign as often as it allows.
func (c *Caps) Reached(campaign *catalog.Campaign, visitor string, now int64) bool {
	limit := campaign.FrequencyCap
	if limit.Impressions == 0 || visitor == "" {
		return false
	}
	left := limit.Impressions
	for _, member := range c.person(make([]uint64, 0, 8), visitor) {
		s, key := c.impressions.lock(hash(campaign.ID), member)
		for ; left > 0 && s.seen[key].at > max(now-int64(limit.Per), 0); key++ {
			left--
		}
		s.Unlock()
	}
	return left == 0
}

// Count notes a valid impression.
func (c *Caps) Count(campaign *catalog.Campaign, visitor string, at, now int64) {
	if limit := campaign.FrequencyCap; limit.Impressions > 0 && visitor != "" {
		c.impressions.add(hash(campaign.ID), hash(visitor), mark{at, at + int64(limit.Per)}, limit.Impressions, now)
	}
}

func subjectOf(audience *catalog.Audience) uint64 {
	return hash(audience.ID) + uint64(audience.Revision)
}

// Join keeps a visitor in an audience until a time, unless it is in for longer. It is safe to repeat.
func (c *Caps) Join(audience *catalog.Audience, visitor string, until, now int64) {
	c.members.add(subjectOf(audience), hash(visitor), mark{until, until}, 1, now)
}

// InAudience reports whether any visitor of a visitor's person has joined an audience, and is still in it.
func (c *Caps) InAudience(audience *catalog.Audience, visitor string, now int64) bool {
	return audience.Behavioural() && slices.ContainsFunc(c.person(make([]uint64, 0, 8), visitor), func(member uint64) bool {
		s, key := c.members.lock(subjectOf(audience), member)
		defer s.Unlock()
		return s.seen[key].expires > now
	})
}
