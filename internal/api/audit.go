package api

import (
	"context"
	"net/http"
	"net/url"

	"github.com/danielgtaylor/huma/v2"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/platform"
	"github.com/permille/permille/internal/setup"
	"github.com/permille/permille/internal/source"
)

type findingsInput struct {
	Status   string `query:"status"`
	Check    string `query:"check"`
	Subject  string `query:"subject"`
	Day      string `query:"day" doc:"Of UTC"`
	Blocking bool   `query:"blocking" doc:"Only those that block their subject now"`
	Paging
}

type findingEventsInput struct {
	ID string `path:"id"`
	Paging
}

type byID struct {
	ID string `path:"id"`
}

func (s *server) addAuditRoutes() {
	handle(s, s.operation("POST /v1/audits", "audit", "Look for invalid traffic, and act on the strict findings", adminOnly),
		func(ctx context.Context, _ platform.Caller, in *struct{ Body client.Span }) (*client.Page[client.Finding], error) {
			return s.platform.Audit(ctx, in.Body)
		})

	handle(s, s.operation("GET /v1/findings", "list-findings", "List the audit's findings, and blocks", adminOnly),
		func(_ context.Context, _ platform.Caller, in *findingsInput) (*client.Page[client.Finding], error) {
			filter := client.FindingFilter{Status: in.Status, Check: in.Check, Subject: in.Subject, Day: in.Day, Blocking: in.Blocking}
			return s.platform.Findings(filter, platform.Paging(in.Paging))
		})

	handle(s, s.operation("GET /v1/findings/{id}/events", "finding-events", "List a finding's events", adminOnly),
		func(ctx context.Context, _ platform.Caller, in *findingEventsInput) (*client.Page[client.FindingEvent], error) {
			return s.platform.FindingEvents(ctx, in.ID, platform.Paging(in.Paging))
		})

	handle(s, s.operation("POST /v1/verdicts", "decide", "Confirm, dismiss or unblock findings", adminOnly),
		func(ctx context.Context, caller platform.Caller, in *struct{ Body client.Decision }) (*client.Decided, error) {
			return s.platform.Decide(ctx, caller, in.Body)
		})

	handle(s, s.operation("POST /v1/blocks", "block", "Block an address, visitor, placement or channel for a while", adminOnly),
		func(ctx context.Context, caller platform.Caller, in *struct{ Body client.Block }) (*client.Finding, error) {
			return s.platform.Block(ctx, caller, in.Body)
		})

	handleRaw(s, s.operation("POST /v1/address-lists", "load-addresses", "Make or replace a list of addresses", adminOnly),
		rawBody{"application/octet-stream", "Addresses and ranges: one a line, in a table, or in JSON", []*huma.Param{
			parameter("id", "The list"), parameter("action", "block, allow or shadow. By default it keeps its own, or blocks"),
			parameter("name", "The file's name, for messages. End it with .gz or .zst if the file is compressed"),
		}},
		func(w http.ResponseWriter, r *http.Request, query url.Values) (*client.AddressList, error) {
			return upload(s, w, r, query, source.MaxNetworksBytes, func(file setup.Upload) (*client.AddressList, error) {
				return s.platform.LoadAddresses(r.Context(), callerOf(r.Context()), query.Get("id"), query.Get("action"), file)
			})
		})

	handle(s, s.operation("GET /v1/address-lists", "list-address-lists", "List the lists of addresses", adminOnly),
		func(_ context.Context, _ platform.Caller, in *Paging) (*client.Page[client.AddressList], error) {
			return s.platform.AddressLists(platform.Paging(*in))
		})

	handle(s, s.operation("DELETE /v1/address-lists/{id}", "remove-addresses", "Remove a list of addresses", adminOnly),
		func(ctx context.Context, caller platform.Caller, in *byID) (*client.AddressList, error) {
			return s.platform.RemoveAddresses(ctx, caller, in.ID)
		})
}
