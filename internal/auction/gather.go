package auction

import (
	"container/heap"
	"slices"
)

// via is how a request reached an ad.
type via uint8

const (
	viaKeyword via = iota
	viaItem
	viaCategory
	viaTitle
	viaAnything // a banner with no keywords or categories
	viaBooking  // the only way to a cpt ad
)

// gather queues the candidates.
func (a *Auctioneer) gather() {
	a.shapes = a.shapes[:0]
	for _, word := range a.query.Words {
		a.shapes = append(a.shapes, word.Shape())
	}
	slices.Sort(a.shapes)
	a.shapes = slices.Compact(a.shapes)

	// A list that is named twice is queued once, so no request has more candidates than the index has postings.
	items, categories := a.distinctItems(), slices.Concat(a.Categories...)
	slices.Sort(categories)
	categories = slices.Compact(categories)

	for _, p := range a.index.parts {
		for item, quality := range items {
			a.offer(p, p.lists[nameKey(a.Banner, viaItem, item)], viaItem, quality)
		}
		for _, category := range categories {
			a.offer(p, p.lists[nameKey(a.Banner, viaCategory, category)], viaCategory, 1)
		}
		if a.Banner {
			a.offer(p, p.lists[nameKey(true, viaAnything, "")], viaAnything, 1)
		} else if p.titled {
			a.gatherTitles(p)
		}
		a.gatherKeywords(p)
	}
	heap.Init(&a.queue)
}

// distinctItems returns the items with their quality scores. The queue's order does not depend on theirs.
func (a *Auctioneer) distinctItems() map[string]float64 {
	if a.Items == nil {
		return nil
	}
	items := make(map[string]float64, len(a.Items))
	for i, item := range a.Items {
		if a.Qualities == nil {
			items[item] = 1
		} else {
			items[item] = max(items[item], a.Qualities[i])
		}
	}
	return items
}

// gatherKeywords looks under each pair of the query's words, since a keyword is filed under its first and last.
// It goes in passes, each of whose reads do not depend on each other, so that their cache misses overlap.
func (a *Auctioneer) gatherKeywords(p *part) {
	a.spans, a.terms = a.spans[:0], a.terms[:0]
	for i, low := range a.shapes {
		for _, high := range a.shapes[i:] {
			bucket := p.bucket(low, high)
			a.spans = append(a.spans, span{p.buckets[bucket], p.buckets[bucket+1]})
		}
	}
	for _, bucket := range a.spans {
		for t := bucket.start; t < bucket.end; t++ {
			if a.signature.covers(p.signatures[t]) {
				a.terms = append(a.terms, t)
			}
		}
	}
	slices.Sort(a.terms)
	for _, t := range slices.Compact(a.terms) { // two pairs may share a bucket
		if term := &p.terms[t]; term.banner == a.Banner && a.query.Matches(p.wordsOf(term.words), term.match) {
			a.offer(p, term.list, viaKeyword, 1)
		}
	}
}

// gatherTitles looks under the query's rarest word, since a title must have them all.
func (a *Auctioneer) gatherTitles(p *part) {
	var rarest list
	for i, shape := range a.shapes {
		titles := p.lists[titleKey(shape)]
		if titles.len() == 0 {
			return
		} else if i == 0 || titles.len() < rarest.len() {
			rarest = titles
		}
	}
	a.offer(p, rarest, viaTitle, 1)
}

// offer queues a list: each of its ads, or if it is long, only its best one, which the others then follow.
func (a *Auctioneer) offer(p *part, l list, how via, quality float64) {
	if l.len() > shortList && quality == 1 && !a.rates.explore {
		if c := (candidate{part: p, via: how, rest: p.ranked(l, a.rates, a.Now)}); c.advance(a) {
			a.queue = append(a.queue, c)
		}
		return
	}
	for _, posting := range p.postings[l.start:l.end] {
		if how != viaTitle || a.matchesTitle(p, posting.ad) {
			a.queue = append(a.queue, candidate{scored: p.score(posting, a.rates, quality), part: p, via: how})
		}
	}
}

func (a *Auctioneer) matchesTitle(p *part, ad int32) bool {
	return p.ads[ad].signature.covers(a.signature) && a.query.Within(p.wordsOf(p.ads[ad].title))
}
