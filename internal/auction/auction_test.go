package auction

import (
	"cmp"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/frequency"
	"github.com/permille/permille/internal/keyword"
	"github.com/permille/permille/internal/ledger"
	"github.com/permille/permille/internal/money"
	"github.com/permille/permille/internal/pacing"
	"github.com/permille/permille/internal/seeded"
)

const cent = money.Unit / 100

// Few values of each kind, so that matches, ties and long lists are all common.
var (
	sellers    = []string{"ann", "bob", "cy"}
	categories = []string{"x", "y", "z"}
	anyText    = rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"red", "shoe", "shoes", "sheos", "big", "the", "红色", "鞋", "女鞋", " "}), 1, 3),
		func(words []string) string { return strings.Join(words, " ") })
	anyItem     = rapid.Map(rapid.IntRange(0, 24), func(n int) string { return fmt.Sprint("sku-", n) })
	anyCategory = rapid.SampledFrom(categories)
	anyPremium  = rapid.Map(rapid.Int64Range(0, 3), func(n int64) money.Micros { return money.Micros(n) * 10 * cent })
	anyStatus   = rapid.SampledFrom([]catalog.Status{0, 0, 0, 0, 0, 0, 0, 0, catalog.Paused, catalog.Archived})
	anyNegative = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) catalog.Negative {
		return catalog.Negative{Text: anyText.Draw(t, ""), Match: keyword.Match(rapid.IntRange(1, 2).Draw(t, ""))}
	}), 0, 1)
	anyAd = rapid.Custom(func(t *rapid.T) catalog.Ad {
		ad := catalog.Ad{Item: anyItem.Draw(t, ""), Bid: catalog.Bid(anyPremium.Draw(t, "")), Status: anyStatus.Draw(t, "")}
		for range rapid.IntRange(0, 3).Draw(t, "") {
			ad.Keywords = append(ad.Keywords, catalog.Keyword{Text: anyText.Draw(t, ""), Match: keyword.Match(rapid.IntRange(0, 2).Draw(t, "")), Premium: anyPremium.Draw(t, "")})
		}
		for _, id := range rapid.SliceOfNDistinct(anyCategory, 0, 2, rapid.ID).Draw(t, "") {
			ad.Categories = append(ad.Categories, catalog.Category{ID: id, Premium: anyPremium.Draw(t, "")})
		}
		return ad
	})
	anyCampaign = rapid.Custom(func(t *rapid.T) *catalog.Campaign {
		n := rapid.IntRange(0, 40).Draw(t, "")
		c := &catalog.Campaign{
			ID: fmt.Sprint("c", n), Advertiser: sellers[n%len(sellers)], Pricing: catalog.Pricing(event.CPC), Status: anyStatus.Draw(t, ""),
			Bid: catalog.Bid(anyPremium.Draw(t, "") + 5*cent), Negatives: anyNegative.Draw(t, ""),
			Groups: []catalog.Group{{Ads: rapid.SliceOfNDistinct(anyAd, 0, 12, func(a catalog.Ad) string { return a.Item }).Draw(t, "")}},
		}
		if n%5 == 0 {
			c.Pricing, c.Bid = catalog.Pricing(event.CPM), c.Bid*20
		} else if n%7 == 0 {
			c.Raises = []catalog.Raise{{Bid: money.Whole / 2}}
			_ = c.Raises[0].Until.UnmarshalText([]byte("1970-01-01T00:50"))
		}
		return c
	})
	anyProduct = rapid.Custom(func(t *rapid.T) *catalog.Product {
		p := &catalog.Product{ID: anyItem.Draw(t, ""), Title: anyText.Draw(t, ""), Categories: rapid.SliceOfN(anyCategory, 0, 2).Draw(t, "")}
		for _, seller := range sellers[rapid.IntRange(0, 1).Draw(t, ""):] {
			p.Offers = append(p.Offers, catalog.Offer{Seller: seller, Stock: new(rapid.Int64Range(0, 5).Draw(t, ""))})
		}
		return p
	})
	anyRequest = rapid.Custom(func(t *rapid.T) *Request {
		r := &Request{Slots: rapid.IntRange(1, 6).Draw(t, ""), Explain: rapid.Bool().Draw(t, "")}
		switch rapid.IntRange(0, 4).Draw(t, "") {
		case 0:
			for _, item := range rapid.SliceOfNDistinct(anyItem, 1, 8, rapid.ID).Draw(t, "") {
				r.Items, r.Qualities = append(r.Items, item), append(r.Qualities, rapid.SampledFrom([]float64{1, 0.5, 0.37}).Draw(t, ""))
			}
		case 1:
			r.Categories = rapid.SliceOfN(rapid.SliceOfN(anyCategory, 1, 2), 1, 2).Draw(t, "")
		case 2:
			r.Items = []string{anyItem.Draw(t, "")}
			fallthrough
		default:
			r.Query = anyText.Draw(t, "")
		}
		return r
	})
)

