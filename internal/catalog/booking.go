package catalog

import (
	"slices"
	"time"

	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/money"
)

// SlotPrice is what each of a placement's slots costs on some of the platform's days. Both dates are included.
type SlotPrice struct {
	From  calendar.Date `json:"from"`
	To    calendar.Date `json:"to,omitempty"` // none: from then on
	Price money.Micros  `json:"price"`
}

// Slot is a placement's time from one instant until another.
type Slot struct {
	From  int64        `json:"from"`
	Until int64        `json:"until"`
	Price money.Micros `json:"price"` // 0 if it is not for sale
	State SlotState    `json:"state,omitempty"`
}

// SlotState is what has become of a booked slot. Only a Held one changes.
type SlotState string

// The states.
const (
	Held      SlotState = ""
	Charged   SlotState = "charged"
	Credited  SlotState = "credited" // it was not delivered
	Cancelled SlotState = "cancelled"
)

// Slots returns the placement's slots that overlap a span, at most limit of them. They follow the zone's clock,
// so a change to or from summer time makes one an hour shorter or longer.
func (p *Placement) Slots(zone calendar.Zone, from, until int64, limit int) (slots []Slot) {
	hours := 24
	if p.Slot != 0 {
		hours = int(int64(p.Slot) / calendar.HourMillis)
	}
	date := zone.Time(from)
	start := func(hour int) int64 {
		return time.Date(date.Year(), date.Month(), date.Day(), hour, 0, 0, 0, zone.Location()).UnixMilli()
	}
	for hour := -hours; start(hour) < until && len(slots) < limit; hour += hours {
		if slot := (Slot{From: start(hour), Until: start(hour + hours)}); slot.Until > max(from, slot.From) {
			slot.Price = p.priceOn(calendar.Date(zone.Day(slot.From + (slot.Until-slot.From)/2)))
			slots = append(slots, slot)
		}
	}
	return slots
}

// priceOn gives the last price that covers a day, so a holiday can be listed after its season.
func (p *Placement) priceOn(day calendar.Date) money.Micros {
	for _, price := range slices.Backward(p.Prices) {
		if day >= price.From && (price.To == 0 || day <= price.To) {
			return price.Price
		}
	}
	return 0
}

// Booking gives a cpt campaign some of a placement's slots. The catalog has one order for all advertisers, so it
// decides who has a slot and what becomes of it. The ledger is then told, as often as it takes.
type Booking struct {
	ID         string `json:"id"`
	Advertiser string `json:"advertiser"`
	Campaign   string `json:"campaign"`
	Placement  string `json:"placement"`
	Slots      []Slot `json:"slots"` // one after another
	Ref        string `json:"ref,omitempty"`
	Author     string `json:"author,omitempty"` // of its latest change

	Funded   bool `json:"funded,omitempty"`   // the ledger has held its money
	Unposted bool `json:"unposted,omitempty"` // the ledger may not have its latest change
	Refused  bool `json:"refused,omitempty"`  // in a Change, which then removes it
}

func (b *Booking) removed() bool { return b.Refused }

// Sum returns the price of its slots in a state.
func (b *Booking) Sum(state SlotState) (sum money.Micros) {
	for _, slot := range b.Slots {
		if slot.State == state {
			sum += slot.Price
		}
	}
	return sum
}

// Takes reports whether it has any of a span.
func (b *Booking) Takes(from, until int64) bool {
	first, _ := slices.BinarySearchFunc(b.Slots, from, func(s Slot, at int64) int {
		if s.Until <= at {
			return -1
		}
		return 1
	})
	// Only its last slots are ever cancelled.
	return first < len(b.Slots) && b.Slots[first].From < until && b.Slots[first].State != Cancelled
}

func (c *Catalog) indexBookings() {
	c.OpenBookings = map[string][]*Booking{}
	for _, b := range c.Bookings {
		if b.Unposted || b.Sum(Held) > 0 {
			c.OpenBookings[b.Placement] = append(c.OpenBookings[b.Placement], b)
		}
	}
}

// BookedAt returns the paid booking that has a placement at an instant, or nil.
func (c *Catalog) BookedAt(placement string, at int64) *Booking {
	for _, b := range c.OpenBookings[placement] {
		if b.Funded && b.Takes(at, at+1) {
			return b
		}
	}
	return nil
}
