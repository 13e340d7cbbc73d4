package keyword

import "testing"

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