// world is a catalog, with what a plain scan needs beside it.
type world struct {
	cat    *catalog.Catalog
	funds  map[string]money.Micros
	index  *Index // only for click rates
	prices int
}

// premium returns an ad's best premium for a request, and whether it is a candidate.
func (w *world) premium(ad *catalog.Ad, r *Request, query *keyword.Query) (best money.Micros, found bool) {
	found = slices.Contains(r.Items, ad.Item)
	for _, k := range ad.Keywords {
		if query.Matches(keyword.Split(nil, k.Text), k.Match) {
			best, found = max(best, k.Premium), true
		}
	}
	product := cmp.Or(w.cat.Products[ad.Item], &catalog.Product{})
	own, all := slices.Clone(ad.Categories), slices.Clone(product.Categories)
	if len(ad.Keywords) == 0 {
		found = found || query.Within(describe(nil, product))
		for _, id := range product.Categories {
			own = append(own, catalog.Category{ID: id})
		}
	}
	for _, c := range own {
		all = append(all, c.ID)
	}
	for _, either := range r.Categories {
		if !slices.ContainsFunc(either, func(id string) bool { return slices.Contains(all, id) }) {
			return best, found
		}
	}
	for _, c := range own {
		if slices.Contains(slices.Concat(r.Categories...), c.ID) {
			best, found = max(best, c.Premium), true
		}
	}
	return best, found
}

// scan ranks every eligible ad.
func (w *world) scan(r *Request) (ranked []Entry) {
	var query keyword.Query
	query.Set(r.Query)
	settings := w.cat.Settings.Auction
	for _, c := range w.cat.Campaigns {
		for group, ad := range c.AllAds() {
			premium, found := w.premium(ad, r, &query)
			raise, _ := c.RaisesAt(w.cat.Settings.Timezone, r.Now)
			e := Entry{Campaign: c, Ad: ad, Bid: raise.Raise(c.BaseBid(group, ad) + premium), reserve: settings.Reserve}
			categories := slices.Concat(r.Categories...)
			if product := w.cat.Products[ad.Item]; product != nil {
				offer := w.cat.OfferOf(product, c.Advertiser)
				found, categories = found && offer != nil && *offer.Stock > 0, append(categories, product.Categories...)
			}
			for _, id := range categories {
				e.reserve = max(e.reserve, settings.CategoryReserves[id])
			}
			negated := slices.ContainsFunc(c.Negatives, func(n catalog.Negative) bool { return query.Matches(keyword.Split(nil, n.Text), n.Match) })
			if !found || negated || c.Status != catalog.Active || ad.Status != catalog.Active {
				continue
			}
			weight, funds := float64(cpmWeight), w.funds[c.Advertiser]*1000
			if event.Pricing(c.Pricing) == event.CPC {
				weight = math.Round(wholeWeight * w.index.average.rates(false).predict(w.index.history(adKey(c.ID, ad.Item, ""))))
				funds /= 1000
			}
			if r.Qualities != nil {
				weight *= r.Qualities[slices.Index(r.Items, ad.Item)]
			}
			if e.Weight, e.Bid = Weight(math.Round(weight)), min(e.Bid, funds); e.Bid >= e.reserve {
				ranked = append(ranked, e)
			}
		}
	}
	slices.SortStableFunc(ranked, func(a, b Entry) int {
		return cmp.Or(earnings(b.Bid, b.Weight).Cmp(earnings(a.Bid, a.Weight)), strings.Compare(a.Campaign.ID, b.Campaign.ID))
	})
	return ranked
}

func earnings(bid money.Micros, weight Weight) *big.Int {
	return new(big.Int).Mul(big.NewInt(int64(bid)), big.NewInt(int64(weight)))
}

