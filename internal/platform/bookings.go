package platform

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/ledger"
	"github.com/permille/permille/internal/money"
)

const (
	maxSlots        = 1000 // of a booking
	maxOpenBookings = 1000 // of a placement, each of which its auctions look at
	maxGivenUp      = 100  // bookings of an advertiser whose time is still to come. They cost it nothing, and are kept
)

// Book takes a placement's slots for a campaign, and holds their price.
func (p *Platform) Book(ctx context.Context, caller Caller, request client.BookingRequest, ref string) (*client.Booking, error) {
	wanted, err := p.spanOf(client.Span{From: request.From, To: request.To}, nil)
	if err != nil {
		return nil, err
	} else if err := checkRef(ref); err != nil {
		return nil, err
	}
	var b *catalog.Booking
	var repeated bool
	err = p.amend(ctx, caller.Name, func(cat *catalog.Catalog) (*catalog.Change, error) {
		campaign, err := caller.campaign(cat, request.Campaign)
		if err != nil {
			return nil, err
		}
		id := newID()
		if ref != "" {
			id = catalog.Digest(campaign.Advertiser + "\n" + ref)[:16]
		}
		if b, repeated = cat.Bookings[id], cat.Bookings[id] != nil; repeated {
			return nil, nil
		}
		b = &catalog.Booking{ID: id, Advertiser: campaign.Advertiser, Campaign: campaign.ID, Placement: request.Placement, Ref: ref, Author: caller.Name, Unposted: true}
		if event.Pricing(campaign.Pricing) != event.CPT {
			return nil, fault.New(fault.NotAllowed, "only a cpt campaign can book, and %s is not one", campaign.ID)
		} else if caller.Role == catalog.RoleAdvertiser && givenUp(cat, b.Advertiser, p.now().UnixMilli()) >= maxGivenUp {
			return nil, fault.New(fault.TooLarge, "%s has %d cancelled or refused bookings for times to come, so only the operator can book for it", b.Advertiser, maxGivenUp)
		}
		if b.Slots, err = p.freeSlots(cat, b.Placement, wanted); err == nil {
			err = checkShowable(cat, campaign, b)
		}
		return &catalog.Change{Bookings: []*catalog.Booking{b}}, err
	})
	if err != nil {
		return nil, err
	} else if b.Campaign != request.Campaign || b.Placement != request.Placement || spanOfBooking(b) != wanted {
		return nil, fault.New(fault.Conflict, "the ref %s was used for another request: the booking %s", fault.Quote(ref), b.ID)
	}
	return p.postAndShow(ctx, b, repeated)
}

func givenUp(cat *catalog.Catalog, advertiser string, now int64) (count int) {
	for _, b := range cat.Bookings {
		if b.Advertiser == advertiser && spanOfBooking(b).to > now && (b.Refused || b.Sum(catalog.Cancelled) > 0) {
			count++
		}
	}
	return count
}

func spanOfBooking(b *catalog.Booking) span {
	return span{b.Slots[0].From, b.Slots[len(b.Slots)-1].Until}
}

// freeSlots returns a span's slots, or why they cannot all be booked.
func (p *Platform) freeSlots(cat *catalog.Catalog, id string, wanted span) ([]catalog.Slot, error) {
	placement, err := find("placement", id, cat.Placements)
	if err != nil {
		return nil, err
	}
	clock := func(at int64) string { return cat.Settings.Timezone.Time(at).Format(time.RFC3339) }
	slots := placement.Slots(cat.Settings.Timezone, wanted.from, wanted.to, maxSlots+1)
	switch whole := spanOfBooking(&catalog.Booking{Slots: slots}); {
	case len(slots) > maxSlots:
		return nil, fault.New(fault.TooLarge, "a booking can have %d slots", maxSlots)
	case len(cat.OpenBookings[id]) >= maxOpenBookings:
		return nil, fault.New(fault.TooLarge, "%s has %d bookings to come, which is the limit", id, maxOpenBookings)
	case whole != wanted:
		return nil, fault.New(fault.InvalidRequest, "only whole slots can be booked; those around that time run from %s to %s", clock(whole.from), clock(whole.to))
	case wanted.from < p.now().UnixMilli():
		return nil, fault.New(fault.NotAllowed, "the slot at %s has begun", clock(wanted.from))
	}
	var total money.Micros
	for _, slot := range slots {
		switch total += slot.Price; {
		case slot.Price == 0:
			return nil, fault.New(fault.NotAllowed, "%s has no price for the slot at %s, so it is not for sale", id, clock(slot.From))
		case total > money.Max:
			return nil, fault.New(fault.TooLarge, "a booking can cost %s", money.Max)
		case slices.ContainsFunc(cat.OpenBookings[id], func(b *catalog.Booking) bool { return b.Takes(slot.From, slot.Until) }):
			return nil, fault.New(fault.NotAllowed, "the slot of %s at %s is already booked", id, clock(slot.From))
		}
	}
	return slots, nil
}

