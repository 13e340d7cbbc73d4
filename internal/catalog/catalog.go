// Package catalog holds what operators configure: settings, advertisers, campaigns, sources and keys.
//
// A Catalog and everything in it is immutable, so any goroutine may read it. Each Change, one record
// in the log, makes the next version. The JSON names are both the stored form and the setup file's keys.
package catalog

import (
	"iter"
	"maps"

	"github.com/permille/permille/internal/calendar"
)

// Catalog is one version of the configuration.
type Catalog struct {
	Version     int64
	Settings    *Settings
	Advertisers map[string]*Advertiser
	Campaigns   map[string]*Campaign
	Sources     map[string]*Source
	Keys        map[string]*Key // by digest
	Forgotten   map[calendar.Day]*ForgottenDay
}

// New returns version 0: the default settings and nothing else.
func New() *Catalog { return &Catalog{Settings: DefaultSettings()} }

// Change holds whole new objects, each of which replaces the one with its id.
type Change struct {
	Version     int64           `json:"version"` // the version it makes
	Author      string          `json:"author,omitempty"`
	Settings    *Settings       `json:"settings,omitempty"`
	Advertisers []*Advertiser   `json:"advertisers,omitempty"`
	Campaigns   []*Campaign     `json:"campaigns,omitempty"`
	Sources     []*Source       `json:"sources,omitempty"`
	Keys        []*Key          `json:"keys,omitempty"`
	Forgotten   []*ForgottenDay `json:"forgotten,omitempty"`
}

// With returns the catalog after a change.
func (c *Catalog) With(change *Change) *Catalog {
	next := &Catalog{
		Version:     change.Version,
		Settings:    c.Settings,
		Advertisers: replace(c.Advertisers, change.Advertisers, func(a *Advertiser) string { return a.ID }),
		Campaigns:   replace(c.Campaigns, change.Campaigns, func(c *Campaign) string { return c.ID }),
		Sources:     replace(c.Sources, change.Sources, func(s *Source) string { return s.ID }),
		Keys:        replace(c.Keys, change.Keys, func(k *Key) string { return k.Digest }),
		Forgotten:   replace(c.Forgotten, change.Forgotten, func(f *ForgottenDay) calendar.Day { return f.Day }),
	}
	if change.Settings != nil {
		next.Settings = change.Settings
	}
	return next
}

func replace[K comparable, V any](old map[K]V, objects []V, id func(V) K) map[K]V {
	if len(objects) == 0 {
		return old
	}
	next := make(map[K]V, len(old)+len(objects))
	maps.Copy(next, old)
	for _, object := range objects {
		next[id(object)] = object
	}
	return next
}

// Parts yields a change of one object for each in c, under a name that is that object's alone.
// Keeping the latest part of each name is enough to rebuild the catalog with Add.
func (c *Change) Parts() map[string]*Change {
	parts := map[string]*Change{"version": {Version: c.Version}}
	if c.Settings != nil {
		parts["settings"] = &Change{Settings: c.Settings}
	}
	for _, advertiser := range c.Advertisers {
		parts["advertiser/"+advertiser.ID] = &Change{Advertisers: []*Advertiser{advertiser}}
	}
	for _, campaign := range c.Campaigns {
		parts["campaign/"+campaign.ID] = &Change{Campaigns: []*Campaign{campaign}}
	}
	for _, source := range c.Sources {
		parts["source/"+source.ID] = &Change{Sources: []*Source{source}}
	}
	for _, key := range c.Keys {
		parts["key/"+key.ID] = &Change{Keys: []*Key{key}}
	}
	for _, day := range c.Forgotten {
		parts["forgotten/"+day.Day.String()] = &Change{Forgotten: []*ForgottenDay{day}}
	}
	return parts
}

// Add joins another change to c.
func (c *Change) Add(other *Change) {
	c.Version = max(c.Version, other.Version)
	if other.Settings != nil {
		c.Settings = other.Settings
	}
	c.Advertisers = append(c.Advertisers, other.Advertisers...)
	c.Campaigns = append(c.Campaigns, other.Campaigns...)
	c.Sources = append(c.Sources, other.Sources...)
	c.Keys = append(c.Keys, other.Keys...)
	c.Forgotten = append(c.Forgotten, other.Forgotten...)
}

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
