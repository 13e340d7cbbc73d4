package api

import (
	"context"

	"github.com/danielgtaylor/huma/v2"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/platform"
	"github.com/permille/permille/internal/report"
)

// ReportInput is exported only so that huma can set it where it is embedded.
type ReportInput struct {
	By      []string `query:"by" doc:"Dimensions, with commas between them"`
	Metrics []string `query:"metrics" doc:"Metrics, with commas between them"`
	Where   []string `query:"where,explode" maxItems:"1000" doc:"dimension=value. Repeat it to allow several values, or to filter on several dimensions"`
	From    string   `query:"from" doc:"The first day, such as 2026-03-02"`
	To      string   `query:"to" doc:"The last day"`
	Model   string   `query:"model" doc:"How sales are credited: last (the default), first or linear"`
	Stale   bool     `query:"stale" doc:"Do not wait for what is still being processed"`
}

type reportPageInput struct {
	ReportInput
	Paging
}

type exportInput struct {
	ReportInput
	Format string `query:"format" default:"csv" enum:"csv,xlsx,json,table"`
}

func (s *server) addReportRoutes() {
	handle(s, s.operation("GET /v1/report", "report", "Add up the facts", readers),
		func(ctx context.Context, caller platform.Caller, in *reportPageInput) (*client.Report, error) {
			return s.platform.ReportPage(ctx, caller, client.ReportRequest(in.ReportInput), platform.Paging(in.Paging))
		})

	export := s.operation("GET /v1/report/export", "export-report", "Download a whole report as a file", readers)
	export.Responses = map[string]*huma.Response{"200": {Description: "The file"}}
	huma.Register(s.huma, export, s.export)

	handle(s, s.operation("GET /v1/dictionary", "dictionary", "List the dimensions and metrics", readers),
		func(context.Context, platform.Caller, *struct{}) (*client.Dictionary, error) {
			return platform.Dictionary(), nil
		})
}

func (s *server) export(ctx context.Context, in *exportInput) (*huma.StreamResponse, error) {
	r, err := s.platform.OpenReport(ctx, callerOf(ctx), client.ReportRequest(in.ReportInput))
	if err != nil {
		return nil, errorFor(err)
	}
	return downloadReport(ctx, r, in.Format)
}

// downloadReport closes the report.
func downloadReport(ctx context.Context, r *platform.Report, format string) (*huma.StreamResponse, error) {
	defer r.Close()
	return download("report", format, r.Columns, r.AsOf, func(write func([]string) error) error { return r.Run(ctx, report.Page{}, write) })
}
