package serving

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/warehouse"
)

// observePeople follows who is linked to whom, and who joins an audience.
func (e *Engine) observePeople(facts []event.Fact) {
	cat, now := e.runtime.Catalog(), e.now().UnixMilli()
	for i := range facts {
		switch f := &facts[i]; {
		case f.Type == event.Person && f.Quantity > 0:
			e.caps.Link(f.Visitor(), f.Text[event.Ref])
		case f.Type == event.Person:
			e.caps.Link(f.Visitor(), f.Visitor())
		case f.Status.Valid() && cat.JoinsAudiences(&f.Event):
			e.join(cat, &f.Event, now)
		}
	}
}

func (e *Engine) join(cat *catalog.Catalog, deed *event.Event, now int64) {
	for audience, span := range cat.AudiencesJoined(deed) {
		e.caps.Join(audience, deed.Visitor(), deed.Time+int64(span), now)
	}
}

// recollection is what the engine has read of people from the warehouse. It reads while it watches, so it misses nothing.
type recollection struct {
	sync.Mutex
	links     bool
	audiences map[string]int64 // their revisions
	catalog   *catalog.Catalog // that needs no more
}

// RecallPeople returns once auctions know the links and the audiences' members from before the engine watched for them.
func (e *Engine) RecallPeople(ctx context.Context) error {
	known := &e.people
	known.Lock()
	defer known.Unlock()
	cat := e.runtime.Catalog()
	if cat == known.catalog {
		return nil
	}
	revisions, longest := map[string]int64{}, int64(0)
	for id, audience := range cat.Audiences {
		if revisions[id] = audience.Revision; audience.Revision != known.audiences[id] {
			longest = max(longest, int64(audience.Clicked), int64(audience.Bought))
		}
	}
	if !known.links || longest > 0 {
		view, err := e.view(ctx)
		if err != nil {
			return err
		}
		defer view.Close()
		if !known.links {
			if err := e.recallLinks(ctx, view); err != nil {
				return err
			}
			known.links = true
		}
		if longest > 0 {
			if err := e.recallMembers(ctx, view, cat, longest); err != nil {
				return err
			}
		}
	}
	known.audiences, known.catalog = revisions, cat
	return nil
}

// followPeople picks up the audiences that other nodes make, and tries again what has failed.
func (e *Engine) followPeople(ctx context.Context) time.Duration {
	if err := e.RecallPeople(ctx); err != nil && ctx.Err() == nil {
		slog.Warn("the auction could not read its links and audiences, and will try again", "error", err)
		return 10 * time.Second
	}
	return refreshInterval
}

func (e *Engine) recallLinks(ctx context.Context, view warehouse.View) error {
	var visitor, next string
	return view.Each(ctx, `SELECT "user", ref FROM facts WHERE type = 'person' GROUP BY "user", ref HAVING sum(quantity) > 0`,
		nil, []any{&visitor, &next}, func() error { e.caps.RecallLink(visitor, next); return nil })
}

// recallMembers takes the events that were valid when they arrived, as the watcher does.
func (e *Engine) recallMembers(ctx context.Context, view warehouse.View, cat *catalog.Catalog, span int64) error {
	var kind string
	deed, now := event.Event{VisitorField: event.User}, e.now().UnixMilli()
	text := &deed.Text
	return view.Each(ctx, fmt.Sprintf(`SELECT %s, type, time, campaign, advertiser, seller, item FROM facts
		WHERE type IN ('click', 'conversion') AND %s AND correction = 0 AND time > ?`, warehouse.Visitor, warehouse.Valid), []any{now - span},
		[]any{&text[event.User], &kind, &deed.Time, &text[event.Campaign], &text[event.Advertiser], &text[event.Seller], &text[event.Item]}, func() error {
			deed.Type, _ = event.ParseType(kind)
			e.join(cat, &deed, now)
			return nil
		})
}
