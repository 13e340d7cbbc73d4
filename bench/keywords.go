package main

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/permille/permille/internal/keyword"
	"github.com/permille/permille/internal/source"
)

const (
	keywordAds       = 400_000
	adsPerCampaign   = 40
	campaignsPerShop = 5
	setupFiles       = 4
)

// searchTexts are real queries, and the brands and kinds of product that real titles name, as often as they do.
type searchTexts struct{ queries, terms []string }

func readLines(path string) ([]string, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	plain, err := source.Decompress(file, map[string]string{".gz": "gzip"}[filepath.Ext(path)])
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(plain)
	return strings.Split(string(text), "\n"), err
}

func readSearchTexts(dir string) (texts searchTexts, err error) {
	for _, name := range []string{"multi-cpr/train.query.txt.gz", "multi-cpr/dev.query.txt", "wands/query.csv"} {
		lines, failure := readLines(filepath.Join(dir, name))
		for _, line := range lines {
			if cells := strings.Split(strings.TrimSpace(line), "\t"); len(cells) > 1 && cells[0] != "query_id" && canBeKeyword(cells[1]) {
				texts.queries = append(texts.queries, cells[1])
			}
		}
		err = errors.Join(err, failure)
	}
	for _, name := range []string{"train.txt.gz", "dev.txt", "test.txt"} {
		lines, failure := readLines(filepath.Join(dir, "taobao-titles-ner", name))
		term := ""
		for _, line := range lines { // a character and its tag: B- begins a term, and I- goes on with it
			character, tag, _ := strings.Cut(line, " ")
			if !strings.HasPrefix(tag, "I-") {
				if canBeKeyword(term) {
					texts.terms = append(texts.terms, term)
				}
				term = ""
			}
			if strings.Contains(tag, "-") {
				term += character
			}
		}
		err = errors.Join(err, failure)
	}
	return texts, err
}

func canBeKeyword(text string) bool {
	words := keyword.Count(text)
	return words >= 1 && words <= 10 && utf8.RuneCountInString(text) <= 80
}

// setups returns setup files whose ads each have one keyword: half a title's term, and half a whole query.
func (t searchTexts) setups(random *rand.Rand) (files [setupFiles]strings.Builder) {
	const shops = keywordAds / adsPerCampaign / campaignsPerShop
	ad := 0
	for shop := range shops {
		file := &files[shop%setupFiles]
		if file.Len() == 0 {
			file.WriteString("advertisers:\n")
		}
		fmt.Fprintf(file, "- id: shop-%d\n  opening_balance: {cash: 10000000}\n  campaigns:\n", shop)
		for range campaignsPerShop {
			fmt.Fprintf(file, "  - id: campaign-%d\n    pricing: cpc\n    bid: 0.50\n    daily_budget: 1000000\n    ads:\n", ad/adsPerCampaign)
			for range adsPerCampaign {
				texts := [][]string{t.terms, t.queries}[random.IntN(2)]
				fmt.Fprintf(file, "    - {item: sku-%d, bid: %.2f, keywords: [{text: %s, match: %s}]}\n", ad, 0.1+2*random.Float64(),
					strconv.Quote(texts[random.IntN(len(texts))]), []string{"broad", "broad", "phrase", "exact"}[random.IntN(4)])
				ad++
			}
		}
	}
	return files
}
