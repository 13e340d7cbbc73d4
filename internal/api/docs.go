package api

import (
	_ "embed"
	"html/template"
	"log/slog"
	"net/http"
	"path"
	"sync"

	"github.com/danielgtaylor/huma/v2"

	"github.com/permille/permille/internal/catalog"
)

const (
	specRoute = "GET /v1/openapi.json"
	pageRoute = "GET /v1/docs"
)

func isDocs(route string) bool { return route == specRoute || route == pageRoute }

//go:embed docs.html
var docsSource string

// docsPage shows the OpenAPI document with no script, and nothing from another host.
var docsPage = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("docs").Funcs(template.FuncMap{
		"base": path.Base,
		"operations": func(item *huma.PathItem) []*huma.Operation {
			return []*huma.Operation{item.Get, item.Post, item.Patch, item.Delete}
		},
	}).Parse(docsSource))
})

func (s *server) addDocsRoutes() {
	s.roles[specRoute], s.roles[pageRoute] = catalog.Roles, catalog.Roles
	s.mux.HandleFunc(specRoute, func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, http.StatusOK, s.huma.OpenAPI()) })
	s.mux.HandleFunc(pageRoute, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'")
		if err := docsPage().Execute(w, s.huma.OpenAPI()); err != nil {
			slog.Error("the API's page could not be written", "error", err)
		}
	})
}
