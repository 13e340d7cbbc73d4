// Package api serves the platform's operations as JSON over HTTP, and describes them in OpenAPI.
package api

import (
	"context"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"golang.org/x/sync/semaphore"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/platform"
)

// Who may call an operation, beside an admin.
var (
	adminOnly = []catalog.Role{}
	finance   = []catalog.Role{catalog.RoleFinance}
	readers   = []catalog.Role{catalog.RoleFinance, catalog.RoleAdvertiser}
	senders   = []catalog.Role{catalog.RoleEvents}
)

type server struct {
	platform *platform.Platform
	mux      *http.ServeMux
	links    http.Handler
	huma     huma.API
	roles    map[string][]catalog.Role // by route
	local    string                    // the digest of the local key

	bodies  *semaphore.Weighted
	imports *semaphore.Weighted
	uploads *semaphore.Weighted
}

// New returns the API. localKey is one more admin key, for commands run by the owner of the data folder.
func New(operations *platform.Platform, localKey string) http.Handler {
	s := &server{
		platform: operations, mux: http.NewServeMux(), roles: map[string][]catalog.Role{}, local: catalog.Digest(localKey),
		bodies: semaphore.NewWeighted(maxBodiesBytes), imports: semaphore.NewWeighted(maxImports), uploads: semaphore.NewWeighted(maxUploads),
	}
	config := huma.DefaultConfig("Permille", "1")
	config.Info.Description = "Send an API key in the header Authorization: Bearer KEY. Amounts are exact decimal strings. " +
		"A list comes in pages: pass each page's next as the cursor, until there is none."
	config.OpenAPIPath, config.DocsPath, config.SchemasPath, config.CreateHooks = "", "", "", nil
	config.Formats = map[string]huma.Format{"application/json": strictJSON, "json": strictJSON}
	config.RejectUnknownQueryParameters = true
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"key": {Type: "http", Scheme: "bearer"}}
	config.Components.Schemas.RegisterTypeAlias(reflect.TypeFor[client.Amount](), reflect.TypeFor[amountSchema]())
	config.Security = []map[string][]string{{"key": {}}}
	s.huma = humago.New(s.mux, config)

	s.addEventRoutes()
	s.addSourceRoutes()
	s.addAuditRoutes()
	s.addRepairRoutes()
	s.addPeopleRoutes()
	s.addShopRoutes()
	s.addLinkRoutes()
	s.addReportRoutes()
	s.addSavedRoutes()
	s.addMoneyRoutes()
	s.addStatementRoutes()
	s.addClosingRoutes()
	s.addAdminRoutes()
	s.addCatalogRoutes()
	s.addDocsRoutes()
	return s
}

type callerKey struct{}

func callerOf(ctx context.Context) platform.Caller { return ctx.Value(callerKey{}).(platform.Caller) }

var noSniff, noStore = []string{"nosniff"}, []string{"no-store"}

// ServeHTTP checks the key and its role in one place, before any body is read.
func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header()["X-Content-Type-Options"], w.Header()["Cache-Control"] = noSniff, noStore
	switch path := r.URL.Path; {
	case path == "/healthz":
		s.health(w, r)
		return
	case strings.HasPrefix(path, linkPrefix):
		s.links.ServeHTTP(w, r)
		return
	case (strings.HasPrefix(path, shopPrefix) || path == "/v1/events") && allowPages(w, r):
		return
	}
	if err := s.refresh(r); err != nil {
		writeError(w, r, err)
		return
	}
	_, route := s.mux.Handler(r)
	caller, known := s.authenticate(r, route)
	roles, routed := s.roles[route]
	switch {
	case !known:
		if w.Header().Set("WWW-Authenticate", "Bearer"); isDocs(route) {
			w.Header().Set("WWW-Authenticate", `Basic realm="Any name, and an API key as the password"`)
		}
		writeError(w, r, fault.New(fault.Unauthorized, "send a valid API key as `Authorization: Bearer KEY`"))
	case !routed:
		s.noRoute(w, r)
	case caller.Role != catalog.RoleAdmin && !slices.Contains(roles, caller.Role):
		writeError(w, r, fault.New(fault.Forbidden, "a key with the role %s cannot do this", caller.Role))
	default:
		if err := checkQuery(r); err != nil {
			writeError(w, r, err)
			return
		}
		s.mux.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), callerKey{}, caller)))
	}
}

// refresh lets a request see each change to the catalog that came before it, through whichever node.
// An auction cannot wait for that, and a request for stale figures need not.
func (s *server) refresh(r *http.Request) error {
	if !strings.HasPrefix(r.URL.Path, "/v1/") || r.Method == http.MethodGet && r.URL.Query().Get("stale") == "true" {
		return nil
	}
	return s.platform.Refresh(r.Context())
}

func (s *server) authenticate(r *http.Request, route string) (platform.Caller, bool) {
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	// A browser sends a remembered password by itself, even for another site's page, so it opens only the docs.
	if _, password, isBasic := r.BasicAuth(); isBasic && isDocs(route) {
		secret = password
	} else if !strings.EqualFold(scheme, "Bearer") {
		return platform.Caller{}, false
	}
	digest := catalog.Digest(strings.TrimSpace(secret))
	if digest == s.local {
		return platform.Caller{Name: "local", Role: catalog.RoleAdmin}, true
	}
	return s.platform.Authenticate(digest)
}

func (s *server) health(w http.ResponseWriter, r *http.Request) {
	if s.platform.Ready() != nil {
		writeError(w, r, fault.New(fault.Unavailable, "the server has halted; its log says why"))
		return
	}
	writeJSON(w, http.StatusOK, map[string]string{"status": "ok"})
}

func (s *server) noRoute(w http.ResponseWriter, r *http.Request) {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPatch, http.MethodDelete} {
		if _, route := s.mux.Handler(&http.Request{Method: method, URL: r.URL}); s.roles[route] != nil {
			allowed = append(allowed, method)
		}
	}
	if allowed == nil {
		writeError(w, r, fault.New(fault.NotFound, "there is no such path; /v1/docs lists them"))
		return
	}
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	writeError(w, r, fault.New(fault.MethodNotAllowed, "this path takes %s", strings.Join(allowed, " or ")))
}

// operation declares a route, such as "GET /v1/report", and who may call it.
func (s *server) operation(route, id, summary string, roles []catalog.Role) huma.Operation {
	s.roles[route] = roles
	method, path, _ := strings.Cut(route, " ")
	description := "Roles: admin"
	for _, role := range roles {
		description += ", " + string(role)
	}
	return huma.Operation{OperationID: id, Method: method, Path: path, Summary: summary, Description: description + "."}
}

type response[Body any] struct{ Body *Body }

// handle adds an operation whose input huma parses and checks.
func handle[In, Out any](s *server, op huma.Operation, run func(context.Context, platform.Caller, *In) (*Out, error)) {
	huma.Register(s.huma, op, func(ctx context.Context, in *In) (*response[Out], error) {
		out, err := run(ctx, callerOf(ctx), in)
		if err != nil {
			return nil, errorFor(err)
		}
		return &response[Out]{out}, nil
	})
}

// Paging is exported only so that huma can set it where it is embedded.
type Paging struct {
	Cursor string `query:"cursor" doc:"The previous page's next"`
	Limit  int    `query:"limit" default:"1000" minimum:"1" maximum:"10000"`
}

type amountSchema struct{}

func (amountSchema) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{OneOf: []*huma.Schema{{Type: huma.TypeString}, {Type: huma.TypeNumber}}, Description: `An exact decimal, such as "12.50"`}
}
