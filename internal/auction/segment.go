package auction

import (
	"math/bits"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/keyword"
	"github.com/permille/permille/internal/money"
)

// segment indexes the ads of some campaigns. Cache misses cost an auction more than its logic does,
// so a segment is a few flat arrays, and copies from the catalog what every candidate is asked.
type segment struct {
	campaigns []campaign // by id
	ads       []placedAd
	adsByName map[uint64]int32

	postings []posting
	lists    map[uint64]list // of items, categories and titles' words
	titled   bool            // some are of titles
	rankings []atomic.Pointer[ranking]
	words    []keyword.Word

	// The terms lie in the order of their buckets.
	buckets    []int32 // where each starts, and where the last ends
	terms      []term
	signatures []signature // of the terms
}

// campaign is a campaign with its negatives ready to match.
type campaign struct {
	*catalog.Campaign
	advertiser uint64 // a hash
	choosy     bool   // it has a rule about when, where or to whom it is shown

	negatives      phrases
	groupNegatives []phrases
	products       map[string]*catalog.Product // as they were indexed, where that matters; nil if unknown
	postings       int
}

type placedAd struct {
	*catalog.Ad
	history         history
	campaign, group int32
	paused          bool // it, its group or its campaign
	title           span // of words; empty unless it matches by its product's
	signature       signature
}

// posting is one way to reach an ad.
type posting struct {
	bid     money.Micros // with its premium, before any raise
	ad      int32
	keyword int16 // its index in the ad, or -1
	pricing event.Pricing
	raised  bool // its campaign has raises
}

type span struct{ start, end int32 }

func (s span) len() int { return int(s.end - s.start) }

func (s *segment) wordsOf(at span) []keyword.Word { return s.words[at.start:at.end] }

// list is a span of postings.
type list struct {
	span
	ranking int32 // its place among the rankings, if it is long
}

// term is a keyword and a match type, with all the ads that bid on it.
type term struct {
	words  span
	list   list
	match  keyword.Match
	banner bool
}

func nameKey(banner bool, how via, name string) uint64 {
	kind := uint64(how) << 1
	if banner {
		kind++
	}
	return xxh3.HashString(name) + kind*0x9E3779B97F4A7C15
}

func titleKey(shape uint32) uint64 { return uint64(shape) }

// bucket returns where a keyword is filed, given the shapes of its first and last words in either order.
func (s *segment) bucket(first, last uint32) uint32 {
	mixed := (uint64(min(first, last))<<32 | uint64(max(first, last))) * 0x9E3779B97F4A7C15
	bucket, _ := bits.Mul64((mixed^mixed>>32)*0x9E3779B97F4A7C15, uint64(len(s.buckets)-1))
	return uint32(bucket)
}

func adKey(campaign, item, creative string) uint64 {
	return xxh3.HashStringSeed(creative, xxh3.HashStringSeed(item, xxh3.HashString(campaign)))
}
