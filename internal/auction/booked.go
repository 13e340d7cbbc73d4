package auction

import "github.com/permille/permille/internal/catalog"

// seatBooked gives the first slot to the campaign that has booked the placement, whatever was searched for.
// Its ads take turns. If none can be shown, the slot goes to the auction.
func (a *Auctioneer) seatBooked(booking *catalog.Booking) {
	for _, p := range a.index.parts {
		l := p.lists[nameKey(a.Banner, viaBooking, booking.Campaign)]
		for turn := range int64(l.len()) {
			c := candidate{scored: scored{posting: p.postings[int64(l.start)+(a.Now+turn)%int64(l.len())]}, part: p}
			if c.meter() == nil { // a later part has the campaign
				break
			}
			e := Entry{Campaign: c.campaign().Campaign, Ad: c.ads[c.ad].Ad, Meter: c.meter(), advertiser: c.campaign().advertiser, keyword: -1}
			if e.Reason = a.exclusion(&c, &e, a.cat.Products[e.Ad.Item]); e.Reason == "" {
				e.Reason = Reason(e.Meter.Frozen())
			}
			if e.Reason == "" {
				a.Winners = append(a.Winners, e)
				return
			}
			a.explain(e)
		}
	}
}
