package catalog

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/money"
)

// Campaign is a set of ads with one pricing, its own budgets, and its own choice of shoppers.
type Campaign struct {
	ID            string        `json:"id"`
	Name          string        `json:"name,omitempty"`
	Status        Status        `json:"status,omitempty"`
	Pricing       Pricing       `json:"pricing"`
	Bid           Bid           `json:"bid,omitempty"`
	Commission    money.Percent `json:"commission,omitempty"` // of a sale, for cps
	DailyBudget   Budget        `json:"daily_budget,omitzero"`
	MonthlyBudget Budget        `json:"monthly_budget,omitzero"`
	TotalBudget   Budget        `json:"total_budget,omitzero"`
	Pacing        Pacing        `json:"pacing,omitempty"`
	FrequencyCap  FrequencyCap  `json:"frequency_cap,omitzero"`
	Raises        []Raise       `json:"raises,omitempty"`

	// When it runs, in its advertiser's zone. Both dates are included.
	Start calendar.Date    `json:"start,omitempty"`
	End   calendar.Date    `json:"end,omitempty"`
	Hours []calendar.Hours `json:"hours,omitempty"`

	// Whom it is shown to, and where. An empty list allows all.
	Platforms         []string `json:"platforms,omitempty"`
	Geos              []string `json:"geos,omitempty"`
	Placements        []string `json:"placements,omitempty"`
	Audiences         []string `json:"audiences,omitempty"`
	ExcludedAudiences []string `json:"excluded_audiences,omitempty"`

	Negatives []Negative `json:"negatives,omitempty"`
	Groups    []Group    `json:"groups,omitempty"`

	Advertiser string       `json:"advertiser" setup:"-"`
	HighestBid money.Micros `json:"highest_bid,omitempty" setup:"-"` // ever; 0 if it never had a bid

	packed    bool
	indexOnce sync.Once
	adsByName map[[2]string]placedAd
}

// Platforms lists what a campaign's platforms may be.
var Platforms = []string{"desktop", "mobile"}

// Status says whether a campaign, a group or an ad may be shown.
type Status uint8

// The statuses. What is archived is kept for its history, and left out of the auction's explanations too.
const (
	Active Status = iota
	Paused
	Archived
)

var statusNames = []string{"active", "paused", "archived"}

func (s Status) String() string { return statusNames[s] }

// MarshalText writes the status's name.
func (s Status) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads a status's name.
func (s *Status) UnmarshalText(text []byte) error { return choose(s, text, statusNames) }

// Pacing says how a daily budget is spread over the day.
type Pacing uint8

// The pacings.
const (
	Even Pacing = iota
	AsFastAsPossible
)

var pacingNames = []string{"even", "asap"}

// MarshalText writes the pacing's name.
func (p Pacing) MarshalText() ([]byte, error) { return []byte(pacingNames[p]), nil }

// UnmarshalText reads a pacing's name.
func (p *Pacing) UnmarshalText(text []byte) error { return choose(p, text, pacingNames) }

func choose[T ~uint8](target *T, text []byte, names []string) error {
	at := slices.Index(names, strings.ToLower(string(text)))
	if at < 0 {
		return fmt.Errorf("%.40q is not one of %s", text, strings.Join(names, ", "))
	}
	*target = T(at)
	return nil
}

// Pricing is event.Pricing with a name.
type Pricing event.Pricing

// MarshalText writes the pricing's name.
func (p Pricing) MarshalText() ([]byte, error) { return []byte(event.PricingNames[p]), nil }

// UnmarshalText reads a pricing's name.
func (p *Pricing) UnmarshalText(text []byte) error {
	at := slices.Index(event.PricingNames, strings.ToLower(string(text)))
	if at < 1 {
		return fmt.Errorf("%.40q is not a pricing that can be billed: use one of %s", text, strings.Join(event.PricingNames[1:], ", "))
	}
	*p = Pricing(at)
	return nil
}

// Bid is the most that an ad pays, in its campaign's unit. The zero Bid is none.
type Bid money.Micros

// MarshalText writes the bid.
func (b Bid) MarshalText() ([]byte, error) { return money.Micros(b).MarshalText() }

// UnmarshalText reads a bid. It refuses 0, which would read as none and so lift the cap on prices.
func (b *Bid) UnmarshalText(text []byte) error {
	if err := (*money.Micros)(b).UnmarshalText(text); err != nil || *b > 0 {
		return err
	}
	return errors.New("a bid must be more than 0")
}

// FrequencyCap limits how often one visitor is shown a campaign.
type FrequencyCap struct {
	Impressions int           `json:"impressions"`
	Per         calendar.Span `json:"per"`
}

// Raise lifts a campaign's bids, its daily budget or both, for a while. Of two that overlap, the larger holds.
type Raise struct {
	From        calendar.Moment `json:"from"`
	Until       calendar.Moment `json:"until"`
	Bid         money.Percent   `json:"bid,omitempty"`
	DailyBudget money.Percent   `json:"daily_budget,omitempty"`
}

// RaisesAt returns by how much the bids and the daily budget are raised at an instant.
func (c *Campaign) RaisesAt(zone calendar.Zone, at int64) (bid, dailyBudget money.Percent) {
	for _, raise := range c.Raises {
		if at >= raise.From.In(zone) && at < raise.Until.In(zone) {
			bid, dailyBudget = max(bid, raise.Bid), max(dailyBudget, raise.DailyBudget)
		}
	}
	return bid, dailyBudget
}

// DailyBudgetAt returns the limit on a day's spend, for an event at an instant. A raise holds from its start
// to the end of its last day: what was spent under it stays within that day's budget, and so do its late clicks.
func (c *Campaign) DailyBudgetAt(zone calendar.Zone, at int64) Budget {
	budget := c.DailyBudget
	for _, raise := range c.Raises {
		if at >= raise.From.In(zone) && zone.Day(at) <= zone.Day(raise.Until.In(zone)-1) {
			budget.limit = max(budget.limit, raise.DailyBudget.Raise(c.DailyBudget.limit))
		}
	}
	return budget
}

// RunsAt reports whether an instant is within the campaign's dates and hours.
func (c *Campaign) RunsAt(zone calendar.Zone, at int64) bool {
	if c.Start == 0 && c.End == 0 && len(c.Hours) == 0 {
		return true
	}
	today, clock := calendar.Date(zone.Day(at)), zone.Time(at)
	return c.RunsBetween(today, today) &&
		(len(c.Hours) == 0 || slices.ContainsFunc(c.Hours, func(h calendar.Hours) bool { return h.Holds(clock) }))
}

// TopRaise returns the most by which any raise lifts the bids.
func (c *Campaign) TopRaise() (top money.Percent) {
	for _, raise := range c.Raises {
		top = max(top, raise.Bid)
	}
	return top
}

// RunsBetween reports whether the campaign's dates hold any day from one to another.
func (c *Campaign) RunsBetween(first, last calendar.Date) bool {
	return last >= c.Start && (c.End == 0 || first <= c.End)
}

// ShowsAt reports whether the campaign may be shown at a placement.
func (c *Campaign) ShowsAt(placement string) bool {
	return len(c.Placements) == 0 || slices.Contains(c.Placements, placement)
}
