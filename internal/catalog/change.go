package catalog

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/event"
)

// Change holds whole new objects, each of which replaces the one with its id.
type Change struct {
	Version int64  `json:"version"` // the version it makes
	Author  string `json:"author,omitempty"`
	Steps   []Step `json:"steps,omitempty"` // what it does, for the history
	Locks   []Lock `json:"locks,omitempty"` // checked in the log's order, since money may move while it is on its way

	Settings    *Settings       `json:"settings,omitempty"`
	Advertisers []*Advertiser   `json:"advertisers,omitempty"`
	Campaigns   []*Campaign     `json:"campaigns,omitempty"`
	Creatives   []*Creative     `json:"creatives,omitempty"`
	Products    []*Product      `json:"products,omitempty"`
	Placements  []*Placement    `json:"placements,omitempty"`
	Audiences   []*Audience     `json:"audiences,omitempty"`
	Sources     []*Source       `json:"sources,omitempty"`
	Keys        []*Key          `json:"keys,omitempty"`
	TokenKeys   []*TokenKey     `json:"token_keys,omitempty"`
	Forgotten   []*ForgottenDay `json:"forgotten,omitempty"`

	Bookings []*Booking `json:"bookings,omitempty"`
	Webhooks []*Webhook `json:"webhooks,omitempty"`
	Calls    []*Call    `json:"calls,omitempty"`

	SavedReports []*SavedReport `json:"saved_reports,omitempty"`
	Allowances   []*Allowance   `json:"allowances,omitempty"`

	ClosedDays   []*ClosedDay   `json:"closed_days,omitempty"`
	ClosedMonths []*ClosedMonth `json:"closed_months,omitempty"`
	Channels     []*Channel     `json:"channels,omitempty"`
	Settlements  []*Settlement  `json:"settlements,omitempty"`

	AddressLists []*AddressList `json:"address_lists,omitempty"`
	Findings     []*Finding     `json:"findings,omitempty"`
	Runs         []*Run         `json:"runs,omitempty"`
	Upkeep       *Upkeep        `json:"upkeep,omitempty"`
}

// Step describes one object's change to a person.
type Step struct {
	Action     string   `json:"action"`
	Kind       string   `json:"kind"`
	ID         string   `json:"id"`
	Advertiser string   `json:"advertiser,omitempty"` // whose object it is
	Details    []string `json:"details,omitempty"`
}

// Lock forbids a change if money has moved under any of some accounts, or under a campaign.
type Lock struct {
	Accounts []string `json:"accounts,omitempty"`
	Campaign string   `json:"campaign,omitempty"`
	Tree     bool     `json:"tree,omitempty"` // it moves an account to another tree, which an unpaid click or a refused ref forbids too
	Refusal  string   `json:"refusal"`
}

// collection ties a kind of object's list in a Change to its map in a Catalog.
type collection[K comparable, V any] struct {
	name   string
	list   func(*Change) *[]V
	lookup func(*Catalog) *map[K]V
	id     func(V) K
}