func (w *world) winners(r *Request) (winners []Entry) {
	ranked, settings := w.scan(r), w.cat.Settings.Auction
	shown, slots := map[string]bool{}, map[string]int{}
	for i, e := range ranked {
		if len(winners) == r.Slots || shown[e.Ad.Item] || settings.SlotsPerSeller > 0 && slots[e.Campaign.Advertiser] == settings.SlotsPerSeller {
			continue
		}
		shown[e.Ad.Item] = true
		slots[e.Campaign.Advertiser]++
		if at := slices.IndexFunc(ranked[i:], func(other Entry) bool { return other.Campaign.Advertiser != e.Campaign.Advertiser }); at >= 0 {
			rival := earnings(ranked[i+at].Bid, ranked[i+at].Weight)
			level := rival.Add(rival, big.NewInt(int64(e.Weight)-1)).Div(rival, big.NewInt(int64(e.Weight)))
			e.Price = money.Micros(level.Int64()) + settings.Increment
			w.prices++
		}
		e.Price = min(max(e.Price, e.reserve), e.Bid)
		winners = append(winners, e)
	}
	return winners
}

func summary(entries []Entry) (text string) {
	for _, e := range entries {
		text += fmt.Sprintf("%s %s bids %s and pays %s\n", e.Campaign.ID, e.Ad.Item, e.Bid, e.Price)
	}
	return text
}

func TestTheIndexAgreesWithAPlainScan(t *testing.T) {
	var prices, longLists, manyParts int
	seeded.Check(t, func(t *rapid.T) {
		var pacer pacing.Pacer
		var auctioneer Auctioneer
		w := world{cat: catalog.New(), funds: map[string]money.Micros{}, index: NewIndex(&pacer, new(frequency.Caps))}
		first := &catalog.Change{Settings: catalog.DefaultSettings()}
		first.Settings.Auction.SlotsPerSeller = rapid.IntRange(0, 2).Draw(t, "slots per seller")
		first.Settings.Auction.CategoryReserves = map[string]money.Micros{"z": 20 * cent}
		for _, id := range sellers {
			first.Advertisers, w.funds[id] = append(first.Advertisers, &catalog.Advertiser{ID: id}), rapid.SampledFrom([]money.Micros{money.Unit, money.Unit, 22 * cent, 0}).Draw(t, "funds")
			pacer.Observe([]ledger.Level{{Of: catalog.SpenderID{Name: id}, Funds: ledger.Amount(w.funds[id])}})
		}
		w.cat = w.cat.With(first)
		for round := range int64(6) {
			size := map[bool]int{true: 30, false: 1}[round == 0]
			w.cat = w.cat.With(&catalog.Change{
				Campaigns: rapid.SliceOfN(anyCampaign, size/2, size).Draw(t, "campaigns"), Products: rapid.SliceOfN(anyProduct, 0, size).Draw(t, "products"),
			})
			w.index = w.index.With(w.cat)
			for range 10 {
				campaign := fmt.Sprint("c", rapid.IntRange(0, 40).Draw(t, "campaign"))
				w.index.Learn(campaign, anyItem.Draw(t, "item"), "", rapid.Uint64Max(2000).Draw(t, "impressions"), rapid.Uint64Max(100).Draw(t, "clicks"))
			}
			for _, r := range rapid.SliceOfN(anyRequest, 8, 8).Draw(t, "requests") {
				r.Now = round * 1_000_000 // every ranking has expired, and in the end so has the raise
				result := auctioneer.Run(w.index, w.cat, r)
				if got, want := summary(result.Winners), summary(w.winners(r)); got != want {
					t.Fatalf("for %+v the index gives\n%sand a scan gives\n%s", r, got, want)
				}
				for _, winner := range result.Winners {
					if winner.Price > winner.Bid || winner.Price < w.cat.Settings.Auction.Reserve {
						t.Fatalf("a winner that bids %s pays %s", winner.Bid, winner.Price)
					}
				}
			}
			longLists, manyParts = longLists+len(w.index.parts[0].rankings), manyParts+len(w.index.parts)-1
		}
		prices += w.prices
	})
	if min(prices, longLists, manyParts) < 50 {
		t.Fatalf("the inputs reached only %d rivals' prices, %d long lists and %d later segments", prices, longLists, manyParts)
	}
}

func TestExploringFavoursAnAdWithLessHistory(t *testing.T) {
	var known, unknown history
	known.add(10_000, 300, adMemory)
	usual, exploring := rates{prior: 0.02}, rates{prior: 0.02, explore: true}
	if usual.predict(&unknown) >= usual.predict(&known) || exploring.predict(&unknown) <= exploring.predict(&known) {
		t.Fatal("the newcomer should lose as a rule, and win when exploring")
	}
}
