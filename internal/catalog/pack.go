package catalog

import (
	"slices"
	"strings"
)

// pack moves a new campaign's ads, keywords and their texts into one block of memory each. The garbage collector
// then has a few objects to mark for each campaign and not several for each ad, which an auction would feel.
func (c *Campaign) pack() {
	if c.packed {
		return
	}
	c.packed, c.Groups = true, slices.Clone(c.Groups) // an older version may share them
	texts, keywordCount := []*string{&c.ID, &c.Advertiser}, 0
	for g := range c.Groups {
		c.Groups[g].Ads = slices.Clone(c.Groups[g].Ads)
	}
	for _, ad := range c.AllAds() {
		keywordCount += len(ad.Keywords)
	}
	keywords := make([]Keyword, 0, keywordCount)
	for _, ad := range c.AllAds() {
		if texts = append(texts, &ad.Item); len(ad.Keywords) > 0 {
			keywords = append(keywords, ad.Keywords...)
			ad.Keywords = slices.Clip(keywords[len(keywords)-len(ad.Keywords):])
		}
		for k := range ad.Keywords {
			texts = append(texts, &ad.Keywords[k].Text)
		}
	}
	parts := make([]string, len(texts))
	for i, text := range texts {
		parts[i] = *text
	}
	block := strings.Join(parts, "")
	for _, text := range texts {
		*text, block = block[:len(*text)], block[len(*text):]
	}
}
