package catalog

import (
	"cmp"
	"math"

	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/money"
)

// Advertiser is an account that pays for ads.
type Advertiser struct {
	ID                string        `json:"id"`
	Name              string        `json:"name,omitempty"`
	Timezone          calendar.Zone `json:"timezone,omitzero"`
	Parent            string        `json:"parent,omitempty"`
	SpendsParentFunds bool          `json:"spends_parent_funds,omitempty"`
	OpeningBalance    Funds         `json:"opening_balance,omitzero"`
	DailyBudget       Budget        `json:"daily_budget,omitzero"`
	MonthlyBudget     Budget        `json:"monthly_budget,omitzero"`
	TotalBudget       Budget        `json:"total_budget,omitzero"`
	CreditLimit       money.Micros  `json:"credit_limit,omitempty"` // what it may spend beyond its funds, and pay afterwards
	LowBalance        money.Micros  `json:"low_balance,omitempty"`  // webhooks are told when it has less than this to spend
	Activities        []Activity    `json:"activities,omitempty"`
	Attribution       Attribution   `json:"attribution,omitzero"`
	Emails            []Mailbox     `json:"emails,omitempty"` // where mail for it may go

	Billing Party          `json:"billing,omitzero"`
	TaxRate *money.Percent `json:"tax_rate,omitempty"` // if not the platform's
}

// Funds is money by kind.
type Funds struct {
	Cash  money.Micros `json:"cash"`
	Bonus money.Micros `json:"bonus"`
}

// Attribution holds how long after a touch a sale is credited to it.
type Attribution struct {
	ClickWindow *calendar.Span `json:"click_window,omitempty"`
	ViewWindow  *calendar.Span `json:"view_window,omitempty"`
}

// Budget is a limit on spend. The zero Budget is no limit.
type Budget struct {
	limit money.Micros
	set   bool
}

// Left returns what may still be spent.
func (b Budget) Left(spent money.Micros) money.Micros {
	if !b.set {
		return math.MaxInt64
	}
	return max(b.limit-spent, 0)
}

// Limit returns the limit, and whether there is one.
func (b Budget) Limit() (money.Micros, bool) { return b.limit, b.set }

// MarshalText writes the limit, or nothing if there is none.
func (b Budget) MarshalText() ([]byte, error) {
	if !b.set {
		return nil, nil
	}
	return b.limit.MarshalText()
}

// UnmarshalText reads a limit.
func (b *Budget) UnmarshalText(text []byte) error {
	b.set = true
	return b.limit.UnmarshalText(text)
}

// Windows returns how long after an advertiser's click, and its impression, a sale is credited to it.
func (c *Catalog) Windows(id string) (click, view calendar.Span) {
	click = calendar.Span(7 * calendar.DayMillis)
	if advertiser := c.Advertisers[id]; advertiser != nil {
		click, view = *cmp.Or(advertiser.Attribution.ClickWindow, &click), *cmp.Or(advertiser.Attribution.ViewWindow, &view)
	}
	return click, view
}
