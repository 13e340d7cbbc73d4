package auction

import (
	"maps"
	"reflect"
	"slices"

	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/frequency"
	"github.com/permille/permille/internal/pacing"
)

// Index finds the ads of one version of the catalog. It is safe for concurrent use.
//
// It is a few segments of falling size. A change indexes only its own campaigns, as a new segment that
// takes in those that are not much larger, so a small change is quick however many ads there are.
type Index struct {
	Catalog *catalog.Catalog

	parts  []*part
	meters map[string]*pacing.Meter
	banned phrases

	// Every version shares these.
	pacer   *pacing.Pacer
	caps    *frequency.Caps
	average *average
}

// part is a segment as one version of the index sees it.
type part struct {
	*segment
	meters []*pacing.Meter // of its campaigns; nil for one that a later segment has in a newer form
}

// NewIndex returns an index of no ads.
func NewIndex(pacer *pacing.Pacer, caps *frequency.Caps) *Index {
	return &Index{Catalog: catalog.New(), pacer: pacer, caps: caps, average: new(average)}
}

// growth is how many times larger than the next a segment must be to stay.
const growth = 16

// With returns the index of a later catalog.
func (x *Index) With(cat *catalog.Catalog) *Index {
	next := &Index{Catalog: cat, meters: make(map[string]*pacing.Meter, len(cat.Campaigns)), pacer: x.pacer, caps: x.caps, average: x.average}
	var banned []catalog.Negative
	for _, text := range cat.Settings.Auction.BannedTerms {
		banned = append(banned, catalog.Negative{Text: text})
	}
	next.banned = phrasesOf(banned)
	for id, c := range cat.Campaigns {
		next.meters[id] = x.pacer.Meter(cat, c)
	}

	unindexed := maps.Clone(cat.Campaigns)
	sameProducts := reflect.ValueOf(cat.Products).UnsafePointer() == reflect.ValueOf(x.Catalog.Products).UnsafePointer()
	for _, old := range x.parts {
		p := &part{old.segment, make([]*pacing.Meter, len(old.meters))}
		for i, c := range p.campaigns {
			if old.meters[i] != nil && c.Campaign == cat.Campaigns[c.ID] && (sameProducts || c.describes(cat)) {
				p.meters[i] = next.meters[c.ID]
				delete(unindexed, c.ID)
			}
		}
		next.parts = append(next.parts, p)
	}
	if len(unindexed) > 0 {
		fresh := build(cat, next.absorb(slices.Collect(maps.Values(unindexed))))
		next.add(fresh, x)
	}
	return next
}

// describes reports whether the campaign's products would be found by the same words as when it was indexed.
func (c *campaign) describes(cat *catalog.Catalog) bool {
	for item, old := range c.products {
		if now := cat.Products[item]; now != old &&
			(old == nil || now == nil || c.Commission > 0 || now.Title != old.Title || now.Brand != old.Brand || !slices.Equal(now.Categories, old.Categories)) {
			return false
		}
	}
	return true
}

// absorb drops the parts that are small beside some campaigns, or mostly out of date, and adds their campaigns to those.
func (x *Index) absorb(campaigns []*catalog.Campaign) []*catalog.Campaign {
	ads, keywords := count(campaigns)
	size := ads + keywords
	for at, p := range slices.Backward(x.parts) {
		var current []*catalog.Campaign
		postings := 0
		for i, c := range p.campaigns {
			if p.meters[i] != nil {
				current, postings = append(current, c.Campaign), postings+c.postings
			}
		}
		if postings <= growth*size || postings < len(p.postings)/2 {
			campaigns, size, x.parts = append(campaigns, current...), size+postings, slices.Delete(x.parts, at, at+1)
		}
	}
	return campaigns
}

// add makes a segment the last part, with the histories that its ads had in an older index.
func (x *Index) add(s *segment, older *Index) {
	p := &part{segment: s}
	for _, c := range s.campaigns {
		p.meters = append(p.meters, x.meters[c.ID])
	}
	for name, ad := range s.adsByName {
		if old := older.history(name); old != nil {
			s.ads[ad].history.packed.Store(old.packed.Load())
		}
	}
	x.parts = append(x.parts, p)
}

func (x *Index) history(name uint64) *history {
	for _, p := range slices.Backward(x.parts) {
		if ad, found := p.adsByName[name]; found {
			return &p.ads[ad].history
		}
	}
	return nil
}

// Learn adds valid impressions and clicks to an ad's history, if the index has that ad.
func (x *Index) Learn(campaign, item, creative string, impressions, clicks uint64) {
	if h := x.history(adKey(campaign, item, creative)); h != nil {
		h.add(impressions, clicks, adMemory)
		x.average.add(impressions, clicks)
	}
}

// Meter returns a campaign's meter, or nil if the index does not have that campaign.
func (x *Index) Meter(campaign string) *pacing.Meter { return x.meters[campaign] }
