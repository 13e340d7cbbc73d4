package platform

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/warehouse"
)

// SettleBookings charges each slot that has passed and was delivered, and credits each that is known not to have been.
// Any number of nodes may call it at once: the catalog takes one verdict on a slot, and the ledger acts on it once.
func (p *Platform) SettleBookings(ctx context.Context) error {
	if !p.runtime.Leads() {
		return nil
	}
	now := p.now().UnixMilli()
	var passed []*catalog.Booking
	for _, b := range p.openBookings() {
		if b.Funded && slices.ContainsFunc(b.Slots, func(s catalog.Slot) bool { return s.State == catalog.Held && s.Until <= now }) {
			passed = append(passed, b)
		}
	}
	var failures []error
	if passed != nil {
		failures = append(failures, p.judgeSlots(ctx, passed, now))
	}
	for _, b := range p.openBookings() {
		_, _, err := p.postBooking(ctx, b)
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

func (p *Platform) openBookings() (open []*catalog.Booking) {
	for _, bookings := range p.runtime.Catalog().OpenBookings {
		open = append(open, bookings...)
	}
	return open
}

func (p *Platform) judgeSlots(ctx context.Context, passed []*catalog.Booking, now int64) error {
	view, err := p.view(ctx)
	if err != nil {
		return err
	}
	defer view.Close()
	shown := map[string][]int64{}
	for _, b := range passed {
		if shown[b.ID], err = shownAt(ctx, view, b, now); err != nil {
			return err
		}
	}
	return p.amend(ctx, scheduler, func(cat *catalog.Catalog) (*catalog.Change, error) {
		change := &catalog.Change{}
		for id, times := range shown {
			next := withStates(cat.Bookings[id], scheduler, func(slot catalog.Slot) catalog.SlotState {
				switch {
				case slot.Until > now:
				case slices.ContainsFunc(times, func(at int64) bool { return at >= slot.From && at < slot.Until }):
					return catalog.Charged
				case slot.Until+int64(cat.Settings.Rules.Lateness) <= now: // until then, its impressions may be on their way
					return catalog.Credited
				}
				return catalog.Held
			})
			if next != cat.Bookings[id] {
				change.Bookings = append(change.Bookings, next)
			}
		}
		if change.Bookings == nil {
			return nil, nil
		}
		return change, nil
	})
}

// shownAt returns the quarters of an hour, from a booking's first held slot on, in which its ad had a valid impression or click
// at its placement. One with a token counts when its auction ran.
func shownAt(ctx context.Context, view warehouse.View, b *catalog.Booking, now int64) ([]int64, error) {
	from := b.Slots[slices.IndexFunc(b.Slots, func(s catalog.Slot) bool { return s.State == catalog.Held })].From
	return warehouse.Numbers(ctx, view, fmt.Sprintf(`SELECT shown_at - shown_at %% %d AS shown_in FROM (
			SELECT if(served <> 0, served, time) AS shown_at, sign FROM facts
			WHERE (type = 'impression' OR type = 'click') AND %s AND campaign = ? AND placement = ? AND time >= ? AND time <= ?)
		GROUP BY shown_in HAVING sum(sign) > 0`, 15*calendar.MinuteMillis, warehouse.Valid), b.Campaign, b.Placement, from, now)
}
