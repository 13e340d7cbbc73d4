package platform

import (
	"cmp"
	"context"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/books"
	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/fault"
)

// inPeriod is inBooks for some days, as a user spells them.
func inPeriod[T any](ctx context.Context, p *Platform, period string, run func(*books.Books, *catalog.Catalog, calendar.Days) (*T, error)) (*T, error) {
	days, err := books.ParsePeriod(period)
	if err != nil {
		return nil, err
	}
	return inBooks(ctx, p, func(b *books.Books, cat *catalog.Catalog) (*T, error) { return run(b, cat, days) })
}

// Statement returns an account's statement.
func (p *Platform) Statement(ctx context.Context, caller Caller, id, period string) (*client.Statement, error) {
	account, err := caller.advertiser(p.runtime.Catalog(), id)
	if err != nil {
		return nil, err
	}
	return inPeriod(ctx, p, period, func(b *books.Books, _ *catalog.Catalog, days calendar.Days) (*client.Statement, error) {
		return b.Statement(ctx, account, days)
	})
}

// Bridge explains the difference between an advertiser's report and its statement.
func (p *Platform) Bridge(ctx context.Context, caller Caller, id, period string) (*client.Bridge, error) {
	account, err := caller.advertiser(p.runtime.Catalog(), id)
	if err != nil {
		return nil, err
	}
	return inPeriod(ctx, p, period, func(b *books.Books, _ *catalog.Catalog, days calendar.Days) (*client.Bridge, error) {
		return b.Bridge(ctx, account, days, p.now().UnixMilli())
	})
}

// Charges lists the events behind a statement's line.
func (p *Platform) Charges(ctx context.Context, caller Caller, id, period string, line client.LineKey, paging Paging) (*client.Page[client.Charge], error) {
	cat := p.runtime.Catalog()
	_, unknown := caller.advertiser(cat, id)
	campaign, err := caller.campaign(cat, line.Campaign)
	last, badCursor := after[int64](paging)
	if err = cmp.Or(unknown, err, badCursor); err != nil {
		return nil, err
	} else if payer := cat.Payer(campaign.Advertiser); payer != id {
		return nil, fault.New(fault.NotFound, "the campaign %s is on the statement of %s", campaign.ID, payer)
	}
	return inPeriod(ctx, p, period, func(b *books.Books, _ *catalog.Catalog, days calendar.Days) (*client.Page[client.Charge], error) {
		page := newPager[client.Charge](paging)
		return &page.Page, b.Charges(ctx, id, days, line, last, paging.Limit+1, func(c client.Charge, seq int64) error { return page.add(c, seq) })
	})
}

// Finance returns a period's revenue, and what is held and owed at its end.
func (p *Platform) Finance(ctx context.Context, period string) (*client.FinanceSummary, error) {
	return inPeriod(ctx, p, period, func(b *books.Books, _ *catalog.Catalog, days calendar.Days) (*client.FinanceSummary, error) {
		return b.Summary(ctx, days)
	})
}

// ExportBooks passes on the rows of one of books.Exports.
func (p *Platform) ExportBooks(ctx context.Context, export books.Export, period string, write func([]string) error) error {
	_, err := inPeriod(ctx, p, period, func(b *books.Books, _ *catalog.Catalog, days calendar.Days) (*struct{}, error) {
		return nil, export.Rows(b, ctx, days, write)
	})
	return err
}

// Invoices lists the invoices and credit notes of an account's tree, or all that the caller may see.
func (p *Platform) Invoices(ctx context.Context, caller Caller, account, month string, paging Paging) (*client.Page[client.Invoice], error) {
	if _, err := calendar.ParseMonth(month); err != nil && month != "" {
		return nil, fault.New(fault.InvalidRequest, "%v", err)
	}
	return p.invoices(ctx, caller, account, "? IN ('', action)", month, paging)
}

// Invoice returns an invoice or a credit note.
func (p *Platform) Invoice(ctx context.Context, caller Caller, number string) (*client.Invoice, error) {
	page, err := p.invoices(ctx, caller, "", "id = ?", number, Paging{Limit: 1})
	if err != nil {
		return nil, err
	} else if len(page.Items) == 0 {
		return nil, errUnknown("invoice", number)
	}
	return &page.Items[0], nil
}

func (p *Platform) invoices(ctx context.Context, caller Caller, account, condition, value string, paging Paging) (*client.Page[client.Invoice], error) {
	var stored string
	l := listing{columns: "details", targets: []any{&stored}, table: "changes", where: "kind = ? AND " + condition, args: []any{books.InvoiceKind, value}}
	if err := l.narrow(p.runtime.Catalog(), caller, account); err != nil {
		return nil, err
	}
	var unreadable error
	page, err := list(ctx, p, l, paging, func() client.Invoice {
		invoice, err := books.ReadInvoice(p.runtime.Catalog(), stored)
		unreadable = cmp.Or(unreadable, err)
		return invoice
	})
	return page, cmp.Or(err, unreadable)
}
