package api

import (
	"context"

	"github.com/danielgtaylor/huma/v2"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/platform"
)

// SavedInput is exported only so that huma can set it where it is embedded.
type SavedInput struct {
	ID         string `path:"id"`
	Advertiser string `query:"advertiser" doc:"Its owner. By default the key's advertiser, or else the operator"`
}

type runSavedInput struct {
	SavedInput
	Format string `query:"format" default:"csv" enum:"csv,xlsx,json,table"`
}

type savedListInput struct {
	Advertiser string `query:"advertiser" doc:"Only those of this advertiser and its sub-accounts"`
	Paging
}

type deliveriesInput struct {
	Advertiser string `query:"advertiser" doc:"Only those of this advertiser and its sub-accounts"`
	Report     string `query:"report" doc:"Only those of the saved reports with this id"`
	Paging
}

func (s *server) addSavedRoutes() {
	owners := []catalog.Role{catalog.RoleAdvertiser}

	handle(s, s.operation("POST /v1/saved-reports", "save-report", "Save a report, in place of any with its id", owners),
		func(ctx context.Context, caller platform.Caller, in *struct{ Body client.SaveRequest }) (*client.SavedReport, error) {
			return s.platform.SaveReport(ctx, caller, in.Body)
		})

	handle(s, s.operation("GET /v1/saved-reports", "list-saved-reports", "List the saved reports", readers),
		func(_ context.Context, caller platform.Caller, in *savedListInput) (*client.Page[client.SavedReport], error) {
			return s.platform.SavedReports(caller, in.Advertiser, platform.Paging(in.Paging))
		})

	handle(s, s.operation("GET /v1/saved-reports/{id}", "get-saved-report", "Get a saved report", readers),
		func(_ context.Context, caller platform.Caller, in *SavedInput) (*client.SavedReport, error) {
			return s.platform.SavedReport(caller, client.SavedName(*in))
		})

	handle(s, s.operation("DELETE /v1/saved-reports/{id}", "delete-saved-report", "Delete a saved report", owners),
		func(ctx context.Context, caller platform.Caller, in *SavedInput) (*client.SavedReport, error) {
			return s.platform.DeleteSavedReport(ctx, caller, client.SavedName(*in))
		})

	run := s.operation("GET /v1/saved-reports/{id}/export", "run-saved-report", "Download a saved report's figures", readers)
	run.Responses = map[string]*huma.Response{"200": {Description: "The file"}}
	huma.Register(s.huma, run, func(ctx context.Context, in *runSavedInput) (*huma.StreamResponse, error) {
		r, err := s.platform.OpenSavedReport(ctx, callerOf(ctx), client.SavedName(in.SavedInput))
		if err != nil {
			return nil, errorFor(err)
		}
		return downloadReport(ctx, r, in.Format)
	})

	handle(s, s.operation("POST /v1/saved-reports/{id}/send", "send-saved-report", "Try each of a saved report's destinations once, now", owners),
		func(ctx context.Context, caller platform.Caller, in *SavedInput) (*client.Page[client.Delivery], error) {
			return s.platform.SendSavedReport(ctx, caller, client.SavedName(*in))
		})

	handle(s, s.operation("GET /v1/deliveries", "list-deliveries", "List the tries at sending saved reports", readers),
		func(ctx context.Context, caller platform.Caller, in *deliveriesInput) (*client.Page[client.Delivery], error) {
			return s.platform.Deliveries(ctx, caller, in.Advertiser, in.Report, platform.Paging(in.Paging))
		})
}
