package catalog

import (
	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/money"
)

// Audit holds the thresholds at which the audit makes a finding, and bounds what it does on its own.
type Audit struct {
	DailyRefunds money.Micros  `json:"daily_refunds"`
	DailyBlocks  int           `json:"daily_blocks"`
	BlockFor     calendar.Span `json:"block_for"`

	Maturity         calendar.Span `json:"maturity"`
	AddressDevices   int           `json:"address_devices"`
	AddressClicks    int           `json:"address_clicks"`
	ClickRate        money.Percent `json:"click_rate"`
	LeastImpressions int           `json:"least_impressions"`
	EvenClicks       int           `json:"even_clicks"`
	StackedAds       int           `json:"stacked_ads"`
	NoReferrerClicks int           `json:"no_referrer_clicks"`
	DeadClicks       int           `json:"dead_clicks"`
	InstallDelay     calendar.Span `json:"install_delay"`
	JoinWindow       calendar.Span `json:"join_window"`
}

var defaultAudit = Audit{
	DailyRefunds: 1000 * money.Unit, DailyBlocks: 1000, BlockFor: calendar.Span(calendar.DayMillis),
	Maturity: calendar.Span(2 * calendar.HourMillis), AddressDevices: 50, AddressClicks: 200, ClickRate: money.Whole / 20, LeastImpressions: 1000, EvenClicks: 10, StackedAds: 5,
	NoReferrerClicks: 100, DeadClicks: 30, InstallDelay: calendar.Span(10 * calendar.SecondMillis), JoinWindow: calendar.Span(calendar.MinuteMillis),
}

// Subject is whom or what a finding is about.
type Subject struct {
	Kind  string `json:"kind"`
	Value string `json:"value"`
}

// The kinds of subject. All but a source can be blocked.
const (
	OfAddress   = "address"
	OfVisitor   = "visitor"
	OfPlacement = "placement"
	OfChannel   = "channel"
	OfSource    = "source"
)

// Finding is what one check found about a subject on a UTC day; or a block that an operator made.
type Finding struct {
	ID      string       `json:"id"`
	Check   string       `json:"check,omitempty"`
	Subject Subject      `json:"subject"`
	Day     calendar.Day `json:"day"`

	Events   int64        `json:"events"`
	Spend    money.Micros `json:"spend"`
	Evidence string       `json:"evidence,omitempty"`
	Strict   bool         `json:"strict,omitempty"`
	Doubted  bool         `json:"-"`                // it is not strict, and some of its events have led to something
	Blocks   bool         `json:"blocks,omitempty"` // it is about nearly all of its subject's traffic

	Status       string `json:"status,omitempty"`
	Author       string `json:"author,omitempty"` // of its verdict
	BlockedUntil int64  `json:"blocked_until,omitempty"`
	Updated      int64  `json:"updated,omitempty"`
	Deleted      bool   `json:"deleted,omitempty"` // in a Change, which then removes it
}

// The statuses of a finding.
const (
	FindingOpen      = "open"
	FindingShadow    = "shadow"
	FindingAutomatic = "automatic"
	FindingConfirmed = "confirmed"
	FindingDismissed = "dismissed"
	FindingWithdrawn = "withdrawn" // later events have shown an automatic one to be wrong
)

// Undone reports whether what the finding did no longer stands.
func (f *Finding) Undone() bool { return f.Status == FindingDismissed || f.Status == FindingWithdrawn }

func (f *Finding) removed() bool { return f.Deleted }

// blocks has the finding that blocks each subject longest.
type blocks struct {
	on    map[Subject]*Finding
	until int64 // when the last of them ends
}

func (c *Catalog) indexBlocks() {
	c.blocks = blocks{on: map[Subject]*Finding{}}
	for _, f := range c.Findings {
		if old := c.blocks.on[f.Subject]; f.BlockedUntil > f.Updated && (old == nil || f.BlockedUntil > old.BlockedUntil || f.BlockedUntil == old.BlockedUntil && f.ID < old.ID) {
			c.blocks.on[f.Subject], c.blocks.until = f, max(c.blocks.until, f.BlockedUntil)
		}
	}
}

// BlockOn returns the id of a finding that blocks an event when it is received. Orders and activity go on,
// since they are what shows a block to be wrong.
func (c *Catalog) BlockOn(e *event.Event) string {
	if e.Origin.Received >= c.blocks.until || e.Type > event.Click {
		return ""
	}
	for _, subject := range [...]Subject{{OfAddress, e.Text[event.IP]}, {OfVisitor, e.Visitor()}, {OfPlacement, e.Text[event.Placement]}, {OfChannel, e.Text[event.Channel]}} {
		if f := c.blocks.on[subject]; f != nil && e.Origin.Received < f.BlockedUntil {
			return f.ID
		}
	}
	return ""
}

// Run is a replay or a bulk refund that was applied, or an hourly check that found something.
type Run struct {
	ID      string `json:"id"`
	State   string `json:"state"`
	From    int64  `json:"from"`
	To      int64  `json:"to"`
	Rules   *Rules `json:"rules,omitempty"`
	Author  string `json:"author,omitempty"`
	Started int64  `json:"started"`
	Summary string `json:"summary,omitempty"`
	Request string `json:"request,omitempty"` // a bulk refund's digest of what it was asked
}

// The states of a run.
const (
	RunApplying    = "applying"
	RunApplied     = "applied"
	RunRollingBack = "rolling_back"
	RunRolledBack  = "rolled_back"
	RunDiffers     = "differs"
	RunFilled      = "filled"
)

// Upkeep is what the work that a server does by itself must remember.
type Upkeep struct {
	CheckedUntil int64 `json:"checked_until,omitempty"` // the end of the last hour that was checked

	// What the audit has done on its own on a UTC day.
	Day     calendar.Day `json:"day,omitempty"`
	Refunds money.Micros `json:"refunds"`
	Blocks  int          `json:"blocks,omitempty"`

	Noticed *[256]int64 `json:"noticed,omitempty"` // by shard: how many of the ledger's notices have been made into calls
}
