package auction

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"
	"sync/atomic"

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
	b := &builder{segment: &segment{adsByName: map[uint64]int32{}}, cat: cat, numbers: map[uint64]int32{}, termLists: map[string]int32{}}
	slices.SortFunc(campaigns, func(a, b *catalog.Campaign) int { return strings.Compare(a.ID, b.ID) })
	for _, c := range campaigns {
		b.addCampaign(c)
	}
	b.layOut()
	return b.segment
}

func (b *builder) addCampaign(c *catalog.Campaign) {
	indexed, before := &campaign{Campaign: c, negatives: phrasesOf(c.Negatives)}, len(b.filed)
	b.campaigns = append(b.campaigns, indexed)
	for g := range c.Groups {
		group := &c.Groups[g]
		indexed.groupNegatives = append(indexed.groupNegatives, phrasesOf(group.Negatives))
		for i := range group.Ads {
			if ad := &group.Ads[i]; !slices.Contains([]catalog.Status{c.Status, group.Status, ad.Status}, catalog.Archived) {
				b.adsByName[adKey(c.ID, ad.Item, ad.Creative)] = int32(len(b.ads))
				b.ads = append(b.ads, placedAd{campaign: int32(len(b.campaigns) - 1), group: int32(g), index: int32(i)})
				b.addAd(indexed, ad, posting{
					bid: c.BaseBid(group, ad), ad: int32(len(b.ads) - 1), keyword: -1, cpm: event.Pricing(c.Pricing) == event.CPM, raised: c.TopRaise() > 0,
				})
			}
		}
	}
	indexed.postings = len(b.filed) - before
}

func (b *builder) addAd(c *campaign, ad *catalog.Ad, plain posting) {
	banner := ad.Creative != ""
	withPremium := func(premium money.Micros, keyword int) posting {
		p := plain
		p.bid, p.keyword = p.bid+premium, int16(keyword)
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

func (b *builder) fileProduct(c *campaign, item string, p posting) {
	if c.products == nil {
		c.products = map[string]*catalog.Product{}
	}
	product := b.cat.Products[item]
	if c.products[item] = product; product == nil {
		return
	}
	for _, category := range product.Categories {
		b.file(nameKey(false, viaCategory, category), p)
	}
	b.scratch = describe(b.scratch[:0], product)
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
		b.terms = append(b.terms, term{signatureOf(b.scratch), b.keep(b.scratch), list{ranking: number}, k.Match, banner})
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
	b.postings, b.rankings, b.histories = make([]posting, next), make([]atomic.Pointer[ranking], long), make([]history, len(b.ads))
	for _, f := range b.filed {
		b.postings[lists[f.list].end] = f.posting
		lists[f.list].end++
	}
	b.lists = make(map[uint64]list, len(b.numbers))
	for key, number := range b.numbers {
		b.lists[key] = lists[number]
	}

	type keyed struct {
		ends uint64
		term term
	}
	terms := make([]keyed, len(b.terms))
	for i, t := range b.terms {
		t.list = lists[t.list.ranking] // it held the list's number until now
		terms[i] = keyed{endsKey(b.words[t.words.start].Shape(), b.words[t.words.end-1].Shape()), t}
	}
	slices.SortFunc(terms, func(a, b keyed) int { return cmp.Compare(a.ends, b.ends) })
	b.termsByEnds = map[uint64]span{}
	for start, i := 0, 0; i < len(terms); i++ {
		if b.terms[i] = terms[i].term; i+1 == len(terms) || terms[i+1].ends != terms[i].ends {
			b.termsByEnds[terms[i].ends], start = span{int32(start), int32(i + 1)}, i+1
		}
	}
}
