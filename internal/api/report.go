package api

import (
	"context"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/platform"
)

// ReportInput is exported only so that huma can set it where it is embedded.
type ReportInput struct {
	By      []string `query:"by" doc:"Dimensions, with commas between them"`
	Metrics []string `query:"metrics" doc:"Metrics, with commas between them"`
	Where   []string `query:"where,explode" maxItems:"1000" doc:"dimension=value. Repeat it to allow several values, or to filter on several dimensions"`
	From    string   `query:"from" doc:"The first day, such as 2026-03-02"`
	To      string   `query:"to" doc:"The last day"`
	Model   string   `query:"model" doc:"How sales are credited: last (the default), first or linear"`
	Time    string   `query:"time" doc:"A fact's time: event (the default), received, or click, which puts a sale on its touch's day"`
	Sort    []string `query:"sort" doc:"Columns, with commas between them, each perhaps with :asc or :desc. A metric has its largest first"`
	Top     int      `query:"top" doc:"Only so many rows: by sort, or else by the first metric"`
	Totals  bool     `query:"totals" doc:"Add the metrics over all the rows. A file has them as its last row"`
	Compare bool     `query:"compare" doc:"Add each metric for as many days just before, and its change"`
	Stale   bool     `query:"stale" doc:"Do not wait for what is still being processed"`
}

type reportPageInput struct {
	ReportInput
	Paging
}

type figureInput struct {
	Metric string   `query:"metric" required:"true"`
	Where  []string `query:"where,explode" maxItems:"1000" doc:"The report's own, and dimension=value for each cell that names the figure's row"`
	From   string   `query:"from"`
	To     string   `query:"to"`
	Model  string   `query:"model"`
	Time   string   `query:"time"`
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

	handle(s, s.operation("GET /v1/report/events", "figure-events", "List the events behind a figure", readers),
		func(ctx context.Context, caller platform.Caller, in *figureInput) (*client.Page[client.FigureEvent], error) {
			figure := client.Figure{Metric: in.Metric, Where: in.Where, From: in.From, To: in.To, Model: in.Model, Time: in.Time}
			return s.platform.FigureEvents(ctx, caller, figure, platform.Paging(in.Paging))
		})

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
	file, err := download("report", format, r.Columns, r.AsOf, func(write func([]string) error) error { return r.Run(ctx, write) })
	if err != nil || r.CompleteUntil.IsZero() {
		return file, err
	}
	return &huma.StreamResponse{Body: func(out huma.Context) {
		out.SetHeader(client.CompleteUntilHeader, r.CompleteUntil.Format(time.RFC3339))
		file.Body(out)
	}}, nil
}
