package catalog

import (
	"cmp"
	"slices"

	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/money"
)

// Settings hold for the whole deployment.
type Settings struct {
	Currency string        `json:"currency"`
	Timezone calendar.Zone `json:"timezone"`
	Auction  Auction       `json:"auction"`
	Rules    Rules         `json:"rules"`
	Audit    Audit         `json:"audit"`
	Finance  Finance       `json:"finance"`

	// TrustedProxies are believed when they say, in X-Forwarded-For, whom they forward for.
	TrustedProxies []Network `json:"trusted_proxies,omitempty"`
}

// Auction holds the operator's controls of every auction.
type Auction struct {
	Stopped          bool                    `json:"stopped,omitempty"`
	Reserve          money.Micros            `json:"reserve"`
	Increment        money.Micros            `json:"increment"`
	CategoryReserves map[string]money.Micros `json:"category_reserves,omitempty"`
	SlotsPerSeller   int                     `json:"slots_per_seller,omitempty"` // 0 is no limit
	BannedTerms      []string                `json:"banned_terms,omitempty"`
	KeywordFit       money.Percent           `json:"keyword_fit,omitempty"` // the least share of a keyword's words that its product must have
	Exploration      money.Percent           `json:"exploration"`           // the share of auctions that give little-known ads the benefit of the doubt
	TrafficShapes    []TrafficShape          `json:"traffic_shapes,omitempty"`
}

// TrafficShape is how a date's traffic is expected to spread over the platform's 24 hours.
type TrafficShape struct {
	Date  calendar.Date `json:"date"`
	Hours []int         `json:"hours"`
}

// Rules hold the block lists and the thresholds of validity.
type Rules struct {
	BlockedIPs        []Network `json:"blocked_ips,omitempty"`
	BlockedVisitors   []string  `json:"blocked_visitors,omitempty"`
	BlockedPlacements []string  `json:"blocked_placements,omitempty"`

	AllowedIPs        []Network `json:"allowed_ips,omitempty"`
	AllowedVisitors   []string  `json:"allowed_visitors,omitempty"`
	AllowedPlacements []string  `json:"allowed_placements,omitempty"`
	AllowedChannels   []string  `json:"allowed_channels,omitempty"`

	Custom []CustomRule `json:"custom,omitempty"`
	Shadow []string     `json:"shadow,omitempty"` // the reasons whose rules only note what they would refuse

	FutureTolerance   calendar.Span `json:"future_tolerance"`
	DedupWindow       calendar.Span `json:"dedup_window"`
	DedupMemory       calendar.Span `json:"dedup_memory"`
	DoubleClickWindow calendar.Span `json:"double_click_window"`
	ClickFloodClicks  int           `json:"click_flood_clicks"`
	ClickFloodWindow  calendar.Span `json:"click_flood_window"`
	StaleAfter        calendar.Span `json:"stale_after"`
	ImpressionsPerDay int           `json:"impressions_per_day"`
	VisitorsPerPerson int           `json:"visitors_per_person"`
	InstallWindow     calendar.Span `json:"install_window"`
	Lateness          calendar.Span `json:"lateness"`
}

// CustomRule refuses the events for which an expression holds.
type CustomRule struct {
	ID     string `json:"id"`
	When   string `json:"when"`
	Shadow bool   `json:"shadow,omitempty"`
}

// Shadows reports whether a reason's rule is in shadow mode.
func (r *Rules) Shadows(reason event.Reason) bool { return slices.Contains(r.Shadow, reason.String()) }

// Enforces reports whether a rule that an event breaks refuses it. One in shadow mode is noted on the event instead.
func (r *Rules) Enforces(reason event.Reason, e *event.Event) bool {
	if !r.Shadows(reason) {
		return true
	}
	e.Text[event.Rule] = cmp.Or(e.Text[event.Rule], reason.String())
	return false
}

// MaxVisitorsPerPerson bounds the setting of that name.
const MaxVisitorsPerPerson = 100

// DefaultSettings returns the settings of a new deployment.
func DefaultSettings() *Settings {
	return &Settings{
		Currency: "USD",
		Timezone: calendar.UTC,
		Auction:  Auction{Reserve: money.Unit / 100, Increment: money.Unit / 100, Exploration: money.Whole / 20},
		Rules: Rules{
			FutureTolerance:   calendar.Span(10 * calendar.MinuteMillis),
			DedupWindow:       calendar.Span(2 * calendar.HourMillis),
			DedupMemory:       calendar.Span(7 * calendar.DayMillis),
			DoubleClickWindow: calendar.Span(calendar.SecondMillis),
			ClickFloodClicks:  3,
			ClickFloodWindow:  calendar.Span(calendar.HourMillis),
			StaleAfter:        calendar.Span(calendar.DayMillis),
			ImpressionsPerDay: 2000,
			VisitorsPerPerson: 20,
			InstallWindow:     calendar.Span(7 * calendar.DayMillis),
			Lateness:          calendar.Span(calendar.HourMillis),
		},
		Audit:   defaultAudit,
		Finance: Finance{CloseAfter: calendar.Span(calendar.HourMillis)},
	}
}

// ForgottenDay says that the ids of a UTC day's bulk events are no longer remembered.
type ForgottenDay struct {
	Day     calendar.Day `json:"day"`
	Sources []string     `json:"sources"` // those that had sent any; the others may still send that day
	Times   int          `json:"times"`   // how often the day has been forgotten
	At      int64        `json:"at"`      // and when it last was
}

// Forgot reports whether a source's ids of a UTC day are no longer remembered.
func (c *Catalog) Forgot(source string, day calendar.Day) bool {
	forgotten := c.Forgotten[day]
	return forgotten != nil && slices.Contains(forgotten.Sources, source)
}
