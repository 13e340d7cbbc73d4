package node

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/permille/permille/internal/idle"
	"github.com/permille/permille/internal/stream/local"
)

const (
	// drainTime is how long requests in progress may go on once the server is told to stop.
	drainTime = 10 * time.Second

	rollUpInterval = 5 * time.Second
	// rollUpFacts are few enough for every report to read, and enough to be worth a part in each rollup.
	// A busy server lets more gather, so that a rush has the machine to itself.
	rollUpFacts, rollUpFactsWhenBusy = 250_000, 8_000_000
)

// Serve answers requests until ctx ends, and then lets those in progress finish.
// It also returns if the runtime halts; Close then gives the cause.
func (n *Node) Serve(ctx context.Context, listener net.Listener) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var background sync.WaitGroup
	if n.cluster != nil {
		n.startRoles(ctx, &background)
	} else if _, err := n.platform.Serving(context.WithoutCancel(ctx)); err != nil {
		return errors.Join(err, listener.Close())
	}
	if alone, is := n.runtime.(*local.Runtime); is {
		alone.Warm()
	}
	server := &http.Server{
		Handler: n.Handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute,
		ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn),
	}
	background.Go(func() { n.keepRollingUp(ctx) })
	for _, duty := range n.duties() {
		background.Go(func() { duty.keepDoing(ctx) })
	}
	background.Go(func() {
		select {
		case <-ctx.Done():
		case <-n.runtime.Halted():
		}
		drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTime)
		defer cancel()
		if server.Shutdown(drain) != nil {
			slog.Warn("requests still in progress were cut off, unacknowledged", "after", drainTime)
			_ = server.Close()
		}
	})
	err := server.Serve(listener)
	stop()
	background.Wait()
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}

func (n *Node) keepRollingUp(ctx context.Context) {
	for wait := rollUpInterval; ; {
		rested, atLeast := idle.Watch(), int64(rollUpFacts)
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		if wait = rollUpInterval; !rested() {
			atLeast = rollUpFactsWhenBusy
		}
		if rolled, err := n.warehouse.RollUp(ctx, atLeast); err != nil && ctx.Err() == nil {
			slog.Warn("facts could not be rolled up, so long reports are slower", "error", err)
			wait = time.Minute
		} else if rolled > 0 {
			wait = rollUpInterval / 10 // just long enough to tell whether the server is busy
		}
	}
}
