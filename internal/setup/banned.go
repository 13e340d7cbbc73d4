package setup

import "github.com/permille/permille/internal/keyword"

// bannedTerms holds the operator's banned terms by the shape of their first word.
type bannedTerms struct {
	byShape map[uint32][]bannedTerm
	query   keyword.Query
}

type bannedTerm struct {
	text  string
	words []keyword.Word
}

// suspect is a keyword that holds a banned term, and is refused unless its ad has it already.
type suspect struct {
	line int
	term string
}

// bannedTermIn returns a banned term that a text holds as a phrase, if there is one.
func (p *planner) bannedTermIn(text string) string {
	if p.banned == nil {
		p.banned = &bannedTerms{byShape: map[uint32][]bannedTerm{}}
		for _, term := range p.settings().Auction.BannedTerms {
			if words := keyword.Split(nil, term); words != nil {
				p.banned.byShape[words[0].Shape()] = append(p.banned.byShape[words[0].Shape()], bannedTerm{term, words})
			}
		}
	}
	if len(p.banned.byShape) == 0 {
		return ""
	}
	query := &p.banned.query
	query.Set(text)
	for _, word := range query.Words {
		for _, term := range p.banned.byShape[word.Shape()] {
			if query.Matches(term.words, keyword.Phrase) {
				return term.text
			}
		}
	}
	return ""
}
