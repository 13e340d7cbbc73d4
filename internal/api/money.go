package api

import (
	"context"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/ledger"
	"github.com/permille/permille/internal/platform"
)

type accountsInput struct {
	Stale bool `query:"stale" doc:"Do not wait for what is still being processed"`
	Paging
}

type accountInput struct {
	ID string `path:"id"`
}

type moveInput[Body any] struct {
	ID   string `path:"id"`
	Ref  string `header:"Idempotency-Key" doc:"With the same key, a repeat moves nothing and gets the first answer"`
	Body Body
}

type journalInput struct {
	Advertiser string `query:"advertiser" doc:"Only this advertiser's"`
	Paging
}

func (s *server) addMoneyRoutes() {
	s.addFundRoutes()
	s.addBookingRoutes()
	s.addWebhookRoutes()

	handle(s, s.operation("GET /v1/accounts", "list-accounts", "List accounts and their balances", readers),
		func(ctx context.Context, caller platform.Caller, in *accountsInput) (*client.Page[client.Account], error) {
			return s.platform.Accounts(ctx, caller, platform.Paging(in.Paging), in.Stale)
		})

	handle(s, s.operation("GET /v1/accounts/{id}", "get-account", "Get an account's balance", readers),
		func(ctx context.Context, caller platform.Caller, in *accountInput) (*client.Account, error) {
			return s.platform.Account(ctx, caller, in.ID)
		})

	handle(s, s.operation("POST /v1/accounts/{id}/topups", "top-up", "Pay money in", finance),
		func(ctx context.Context, caller platform.Caller, in *moveInput[client.TopUp]) (*client.Movement, error) {
			return s.platform.TopUp(ctx, caller, in.ID, in.Body, in.Ref)
		})

	handle(s, s.operation("POST /v1/accounts/{id}/withdrawals", "withdraw", "Pay cash out", finance),
		func(ctx context.Context, caller platform.Caller, in *moveInput[client.Withdrawal]) (*client.Movement, error) {
			return s.platform.Move(ctx, caller, ledger.Move{Kind: ledger.Withdrawal, Account: in.ID}, in.Body.Amount, in.Ref)
		})

	handle(s, s.operation("POST /v1/accounts/{id}/transfers", "transfer", "Move cash within a tree of accounts", finance),
		func(ctx context.Context, caller platform.Caller, in *moveInput[client.Transfer]) (*client.Movement, error) {
			return s.platform.Move(ctx, caller, ledger.Move{Kind: ledger.Transfer, Account: in.ID, To: in.Body.To}, in.Body.Amount, in.Ref)
		})

	handle(s, s.operation("POST /v1/refunds", "refund", "Take a click back, once", finance),
		func(ctx context.Context, caller platform.Caller, in *struct{ Body client.RefundRequest }) (*client.Refund, error) {
			return s.platform.Refund(ctx, caller, in.Body)
		})

	handle(s, s.operation("GET /v1/journal", "list-postings", "List the journal's postings", readers),
		func(ctx context.Context, caller platform.Caller, in *journalInput) (*client.Page[client.Posting], error) {
			return s.platform.Journal(ctx, caller, in.Advertiser, platform.Paging(in.Paging))
		})

	handle(s, s.operation("GET /v1/verify", "verify", "Check balances against the journal, and the journal against the facts", finance),
		func(ctx context.Context, _ platform.Caller, _ *struct{}) (*client.Verification, error) {
			return s.platform.Verify(ctx)
		})
}