var collections = []interface {
	apply(*Catalog, *Change)
	split(*Change, func(string, *Change))
	add(to, from *Change)
	copy(to *Change, from *Catalog)
}{
	collection[string, *Advertiser]{"advertiser", func(c *Change) *[]*Advertiser { return &c.Advertisers },
		func(c *Catalog) *map[string]*Advertiser { return &c.Advertisers }, func(a *Advertiser) string { return a.ID }},
	collection[string, *Campaign]{"campaign", func(c *Change) *[]*Campaign { return &c.Campaigns },
		func(c *Catalog) *map[string]*Campaign { return &c.Campaigns }, func(c *Campaign) string { return c.ID }},
	collection[string, *Creative]{"creative", func(c *Change) *[]*Creative { return &c.Creatives },
		func(c *Catalog) *map[string]*Creative { return &c.Creatives }, func(c *Creative) string { return c.ID }},
	collection[string, *Product]{"product", func(c *Change) *[]*Product { return &c.Products },
		func(c *Catalog) *map[string]*Product { return &c.Products }, func(p *Product) string { return p.ID }},
	collection[string, *Placement]{"placement", func(c *Change) *[]*Placement { return &c.Placements },
		func(c *Catalog) *map[string]*Placement { return &c.Placements }, func(p *Placement) string { return p.ID }},
	collection[string, *Audience]{"audience", func(c *Change) *[]*Audience { return &c.Audiences },
		func(c *Catalog) *map[string]*Audience { return &c.Audiences }, func(a *Audience) string { return a.ID }},
	collection[string, *Source]{"source", func(c *Change) *[]*Source { return &c.Sources },
		func(c *Catalog) *map[string]*Source { return &c.Sources }, func(s *Source) string { return s.ID }},
	collection[string, *Key]{"key", func(c *Change) *[]*Key { return &c.Keys },
		func(c *Catalog) *map[string]*Key { return &c.Keys }, func(k *Key) string { return k.Digest }},
	collection[int64, *TokenKey]{"token-key", func(c *Change) *[]*TokenKey { return &c.TokenKeys },
		func(c *Catalog) *map[int64]*TokenKey { return &c.TokenKeys }, func(k *TokenKey) int64 { return k.Number }},
	collection[calendar.Day, *ForgottenDay]{"forgotten", func(c *Change) *[]*ForgottenDay { return &c.Forgotten },
		func(c *Catalog) *map[calendar.Day]*ForgottenDay { return &c.Forgotten }, func(f *ForgottenDay) calendar.Day { return f.Day }},
	collection[string, *Booking]{"booking", func(c *Change) *[]*Booking { return &c.Bookings },
		func(c *Catalog) *map[string]*Booking { return &c.Bookings }, func(b *Booking) string { return b.ID }},
	collection[string, *Webhook]{"webhook", func(c *Change) *[]*Webhook { return &c.Webhooks },
		func(c *Catalog) *map[string]*Webhook { return &c.Webhooks }, (*Webhook).Key},
	collection[int, *Call]{"call", func(c *Change) *[]*Call { return &c.Calls },
		func(c *Catalog) *map[int]*Call { return &c.Calls }, func(c *Call) int { return c.Number }},
	collection[string, *SavedReport]{"saved-report", func(c *Change) *[]*SavedReport { return &c.SavedReports },
		func(c *Catalog) *map[string]*SavedReport { return &c.SavedReports }, (*SavedReport).Key},
	collection[string, *Allowance]{"allowance", func(c *Change) *[]*Allowance { return &c.Allowances },
		func(c *Catalog) *map[string]*Allowance { return &c.Allowances }, func(a *Allowance) string { return a.Advertiser }},
	collection[calendar.Day, *ClosedDay]{"closed-day", func(c *Change) *[]*ClosedDay { return &c.ClosedDays },
		func(c *Catalog) *map[calendar.Day]*ClosedDay { return &c.ClosedDays }, func(d *ClosedDay) calendar.Day { return d.Day }},
	collection[string, *ClosedMonth]{"closed-month", func(c *Change) *[]*ClosedMonth { return &c.ClosedMonths },
		func(c *Catalog) *map[string]*ClosedMonth { return &c.ClosedMonths }, func(m *ClosedMonth) string { return m.Month }},
	collection[string, *Channel]{"channel", func(c *Change) *[]*Channel { return &c.Channels },
		func(c *Catalog) *map[string]*Channel { return &c.Channels }, func(c *Channel) string { return c.ID }},
	collection[string, *Settlement]{"settlement", func(c *Change) *[]*Settlement { return &c.Settlements },
		func(c *Catalog) *map[string]*Settlement { return &c.Settlements }, (*Settlement).Key},
	collection[string, *AddressList]{"address-list", func(c *Change) *[]*AddressList { return &c.AddressLists },
		func(c *Catalog) *map[string]*AddressList { return &c.AddressLists }, func(l *AddressList) string { return l.ID }},
	collection[string, *Finding]{"finding", func(c *Change) *[]*Finding { return &c.Findings },
		func(c *Catalog) *map[string]*Finding { return &c.Findings }, func(f *Finding) string { return f.ID }},
	collection[string, *Run]{"run", func(c *Change) *[]*Run { return &c.Runs },
		func(c *Catalog) *map[string]*Run { return &c.Runs }, func(r *Run) string { return r.ID }},
}

