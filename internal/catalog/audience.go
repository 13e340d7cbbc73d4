package catalog

import (
	"iter"
	"slices"

	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/event"
)

// Audience is people whom campaigns can choose or avoid: those on its list, and those who have lately clicked or bought.
type Audience struct {
	ID       string   `json:"id"`
	Visitors []string `json:"visitors,omitempty"` // sorted

	Clicked    calendar.Span `json:"clicked,omitempty"`    // an ad, at most so long ago
	Bought     calendar.Span `json:"bought,omitempty"`     // likewise
	Advertiser string        `json:"advertiser,omitempty"` // only its tree's ads and sales count, and only its tree may use the audience
	Items      []string      `json:"items,omitempty"`      // only these count; sorted

	Revision int64 `json:"revision,omitempty" setup:"-"` // counts the changes to those four, after which its members are found anew
}

// Lists reports whether a visitor is on the list.
func (a *Audience) Lists(visitor string) bool {
	_, found := slices.BinarySearch(a.Visitors, visitor)
	return found
}

// Behavioural reports whether what people do can put them in the audience.
func (a *Audience) Behavioural() bool { return a.Clicked > 0 || a.Bought > 0 }

func (c *Catalog) indexAudiences() {
	c.behavioural = map[string][]*Audience{}
	for _, audience := range c.Audiences {
		if audience.Behavioural() {
			c.behavioural[audience.Advertiser] = append(c.behavioural[audience.Advertiser], audience)
		}
	}
}

// JoinsAudiences reports whether an event may put its visitor in some audience.
func (c *Catalog) JoinsAudiences(e *event.Event) bool {
	return len(c.behavioural) > 0 && (e.Type == event.Conversion || e.Type == event.Click && e.Text[event.Campaign] != "") && e.Visitor() != ""
}

// AudiencesJoined yields each audience that a valid event puts its visitor in, and for how long.
func (c *Catalog) AudiencesJoined(e *event.Event) iter.Seq2[*Audience, calendar.Span] {
	return func(yield func(*Audience, calendar.Span) bool) {
		if !c.JoinsAudiences(e) {
			return
		}
		audiences := slices.Clip(c.behavioural[""])
		owner := e.Text[event.Advertiser]
		if e.Type == event.Conversion {
			owner = e.Text[event.Seller]
		}
		for advertiser := range c.Lineage(owner) {
			audiences = append(audiences, c.behavioural[advertiser.ID]...)
		}
		for _, audience := range audiences {
			span := audience.Clicked
			if e.Type == event.Conversion {
				span = audience.Bought
			}
			_, named := slices.BinarySearch(audience.Items, e.Text[event.Item])
			if span > 0 && (named || len(audience.Items) == 0) && !yield(audience, span) {
				return
			}
		}
	}
}
