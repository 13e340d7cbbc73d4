package topsort

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/money"
)

const maxEvents = 50 // of each kind

// Reported is an event as a shop reported it.
type Reported struct {
	event.Event
	Token string // if it has one, its id, visitor, ad and price are still to come from that
	list  string
	index int
}

// Where says where the event was in its request.
func (r *Reported) Where() string {
	if r.list == "" {
		return "the event"
	}
	return fmt.Sprintf("%s[%d]", r.list, r.index)
}

// extra is what is kept with an event, beside its fields.
type extra struct {
	EventID    string `json:"eventId,omitempty"` // the sender's, which a token's replaces
	DeviceType string `json:"deviceType,omitempty"`
	client.TouchDetails
}

type translator struct {
	checker
	events []Reported
}

// Events checks a request. A purchase becomes a conversion for each item, and a pageview an activity.
func Events(body *client.Tracked) ([]Reported, error) {
	if body.Impressions == nil && body.Clicks == nil && body.Purchases == nil && body.Pageviews == nil {
		return nil, fault.New(EmptyRequest, "give impressions, clicks, purchases or pageviews")
	}
	var t translator
	each(&t, "impressions", body.Impressions, func(touch *client.Touch) { t.touch(event.Impression, touch) })
	each(&t, "clicks", body.Clicks, func(touch *client.Touch) { t.touch(event.Click, touch) })
	each(&t, "purchases", body.Purchases, t.purchase)
	each(&t, "pageviews", body.Pageviews, t.pageview)
	return t.events, t.result()
}

func each[T any](t *translator, list string, entries []T, read func(*T)) {
	if t.list = ""; len(entries) > maxEvents {
		t.refuse(BadRequest, "a request may hold %d %s", maxEvents, list)
	}
	for t.list, t.index = list, 0; t.index < len(entries) && t.err == nil; t.index++ {
		read(&entries[t.index])
	}
}

func (t *translator) occurrence(kind event.Type, o *client.Occurrence, kept extra) Reported {
	r := Reported{Event: event.Event{Type: kind, Price: event.NoPrice}, list: t.list, index: t.index}
	r.Text[event.ID], r.Text[event.User] = t.required("id", o.ID), t.required("opaqueUserId", o.OpaqueUserID)
	r.Text[event.Channel] = t.oneOf("channel", o.Channel, "onsite", "offsite", "instore")
	at, err := time.Parse(time.RFC3339, strings.ToUpper(t.required("occurredAt", o.OccurredAt)))
	if err != nil {
		t.refuse(BadRequest, "occurredAt is %s; it must be like 2026-03-02T10:00:00Z, with its offset", fault.Quote(o.OccurredAt))
	}
	r.Time = max(at.UnixMilli(), 0)
	r.StatedTime = r.Time
	kept.DeviceType = t.oneOf("deviceType", o.DeviceType, catalog.Platforms...)
	if text, _ := json.Marshal(kept); len(text) > len("{}") { // it was read from JSON, so it marshals
		r.Text[event.Extra] = string(text)
	}
	return r
}

func (t *translator) touch(kind event.Type, touch *client.Touch) {
	kept := extra{TouchDetails: touch.TouchDetails}
	if touch.ResolvedBidID != "" {
		kept.EventID = touch.ID
	}
	r := t.occurrence(kind, &touch.Occurrence, kept)
	r.Token, r.Text[event.Placement] = touch.ResolvedBidID, t.pageType(touch.Page)
	t.oneOf("clickType", touch.ClickType, "product", "like", "add-to-cart")
	if touch.Placement != nil {
		r.Text[event.Query] = clip(touch.Placement.SearchQuery)
	}
	if entity := touch.Entity; entity != nil && r.Token == "" {
		field := event.Item
		if t.oneOf("entity.type", t.required("entity.type", entity.Type), "product", "vendor") == "vendor" {
			field = event.Seller
		}
		r.Text[field] = t.required("entity.id", entity.ID)
	}
	t.events = append(t.events, r)
}

func (t *translator) purchase(p *client.Purchase) {
	order, lines := t.occurrence(event.Conversion, &p.Occurrence, extra{}), map[string]int{}
	if len(p.Items) == 0 {
		t.refuse(noItems, "items is missing or empty")
	} else if len(t.events)+len(p.Items) > event.MaxBatch-maxEvents {
		t.refuse(BadRequest, "a request may hold %d events and items", event.MaxBatch-maxEvents)
	}
	for i := 0; i < len(p.Items) && t.err == nil; i++ {
		item, r := &p.Items[i], order
		if item.ProductID == "" {
			t.refuse(noProductID, "items[%d] has no productId", i)
		}
		r.Text[event.Item], r.Text[event.Seller] = t.optional("productId", item.ProductID), t.optional("vendorId", item.VendorID)
		if lines[item.ProductID]++; lines[item.ProductID] > 1 {
			r.Text[event.OrderLine] = strconv.Itoa(lines[item.ProductID])
		}
		if r.Quantity = 1; item.Quantity != nil {
			r.Quantity = *item.Quantity
		}
		r.Value = t.value(i, item.UnitPrice, r.Quantity)
		t.events = append(t.events, r)
	}
}

func (t *translator) value(item int, unitPrice json.Number, quantity int64) money.Micros {
	count, _ := money.ParseDecimal(strconv.FormatInt(quantity, 10))
	price, err := money.ParseDecimal(string(unitPrice))
	if quantity < 1 {
		t.refuse(badQuantity, "the quantity of items[%d] must be at least 1", item)
	} else if err != nil || price.IsZero() {
		t.refuse(BadRequest, "items[%d] needs a unitPrice above 0", item)
	}
	value, _, err := price.Times(count)
	if err != nil {
		t.refuse(BadRequest, "the value of items[%d] %v", item, err)
	}
	return value
}

func (t *translator) pageview(p *client.Pageview) {
	r := t.occurrence(event.Activity, &p.Occurrence, extra{TouchDetails: client.TouchDetails{Page: p.Page}})
	if r.Text[event.Placement] = t.pageType(p.Page); p.Page == nil {
		t.refuse(BadRequest, "page is missing")
	}
	t.events = append(t.events, r)
}

// Link checks a request to link users, which happens now.
func Link(body *client.UserLink, now int64) (Reported, error) {
	var c checker
	r := Reported{Event: event.Event{Type: event.Link, Price: event.NoPrice, Time: now, StatedTime: now}}
	r.Text[event.User], r.Text[event.To] = c.required("from", body.From), c.required("to", body.To)
	r.Text[event.ID] = fmt.Sprintf("link-%d-%s", now, body.To)
	if max(utf8.RuneCountInString(body.From), utf8.RuneCountInString(body.To)) > 64 {
		c.refuse(BadRequest, "from and to may have 64 characters each")
	} else if body.From == body.To {
		c.refuse(BadRequest, "from and to are the same")
	}
	return r, c.result()
}
