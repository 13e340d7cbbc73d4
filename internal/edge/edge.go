// Package edge stamps each event with all that comes from outside the log: the time of receipt, its
// advertiser, pricing and price, and the verdict on its sender. The stages then need nothing else.
package edge

import (
	"errors"
	"fmt"
	"strings"

	"github.com/permille/permille/internal/bot"
	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/money"
	"github.com/permille/permille/internal/visitor"
)

// Stamper stamps events. It keeps what is costly to work out, so reuse it, on one goroutine at a time.
type Stamper struct {
	guard guard
	bots  map[string]bool

	version  int64
	source   string
	lateness int64 // of that source in that version of the catalog
}

// The verdicts that a Stamper keeps are bounded in number and size.
const (
	maxAgents     = 20_000
	maxAgentBytes = 512
)

// Stamp completes an event whose Origin is set, or says why it must be rejected.
func (s *Stamper) Stamp(cat *catalog.Catalog, e *event.Event) error {
	if e.Untrusted() {
		if err := checkPublic(e); err != nil {
			return err
		}
	}
	if visitor.TooOld(cat, e) {
		return fmt.Errorf("the event is too old: this source's ids from around %s have been forgotten, so it could be billed twice",
			calendar.UTCDay(e.StatedTime))
	}
	latest := e.Origin.Received
	if e.Served == 0 {
		latest += int64(cat.Settings.Rules.FutureTolerance)
	}
	if e.Time < e.Served || e.Time > latest {
		e.Time = e.Origin.Received
	}
	if s.lateness == 0 || s.version != cat.Version || s.source != e.Origin.Source {
		s.version, s.source, s.lateness = cat.Version, e.Origin.Source, cat.Lateness(e.Origin.Source)
	}
	if e.Origin.Received-e.Time > s.lateness {
		e.Marks |= event.Late
	}
	StampVisitor(e)
	stampCampaign(cat, e)
	// What takes something back is the shop's word, and often about a blocked visitor.
	if e.Type != event.Refund && e.Type != event.Return && e.Type != event.Unlink {
		s.Judge(cat, e)
	} else if e.Type == event.Refund && e.Pricing == event.NoPricing { // accepting it would use up its id, and do nothing
		return fmt.Errorf("the refund names the unknown campaign %s", fault.Quote(e.Text[event.Campaign]))
	}
	return nil
}

const maxPublicAge = 30 * calendar.DayMillis

// checkPublic refuses what a browser must not be able to say: anyone can read a public key.
func checkPublic(e *event.Event) error {
	switch {
	case e.Type == event.Link || e.Type == event.Unlink || e.Type == event.Return || e.Type == event.Refund:
		return fmt.Errorf("a public key cannot send a %s", e.Type)
	case e.Text[event.Campaign] != "" || e.Price != event.NoPrice:
		return errors.New("a public key cannot name a campaign or a price")
	case e.Time < e.Origin.Received-maxPublicAge:
		return errors.New("a public key cannot send an event that is over 30 days old")
	}
	return nil
}

// StampVisitor chooses the field that names an event's visitor.
func StampVisitor(e *event.Event) {
	for _, field := range event.VisitorFields {
		if !event.Placeholder(e.Text[field]) {
			if e.VisitorField = field; field == event.DeviceMD5 || field == event.DeviceSHA256 {
				e.Text[field] = strings.ToLower(e.Text[field])
			}
			return
		}
	}
}

func stampCampaign(cat *catalog.Catalog, e *event.Event) {
	if campaign := cat.Campaigns[e.Text[event.Campaign]]; campaign != nil {
		e.Text[event.Advertiser], e.Pricing = campaign.Advertiser, event.Pricing(campaign.Pricing)
		switch click := e.Type == event.Click; {
		case click && e.Pricing == event.CPS:
			e.Price = money.Micros(campaign.Commission)
		case click && e.Pricing == event.CPA && e.Served == 0, e.Price == event.NoPrice && e.Pricing.Pays(e.Type):
			e.Price = campaign.BidFor(e.Text[event.Item], e.Text[event.Creative], e.Text[event.Keyword])
			raise, _ := campaign.RaisesAt(cat.Zone(cat.Advertisers[campaign.Advertiser]), e.Time)
			e.Price = raise.Raise(e.Price)
		}
	} else if e.Type == event.Conversion || e.Type == event.Return {
		e.Text[event.Advertiser] = e.Text[event.Seller]
	}
	e.Price = max(e.Price, 0)
}

func (s *Stamper) isBot(agent string) bool {
	verdict, known := s.bots[agent]
	if !known {
		if verdict = bot.Is(agent); len(agent) <= maxAgentBytes {
			if s.bots == nil || len(s.bots) >= maxAgents {
				s.bots = map[string]bool{}
			}
			s.bots[strings.Clone(agent)] = verdict
		}
	}
	return verdict
}
