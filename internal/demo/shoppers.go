package demo

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/permille/permille/client"
)

var (
	browsers = []string{
		"Mozilla/5.0 (iPhone; CPU iPhone OS 18_2 like Mac OS X) AppleWebKit/605.1.15 Mobile/15E148 Safari/604.1",
		"Mozilla/5.0 (Linux; Android 10; K) AppleWebKit/537.36 Chrome/131.0.0.0 Mobile Safari/537.36",
		"Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 Chrome/131.0.0.0 Safari/537.36",
	}
	queries    = []string{"running shoes", "trail shoes", "rain boots", "green tea", "绿茶", "desk lamps", "birthday gifts", "sofa"}
	categories = []string{"shoes", "kitchen", "home"}
)

const crawler = "Mozilla/5.0 (compatible; ExampleBot/1.0; +https://crawler.example/about)"

// visit is a shopper's look at one page.
type visit struct {
	client.Shopper
	visitor  string
	auctions []client.Auction
	clicks   int // on the best ad
	resends  int
}

// shoppers makes up visits.
type shoppers struct{ random *rand.Rand }

func pick[T any](random *rand.Rand, choices []T) T { return choices[random.IntN(len(choices))] }

func (s shoppers) visit() visit {
	n := s.random.IntN(50_000)
	v := visit{Shopper: client.Shopper{IP: fmt.Sprintf("198.51.100.%d", n%256), UserAgent: browsers[n%len(browsers)]}, visitor: fmt.Sprint("shopper-", n)}
	listing := client.Auction{Type: "listings", Slots: new(2), SearchQuery: pick(s.random, queries), Page: &client.ShopPage{Type: "search", PageID: "search"}}
	if n%3 == 0 {
		listing.SearchQuery, listing.Category, listing.Page.Type = "", &client.CategoryRule{ID: pick(s.random, categories)}, "category"
	}
	v.auctions = []client.Auction{listing, {Type: "banners", Slots: new(1), SlotID: "home-top"}}
	return v
}

// second returns a second's worth of visits.
func (s shoppers) second() (visits []visit) {
	for range 180 + s.random.IntN(40) {
		v := s.visit()
		switch dice := s.random.IntN(100); {
		case dice < 8:
			v.clicks = 1
		case dice < 9: // an impatient finger
			v.clicks = 2
		case dice < 11: // a phone on a poor network sends it all again
			v.resends = 1
		case dice < 14:
			v.UserAgent = crawler
		}
		visits = append(visits, v)
	}
	farm, rival := s.visit(), s.visit() // a click farm, and a competitor who clicks one ad all day
	farm.IP, rival.visitor = fmt.Sprintf("203.0.113.%d", s.random.IntN(256)), "rival"
	for _, v := range []visit{farm, rival} {
		v.auctions, v.clicks = []client.Auction{{Type: "listings", Slots: new(1), SearchQuery: "running shoes"}}, 1
		visits = append(visits, v)
	}
	return visits
}

// shop plays visits as a shop's server would: it asks for the ads, and reports what the shopper did.
func shop(ctx context.Context, server *client.Client, visits []visit) error {
	var pages errgroup.Group
	pages.SetLimit(32)
	for _, v := range visits {
		pages.Go(func() error { return v.play(ctx, server) })
	}
	return pages.Wait()
}

func (v visit) play(ctx context.Context, server *client.Client) error {
	for i := range v.auctions {
		v.auctions[i].OpaqueUserID = v.visitor
	}
	results, err := server.RunAuctions(ctx, v.Shopper, v.auctions...)
	var did client.Tracked
	now := client.Occurrence{ID: "page", OpaqueUserID: v.visitor, OccurredAt: time.Now().Format(time.RFC3339Nano)}
	for _, result := range results {
		for _, winner := range result.Winners {
			did.Impressions = append(did.Impressions, client.Touch{Occurrence: now, ResolvedBidID: winner.ResolvedBidID})
		}
	}
	if err != nil || did.Impressions == nil {
		return err
	}
	for range v.clicks {
		did.Clicks = append(did.Clicks, did.Impressions[0])
	}
	for sent := 0; sent <= v.resends && err == nil; sent++ {
		err = server.Track(ctx, v.Shopper, did)
	}
	return err
}