// With returns the catalog after a change.
func (c *Catalog) With(change *Change) *Catalog {
	next := *c
	for _, creative := range change.Creatives {
		creative.land()
	}
	for _, campaign := range change.Campaigns {
		campaign.pack()
		next.PaysCommissions = next.PaysCommissions || event.Pricing(campaign.Pricing).Pays(event.Commission)
	}
	next.Version, next.Settings, next.Upkeep = change.Version, cmp.Or(change.Settings, c.Settings), cmp.Or(change.Upkeep, c.Upkeep)
	for _, kind := range collections {
		kind.apply(&next, change)
	}
	if len(change.Advertisers) > 0 {
		next.CreditsViews = false
		for _, advertiser := range next.Advertisers {
			next.CreditsViews = next.CreditsViews || advertiser.Attribution.ViewWindow != nil && *advertiser.Attribution.ViewWindow > 0
		}
	}
	if len(change.Bookings) > 0 {
		next.indexBookings()
	}
	if len(change.Webhooks) > 0 {
		next.indexWebhooks()
	}
	if len(change.Audiences) > 0 {
		next.indexAudiences()
	}
	if len(change.Findings) > 0 {
		next.indexBlocks()
	}
	return &next
}

func (k collection[K, V]) apply(cat *Catalog, change *Change) {
	if objects := *k.list(change); len(objects) > 0 {
		next := maps.Clone(*k.lookup(cat))
		if next == nil {
			next = make(map[K]V, len(objects))
		}
		for _, object := range objects {
			if removable, ok := any(object).(interface{ removed() bool }); ok && removable.removed() {
				delete(next, k.id(object))
			} else {
				next[k.id(object)] = object
			}
		}
		*k.lookup(cat) = next
	}
}

// Parts visits a change of one object for each in c, under a name that is that object's alone. visit must not keep it.
// Keeping the latest part of each name is enough to rebuild the catalog with Add.
func (c *Change) Parts(visit func(name string, part *Change)) {
	visit("version", &Change{Version: c.Version})
	if c.Settings != nil {
		visit("settings", &Change{Settings: c.Settings})
	}
	if c.Upkeep != nil {
		visit("upkeep", &Change{Upkeep: c.Upkeep})
	}
	for _, kind := range collections {
		kind.split(c, visit)
	}
}

func (k collection[K, V]) split(change *Change, visit func(string, *Change)) {
	objects, part := *k.list(change), &Change{}
	for i, object := range objects {
		*k.list(part) = objects[i : i+1]
		visit(fmt.Sprint(k.name, "/", k.id(object)), part)
	}
}

// Add joins another change to c.
func (c *Change) Add(other *Change) {
	c.Version, c.Settings, c.Upkeep = max(c.Version, other.Version), cmp.Or(other.Settings, c.Settings), cmp.Or(other.Upkeep, c.Upkeep)
	for _, kind := range collections {
		kind.add(c, other)
	}
}

func (k collection[K, V]) add(to, from *Change) { *k.list(to) = append(*k.list(to), *k.list(from)...) }

// Whole returns the change that makes c from nothing.
func (c *Catalog) Whole() *Change {
	whole := &Change{Version: c.Version, Settings: c.Settings, Upkeep: c.Upkeep}
	for _, kind := range collections {
		kind.copy(whole, c)
	}
	return whole
}

func (k collection[K, V]) copy(to *Change, from *Catalog) {
	*k.list(to) = slices.Collect(maps.Values(*k.lookup(from)))
}

// Effects are the parts of a change that the stages must act on, once.
type Effects struct {
	Author    string
	Created   []*Advertiser
	Forgotten []*ForgottenDay
}

// Effects returns what the change does to the state, given the advertisers that were there before it.
func (c *Change) Effects(before map[string]*Advertiser) Effects {
	created := slices.DeleteFunc(slices.Clone(c.Advertisers), func(a *Advertiser) bool { return before[a.ID] != nil })
	return Effects{Author: c.Author, Created: slices.Clone(created), Forgotten: c.Forgotten}
}
