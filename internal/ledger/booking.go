package ledger

import (
	"encoding/json"

	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/money"
	"github.com/permille/permille/internal/state"
)

// reservation is what is remembered of a booking.
type reservation struct {
	Refusal *fault.Error `json:"refusal,omitempty"`
	Held    []*heldSlot  `json:"held,omitempty"` // nil for one that is settled
}

type heldSlot struct {
	Paid     [4]Amount `json:"paid"`
	OnCredit Amount    `json:"on_credit,omitempty"` // of its free cash
}

// postBooking brings the money to what a booking says: it holds all of it the first time, and then settles each slot
// that is no longer held. So it can be told the same again, or an older state late.
func (s *Stage) postBooking(b *catalog.Booking, given *Answer) Answer {
	key := state.NewKey(state.Bookings, Shard(s.step.Catalog, b.Advertiser), b.ID)
	var r reservation
	stored := s.store.Get(key)
	switch {
	case stored != nil:
		must(json.Unmarshal(stored, &r))
	case given != nil:
		r.Refusal = given.Refusal
	default:
		r.Refusal = s.refuseBooking(b)
	}
	if stored == nil && r.Refusal == nil {
		r.Held = s.hold(b)
	}
	for i, held := range r.Held {
		if held != nil && b.Slots[i].State != catalog.Held {
			s.settle(b, b.Slots[i], held)
			r.Held[i] = nil
		}
	}
	encoded, err := json.Marshal(r)
	must(err)
	s.store.Put(key, encoded)
	s.use(b.Advertiser)
	return Answer{Refusal: r.Refusal, Repeated: stored != nil && r.Refusal != nil}
}

func (s *Stage) slotFact(b *catalog.Booking, slot catalog.Slot) *event.Fact {
	f := &event.Fact{Event: event.Event{
		Type: event.Slot, Pricing: event.CPT, Time: slot.From, StatedTime: slot.From, Price: slot.Price, Origin: &event.Origin{Received: s.step.Time},
	}}
	f.Text[event.ID], f.Text[event.Advertiser], f.Text[event.Campaign], f.Text[event.Placement] = b.ID, b.Advertiser, b.Campaign, b.Placement
	return f
}

// refuseBooking says why there is no room for all of a booking. Each slot counts against the budgets of its own day.
// A sub-account's key may read the answer, so it gives none of a parent's figures.
func (s *Stage) refuseBooking(b *catalog.Booking) *fault.Error {
	var total money.Micros
	for _, slot := range b.Slots {
		total += slot.Price
	}
	for _, slot := range b.Slots {
		t := s.tillFor(s.slotFact(b, slot), nil)
		switch {
		case event.Pricing(t.campaign.Pricing) != event.CPT:
			return fault.New(fault.NotAllowed, "the campaign %s is no longer cpt", b.Campaign)
		case t.payer.frozen():
			return fault.New(fault.NotAllowed, "%s is closed or in debt, so it can book nothing", t.payer.Name)
		case t.funds() < total && t.payer.Name != b.Advertiser:
			return fault.New(fault.InsufficientFunds, "the booking costs %s, which is more than %s has for the campaign %s", total, t.payer.Name, b.Campaign)
		case t.funds() < total:
			return fault.New(fault.InsufficientFunds, "the booking costs %s, and the campaign %s has %s to spend", total, b.Campaign, t.funds())
		}
		for l := range t.limits() {
			if l.left < slot.Price {
				return errOverBudget(b, t.levels[0].day.day, slot, l)
			}
		}
		for _, l := range t.levels { // until the check ends, so that the later slots see this one
			defer borrow(&l.book.spent, slot.Price)()
		}
		for _, l := range append(t.levels, t.months...) {
			defer borrow(&l.day.spent, slot.Price)()
		}
	}
	return nil
}

func errOverBudget(b *catalog.Booking, day calendar.Day, slot catalog.Slot, l limit) *fault.Error {
	left := l.left.String()
	if l.of.Advertiser != b.Advertiser {
		left = "less"
	}
	return fault.New(fault.NotAllowed, "a slot on %s costs %s, and the %s_budget of the %s leaves %s", day, slot.Price, l.period, l.of.Label(), left)
}

func borrow(spent *money.Micros, amount money.Micros) (undo func()) {
	*spent += amount
	return func() { *spent -= amount }
}

// hold pays for each slot as a charge would, but into the fund held.
func (s *Stage) hold(b *catalog.Booking) (held []*heldSlot) {
	var t till
	var all movement
	for _, slot := range b.Slots {
		f := s.slotFact(b, slot)
		t = s.tillFor(f, nil)
		paid := t.split(slot.Price)
		moved := s.spend(&t, f, paid)
		all.add(moved)
		held = append(held, &heldSlot{OnCredit: Amount(-moved.credit)})
		for fund, amount := range paid.amounts() {
			held[len(held)-1].Paid[fund] = Amount(*amount)
		}
	}
	s.postHeld(Hold, b, &t, all)
	return held
}

// postHeld journals a change to the payer's funds against what is held.
func (s *Stage) postHeld(kind Kind, b *catalog.Booking, t *till, m movement) {
	for _, holder := range []*book{t.payer, t.levels[0].book} {
		s.books.move(holder)
		holder.held -= m.total()
	}
	e := entry{kind: kind, day: s.today(t.payer.Name), campaign: b.Campaign, ref: b.ID, author: b.Author}
	s.post(e, fundLines(t.payer.Name, m, line{t.payer.Name, Held, -m.total()}))
}

// settle ends a slot's hold. One that has passed is charged from the funds that were held, so that its entry
// shows cash, bonus and credit as every charge does; and is then refunded if it was not delivered.
func (s *Stage) settle(b *catalog.Booking, slot catalog.Slot, held *heldSlot) {
	var paid payment
	for fund, amount := range paid.amounts() {
		*amount = money.Micros(held.Paid[fund])
	}
	f := s.slotFact(b, slot)
	t := s.openTill(s.step.Catalog.Campaigns[b.Campaign], f.Time, nil)
	if slot.State == catalog.Cancelled {
		s.postHeld(Release, b, &t, s.unspend(&t, f, paid))
		s.expire(t.payer)
		return
	}
	f.Seq = s.step.SeqOf(len(s.output.Postings))
	freed := movement{payment: paid, credit: min(money.Micros(held.OnCredit), t.payer.credit)} // what has been repaid since is cash
	freed.free.Cash -= freed.credit
	s.postHeld(Release, b, &t, freed)
	s.postSpend(entry{kind: Charge, day: t.levels[0].day.day, ref: b.ID}, t.campaign, movement{payment: freed.negated(), credit: -freed.credit})
	if slot.State == catalog.Charged {
		paid.bill(f)
	} else {
		s.payBack(f, paid, entry{kind: Refund, ref: b.ID, reason: event.Undelivered.String()})
		f.Refund = slot.Price
		f.Refuse(event.Undelivered)
	}
	s.output.Corrections = append(s.output.Corrections, *f)
}
