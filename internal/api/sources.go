package api

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"net/url"

	"github.com/danielgtaylor/huma/v2"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/platform"
)

func (s *server) addSourceRoutes() {
	handleRaw(s, s.operation("POST /v1/import-trials", "preview", "Show how a file's first lines would be read, and take nothing", senders),
		rawBody{"application/octet-stream", "As for an import", []*huma.Param{
			parameter("name", "The file's name, whose ending gives its format and compression"), parameter("source", "The source whose layout the lines have"),
		}},
		func(_ http.ResponseWriter, r *http.Request, query url.Values) (*client.Preview, error) {
			if !s.imports.TryAcquire(1) {
				return nil, errImports
			}
			defer s.imports.Release(1)
			// A reader reads ahead, so the body is closed to it and not left half read.
			body, to := io.Pipe()
			copied := make(chan struct{})
			go func() {
				defer close(copied)
				_, err := io.Copy(to, r.Body)
				to.CloseWithError(err)
				_, _ = io.Copy(io.Discard, r.Body)
			}()
			defer func() { _ = body.Close(); <-copied }()
			return s.platform.Preview(query.Get("source"), cmp.Or(query.Get("name"), "upload"), body)
		})

	handle(s, s.operation("GET /v1/rejects", "list-rejects", "List the lines that could not be read", adminOnly),
		func(ctx context.Context, _ platform.Caller, in *struct {
			Import string `query:"import" doc:"Only this import's"`
			Source string `query:"source" doc:"Only this source's"`
			Paging
		},
		) (*client.Page[client.Reject], error) {
			return s.platform.Rejects(ctx, client.RejectFilter{Import: in.Import, Source: in.Source}, platform.Paging(in.Paging))
		})

	handle(s, s.operation("POST /v1/rejects/retry", "retry-rejects", "Read rejected lines again, under their sources as they are now", adminOnly),
		func(ctx context.Context, _ platform.Caller, in *struct{ Body client.RejectFilter }) (*client.Retried, error) {
			return s.platform.RetryRejects(ctx, in.Body)
		})

	handle(s, s.operation("GET /v1/sources", "list-sources", "Describe the quality of what each source has sent", adminOnly),
		func(ctx context.Context, _ platform.Caller, in *struct {
			From string `query:"from" doc:"A day or time of receipt. By default, 7 days ago"`
			To   string `query:"to"`
		},
		) (*client.Page[client.SourceQuality], error) {
			return s.platform.Sources(ctx, client.Span(*in))
		})
}

var errImports = fault.New(fault.Busy, "%d imports are running; start this one again later", maxImports)
