package client

import (
	"context"
	"iter"
	"net/url"
	"time"
)

// ClosedDay is a day whose statements will never change.
type ClosedDay struct {
	Day         string    `json:"day"`
	Closed      time.Time `json:"closed"`
	Author      string    `json:"author"`
	Accounts    int       `json:"accounts" doc:"In which money moved"`
	Debits      string    `json:"debits"`
	Checksum    string    `json:"checksum" doc:"Of every closing balance"`
	Differences []string  `json:"differences" doc:"What its checks found; at most 10"`
}

// Closing is the result of closing the days that are due.
type Closing struct {
	Days    []ClosedDay `json:"days"`
	Open    string      `json:"open,omitempty" doc:"The first day that is still open, once money has moved"`
	OpenDue time.Time   `json:"open_due,omitzero" doc:"When that can be closed"`
}

// CloseDays closes the days that have ended, as a server does by itself. It is safe to repeat.
func (c *Client) CloseDays(ctx context.Context) (*Closing, error) {
	return post[Closing](ctx, c, "/v1/closed-days", struct{}{}, "")
}

// ClosedDays yields them, oldest first.
func (c *Client) ClosedDays(ctx context.Context) iter.Seq2[ClosedDay, error] {
	return list[ClosedDay](ctx, c, "/v1/closed-days", url.Values{})
}

// MonthRequest asks for a month to be closed.
type MonthRequest struct {
	Month             string `json:"month" example:"2026-03"`
	AcceptDifferences bool   `json:"accept_differences,omitempty" doc:"Close it though the checks of some of its days found differences"`
}

// ClosedMonth adds up a month's invoices and credit notes.
type ClosedMonth struct {
	Month       string    `json:"month"`
	Closed      time.Time `json:"closed"`
	Author      string    `json:"author"`
	Invoices    int       `json:"invoices"`
	CreditNotes int       `json:"credit_notes"`
	Journal     string    `json:"journal" doc:"The month's spend, less what bonus paid"`
	Rounding    string    `json:"rounding" doc:"With it, that is the net; or the total, where tax is included"`
	Net         string    `json:"net"`
	Tax         string    `json:"tax"`
	Total       string    `json:"total"`
	Repeated    bool      `json:"repeated,omitempty" doc:"It had been closed already"`
}

// CloseMonth issues a month's invoices and credit notes. It is safe to repeat.
func (c *Client) CloseMonth(ctx context.Context, request MonthRequest) (*ClosedMonth, error) {
	return post[ClosedMonth](ctx, c, "/v1/closed-months", request, "")
}

// ClosedMonths yields them, oldest first.
func (c *Client) ClosedMonths(ctx context.Context) iter.Seq2[ClosedMonth, error] {
	return list[ClosedMonth](ctx, c, "/v1/closed-months", url.Values{})
}

// Party is one side of an invoice.
type Party struct {
	Name    string `json:"name,omitempty"`
	Address string `json:"address,omitempty"`
	TaxID   string `json:"tax_id,omitempty"`
	Note    string `json:"note,omitempty"`
}

// The kinds of Invoice.
const (
	KindInvoice    = "invoice"
	KindCreditNote = "credit_note"
)

// Invoice is an invoice or, with negative amounts, a credit note. It never changes.
type Invoice struct {
	Number      string        `json:"number"`
	Kind        string        `json:"kind" enum:"invoice,credit_note"`
	Corrects    string        `json:"corrects,omitempty" doc:"A credit note's invoice"`
	Account     string        `json:"account"`
	Month       string        `json:"month"`
	Issued      string        `json:"issued"`
	Currency    string        `json:"currency"`
	Seller      Party         `json:"seller,omitzero"`
	Buyer       Party         `json:"buyer"`
	Lines       []InvoiceLine `json:"lines"`
	Journal     string        `json:"journal" doc:"The lines' exact sum"`
	Rounding    string        `json:"rounding" doc:"With it, that is the net; or the total, if tax is included"`
	TaxRate     string        `json:"tax_rate"`
	TaxIncluded bool          `json:"tax_included,omitempty"`
	Net         string        `json:"net"`
	Tax         string        `json:"tax"`
	Total       string        `json:"total"`
}

// InvoiceLine is the advertising of one month.
type InvoiceLine struct {
	For    string `json:"for"`
	Spend  string `json:"spend" doc:"Less refunds"`
	Bonus  string `json:"bonus" doc:"The part that bonus paid, which is not invoiced"`
	Amount string `json:"amount"`
}

// Invoices yields invoices and credit notes in the order of their issue. The account takes in its sub-accounts; it and the month may be empty.
func (c *Client) Invoices(ctx context.Context, account, month string) iter.Seq2[Invoice, error] {
	return list[Invoice](ctx, c, "/v1/invoices", url.Values{"account": {account}, "month": {month}})
}

// Invoice returns an invoice or a credit note.
func (c *Client) Invoice(ctx context.Context, number string) (*Invoice, error) {
	return get[Invoice](ctx, c, "/v1/invoices/"+url.PathEscape(number), nil)
}

// ExportInvoice returns one as table, csv, json, xlsx or html.
func (c *Client) ExportInvoice(ctx context.Context, number, format string) (*Export, error) {
	return c.download(ctx, "/v1/invoices/"+url.PathEscape(number)+"/export", url.Values{"format": {format}})
}

// FinanceSummary is the platform's revenue in a period, and what it holds and is owed at its end.
type FinanceSummary struct {
	Period   string        `json:"period"`
	Currency string        `json:"currency"`
	Closed   bool          `json:"closed"`
	Figures  []NamedAmount `json:"figures"`
}

// Finance returns a period's summary.
func (c *Client) Finance(ctx context.Context, period string) (*FinanceSummary, error) {
	return get[FinanceSummary](ctx, c, "/v1/finance/"+url.PathEscape(period), nil)
}

// ExportBooks returns a period's "balances", "sellers" or "journal" as table, csv, json or xlsx.
func (c *Client) ExportBooks(ctx context.Context, period, what, format string) (*Export, error) {
	return c.download(ctx, "/v1/finance/"+url.PathEscape(period)+"/"+url.PathEscape(what), url.Values{"format": {format}})
}
