package api

import (
	"context"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/platform"
)

func (s *server) addRepairRoutes() {
	replay := s.operation("POST /v1/replays", "replay", "Judge stored events again, and perhaps apply the difference", adminOnly)
	replay.MaxBodyBytes = 32 << 20 // it may hold a setup file
	handle(s, replay, func(ctx context.Context, caller platform.Caller, in *struct{ Body client.ReplayRequest }) (*client.Replay, error) {
		return s.platform.Replay(ctx, caller, in.Body)
	})

	handle(s, s.operation("GET /v1/runs", "list-runs", "List the replays and bulk refunds that were applied, and the checks that found something", adminOnly),
		func(_ context.Context, _ platform.Caller, in *Paging) (*client.Page[client.Run], error) {
			return s.platform.Runs(platform.Paging(*in))
		})

	handle(s, s.operation("POST /v1/runs/{id}/rollback", "rollback", "Undo a run's corrections", adminOnly),
		func(ctx context.Context, caller platform.Caller, in *byID) (*client.Rollback, error) {
			return s.platform.Rollback(ctx, caller, in.ID)
		})

	handle(s, s.operation("POST /v1/checks", "check", "Fill a span's gaps from the sources' archives, and replay it", adminOnly),
		func(ctx context.Context, caller platform.Caller, in *struct{ Body client.Span }) (*client.Checked, error) {
			return s.platform.Check(ctx, caller, in.Body)
		})
}
