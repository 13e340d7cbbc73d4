package api

import (
	"context"
	"errors"
	"io"
	"os"
	"strconv"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/platform"
	"github.com/permille/permille/internal/report"
	"github.com/permille/permille/internal/table"
)

// ReportInput is exported only so that huma can set it where it is embedded.
type ReportInput struct {
	By      []string `query:"by" doc:"Dimensions, with commas between them"`
	Metrics []string `query:"metrics" doc:"Metrics, with commas between them"`
	Where   []string `query:"where,explode" maxItems:"1000" doc:"dimension=value. Repeat it to allow several values, or to filter on several dimensions"`
	From    string   `query:"from" doc:"The first day, such as 2026-03-02"`
	To      string   `query:"to" doc:"The last day"`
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

// export writes the file to disk first. A failure then gets its error and not half a file,
// and a slow reader holds up no query.
func (s *server) export(ctx context.Context, in *exportInput) (*huma.StreamResponse, error) {
	r, err := s.platform.OpenReport(ctx, callerOf(ctx), client.ReportRequest(in.ReportInput))
	if err != nil {
		return nil, errorFor(err)
	}
	defer r.Close()
	file, err := os.CreateTemp("", "permille-report-")
	if err != nil {
		return nil, errorFor(err)
	}
	size, err := writeReport(ctx, r, in.Format, file)
	if err != nil {
		return nil, errorFor(errors.Join(err, file.Close()))
	}
	return &huma.StreamResponse{Body: func(out huma.Context) {
		defer file.Close()
		out.SetHeader("Content-Type", table.ContentTypes[in.Format])
		out.SetHeader("Content-Length", strconv.FormatInt(size, 10))
		out.SetHeader(client.AsOfHeader, r.AsOf.Format(time.RFC3339Nano))
		if in.Format != "table" {
			out.SetHeader("Content-Disposition", "attachment; filename=report."+in.Format)
		}
		_, _ = io.Copy(out.BodyWriter(), io.NewSectionReader(file, 0, size)) // it fails only if the caller has gone
	}}, nil
}

func writeReport(ctx context.Context, r *platform.Report, format string, file *os.File) (size int64, err error) {
	if err := os.Remove(file.Name()); err != nil { // it lives only as long as it is open
		return 0, err
	}
	if format == "csv" {
		if _, err := file.WriteString(table.ByteOrderMark); err != nil {
			return 0, err
		}
	}
	writer, err := table.New(format, file, r.Columns)
	if err != nil {
		return 0, err
	}
	if err := errors.Join(r.Run(ctx, report.Page{}, writer.Write), writer.Close()); err != nil {
		return 0, err
	}
	return file.Seek(0, io.SeekCurrent)
}
