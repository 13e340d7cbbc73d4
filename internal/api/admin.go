package api

import (
	"cmp"
	"context"
	"net/http"
	"net/url"

	"github.com/danielgtaylor/huma/v2"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/platform"
)

// MaxSetupBytes bounds a setup file.
const MaxSetupBytes = 16 << 20

type keyInput struct {
	ID string `path:"id"`
}

func (s *server) addAdminRoutes() {
	handleRaw(s, s.operation("POST /v1/setup", "apply", "Create or update what a setup file names", adminOnly),
		rawBody{"application/yaml", "A setup file, in YAML or JSON", []*huma.Param{dryRunParameter, parameter("name", "The file's name, for messages")}}, s.apply)

	handle(s, s.operation("POST /v1/keys", "create-key", "Create an API key", adminOnly),
		func(ctx context.Context, caller platform.Caller, in *struct{ Body client.KeyRequest }) (*client.Key, error) {
			return s.platform.CreateKey(ctx, caller, in.Body)
		})

	handle(s, s.operation("GET /v1/status", "status", "Show a cluster's lag and load by partition, and its hottest keys", adminOnly),
		func(ctx context.Context, _ platform.Caller, _ *struct{}) (*client.Status, error) {
			return s.platform.Status(ctx)
		})

	handle(s, s.operation("GET /v1/keys", "list-keys", "List the API keys", adminOnly),
		func(_ context.Context, _ platform.Caller, in *Paging) (*client.Page[client.Key], error) {
			return s.platform.Keys(platform.Paging(*in))
		})

	handle(s, s.operation("DELETE /v1/keys/{id}", "revoke-key", "Stop an API key from working", adminOnly),
		func(ctx context.Context, caller platform.Caller, in *keyInput) (*client.Key, error) {
			return s.platform.RevokeKey(ctx, caller, in.ID)
		})
}

func (s *server) apply(w http.ResponseWriter, r *http.Request, query url.Values) (*client.Applied, error) {
	body, release, err := s.readBody(w, r, MaxSetupBytes)
	if err != nil {
		return nil, err
	}
	defer release()
	return s.platform.Apply(r.Context(), callerOf(r.Context()), cmp.Or(query.Get("name"), "setup"), body, isSet(query, "dry_run"))
}
