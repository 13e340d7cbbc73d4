package api

import (
	"context"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/books"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/platform"
	"github.com/permille/permille/internal/table"
)

// PeriodInput is exported only so that huma can set it where it is embedded.
type PeriodInput struct {
	Period string `path:"period" doc:"A month such as 2026-03, a day, or up to 92 days such as 2026-03-02..2026-03-08"`
}

// StatementInput is exported likewise.
type StatementInput struct {
	ID string `path:"id"`
	PeriodInput
}

// DocumentInput is exported likewise.
type DocumentInput struct {
	Format string `query:"format" default:"csv" enum:"csv,xlsx,json,table,html" doc:"html is a page to print"`
}

type statementFileInput struct {
	StatementInput
	DocumentInput
}

type chargesInput struct {
	StatementInput
	Campaign string `query:"campaign" required:"true"`
	Kind     string `query:"kind" default:"charge" enum:"charge,refund,reversal"`
	Date     string `query:"date" doc:"With for, names a line that came late"`
	For      string `query:"for"`
	Paging
}

type bulkRefundInput struct {
	Ref  string `header:"Idempotency-Key" doc:"With the same key, a repeat finishes the first request or gets its answer"`
	Body client.BulkRefundRequest
}

// handleFile adds an operation that answers with a file.
func handleFile[In any](s *server, route, id, summary string, roles []catalog.Role, run func(context.Context, *In) (*huma.StreamResponse, error)) {
	op := s.operation(route, id, summary, roles)
	op.Responses = map[string]*huma.Response{"200": {Description: "The file"}}
	huma.Register(s.huma, op, run)
}

func downloadDocument(d books.Document, format string) (*huma.StreamResponse, error) {
	if format == "html" {
		return downloadFile(d.Name, format, table.HTMLType, time.Time{}, d.Page.WriteHTML)
	}
	return download(d.Name, format, d.Sheet.Columns, time.Time{}, d.Sheet.Each)
}

func (s *server) addStatementRoutes() {
	const statement = "GET /v1/accounts/{id}/statements/{period}"
	handle(s, s.operation(statement, "get-statement", "Get an account's statement", readers),
		func(ctx context.Context, caller platform.Caller, in *StatementInput) (*client.Statement, error) {
			return s.platform.Statement(ctx, caller, in.ID, in.Period)
		})

	handleFile(s, statement+"/export", "export-statement", "Download a statement as a file", readers,
		func(ctx context.Context, in *statementFileInput) (*huma.StreamResponse, error) {
			statement, err := s.platform.Statement(ctx, callerOf(ctx), in.ID, in.Period)
			if err != nil {
				return nil, errorFor(err)
			}
			return downloadDocument(books.StatementDocument(statement), in.Format)
		})

	handle(s, s.operation(statement+"/charges", "list-charges", "List the events behind a statement's line", readers),
		func(ctx context.Context, caller platform.Caller, in *chargesInput) (*client.Page[client.Charge], error) {
			line := client.LineKey{Kind: in.Kind, Campaign: in.Campaign, Date: in.Date, For: in.For}
			return s.platform.Charges(ctx, caller, in.ID, in.Period, line, platform.Paging(in.Paging))
		})

	handle(s, s.operation(statement+"/bridge", "get-bridge", "Explain the difference between a report and a statement", readers),
		func(ctx context.Context, caller platform.Caller, in *StatementInput) (*client.Bridge, error) {
			return s.platform.Bridge(ctx, caller, in.ID, in.Period)
		})

	handle(s, s.operation("POST /v1/bulk-refunds", "refund-charges", "Preview or make a refund of many charges", finance),
		func(ctx context.Context, caller platform.Caller, in *bulkRefundInput) (*client.BulkRefund, error) {
			return s.platform.RefundCharges(ctx, caller, in.Body, in.Ref)
		})
}
