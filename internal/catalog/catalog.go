// Package catalog holds what operators configure: settings, advertisers, campaigns, sources and keys.
//
// A Catalog and everything in it is immutable, so any goroutine may read it. Each Change, one record
// in the log, makes the next version. The JSON names are both the stored form and the setup file's keys.
package catalog

import (
	"iter"

	"github.com/permille/permille/internal/calendar"
)

// Catalog is one version of the configuration.
type Catalog struct {
	Version     int64
	Settings    *Settings
	Advertisers map[string]*Advertiser
	Campaigns   map[string]*Campaign
	Creatives   map[string]*Creative
	Products    map[string]*Product
	Placements  map[string]*Placement
	Audiences   map[string]*Audience
	Sources     map[string]*Source
	Keys        map[string]*Key // by digest
	TokenKeys   map[int64]*TokenKey
	Forgotten   map[calendar.Day]*ForgottenDay

	Bookings     map[string]*Booking
	OpenBookings map[string][]*Booking // by placement: those with money still to move
	Webhooks     map[string]*Webhook   // by Key
	Calls        map[int]*Call
	webhooksOf   map[string][]*Webhook

	CreditsViews    bool // some advertiser has a view window
	PaysCommissions bool // some campaign is, or has been, cpa or cps

	SavedReports map[string]*SavedReport // by SavedReportKey
	Allowances   map[string]*Allowance

	AddressLists map[string]*AddressList
	Findings     map[string]*Finding
	Runs         map[string]*Run
	Upkeep       *Upkeep

	ClosedDays   map[calendar.Day]*ClosedDay
	ClosedMonths map[string]*ClosedMonth
	Channels     map[string]*Channel
	Settlements  map[string]*Settlement // by Key

	behavioural map[string][]*Audience // by advertiser
	blocks      blocks
}

// New returns version 0: the default settings and nothing else.
func New() *Catalog { return &Catalog{Settings: DefaultSettings(), Upkeep: &Upkeep{}} }

// Lineage yields an advertiser and then each of its ancestors.
func (c *Catalog) Lineage(id string) iter.Seq[*Advertiser] {
	return func(yield func(*Advertiser) bool) {
		for advertiser := c.Advertisers[id]; advertiser != nil && yield(advertiser) && advertiser.Parent != ""; {
			advertiser = c.Advertisers[advertiser.Parent]
		}
	}
}

// Root returns the top of an advertiser's tree.
func (c *Catalog) Root(id string) string {
	for advertiser := range c.Lineage(id) {
		id = advertiser.ID
	}
	return id
}

// Within reports whether an advertiser is top or one of its sub-accounts.
func (c *Catalog) Within(id, top string) bool {
	for advertiser := range c.Lineage(id) {
		if advertiser.ID == top {
			return true
		}
	}
	return false
}

// Payer returns the account whose money an advertiser spends.
func (c *Catalog) Payer(id string) string {
	for advertiser := range c.Lineage(id) {
		if !advertiser.SpendsParentFunds {
			return advertiser.ID
		}
	}
	return id
}

// Zone returns an advertiser's time zone: its own, or else the platform's.
func (c *Catalog) Zone(advertiser *Advertiser) calendar.Zone {
	if advertiser != nil && advertiser.Timezone != (calendar.Zone{}) {
		return advertiser.Timezone
	}
	return c.Settings.Timezone
}
