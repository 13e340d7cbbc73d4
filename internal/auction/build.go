package auction

import (
	"encoding/binary"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/keyword"
	"github.com/permille/permille/internal/money"
)

// builder makes a segment. It numbers the lists as it meets them, and lays them out at the end.
type builder struct {
	*segment
	cat *catalog.Catalog

	filed     []filed
	sizes     []int32          // of the lists
	numbers   map[uint64]int32 // of the lists that have a key
	termLists map[string]int32
	spelling  []byte
	scratch   []keyword.Word
}

type filed struct {
	posting
	list int32
}

func build(cat *catalog.Catalog, campaigns []*catalog.Campaign) *segment {
	b := &builder{segment: &segment{}, cat: cat, numbers: map[uint64]int32{}, termLists: map[string]int32{}}
	ads, keywords := count(campaigns)
	b.ads, b.adsByName, b.filed = make([]placedAd, 0, ads), make(map[uint64]int32, ads), make([]filed, 0, ads+keywords)
	slices.SortFunc(campaigns, func(a, b *catalog.Campaign) int { return strings.Compare(a.ID, b.ID) })
	for _, c := range campaigns {
		b.addCampaign(c)
	}
	b.layOut()
	return b.segment
}

func count(campaigns []*catalog.Campaign) (ads, keywords int) {
	for _, c := range campaigns {
		for _, ad := range c.AllAds() {
			ads, keywords = ads+1, keywords+len(ad.Keywords)
		}
	}
	return ads, keywords
}

func (b *builder) addCampaign(c *catalog.Campaign) {
	b.campaigns = append(b.campaigns, campaign{Campaign: c, advertiser: xxh3.HashString(c.Advertiser), negatives: phrasesOf(c.Negatives)})
	indexed, before := &b.campaigns[len(b.campaigns)-1], len(b.filed)
	indexed.choosy = c.Start != 0 || c.End != 0 || c.FrequencyCap.Impressions > 0 ||
		len(c.Hours)+len(c.Placements)+len(c.Platforms)+len(c.Geos)+len(c.Audiences)+len(c.ExcludedAudiences)+len(c.Negatives) > 0
	for g := range c.Groups {
		group := &c.Groups[g]
		indexed.groupNegatives = append(indexed.groupNegatives, phrasesOf(group.Negatives))
		indexed.choosy = indexed.choosy || len(group.Negatives) > 0
		for i := range group.Ads {
			ad := &group.Ads[i]
			if status := max(c.Status, group.Status, ad.Status); status != catalog.Archived {
				b.adsByName[adKey(c.ID, ad.Item, ad.Creative)] = int32(len(b.ads))
				b.ads = append(b.ads, placedAd{Ad: ad, campaign: int32(len(b.campaigns) - 1), group: int32(g), paused: status == catalog.Paused})
				b.addAd(indexed, ad, posting{
					bid: c.BaseBid(group, ad), ad: int32(len(b.ads) - 1), keyword: -1, pricing: event.Pricing(c.Pricing), raised: c.TopRaise() > 0,
				})
			}
		}
	}
	indexed.postings = len(b.filed) - before
}

func (b *builder) addAd(c *campaign, ad *catalog.Ad, plain posting) {
	banner := ad.Creative != ""
	if plain.pricing == event.CPT {
		b.file(nameKey(banner, viaBooking, c.ID), plain)
		return
	}
	if plain.pricing == event.CPS { // it bids what a sale of its product would pay
		plain.bid, plain.raised = 0, false
		if product := b.product(c, ad.Item); product != nil && b.cat.OfferOf(product, c.Advertiser) != nil {
			plain.bid = c.Commission.Of(b.cat.OfferOf(product, c.Advertiser).Price)
		}
	}
	withPremium := func(premium money.Micros, keyword int) posting {
		p := plain
		if p.keyword = int16(keyword); p.pricing != event.CPS {
			p.bid += premium
		}
		return p
	}
	if ad.Item != "" {
		b.file(nameKey(banner, viaItem, ad.Item), plain)
	}
	for i, k := range ad.Keywords {
		b.fileKeyword(k, banner, withPremium(k.Premium, i))
	}
	for _, category := range ad.Categories {
		b.file(nameKey(banner, viaCategory, category.ID), withPremium(category.Premium, -1))
	}
	switch {
	case len(ad.Keywords) > 0:
	case !banner:
		b.fileProduct(c, ad.Item, plain)
	case len(ad.Categories) == 0:
		b.file(nameKey(true, viaAnything, ""), plain)
	}
}

