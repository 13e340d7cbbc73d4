package setup

import (
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/keyword"
	"github.com/permille/permille/internal/money"
)

const (
	maxKeywordCharacters   = 80
	maxKeywordWords        = 10
	maxNegativePhraseWords = 4
	maxRaise               = 10 * money.Whole
)

// admitItem checks an item of a list where the input names it, so that a fault has the item's own line.
func (p *planner) admitItem(key string, line int, old, item any) {
	switch item := item.(type) {
	case *catalog.Group:
		p.checkIDOf(line, "a group's id", item.ID)
		p.checkCount(line, "negatives", len(item.Negatives), maxTargets)
	case *catalog.Activity:
		p.admitActivity(line, item)
	case *catalog.Ad:
		p.admitAd(line, old.(catalog.Ad), item)
	case *catalog.Keyword:
		p.admitTerm(line, "keyword", &item.Text, maxKeywordWords)
		if term := p.bannedTermIn(item.Text); term != "" {
			p.suspects[item.Text] = suspect{line, term}
		}
	case *catalog.Negative:
		p.admitNegative(line, item)
	case *catalog.Category:
		p.checkIDOf(line, "category", item.ID)
	case *catalog.Raise:
		p.checkRaise(line, *item)
	case *catalog.Offer:
		p.checkIDOf(line, "seller", item.Seller)
	case *catalog.TrafficShape:
		p.checkTrafficShape(line, item)
	case *string:
		p.admitText(line, key, item)
	}
}

func (p *planner) admitText(line int, key string, text *string) {
	switch key {
	case "platforms":
		if *text = strings.ToLower(*text); !slices.Contains(catalog.Platforms, *text) {
			p.problem(line, "platforms: %s is not %s", fault.Quote(*text), strings.Join(catalog.Platforms, " or "))
		}
	case "audiences", "excluded_audiences":
		p.admitAudience(line, key, *text)
	case "geos", "placements", "categories", "visitors", "items":
		p.checkIDOf(line, "an entry of "+key, *text)
	case "banned_terms":
		p.admitTerm(line, "banned term", text, maxKeywordWords)
	}
}

// unknown suggests the nearest id only to the operator, since it may be that of another advertiser's object.
func unknown[T any](p *planner, kind, id string, objects map[string]*T) string {
	if p.scope != Operator || len(p.problems) >= maxProblems {
		return "unknown " + kind + " " + fault.Quote(id)
	}
	return fault.Unknown(kind, id, slices.Sorted(maps.Keys(objects)))
}

func (p *planner) admitTerm(line int, kind string, text *string, mostWords int) {
	*text = tidy(*text)
	if utf8.RuneCountInString(*text) > maxKeywordCharacters {
		p.problem(line, "%s %s is longer than %d characters", kind, fault.Quote(*text), maxKeywordCharacters)
	} else if words := keyword.Count(*text); words == 0 {
		p.problem(line, "%s %s has no words to match", kind, fault.Quote(*text))
	} else if words > mostWords {
		p.problem(line, "%s %s has %d words; the limit is %d", kind, fault.Quote(*text), words, mostWords)
	}
}

func (p *planner) admitNegative(line int, negative *catalog.Negative) {
	switch negative.Match {
	case keyword.Exact:
		p.admitTerm(line, "negative", &negative.Text, maxKeywordWords)
	case keyword.Phrase:
		p.admitTerm(line, "negative phrase", &negative.Text, maxNegativePhraseWords)
	default:
		p.problem(line, "match: a negative is exact or phrase, never broad")
	}
}

// admitAd applies the shop's rules only to what is new. An ad that has since lost its product, or whose
// keyword has since been banned, is kept out by the auction, and does not stand in the way of other changes.
func (p *planner) admitAd(line int, old catalog.Ad, ad *catalog.Ad) {
	p.checkCount(line, "keywords", len(ad.Keywords), maxTargets)
	p.checkCount(line, "categories", len(ad.Categories), maxTargets)
	for _, next := range ad.Keywords {
		s, suspected := p.suspects[next.Text]
		if suspected && !slices.ContainsFunc(old.Keywords, func(k catalog.Keyword) bool { return k.Text == next.Text && k.Match == next.Match }) {
			p.problem(s.line, "keyword %s holds the banned term %s", fault.Quote(next.Text), fault.Quote(s.term))
		}
	}
	item, creative, owner := ad.Item, ad.Creative, p.owner
	switch {
	case item == "" && creative == "":
		p.problem(line, "an ad needs an item or a creative")
	case item != old.Item || creative != old.Creative:
		p.later = append(p.later, func(next *catalog.Catalog) { p.checkNewAd(line, next, owner, item, creative) })
	}
}

func (p *planner) checkNewAd(line int, next *catalog.Catalog, owner, item, creative string) {
	if product := next.Products[item]; product != nil && next.OfferOf(product, owner) == nil {
		p.problem(line, "item: %s does not sell %s, so it cannot advertise it", owner, fault.Quote(item))
	} else if item != "" {
		p.checkIDOf(line, "item", item)
	}
	switch banner := next.Creatives[creative]; {
	case creative == "" || banner != nil && next.Within(owner, banner.Advertiser):
	case banner != nil && p.scope.Holds(next, banner.Advertiser):
		p.problem(line, "creative: %s belongs to %s, which is not %s or a parent of it", fault.Quote(creative), banner.Advertiser, owner)
	default:
		p.problem(line, "creative: %s", unknown(p, "creative", creative, next.Creatives))
	}
}

func (p *planner) checkRaise(line int, raise catalog.Raise) {
	within(p, line, "a raise's bid", raise.Bid, 0, maxRaise)
	within(p, line, "a raise's daily_budget", raise.DailyBudget, 0, maxRaise)
	var unset catalog.Raise
	if raise.From == unset.From || raise.Until == unset.Until || raise.Bid == 0 && raise.DailyBudget == 0 {
		p.problem(line, "a raise needs from, until, and a bid or a daily_budget such as 20%%")
	}
	owner := p.owner
	p.later = append(p.later, func(next *catalog.Catalog) {
		if zone := next.Zone(next.Advertisers[owner]); raise.From.In(zone) >= raise.Until.In(zone) {
			p.problem(line, "a raise's from must be before its until")
		}
	})
}
