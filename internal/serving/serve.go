package serving

import (
	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/auction"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/edge"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/token"
)

// desk is what one auction works with.
type desk struct {
	auctioneer auction.Auctioneer
	stamper    edge.Stamper
	origin     event.Origin
	sealer     token.Sealer
	facts      []event.Fact
	tokens     []string
}

// Serve holds an auction. It passes the result and its winners' tokens to answer, which must not keep them.
func (e *Engine) Serve(request *auction.Request, shopper client.Shopper, public bool, answer func(*catalog.Catalog, *auction.Result, []string)) error {
	d := e.desks.Get().(*desk)
	defer e.desks.Put(d)
	index, cat := e.index.Load(), e.runtime.Catalog()
	request.Now, request.Explore = e.now().UnixMilli(), e.explores(cat)
	var result *auction.Result
	if e.runtime.Informed() {
		result = d.auctioneer.Run(index, cat, request)
	} else {
		result = &auction.Result{Closed: auction.Uninformed}
	}

	asked := e.requestEvent(request, shopper)
	d.origin, asked.Origin = event.Origin{Received: request.Now, Source: Source}, &d.origin
	d.stamper.Judge(cat, &asked)
	d.facts, d.tokens = append(d.facts[:0], event.Fact{Event: asked}), d.tokens[:0]
	for i := range result.Winners {
		winner := &result.Winners[i]
		d.facts = append(d.facts, d.facts[0])
		bid := &d.facts[i+1].Event
		makeBid(bid, winner, i+1)
		sealed, err := d.sealer.Seal(cat, bid)
		if err != nil {
			return err
		}
		d.tokens = append(d.tokens, sealed)
		bid.Value = winner.Bid // after sealing, so that no click carries it
		// A crawler's clicks will cost nothing.
		if bid.Barred == event.NoReason && (!public || e.served.fair(browserOf(&asked), winner.Campaign.ID, request.Now, 1)) {
			winner.Meter.Served(request.Now, winner.Price)
		}
	}
	e.recorder.add(d.facts)
	answer(cat, result, d.tokens)
	return nil
}

// explores picks a share of the auctions. Steps of the golden ratio spread them evenly, and follow no shop's rhythm.
func (e *Engine) explores(cat *catalog.Catalog) bool {
	return float64(e.auctions.Add(1)*0x9E3779B97F4A7C15)/(1<<64) < cat.Settings.Auction.Exploration.Fraction()
}

func (e *Engine) requestEvent(r *auction.Request, shopper client.Shopper) event.Event {
	var room [token.AuctionIDBytes]byte
	id := string(appendRandom(append(room[:0], e.mark...), token.AuctionIDBytes-markBytes))
	asked := event.Event{Type: event.Request, Time: r.Now, StatedTime: r.Now, Served: r.Now}
	text := &asked.Text
	text[event.ID], text[event.RequestID], text[event.IP], text[event.UserAgent] = id, id, shopper.IP, shopper.UserAgent
	text[event.Query], text[event.Placement], text[event.Geo] = r.Query, r.Placement, r.Geo
	if r.Visitor != "" {
		text[event.User], asked.VisitorField = r.Visitor, event.User
	}
	return asked
}

// makeBid turns a copy of a request's event into its winner's.
func makeBid(e *event.Event, winner *auction.Entry, rank int) {
	e.Type, e.Price, e.Pricing = event.Bid, winner.Price, event.Pricing(winner.Campaign.Pricing)
	text := &e.Text
	text[event.ID], text[event.IP], text[event.UserAgent] = token.EventID(text[event.RequestID], rank), "", "" // its request has them
	text[event.Advertiser], text[event.Campaign] = winner.Campaign.Advertiser, winner.Campaign.ID
	text[event.Item], text[event.Creative], text[event.Keyword] = winner.Ad.Item, winner.Ad.Creative, winner.Keyword()
}
