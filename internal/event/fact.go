package event

import (
	"github.com/permille/permille/internal/money"
)

// Status is what became of an event.
type Status uint8

// The statuses. Those up to Unbilled are valid.
const (
	Counted Status = iota
	Billed
	Unbilled
	Invalid
	Duplicate
)

// StatusNames spells each Status.
var StatusNames = []string{"counted", "billed", "unbilled", "invalid", "duplicate"}

func (s Status) String() string { return StatusNames[s] }

// Valid reports whether the event passed every rule.
func (s Status) Valid() bool { return s <= Unbilled }

// Reason is the rule that gave an event its status.
type Reason uint8

// The reasons.
const (
	NoReason Reason = iota
	RepeatedID
	Bot
	Blocked
	DoubleClick
	RepeatClick
	ClickFlood
	ImpressionFlood
	TooOld
	Refunded
	UnknownCampaign
	NoFunds
	DailyBudget
	MonthlyBudget
	TotalBudget
	Undelivered
	Stale
	CustomRule
	Disputed
	AddressDevices
	AddressClicks
	ClickRate
	EvenSpacing
	StackedAds
	NoReferrer
	DeadClicks
	QuickInstall
	NoImpression
	NoBid
)

var reasons = [...]struct {
	name    string
	status  Status
	meaning string
}{
	NoReason:        {"", Counted, ""},
	RepeatedID:      {"repeated_id", Duplicate, "It repeats an earlier event, or a click that this advertiser has already paid for."},
	Bot:             {"bot", Invalid, "Its user agent is a crawler's."},
	Blocked:         {"blocked", Invalid, "Its address, visitor, placement or channel was blocked."},
	DoubleClick:     {"double_click", Invalid, "It came too close to a valid click by the same visitor on the same ad."},
	RepeatClick:     {"repeat_click", Invalid, "The visitor already had a valid click on this ad from the same request."},
	ClickFlood:      {"click_flood", Invalid, "The visitor already had too many valid clicks on this ad around that time."},
	ImpressionFlood: {"impression_flood", Invalid, "The visitor already had too many valid impressions on that UTC day."},
	TooOld:          {"too_old", Invalid, "Its source's ids of that day were forgotten as it arrived, so it may be a repeat."},
	Refunded:        {"refunded", Invalid, "The click was taken back."},
	Disputed:        {"disputed", Invalid, "It was among a set of charges that were refunded together."},
	Stale:           {"stale", Invalid, "It came too long after its ad was served."},
	CustomRule:      {"rule", Invalid, "It met one of the operator's own rules."},
	AddressDevices:  {"address_devices", Invalid, "Too many devices clicked from its address."},
	AddressClicks:   {"address_clicks", Invalid, "Too many clicks came from its address."},
	ClickRate:       {"click_rate", Invalid, "Its placement or channel had an abnormal click rate."},
	EvenSpacing:     {"even_spacing", Invalid, "Its visitor or address clicked at even intervals."},
	StackedAds:      {"stacked_ads", Invalid, "It was one of several ads in one place at one moment."},
	NoReferrer:      {"no_referrer", Invalid, "It was part of a flood of clicks with no referrer."},
	DeadClicks:      {"dead_clicks", Invalid, "It was one of many clicks with nothing after them."},
	QuickInstall:    {"quick_install", Invalid, "An install followed it too soon to have come from it."},
	NoImpression:    {"no_impression", Invalid, "No impression of its ad was found."},
	NoBid:           {"no_bid", Invalid, "No bid for it was found."},
	UnknownCampaign: {"unknown_campaign", Unbilled, "Its campaign did not exist when it arrived."},
	NoFunds:         {"no_funds", Unbilled, "The advertiser had no money left."},
	DailyBudget:     {"daily_budget", Unbilled, "A daily budget was used up."},
	MonthlyBudget:   {"monthly_budget", Unbilled, "A monthly budget was used up."},
	TotalBudget:     {"total_budget", Unbilled, "A total budget was used up."},
	Undelivered:     {"undelivered", Invalid, "The booked ad was not shown in its slot."},
}

func (r Reason) String() string { return reasons[r].name }

// ReasonNames spells each Reason.
func ReasonNames() []string {
	names := make([]string, len(reasons))
	for i, reason := range reasons {
		names[i] = reason.name
	}
	return names
}

// Status is the one that goes with the reason.
func (r Reason) Status() Status { return reasons[r].status }

// Meaning says the reason in a sentence.
func (r Reason) Meaning() string { return reasons[r].meaning }

// Fact is a signed row about an event. Facts are only appended: a correction is one row that
// cancels the old and one that states the new, so every report is a plain sum.
type Fact struct {
	Event
	Seq        int64 // the event's place in the order of arrival; its corrections share it
	Correction int64 // the Seq of what caused this row, or 0 in an event's first row

	Amounts

	// A Credit's Value is its share of the sale, and its Quantity its share of the conversion, in millionths.
	// Its Price is its share of what was returned.
	Touched int64 // when its touch was
	Credit  CreditKind

	Status  Status
	Reason  Reason
	Cancels bool // the row counts as minus one event, and its amounts are negative
	Void    bool // it is a revision that came to nothing, and is not stored
}

// Amounts are what a fact cost.
type Amounts struct {
	Cash, Bonus                   money.Micros // Cash includes what was put on credit
	EarmarkedCash, EarmarkedBonus money.Micros // parts of those
	Overdelivery, Refund          money.Micros
}

// All returns each of them.
func (a *Amounts) All() [6]*money.Micros {
	return [...]*money.Micros{&a.Cash, &a.Bonus, &a.EarmarkedCash, &a.EarmarkedBonus, &a.Overdelivery, &a.Refund}
}

// CreditKind says under which models a Credit holds, and what kind of sale it is. The bits are stored.
type CreditKind uint8

// The bits of a CreditKind.
const (
	LastTouch CreditKind = 1 << iota
	FirstTouch
	Linear
	Halo
	ViewThrough
	NewToBrand
)

// Refuse gives the fact a reason and the status that goes with it.
func (f *Fact) Refuse(reason Reason) { f.Status, f.Reason = reason.Status(), reason }

// Sign is how many events the row counts as: 1, -1, or if it is derived, none.
func (f *Fact) Sign() int64 {
	if f.Type.Derived() {
		return 0
	} else if f.Cancels {
		return -1
	}
	return 1
}

// Cancel returns the row that undoes f.
func (f Fact) Cancel() Fact {
	f.Cancels = !f.Cancels
	for _, amount := range f.All() {
		*amount = -*amount
	}
	if f.Type.Derived() {
		f.Value, f.Quantity = -f.Value, -f.Quantity
	}
	if f.Type == Credit {
		f.Price = -f.Price
	}
	return f
}
