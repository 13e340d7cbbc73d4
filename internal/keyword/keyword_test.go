package keyword

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/permille/permille/internal/seeded"
)

func TestATextMatchesItselfAndAStricterMatchIsALooserOne(t *testing.T) {
	pieces := []string{"of", "the", "red", "shoes", "c", "+", "13", "7", " ", "-", "'", "鞋", "红", "é", "\u200b"}
	texts := rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 5), func(parts []string) string { return strings.Join(parts, "") })
	seeded.Check(t, func(t *rapid.T) {
		text := texts.Draw(t, "keyword")
		keyword := Split(nil, text)
		var query Query
		if query.Set(text); len(keyword) > 0 && (keyword[0].joined() || !query.Matches(keyword, Exact) || !query.Within(keyword)) {
			t.Fatalf("%q does not match itself, or starts in the middle of a word", text)
		}
		query.Set(texts.Draw(t, "before") + text + texts.Draw(t, "after"))
		if query.Matches(keyword, Exact) && !query.Matches(keyword, Phrase) || query.Matches(keyword, Phrase) && !query.Matches(keyword, Broad) {
			t.Fatal("a stricter match holds, and a looser one does not")
		}
	})
}

func TestMatchTypes(t *testing.T) {
	const none = Match(99)
	for _, c := range []struct {
		keyword, query string
		strictest      Match
	}{
		{"red shoes", "red shoe", Exact},
		{"red shoes", "big red shoes", Phrase},
		{"red shoes", "red tennis shoes", Broad},
		{"red shoes", "shoes in red", Broad},
		{"red shoes", "red hat", none},
		{"red shoes", "The RED, ｓｈｏｅｓ!", Exact},
		{"red shoes", "red sheos", Exact},
		{"red shoes", "red hoses", none},
		{"running shoes", "runing shoes", Exact}, //nolint:misspell // a shopper's typo
		{"shirt", "skirt", none},
		{"chest of drawers", "chest drawer", Exact},
		{"women's dresses", "woman dress", Exact},
		{"hoodie battery box café", "hoodies batteries boxes cafes", Exact},
		{"the", "the", none},
		{"红色 连衣裙", "红色连衣裙", Exact},
		{"连衣裙", "夏季连衣裙女", Phrase},
		{"红色连衣裙", "连衣裙 夏 红色", Broad},
		{"红色鞋", "鞋 红色", Broad},
		{"iphone13", "iPhone 13", Exact},
		{"iphone 13", "iphone 14", none},
		{"of13 case", "case 13", Broad},
		{"c++ book", "c# book", none},
		{"replica menu", "rep\u200blica menus", Exact},
		{"上海", "海上", none},
		{"iPhone15手机壳", "iphone15 手机壳", Exact},
	} {
		var query Query
		query.Set(c.query)
		for _, match := range []Match{Broad, Phrase, Exact} {
			if want := c.strictest != none && match <= c.strictest; query.Matches(Split(nil, c.keyword), match) != want {
				t.Errorf("%s %q against %q: want %v", match, c.keyword, c.query, want)
			}
		}
	}
}
