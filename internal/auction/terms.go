package auction

import (
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/keyword"
)

// signature has a bit for each of a text's words, which rules most other texts out at once.
type signature uint64

func signatureOf(words []keyword.Word) (s signature) {
	for _, word := range words {
		s |= 1 << (word.Shape() * 0x9E3779B1 >> 26)
	}
	return s
}

func (s signature) covers(other signature) bool { return other&^s == 0 }

// describe appends the words by which a product can be found.
func describe(words []keyword.Word, product *catalog.Product) []keyword.Word {
	words = keyword.Split(keyword.Split(words, product.Title), product.Brand)
	for _, category := range product.Categories {
		words = keyword.Split(words, category)
	}
	return words
}

// phrases are negatives or banned terms, under their first word's shape.
type phrases map[uint32][]phrase

type phrase struct {
	words []keyword.Word
	match keyword.Match
}

func phrasesOf(negatives []catalog.Negative) (set phrases) {
	for _, negative := range negatives {
		if words := keyword.Split(nil, negative.Text); words != nil {
			if set == nil {
				set = phrases{}
			}
			set[words[0].Shape()] = append(set[words[0].Shape()], phrase{words, max(negative.Match, keyword.Phrase)})
		}
	}
	return set
}

func (p phrases) match(query *keyword.Query) bool {
	for i := 0; i < len(query.Words) && p != nil; i++ {
		for _, phrase := range p[query.Words[i].Shape()] {
			if query.Matches(phrase.words, phrase.match) {
				return true
			}
		}
	}
	return false
}
