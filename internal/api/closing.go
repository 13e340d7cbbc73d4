package api

import (
	"context"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/books"
	"github.com/permille/permille/internal/platform"
)

type invoicesInput struct {
	Account string `query:"account" doc:"Only those of this account and its sub-accounts"`
	Month   string `query:"month" doc:"Such as 2026-03"`
	Paging
}

type invoiceFileInput struct {
	ID string `path:"id"`
	DocumentInput
}

type booksFileInput struct {
	PeriodInput
	Table  string `path:"table" enum:"balances,sellers,journal" doc:"Each account's funds; each seller's spend; or entries for an accounting system"`
	Format string `query:"format" default:"csv" enum:"csv,xlsx,json,table"`
}

type settlementsInput struct {
	Channel string `query:"channel"`
	Paging
}

func (s *server) addClosingRoutes() {
	handle(s, s.operation("POST /v1/closed-days", "close-days", "Close the days that have ended, as a server does by itself", finance),
		func(ctx context.Context, caller platform.Caller, _ *struct{}) (*client.Closing, error) {
			return s.platform.CloseDays(ctx, caller)
		})

	handle(s, s.operation("GET /v1/closed-days", "list-closed-days", "List the closed days, and what their checks found", finance),
		func(_ context.Context, _ platform.Caller, in *Paging) (*client.Page[client.ClosedDay], error) {
			return s.platform.ClosedDays(platform.Paging(*in))
		})

	handle(s, s.operation("POST /v1/closed-months", "close-month", "Issue a month's invoices and credit notes, once", finance),
		func(ctx context.Context, caller platform.Caller, in *struct{ Body client.MonthRequest }) (*client.ClosedMonth, error) {
			return s.platform.CloseMonth(ctx, caller, in.Body)
		})

	handle(s, s.operation("GET /v1/closed-months", "list-closed-months", "List the closed months", finance),
		func(_ context.Context, _ platform.Caller, in *Paging) (*client.Page[client.ClosedMonth], error) {
			return s.platform.ClosedMonths(platform.Paging(*in))
		})

	handle(s, s.operation("GET /v1/invoices", "list-invoices", "List invoices and credit notes", readers),
		func(ctx context.Context, caller platform.Caller, in *invoicesInput) (*client.Page[client.Invoice], error) {
			return s.platform.Invoices(ctx, caller, in.Account, in.Month, platform.Paging(in.Paging))
		})

	handle(s, s.operation("GET /v1/invoices/{id}", "get-invoice", "Get an invoice or a credit note", readers),
		func(ctx context.Context, caller platform.Caller, in *byID) (*client.Invoice, error) {
			return s.platform.Invoice(ctx, caller, in.ID)
		})

	handleFile(s, "GET /v1/invoices/{id}/export", "export-invoice", "Download one as a file", readers,
		func(ctx context.Context, in *invoiceFileInput) (*huma.StreamResponse, error) {
			invoice, err := s.platform.Invoice(ctx, callerOf(ctx), in.ID)
			if err != nil {
				return nil, errorFor(err)
			}
			return downloadDocument(books.InvoiceDocument(invoice), in.Format)
		})

	handle(s, s.operation("GET /v1/finance/{period}", "get-finance", "Get a period's revenue, and what is held and owed at its end", finance),
		func(ctx context.Context, _ platform.Caller, in *PeriodInput) (*client.FinanceSummary, error) {
			return s.platform.Finance(ctx, in.Period)
		})

	handleFile(s, "GET /v1/finance/{period}/{table}", "export-books", "Download a table about all the accounts", finance,
		func(ctx context.Context, in *booksFileInput) (*huma.StreamResponse, error) {
			export := books.Exports[in.Table]
			return download(in.Table+"-"+in.Period, in.Format, export.Columns, time.Time{}, func(write func([]string) error) error {
				return s.platform.ExportBooks(ctx, export, in.Period, write)
			})
		})

	handle(s, s.operation("POST /v1/settlements", "settle", "Work out what channels are owed, and perhaps approve it", finance),
		func(ctx context.Context, caller platform.Caller, in *struct{ Body client.SettleRequest }) (*client.Settled, error) {
			return s.platform.Settle(ctx, caller, in.Body)
		})

	handle(s, s.operation("GET /v1/settlements", "list-settlements", "List the settlements that were approved", finance),
		func(_ context.Context, _ platform.Caller, in *settlementsInput) (*client.Page[client.Settlement], error) {
			return s.platform.Settlements(in.Channel, platform.Paging(in.Paging))
		})
}