// checkShowable refuses slots that the campaign's own settings keep it out of. They would be off sale, and then credited in full.
func checkShowable(cat *catalog.Catalog, c *catalog.Campaign, b *catalog.Booking) error {
	if c.Status == catalog.Archived {
		return fault.New(fault.NotAllowed, "the campaign %s is archived", c.ID)
	} else if !c.ShowsAt(b.Placement) {
		return fault.New(fault.NotAllowed, "%s is not among the placements of the campaign %s", b.Placement, c.ID)
	}
	zone := cat.Zone(cat.Advertisers[c.Advertiser])
	for _, slot := range b.Slots {
		if !c.RunsBetween(calendar.Date(zone.Day(slot.From)), calendar.Date(zone.Day(slot.Until-1))) {
			return fault.New(fault.NotAllowed, "the slot at %s is outside the dates of the campaign %s", zone.Time(slot.From).Format(time.RFC3339), c.ID)
		}
	}
	return nil
}

// CancelBooking gives up the slots that have not begun.
func (p *Platform) CancelBooking(ctx context.Context, caller Caller, id string) (*client.Booking, error) {
	var b *catalog.Booking
	var repeated bool
	err := p.amend(ctx, caller.Name, func(cat *catalog.Catalog) (*catalog.Change, error) {
		old, now := cat.Bookings[id], p.now().UnixMilli()
		if old == nil || !caller.sees(cat, old.Advertiser) {
			return nil, errUnknown("booking", id)
		}
		b = withStates(old, caller.Name, func(slot catalog.Slot) catalog.SlotState {
			if slot.From > now {
				return catalog.Cancelled
			}
			return catalog.Held
		})
		if repeated = b == old; !repeated {
			return &catalog.Change{Bookings: []*catalog.Booking{b}, Steps: bookingStep(b, "cancel")}, nil
		} else if b.Sum(catalog.Cancelled) == 0 {
			return nil, fault.New(fault.NotAllowed, "every slot of the booking %s has begun, so none can be cancelled", id)
		}
		return nil, nil
	})
	if err != nil {
		return nil, err
	}
	return p.postAndShow(ctx, b, repeated)
}

// withStates returns a booking with new states for its held slots, or the same one if they all stay.
func withStates(old *catalog.Booking, author string, stateOf func(catalog.Slot) catalog.SlotState) *catalog.Booking {
	next := *old
	next.Slots, next.Author, next.Unposted = slices.Clone(old.Slots), author, true
	for i, slot := range next.Slots {
		if slot.State == catalog.Held {
			next.Slots[i].State = stateOf(slot)
		}
	}
	if slices.Equal(next.Slots, old.Slots) {
		return old
	}
	return &next
}

func bookingStep(b *catalog.Booking, action string) []catalog.Step {
	whole := spanOfBooking(b)
	detail := fmt.Sprintf("%s at %s, from %s until %s", b.Campaign, b.Placement, instant(whole.from).Format(time.RFC3339), instant(whole.to).Format(time.RFC3339))
	return []catalog.Step{{Action: action, Kind: "booking", ID: b.ID, Advertiser: b.Advertiser, Details: []string{detail}}}
}

// postBooking has the ledger move the money that a booking's latest change calls for, and then notes that it has.
// A booking that the ledger refuses gives its slots up. If this is cut short, SettleBookings finishes it.
func (p *Platform) postBooking(ctx context.Context, b *catalog.Booking) (posted *catalog.Booking, refusal, err error) {
	if !b.Unposted {
		return b, nil, nil
	}
	answer, refusal := p.execute(ctx, &ledger.Command{Booking: b})
	if answer.Refusal == nil && refusal != nil {
		return nil, nil, refusal
	}
	err = p.amend(ctx, b.Author, func(cat *catalog.Catalog) (*catalog.Change, error) {
		latest := cat.Bookings[b.ID]
		if posted = latest; latest == nil || !latest.Unposted {
			return nil, nil
		}
		posted = new(*latest)
		posted.Funded, posted.Refused, posted.Unposted = refusal == nil, refusal != nil, !slices.Equal(latest.Slots, b.Slots)
		change := &catalog.Change{Bookings: []*catalog.Booking{posted}}
		if posted.Funded && !latest.Funded {
			change.Steps = bookingStep(b, "create")
		}
		return change, nil
	})
	return posted, refusal, err
}

