package api

import (
	"net/http"
	"net/url"

	"github.com/danielgtaylor/huma/v2"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/platform"
	"github.com/permille/permille/internal/setup"
)

func (s *server) addPeopleRoutes() {
	name := parameter("name", "The file's name, whose ending gives its format and compression")

	handleRaw(s, s.operation("POST /v1/existing-users", "seed", "Take a file of existing users, who then never count as new", adminOnly),
		rawBody{"application/octet-stream", "CSV, TSV, JSON Lines or Excel: user, device, device_md5 or device_sha256, and app", []*huma.Param{
			name, parameter("app", "The app of the rows that name none. Without it, they hold for every app"), flagParameter("dry_run", "If true, only check the file"),
		}},
		func(w http.ResponseWriter, r *http.Request, query url.Values) (*client.Seeded, error) {
			return upload(s, w, r, query, platform.MaxSeedBytes, func(file setup.Upload) (*client.Seeded, error) {
				return s.platform.Seed(r.Context(), file, query.Get("app"), isSet(query, "dry_run"))
			})
		})

	handleRaw(s, s.operation("POST /v1/link-trials", "try-links", "Say what a file of links would change, and change nothing", adminOnly),
		rawBody{"application/octet-stream", "Events of the types link and unlink, as for an import", []*huma.Param{
			name, parameter("source", "The source whose layout the lines have"),
		}},
		func(w http.ResponseWriter, r *http.Request, query url.Values) (*client.LinkTrial, error) {
			return upload(s, w, r, query, platform.MaxTrialBytes, func(file setup.Upload) (*client.LinkTrial, error) {
				return s.platform.TryLinks(r.Context(), file, query.Get("source"))
			})
		})
}
