package keyword

import (
	"fmt"
	"slices"
	"strings"
)

// Match is how closely a query must follow a keyword.
type Match uint8

// The match types.
const (
	Broad  Match = iota // all its words, in any order
	Phrase              // its words next to each other, in order
	Exact               // its words in order, and no others
)

var matchNames = []string{"broad", "phrase", "exact"}

func (m Match) String() string { return matchNames[m] }

// MarshalText writes the match type's name.
func (m Match) MarshalText() ([]byte, error) { return []byte(m.String()), nil }

// UnmarshalText reads a match type's name.
func (m *Match) UnmarshalText(text []byte) error {
	at := slices.Index(matchNames, strings.ToLower(string(text)))
	if at < 0 {
		return fmt.Errorf("%.40q is not exact, phrase or broad", text)
	}
	*m = Match(at)
	return nil
}

// Query is what a shopper typed. Reuse one to spare allocations.
type Query struct {
	Words []Word
	stems []string
}

// Set makes q the query for a text.
func (q *Query) Set(text string) {
	q.Words, q.stems = q.Words[:0], q.stems[:0]
	scan(text, func(stem string, joined bool) {
		q.Words, q.stems = append(q.Words, join(hash(stem), joined)), append(q.stems, stem)
	})
}

// has reports whether the query's word at an index is w, or w with a slip: two letters after the first
// swapped, or a letter doubled or not.
func (q *Query) has(at int, w Word) bool {
	if typed := q.Words[at]; typed.is(w) || typed.Shape() != w.Shape() {
		return typed.is(w)
	}
	stem := q.stems[at]
	for i := 1; i < len(stem) && correctable(stem); i++ {
		if hash(stem[:i+1]+stem[i:]).is(w) || stem[i] == stem[i-1] && hash(stem[:i]+stem[i+1:]).is(w) ||
			i > 1 && hash(stem[:i-1]+stem[i:i+1]+stem[i-1:i]+stem[i+1:]).is(w) {
			return true
		}
	}
	return false
}

// Matches reports whether the query matches a keyword.
func (q *Query) Matches(keyword []Word, match Match) bool {
	if len(keyword) == 0 || match == Exact && len(keyword) != len(q.Words) {
		return false
	} else if match == Broad {
		return covered(keyword, q.Words, func(wanted, at int) bool { return q.has(at, keyword[wanted]) })
	}
	for start := 0; start+len(keyword) <= len(q.Words); start++ {
		length := 0
		for length < len(keyword) && q.has(start+length, keyword[length]) {
			length++
		}
		if length == len(keyword) {
			return true
		}
	}
	return false
}

// Within reports whether all of the query's words are in a text, such as a product's title.
func (q *Query) Within(text []Word) bool {
	return len(q.Words) > 0 && covered(q.Words, text, func(wanted, at int) bool { return q.has(wanted, text[at]) })
}

// covered reports whether text has all the wanted words, in any order. Characters that are joined may be
// found in pieces, but a piece needs two of them, or 海上 would stand for 上海; a run of three or more may
// have one character alone, as 鞋 in 红色鞋.
func covered(wanted, text []Word, same func(wanted, at int) bool) bool {
	runStart, alone := 0, 0
	for i := range wanted {
		found, paired := false, false
		joinsNext := i+1 < len(wanted) && wanted[i+1].joined()
		for at := 0; at < len(text) && !paired; at++ {
			if same(i, at) {
				found = true
				paired = !wanted[i].joined() && !joinsNext ||
					wanted[i].joined() && at > 0 && same(i-1, at-1) || joinsNext && at+1 < len(text) && same(i+1, at+1)
			}
		}
		if !wanted[i].joined() {
			runStart, alone = i, 0
		}
		if !paired {
			alone++
		}
		if !found || alone > 1 || !joinsNext && alone == 1 && i-runStart < 2 {
			return false
		}
	}
	return true
}

// Fit returns the share of a keyword's words that are in a text, from 0 to 1.
func Fit(keyword, text []Word) float64 {
	found := 0
	for _, w := range keyword {
		if slices.ContainsFunc(text, w.is) {
			found++
		}
	}
	return float64(found) / float64(max(len(keyword), 1))
}
