// Package keyword decides whether a search query matches a keyword, in English and Chinese.
//
// Text becomes words: case, width and accents are folded, plurals made singular, and a few small words
// dropped. Chinese has no spaces and we have no dictionary, so each of its characters is a word that
// remembers whether it was joined to the one before.
package keyword

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/zeebo/xxh3"
	"golang.org/x/text/unicode/norm"
)

// Word is a word's hash. Its top half is its Shape; its lowest bit says that it is joined to the word before.
type Word uint64

const joinedBit Word = 1

// Shape is what a word shares with its misspellings, so an index can find both under one key.
func (w Word) Shape() uint32 { return uint32(w >> 32) }

func (w Word) joined() bool { return w&joinedBit != 0 }

func (w Word) is(other Word) bool { return w|joinedBit == other|joinedBit }

// Shorter words are left as they are: a slip in one nearly always makes another word.
const leastCorrectedLetters = 4

func correctable(stem string) bool {
	for i := range len(stem) {
		if stem[i] < 'a' || stem[i] > 'z' {
			return false
		}
	}
	return len(stem) >= leastCorrectedLetters
}

func hash(stem string) Word {
	sum := xxh3.HashString(stem)
	if correctable(stem) { // the first letter and the set of letters survive a swap or a doubling
		shape := uint64(stem[0]-'a') << 26
		for i := range len(stem) {
			shape |= 1 << (stem[i] - 'a')
		}
		sum = shape<<32 | sum>>32
	}
	return Word(sum) &^ joinedBit
}

// Split appends a text's words to a list.
func Split(words []Word, text string) []Word {
	scan(text, func(stem string, joined bool) { words = append(words, join(hash(stem), joined)) })
	return words
}

func join(w Word, joined bool) Word {
	if joined {
		return w | joinedBit
	}
	return w
}

// Count returns how many words a person would see in a text: a run of Chinese characters is one.
func Count(text string) (count int) {
	scan(text, func(_ string, joined bool) {
		if !joined {
			count++
		}
	})
	return count
}

func isIdeograph(c rune) bool {
	return c >= 0x4E00 && c <= 0x9FFF || c > 0x2E7F && unicode.In(c, unicode.Han, unicode.Hiragana, unicode.Katakana)
}

func fold(text string) string {
	return strings.Map(func(c rune) rune {
		if c == '\'' || c == '’' || c >= 0x300 && c <= 0x36F || c >= 0xAD && c < 0x4E00 && unicode.Is(unicode.Cf, c) || c == 0xFEFF { // men's is mens, and café is cafe
			return -1
		} else if c >= 0x4E00 && c <= 0x9FFF {
			return c
		}
		return unicode.ToLower(c)
	}, norm.NFKD.String(text))
}

func scan(text string, visit func(stem string, joined bool)) {
	text = fold(text)
	start, afterIdeograph, split := -1, false, false
	endWord := func(end int) {
		if start >= 0 && !isSmallWord(text[start:end]) {
			visit(singular(text[start:end]), split)
		}
		start, split = -1, false
	}
	for at, c := range text {
		ideograph := isIdeograph(c)
		switch {
		case ideograph:
			endWord(at)
			visit(text[at:at+utf8.RuneLen(c)], afterIdeograph)
		case (c == '+' || c == '#') && start >= 0 && at-start <= 2 && text[start] == 'c': // c++ is not c#
		case !unicode.IsLetter(c) && !unicode.IsNumber(c) && !unicode.IsMark(c):
			endWord(at)
		case start < 0:
			start = at
		case isDigit(text[at]) != isDigit(text[at-1]): // iphone13 is iphone 13
			kept := !isSmallWord(text[start:at])
			endWord(at)
			start, split = at, kept
		}
		afterIdeograph = ideograph
	}
	endWord(len(text))
}

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

func isSmallWord(word string) bool {
	return word == "the" || word == "of" || word == "when" || word == "and" || word == "if"
}

var irregular = map[string]string{
	"men": "man", "mens": "man", "women": "woman", "womens": "woman", "children": "child", "childrens": "child", "feet": "foot",
	"teeth": "tooth", "mice": "mouse", "knives": "knife", "shelves": "shelf", "bookshelves": "bookshelf", "leaves": "leaf",
	"scarves": "scarf", "halves": "half", "tomatoes": "tomato", "potatoes": "potato", "heroes": "hero", "buses": "bus",
	"lenses": "lens", "lens": "lens", "canvases": "canvas", "canvas": "canvas", "news": "news", "menus": "menu",
}

// singular gives a noun and its plural one stem, which need not be a word: hoodie and hoodies are both hoody.
func singular(word string) string {
	if stem, known := irregular[word]; known {
		return stem
	}
	ends := func(suffix string) bool { return len(word) > len(suffix)+1 && strings.HasSuffix(word, suffix) }
	switch {
	case ends("sses") || ends("xes") || ends("ches") || ends("shes"):
		word = word[:len(word)-2]
	case ends("s") && !ends("ss") && !ends("us"):
		word = word[:len(word)-1]
	}
	if ends("ie") {
		return word[:len(word)-2] + "y"
	} else if ends("che") || ends("xe") {
		return word[:len(word)-1]
	}
	return word
}