func (p *Platform) postAndShow(ctx context.Context, b *catalog.Booking, repeated bool) (*client.Booking, error) {
	posted, refusal, err := p.postBooking(ctx, b)
	if refusal != nil {
		return nil, refusal
	} else if err != nil {
		return nil, fault.New(fault.Unavailable, "the booking %s is on its way, and a server will finish it: %v", b.ID, err)
	}
	shown := showBooking(posted)
	shown.Repeated = repeated
	return &shown, nil
}

func showBooking(b *catalog.Booking) client.Booking {
	whole, status := spanOfBooking(b), "ended"
	switch {
	case !b.Funded:
		status = "pending"
	case b.Sum(catalog.Cancelled) > 0:
		status = "cancelled"
	case b.Sum(catalog.Held) > 0:
		status = "booked"
	}
	return client.Booking{
		ID: b.ID, Advertiser: b.Advertiser, Campaign: b.Campaign, Placement: b.Placement, From: instant(whole.from), Until: instant(whole.to), Status: status,
		Held: b.Sum(catalog.Held).String(), Charged: b.Sum(catalog.Charged).String(), Credited: b.Sum(catalog.Credited).String(), Released: b.Sum(catalog.Cancelled).String(),
	}
}

// Bookings lists them by id.
func (p *Platform) Bookings(caller Caller, advertiser, placement string, paging Paging) (*client.Page[client.Booking], error) {
	cat := p.runtime.Catalog()
	scope, err := caller.narrow(cat, advertiser)
	if err != nil {
		return nil, err
	}
	return pageOf(cat.Bookings, paging, func(b *catalog.Booking) bool {
		return scope.Holds(cat, b.Advertiser) && (placement == "" || b.Placement == placement)
	}, showBooking)
}

// Calendar lists a placement's slots in a span.
func (p *Platform) Calendar(caller Caller, id string, given client.Span, paging Paging) (*client.Page[client.Slot], error) {
	cat, now := p.runtime.Catalog(), p.now().UnixMilli()
	placement, err := find("placement", id, cat.Placements)
	if err != nil {
		return nil, err
	}
	const usualTime = 30 * calendar.DayMillis
	usual := span{now, now + usualTime}
	if from, err := parseEnd(given.From, cat.Settings.Timezone, 0); err == nil {
		usual.to = from + usualTime
	}
	within, err := p.spanOf(given, &usual)
	if err != nil {
		return nil, err
	}
	last, err := after[int64](paging)
	var bookings []*catalog.Booking
	for _, b := range cat.Bookings {
		if b.Placement == id && b.Takes(within.from, within.to) {
			bookings = append(bookings, b)
		}
	}
	page, slots := newPager[client.Slot](paging), placement.Slots(cat.Settings.Timezone, max(within.from, last), within.to, paging.Limit+1)
	for i := 0; i < len(slots) && err == nil; i++ {
		err = page.add(caller.showSlot(cat, slots[i], bookings, now), slots[i].Until)
	}
	return &page.Page, err
}

func (c Caller) showSlot(cat *catalog.Catalog, slot catalog.Slot, bookings []*catalog.Booking, now int64) client.Slot {
	shown := client.Slot{From: instant(slot.From), Until: instant(slot.Until), Status: "not_for_sale"}
	switch at := slices.IndexFunc(bookings, func(b *catalog.Booking) bool { return b.Takes(slot.From, slot.Until) }); {
	case at >= 0 && c.sees(cat, bookings[at].Advertiser):
		b := bookings[at]
		booked := b.Slots[slices.IndexFunc(b.Slots, func(s catalog.Slot) bool { return s.Until > slot.From })]
		if shown.Status, shown.Price, shown.Booking, shown.Campaign = string(booked.State), booked.Price.String(), b.ID, b.Campaign; booked.State == catalog.Held {
			shown.Status = "booked"
		}
	case at >= 0:
		shown.Status = "taken"
	case slot.Price > 0 && slot.From >= now:
		shown.Status, shown.Price = "free", slot.Price.String()
	}
	return shown
}
