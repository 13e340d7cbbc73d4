package api

import (
	"bytes"
	"cmp"
	"context"
	"net/http"
	"net/url"
	"reflect"
	"unsafe"

	"github.com/danielgtaylor/huma/v2"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/platform"
)

const (
	maxEventsBytes = 16 << 20
	maxPublicBytes = 256 << 10
	maxEventLines  = 100_000
	maxImports     = 32 // at once
)

func (s *server) addEventRoutes() {
	sourceParameter := parameter("source", "The source whose layout the lines have")
	s.huma.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[client.Event](), true, "")

	handleRaw(s, s.operation("POST /v1/events", "send-events", "Send events; the answer comes once they are durable",
		[]catalog.Role{catalog.RoleEvents, catalog.RolePublic}),
		rawBody{"application/jsonl", "An Event on each line. Content-Encoding may be gzip or zstd", []*huma.Param{sourceParameter}},
		s.sendEvents)

	handleRaw(s, s.operation("POST /v1/imports", "import", "Import a file; the answer comes once it is in the reports", senders),
		rawBody{"application/octet-stream", "JSON Lines, CSV, TSV, Excel, Parquet or an access log, of any size", []*huma.Param{
			parameter("name", "The file's name, whose ending gives its format and compression"), sourceParameter,
		}}, s.importFile)

	handle(s, s.operation("GET /v1/explain", "explain", "Say what became of each event with an id", finance),
		func(ctx context.Context, _ platform.Caller, in *struct {
			ID string `query:"id" required:"true"`
			Paging
		},
		) (*client.Page[client.Explanation], error) {
			return s.platform.Explain(ctx, in.ID, platform.Paging(in.Paging))
		})
}

// limitFor returns how large a caller's body may be. Anyone can read a public key, so it gets less.
func limitFor(caller platform.Caller, usual int64) int64 {
	if caller.Role == catalog.RolePublic {
		return maxPublicBytes
	}
	return usual
}

func (s *server) sendEvents(w http.ResponseWriter, r *http.Request, query url.Values) (*client.Receipt, error) {
	caller := callerOf(r.Context())
	body, release, err := s.readBody(w, r, limitFor(caller, maxEventsBytes))
	if err != nil {
		return nil, err
	}
	defer release()
	if max(bytes.Count(body, []byte("\n")), bytes.Count(body, []byte("\r"))) > maxEventLines {
		return nil, fault.New(fault.TooLarge, "a request may hold %d lines; split it, or use /v1/imports", maxEventLines)
	}
	lines := unsafe.String(unsafe.SliceData(body), len(body)) // nothing writes to body again
	return s.platform.SendEvents(r.Context(), caller, query.Get("source"), lines)
}

func (s *server) importFile(_ http.ResponseWriter, r *http.Request, query url.Values) (*client.Import, error) {
	if r.Header.Get("Content-Encoding") != "" {
		return nil, errContentEncoding
	}
	if !s.imports.TryAcquire(1) {
		return nil, errImports
	}
	defer s.imports.Release(1)
	return s.platform.Import(r.Context(), callerOf(r.Context()), query.Get("source"), cmp.Or(query.Get("name"), "upload"), r.Body)
}
