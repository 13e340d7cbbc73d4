// Package event defines what enters the platform (an Event) and what it becomes (a Fact).
//
// The numbers of the constants here are stored in the log: add new ones at the end.
package event

import (
	"slices"

	"github.com/permille/permille/internal/money"
)

// Type is the kind of an event.
type Type uint8

// The types of event.
const (
	Request Type = iota
	Bid
	Impression
	Click
	Conversion
	Return
	Activity
	Link
	Refund
	Unlink
)

// The types of the facts that are derived from events. Nobody can send them.
const (
	Credit     Type = iota + 32 // a touch's share of an order line
	Commission                  // what a cpa or cps campaign pays for one
	NewUser                     // a person's earliest activity in an app
	Person                      // a linked visitor's place in a person
	Slot                        // what a cpt campaign pays for a booked time
)

// Seed says that a visitor was a user before its events began. It passes through the stages as an event would, and is not stored.
const Seed Type = 64

// TypeNames spells each Type of event, and DerivedNames the others.
var (
	TypeNames    = []string{"request", "bid", "impression", "click", "conversion", "return", "activity", "link", "refund", "unlink"}
	DerivedNames = []string{"credit", "commission", "new_user", "person", "slot"}
)

// Derived reports whether facts of this type are no events.
func (t Type) Derived() bool { return t >= Credit }

func (t Type) String() string {
	if t.Derived() {
		return DerivedNames[t-Credit]
	}
	return TypeNames[t]
}

// ParseType finds a type by its name in lower case.
func ParseType(name string) (Type, bool) {
	at := slices.Index(TypeNames, name)
	return Type(at), at >= 0
}

// Bulk reports whether events of this type are so many that their ids are remembered only for a while.
func (t Type) Bulk() bool { return t == Request || t == Bid || t == Impression || t == Activity }

// Field is one of an event's texts.
type Field uint8

// The text fields.
const (
	NoField Field = iota // always empty
	ID
	User
	Device
	DeviceMD5
	DeviceSHA256
	Campaign
	Item
	Creative
	Keyword
	Query
	RequestID
	Seller // "advertiser" as the sender gave it
	OrderLine
	App
	Channel
	Placement
	Geo
	OS
	IP
	UserAgent
	Referrer
	To
	Ref
	Extra      // the sender's other fields, as a JSON object
	Advertiser // stamped: whose event this is
	Rule       // stamped: the list, rule or finding that refused it; or the one in shadow mode that would have
	FieldCount
)

var fieldNames = [FieldCount]string{
	"", "id", "user", "device", "device_md5", "device_sha256", "campaign", "item", "creative", "keyword", "query",
	"request", "seller", "line", "app", "channel", "placement", "geo", "os", "ip", "user_agent", "referrer", "to", "ref",
	"extra", "advertiser", "rule",
}

// String is the field's column in the warehouse.
func (f Field) String() string { return fieldNames[f] }

// VisitorFields are the fields that can name the visitor, best first.
var VisitorFields = []Field{User, Device, DeviceMD5, DeviceSHA256}

// Pricing is what a campaign pays for.
type Pricing uint8

// The pricings. An event with no known campaign has NoPricing.
const (
	NoPricing Pricing = iota
	CPC
	CPM
	CPA
	CPS
	CPT
)

// PricingNames spells each Pricing.
var PricingNames = []string{"", "cpc", "cpm", "cpa", "cps", "cpt"}

// Pays reports whether a campaign with this pricing pays for events of type t.
func (p Pricing) Pays(t Type) bool {
	return p == CPC && t == Click || p == CPM && t == Impression || (p == CPA || p == CPS) && t == Commission
}

// NoPrice is the Price of an event that states none, until the edge stamps it.
const NoPrice money.Micros = -1

// Event is one thing that happened, with all that the edge stamped on it.
type Event struct {
	Text       [FieldCount]string
	Time       int64        // Unix milliseconds
	StatedTime int64        // the sender's time, which differs from Time when the edge did not believe it
	Served     int64        // when its auction ran, if it came from one of ours; else 0
	Price      money.Micros // a cps click's is its campaign's commission, in percent
	Value      money.Micros
	Quantity   int64
	FileLine   int64
	Origin     *Origin
	Revision   *Revision // nil, unless the event is already stored
	Type       Type

	Pricing      Pricing
	VisitorField Field
	Barred       Reason // Bot, Blocked, CustomRule or NoReason
	Marks        Marks
	Unbound      bool // its token names no visitor, so the sender did
}

// Marks are what is noted of an event beside its verdict. The bits are stored.
type Marks uint8

// The marks.
const (
	Late     Marks = 1 << iota // it was received after its source's allowed lateness
	Unmapped                   // it has a value that its source's table lacks
	Suspect                    // an impression whose bid the audit cannot find
	Audited                    // a finding refused it
	Passed                     // it was refused only after the visitor stage had passed it
)

// Visitor is who the event is about, or "" if that is unknown.
func (e *Event) Visitor() string { return e.Text[e.VisitorField] }

// Untrusted reports whether anyone could have made the event up: a browser sent it with no token.
func (e *Event) Untrusted() bool { return e.Origin.Public && e.Served == 0 }

// Origin says how a batch of events arrived.
type Origin struct {
	Received int64 // Unix milliseconds
	Source   string
	Import   string
	File     string
	Public   bool // sent with a browser's key
}

// Reject is a line that could not be read, kept for repair.
type Reject struct {
	Seq      int64
	Origin   *Origin
	FileLine int64
	Cause    string
	Text     string
	Form     string // how to read the text again; package source says which there are
	Header   string // the one that a table's row was under
	Mends    int64  // if not 0, this is only word that the reject with that Seq has since been read
}

// MaxBatch is the most lines that the edge puts in one batch.
const MaxBatch = 4096

// Batch is what one record of the log holds of a file or request.
// The edge fills each Fact's Event, and the stages fill the rest in place.
type Batch struct {
	Origin  Origin
	Facts   []Fact
	Rejects []Reject

	// Release, if set, may be called by the runtime once it has no more use for the facts.
	Release func()

	TextBytes int // of the text that it was read from and keeps in memory, blank lines too; not logged
}
