package auction

import (
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/keyword"
	"github.com/permille/permille/internal/money"
)

// segment indexes the ads of some campaigns. Its large parts hold no pointers, so they cost the garbage collector nothing.
type segment struct {
	campaigns []*campaign // by id
	ads       []placedAd
	histories []history // of the ads
	adsByName map[uint64]int32

	postings    []posting
	lists       map[uint64]list // of items, categories and titles' words
	terms       []term
	termsByEnds map[uint64]span
	words       []keyword.Word
	rankings    []atomic.Pointer[ranking]
}

// campaign is a campaign with its negatives ready to match.
type campaign struct {
	*catalog.Campaign
	negatives      phrases
	groupNegatives []phrases
	products       map[string]*catalog.Product // as they were indexed, for its ads with no keywords; nil if unknown
	postings       int
}

type placedAd struct {
	campaign, group, index int32
	title                  span // of words; empty unless it matches by its product's
	signature              signature
}

// posting is one way to reach an ad.
type posting struct {
	bid     money.Micros // with its premium, before any raise
	ad      int32
	keyword int16 // its index in the ad, or -1
	cpm     bool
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
	signature signature
	words     span
	list      list
	match     keyword.Match
	banner    bool
}

func nameKey(banner bool, how via, name string) uint64 {
	kind := uint64(how) << 1
	if banner {
		kind++
	}
	return xxh3.HashString(name) + kind*0x9E3779B97F4A7C15
}

func titleKey(shape uint32) uint64 { return uint64(shape) }

func endsKey(first, last uint32) uint64 {
	return uint64(min(first, last))<<32 | uint64(max(first, last))
}

func adKey(campaign, item, creative string) uint64 {
	return xxh3.HashStringSeed(creative, xxh3.HashStringSeed(item, xxh3.HashString(campaign)))
}