// product returns an item's product, and notes that the campaign's entries depend on it.
func (b *builder) product(c *campaign, item string) *catalog.Product {
	if c.products == nil {
		c.products = map[string]*catalog.Product{}
	}
	c.products[item] = b.cat.Products[item]
	return c.products[item]
}

func (b *builder) fileProduct(c *campaign, item string, p posting) {
	product := b.product(c, item)
	if product == nil {
		return
	}
	for _, category := range product.Categories {
		b.file(nameKey(false, viaCategory, category), p)
	}
	b.scratch, b.titled = describe(b.scratch[:0], product), true
	b.ads[p.ad].title, b.ads[p.ad].signature = b.keep(b.scratch), signatureOf(b.scratch)
	slices.Sort(b.scratch)
	for _, word := range slices.CompactFunc(b.scratch, func(a, b keyword.Word) bool { return a.Shape() == b.Shape() }) {
		b.file(titleKey(word.Shape()), p)
	}
}

func (b *builder) fileKeyword(k catalog.Keyword, banner bool, p posting) {
	if b.scratch = keyword.Split(b.scratch[:0], k.Text); len(b.scratch) == 0 {
		return
	}
	b.spelling = binary.LittleEndian.AppendUint64(b.spelling[:0], nameKey(banner, viaKeyword, k.Match.String()))
	for _, word := range b.scratch {
		b.spelling = binary.LittleEndian.AppendUint64(b.spelling, uint64(word))
	}
	number, known := b.termLists[string(b.spelling)]
	if !known {
		number = b.newList()
		b.termLists[string(b.spelling)] = number
		b.terms = append(b.terms, term{b.keep(b.scratch), list{ranking: number}, k.Match, banner})
	}
	b.add(number, p)
}

func (b *builder) keep(words []keyword.Word) span {
	b.words = append(b.words, words...)
	return span{int32(len(b.words) - len(words)), int32(len(b.words))}
}

func (b *builder) file(key uint64, p posting) {
	number, known := b.numbers[key]
	if !known {
		number = b.newList()
		b.numbers[key] = number
	}
	b.add(number, p)
}

func (b *builder) newList() int32 {
	b.sizes = append(b.sizes, 0)
	return int32(len(b.sizes) - 1)
}

func (b *builder) add(list int32, p posting) {
	b.sizes[list]++
	b.filed = append(b.filed, filed{p, list})
}

func (b *builder) layOut() {
	lists := make([]list, len(b.sizes))
	var next, long int32
	for i, size := range b.sizes {
		if lists[i], next = (list{span{next, next}, long}), next+size; size > shortList {
			long++
		}
	}
	b.postings, b.rankings = make([]posting, next), make([]atomic.Pointer[ranking], long)
	for _, f := range b.filed {
		b.postings[lists[f.list].end] = f.posting
		lists[f.list].end++
	}
	b.lists = make(map[uint64]list, len(b.numbers))
	for key, number := range b.numbers {
		b.lists[key] = lists[number]
	}
	for i := range b.terms {
		b.terms[i].list = lists[b.terms[i].list.ranking] // it held the list's number until now
	}
	b.sortTerms()
}

func (b *builder) sortTerms() {
	unsorted := b.terms
	b.buckets, b.terms, b.signatures = make([]int32, len(unsorted)+2), make([]term, len(unsorted)), make([]signature, len(unsorted))
	bucketOf := func(t term) uint32 { return b.bucket(b.words[t.words.start].Shape(), b.words[t.words.end-1].Shape()) }
	for _, t := range unsorted {
		b.buckets[bucketOf(t)]++
	}
	for i := 1; i < len(b.buckets); i++ {
		b.buckets[i] += b.buckets[i-1]
	}
	for _, t := range unsorted { // each bucket fills from its end, and so is left holding its start
		start := &b.buckets[bucketOf(t)]
		*start--
		b.terms[*start], b.signatures[*start] = t, signatureOf(b.wordsOf(t.words))
	}
}
