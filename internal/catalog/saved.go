package catalog

import (
	"encoding/json"

	"github.com/permille/permille/internal/calendar"
)

// SavedReport is a report that can be run by its name, and sent on a schedule.
type SavedReport struct {
	ID         string `json:"id"`
	Advertiser string `json:"advertiser,omitempty"` // its owner; none for the operator
	Deleted    bool   `json:"deleted,omitempty"`    // in a Change, which then removes it

	Author  string          `json:"author,omitempty"`
	Request json.RawMessage `json:"request,omitempty"` // a client.ReportRequest
	Period  calendar.Period `json:"period,omitempty"`

	Schedule calendar.Recurrence `json:"schedule,omitzero"`
	To       []Destination       `json:"to,omitempty"`
	Format   string              `json:"format,omitempty"` // of a mail's attachment

	Next    int64      `json:"next,omitempty"`    // the first due time that no node has taken
	Pending []Delivery `json:"pending,omitempty"` // those that have ended are only in the warehouse
}

// SavedReportKey names a saved report in the catalog. Each owner has ids of its own.
func SavedReportKey(advertiser, id string) string { return advertiser + "\n" + id }

// Key is the report's SavedReportKey.
func (r *SavedReport) Key() string { return SavedReportKey(r.Advertiser, r.ID) }

func (r *SavedReport) removed() bool { return r.Deleted }

// Destination is where a message goes.
type Destination struct {
	Kind    string `json:"kind"`
	Address string `json:"address"` // a webhook's is a secret
}

// Delivery is one due time of a report, on its way to one destination.
type Delivery struct {
	ID      string      `json:"id"`
	Due     int64       `json:"due"`
	To      Destination `json:"to"`
	Tries   int         `json:"tries,omitempty"`    // that have begun
	NextTry int64       `json:"next_try,omitempty"` // while a node is trying, when its claim runs out
}

// Allowance counts what a tree of advertisers has sent on the last UTC day that it sent anything.
type Allowance struct {
	Advertiser string       `json:"advertiser"`
	Day        calendar.Day `json:"day"`
	Mails      int          `json:"mails,omitempty"`
	Webhooks   int          `json:"webhooks,omitempty"`
}
