package catalog

import (
	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/money"
)

// Finance holds the settings of closing and invoicing.
type Finance struct {
	CloseAfter   calendar.Span     `json:"close_after"` // how long a day waits for its last events
	Company      Party             `json:"company,omitzero"`
	TaxRate      money.Percent     `json:"tax_rate,omitempty"`
	TaxIncluded  bool              `json:"tax_included,omitempty"`  // in what is charged
	AccountCodes map[string]string `json:"account_codes,omitempty"` // the accounting system's names for the journal's accounts
}

// The journal's accounts: an advertiser's funds, in the order in which they are shown, and the platform's own.
var (
	FundAccounts     = []string{"cash", "bonus", "earmarked_cash", "earmarked_bonus", "held", "credit", "debt"}
	PlatformAccounts = []string{"bank", "promotions", "revenue", "adjustments"}
)

// RoundingAccount takes what an exported entry's rounded lines leave over.
const RoundingAccount = "rounding"

// Party is one side of an invoice.
type Party struct {
	Name    string `json:"name,omitempty"`
	Address string `json:"address,omitempty"`
	TaxID   string `json:"tax_id,omitempty"`
	Note    string `json:"note,omitempty"`
}

// ClosedDay fixes which postings are on the statements up to a day: see package books. It holds nothing for any one account.
type ClosedDay struct {
	Day      calendar.Day `json:"day"`
	Midnight int64        `json:"midnight"` // it takes postings for earlier days that were received before this
	Until    int64        `json:"until"`    // and its own that were received before this
	Cut      []int64      `json:"cut"`      // if their Seq is under Cut[Seq % len(Cut)]

	Checksum    uint64   `json:"checksum"` // of every closing balance
	Accounts    int      `json:"accounts"` // in which money moved
	Debits      string   `json:"debits"`
	Differences []string `json:"differences,omitempty"`
	At          int64    `json:"at"`
	Author      string   `json:"author"`
}

// ClosedMonth holds what a month's invoices share. They themselves are only in the warehouse.
type ClosedMonth struct {
	Month  string `json:"month"`
	Seller Party  `json:"seller"`

	Invoices       int `json:"invoices"`
	CreditNotes    int `json:"credit_notes"`
	LastInvoice    int `json:"last_invoice"`
	LastCreditNote int `json:"last_credit_note"`

	// Sums over all accounts, which may not fit in a money.Micros.
	Journal  string `json:"journal"`
	Rounding string `json:"rounding"`
	Net      string `json:"net"`
	Tax      string `json:"tax"`
	Total    string `json:"total"`

	At     int64  `json:"at"`
	Author string `json:"author"`
}

// What a channel may be paid for.
const (
	PaysNewUsers = "new_users"
	PaysClicks   = "clicks"
	PaysSales    = "sales"
)

// Channel holds the terms on which a source of traffic is paid.
type Channel struct {
	ID           string         `json:"id"`
	Pays         string         `json:"pays,omitempty"` // the metric that it is paid for; none once it has no terms
	Rate         money.Micros   `json:"rate,omitempty"`
	Share        money.Percent  `json:"share,omitempty"`
	MinRetention money.Percent  `json:"min_retention,omitempty"`
	RetentionDay int            `json:"retention_day,omitempty"`
	MaxInvalid   *money.Percent `json:"max_invalid,omitempty"`
}

// Settlement is what a channel is owed for some days. The catalog has those that were approved.
type Settlement struct {
	Terms       Channel       `json:"terms"`
	Days        calendar.Days `json:"days"`
	Quantity    string        `json:"quantity"`
	Retention   string        `json:"retention,omitempty"`
	InvalidRate string        `json:"invalid_rate,omitempty"`
	Earned      money.Micros  `json:"earned"`
	Withheld    string        `json:"withheld,omitempty"` // why nothing is owed
	At          int64         `json:"at,omitempty"`
	Author      string        `json:"author,omitempty"`
}

// Key sorts settlements by their days, and then their channel.
func (s *Settlement) Key() string { return s.Days.First.String() + " " + s.Terms.ID }

// Owed is what is to be paid.
func (s *Settlement) Owed() money.Micros {
	if s.Withheld != "" {
		return 0
	}
	return s.Earned
}
