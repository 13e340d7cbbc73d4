package api

import (
	"context"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/ledger"
	"github.com/permille/permille/internal/platform"
)

type closingInput struct {
	ID  string `path:"id"`
	Ref string `header:"Idempotency-Key" doc:"With the same key, a repeat moves nothing and gets the first answer"`
}

type budgetsInput struct {
	ID string `path:"id"`
	Paging
}

func (s *server) addFundRoutes() {
	handle(s, s.operation("POST /v1/accounts/{id}/adjustments", "adjust", "Correct an account by hand", finance),
		func(ctx context.Context, caller platform.Caller, in *moveInput[client.Adjustment]) (*client.Movement, error) {
			return s.platform.Adjust(ctx, caller, in.ID, in.Body, in.Ref)
		})

	handle(s, s.operation("POST /v1/accounts/{id}/chargebacks", "charge-back", "Reverse a top-up; what was spent of it becomes a debt", finance),
		func(ctx context.Context, caller platform.Caller, in *moveInput[client.Chargeback]) (*client.Movement, error) {
			move := ledger.Move{Kind: ledger.Chargeback, Account: in.ID, TopUp: in.Body.TopUp, Reason: in.Body.Reason}
			return s.platform.Move(ctx, caller, move, in.Body.Amount, in.Ref)
		})

	handle(s, s.operation("POST /v1/accounts/{id}/close", "close-account", "Pay out an account's cash, cancel its bonus and stop its ads", finance),
		func(ctx context.Context, caller platform.Caller, in *closingInput) (*client.Movement, error) {
			return s.platform.Move(ctx, caller, ledger.Move{Kind: ledger.Close, Account: in.ID}, "", in.Ref)
		})

	handle(s, s.operation("POST /v1/accounts/{id}/reopen", "reopen-account", "Let a closed account be topped up and spend again", finance),
		func(ctx context.Context, caller platform.Caller, in *closingInput) (*client.Movement, error) {
			return s.platform.Move(ctx, caller, ledger.Move{Kind: ledger.Reopen, Account: in.ID}, "", in.Ref)
		})

	handle(s, s.operation("GET /v1/accounts/{id}/terms", "get-terms", "Get an account's credit line, budgets and activities", readers),
		func(_ context.Context, caller platform.Caller, in *accountInput) (*client.Terms, error) {
			return s.platform.Terms(caller, in.ID)
		})

	handleEdit[client.Terms](s, s.operation("PATCH /v1/accounts/{id}/terms", "update-terms", "Change an account's credit line, budgets and activities", finance), s.platform.EditTerms)

	handle(s, s.operation("GET /v1/accounts/{id}/budgets", "list-budgets", "List an account's budgets at every level, with what is left of each", readers),
		func(ctx context.Context, caller platform.Caller, in *budgetsInput) (*client.Page[client.Budget], error) {
			return s.platform.Budgets(ctx, caller, in.ID, platform.Paging(in.Paging))
		})
}

type bookInput struct {
	Ref  string `header:"Idempotency-Key" doc:"With the same key, a repeat gets the same booking"`
	Body client.BookingRequest
}

type bookingsInput struct {
	OfAdvertiser
	Placement string `query:"placement" doc:"Only this placement's"`
	Paging
}

type calendarInput struct {
	ID   string `path:"id"`
	From string `query:"from" doc:"A day or a time; by default, now"`
	To   string `query:"to" doc:"A day, which is included, or a time; by default, 30 days on"`
	Paging
}

func (s *server) addBookingRoutes() {
	handle(s, s.operation("GET /v1/placements/{id}/calendar", "get-calendar", "List a placement's slots, with their prices and who has them", readers),
		func(_ context.Context, caller platform.Caller, in *calendarInput) (*client.Page[client.Slot], error) {
			return s.platform.Calendar(caller, in.ID, client.Span{From: in.From, To: in.To}, platform.Paging(in.Paging))
		})

	handle(s, s.operation("POST /v1/bookings", "book", "Book slots for a cpt campaign, and hold their price", readers),
		func(ctx context.Context, caller platform.Caller, in *bookInput) (*client.Booking, error) {
			return s.platform.Book(ctx, caller, in.Body, in.Ref)
		})

	handle(s, s.operation("GET /v1/bookings", "list-bookings", "List bookings", readers),
		func(_ context.Context, caller platform.Caller, in *bookingsInput) (*client.Page[client.Booking], error) {
			return s.platform.Bookings(caller, in.Advertiser, in.Placement, platform.Paging(in.Paging))
		})

	handle(s, s.operation("POST /v1/bookings/{id}/cancel", "cancel-booking", "Give up the slots that have not begun, and release their money", readers),
		func(ctx context.Context, caller platform.Caller, in *idInput) (*client.Booking, error) {
			return s.platform.CancelBooking(ctx, caller, in.ID)
		})
}

func (s *server) addWebhookRoutes() {
	handle(s, s.operation("POST /v1/webhooks", "set-webhook", "Save a webhook, in place of any with its id", advertisers),
		func(ctx context.Context, caller platform.Caller, in *struct{ Body client.Webhook }) (*client.Webhook, error) {
			return s.platform.SetWebhook(ctx, caller, in.Body)
		})

	handle(s, s.operation("GET /v1/webhooks", "list-webhooks", "List the webhooks", readers),
		func(_ context.Context, caller platform.Caller, in *savedListInput) (*client.Page[client.Webhook], error) {
			return s.platform.Webhooks(caller, in.Advertiser, platform.Paging(in.Paging))
		})

	handle(s, s.operation("DELETE /v1/webhooks/{id}", "delete-webhook", "Delete a webhook", advertisers),
		func(ctx context.Context, caller platform.Caller, in *SavedInput) (*client.Webhook, error) {
			return s.platform.DeleteWebhook(ctx, caller, in.Advertiser, in.ID)
		})
}
