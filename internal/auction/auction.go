// Package auction chooses the ads for a request, and prices them.
//
// Ads rank by what an impression is expected to earn. A winner pays the least that keeps it level with
// the next ad of another advertiser, plus the increment. It reads no clock and does no I/O.
package auction

import (
	"math/bits"
	"slices"

	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/keyword"
	"github.com/permille/permille/internal/money"
	"github.com/permille/permille/internal/pacing"
)

// Request asks for ads. Its candidates are those that match any of Items, Categories and Query.
type Request struct {
	Banner     bool
	Slots      int
	Items      []string
	Qualities  []float64  // of the Items, if given; each above 0 and at most 1
	Categories [][]string // an ad must be in one of each list
	Query      string
	Filter     Filter

	Placement, Platform, Geo, Visitor string

	Now     int64
	Explore bool // give ads with little history the benefit of the doubt
	Explain bool
}

// Entry is an ad's part in an auction.
type Entry struct {
	Campaign *catalog.Campaign
	Ad       *catalog.Ad
	Meter    *pacing.Meter
	Bid      money.Micros
	Weight   Weight
	Price    money.Micros // a winner's
	Reason   Reason       // why it did not win

	reserve    money.Micros
	advertiser uint64
	keyword    int16
}

// Keyword returns the ad's keyword that matched, if one did.
func (e *Entry) Keyword() string {
	if e.keyword < 0 {
		return ""
	}
	return e.Ad.Keywords[e.keyword].Text
}

// Result is good until its Auctioneer runs again.
type Result struct {
	Winners []Entry
	Others  []Entry // only for a request to explain, and at most MaxExplained
	Closed  Reason  // why no ad was considered
}

// MaxExplained bounds an explanation.
const MaxExplained = 1000

// Auctioneer runs auctions, on one goroutine at a time. Reuse it to spare allocations.
type Auctioneer struct {
	*Request
	Result
	index *Index
	cat   *catalog.Catalog

	query     keyword.Query
	signature signature
	shapes    []uint32
	spans     []span
	terms     []int32
	rates     rates
	placement *catalog.Placement
	reserve   money.Micros
	queue     queue
	judged    map[*catalog.Ad]bool
	words     []keyword.Word
}

// Run holds an auction. The catalog gives all but the campaigns, and may be newer than the index.
func (a *Auctioneer) Run(index *Index, cat *catalog.Catalog, request *Request) *Result {
	a.begin(index, cat, request)
	switch {
	case cat.Settings.Auction.Stopped || a.placement != nil && a.placement.Stopped:
		a.Closed = Stopped
	case index.banned.match(&a.query):
		a.Closed = BannedTerm
	default:
		if booking := cat.BookedAt(request.Placement, request.Now); booking != nil {
			a.seatBooked(booking)
		}
		a.gather()
		a.choose()
	}
	clear(a.queue) // or a pooled Auctioneer would keep an old index in memory
	a.index, a.cat = nil, nil
	return &a.Result
}

func (a *Auctioneer) begin(index *Index, cat *catalog.Catalog, request *Request) {
	a.Request, a.index, a.cat = request, index, cat
	a.Result, a.queue = Result{Winners: a.Winners[:0]}, a.queue[:0]
	if clearable := 64; a.judged == nil || len(a.judged) > clearable {
		a.judged = map[*catalog.Ad]bool{}
	}
	clear(a.judged)
	a.query.Set(request.Query)
	a.signature, a.rates = signatureOf(a.query.Words), index.average.rates(request.Explore)
	a.placement, a.reserve = cat.Placements[request.Placement], cat.Settings.Auction.Reserve
	if a.placement != nil && a.placement.Reserve != nil {
		a.reserve = *a.placement.Reserve
	}
	for _, categories := range request.Categories {
		a.reserve = a.reserveIn(categories)
	}
}

func (a *Auctioneer) reserveIn(categories []string) money.Micros {
	reserve := a.reserve
	for _, category := range categories {
		reserve = max(reserve, a.cat.Settings.Auction.CategoryReserves[category])
	}
	return reserve
}

// choose takes the eligible ads from the best down, until the slots are filled and every winner has its price.
func (a *Auctioneer) choose() {
	priced := len(a.Winners) // a booked one costs nothing; the winners after these all have one advertiser
	for len(a.queue) > 0 {
		next := a.queue.pop(a)
		full := len(a.Winners) == a.Slots
		if full && priced == a.Slots && (!a.Explain || len(a.Others) == MaxExplained) {
			break
		} else if full && !a.Explain && next.campaign().advertiser == a.Winners[priced].advertiser {
			continue // it can neither win nor set a price
		}
		entry, stands := a.admit(&next)
		if !stands {
			continue
		}
		for ; priced < len(a.Winners) && a.Winners[priced].advertiser != entry.advertiser; priced++ {
			winner := &a.Winners[priced]
			winner.Price = min(max(winner.levelWith(&entry)+a.cat.Settings.Auction.Increment, winner.reserve), winner.Bid)
		}
		if entry.Reason = a.crowdedOut(&entry); entry.Reason == "" {
			entry.Price = entry.reserve // unless a rival follows
			a.Winners = append(a.Winners, entry)
		} else {
			a.explain(entry)
		}
	}
}

// levelWith returns the least bid, up to its own, at which an ad would earn as much as a rival.
func (e *Entry) levelWith(rival *Entry) money.Micros {
	high, low := bits.Mul64(uint64(rival.Bid), uint64(rival.Weight))
	if high >= uint64(e.Weight) {
		return e.Bid
	}
	bid, rest := bits.Div64(high, low, uint64(e.Weight))
	if bid >= uint64(e.Bid) {
		return e.Bid
	}
	return money.Micros(bid + min(rest, 1))
}

// crowdedOut says why an eligible ad cannot have a slot, if it cannot.
func (a *Auctioneer) crowdedOut(e *Entry) Reason {
	switch limit := a.cat.Settings.Auction.SlotsPerSeller; {
	case len(a.Winners) == a.Slots:
		return Outranked
	case slices.ContainsFunc(a.Winners, func(w Entry) bool {
		return e.Ad.Item != "" && w.Ad.Item == e.Ad.Item || e.Ad.Creative != "" && w.Ad.Creative == e.Ad.Creative
	}):
		return AlreadyShown
	case limit > 0 && a.slotsOf(a.seller(e)) >= limit:
		return SellersSlots
	}
	return ""
}

// seller returns whose product an ad shows or, if that is not known, whose money it spends.
func (a *Auctioneer) seller(e *Entry) string {
	if product := a.cat.Products[e.Ad.Item]; product != nil && a.cat.OfferOf(product, e.Campaign.Advertiser) != nil {
		return a.cat.OfferOf(product, e.Campaign.Advertiser).Seller
	}
	return a.cat.Payer(e.Campaign.Advertiser)
}

func (a *Auctioneer) slotsOf(seller string) (slots int) {
	for i := range a.Winners {
		if a.seller(&a.Winners[i]) == seller {
			slots++
		}
	}
	return slots
}

func (a *Auctioneer) explain(e Entry) {
	if a.Explain && len(a.Others) < MaxExplained {
		a.Others = append(a.Others, e)
	}
}
