package platform

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/warehouse"
)

// watermarks say up to when each source has sent all that is not late.
type watermarks struct {
	measured int64
	of       map[string]int64
	least    time.Time // of the sources that are expected to send more
}

// watermarksLife spares most reports a query. Watermarks only move on, so an old one is safe.
const watermarksLife = 10 * calendar.SecondMillis

func (p *Platform) completeUntil(ctx context.Context, view warehouse.View) (time.Time, error) {
	w, err := p.watermarks.Load(), error(nil)
	if w == nil || p.now().UnixMilli()-w.measured > watermarksLife {
		w, err = p.measureWatermarks(ctx, view)
	}
	return w.least, err
}

func (p *Platform) measureWatermarks(ctx context.Context, view warehouse.View) (*watermarks, error) {
	cat, w := p.runtime.Catalog(), &watermarks{measured: p.now().UnixMilli(), of: map[string]int64{}}
	var source string
	var latest, heard int64
	const sent = "SELECT source, max(time) AS latest, max(received) AS heard FROM %s WHERE sign > 0 GROUP BY source"
	query := fmt.Sprintf("SELECT source, max(latest), max(heard) FROM ("+sent+" UNION ALL "+sent+") GROUP BY source", warehouse.SourceHours, warehouse.UnrolledFacts)
	err := view.Each(ctx, query, nil, []any{&source, &latest, &heard}, func() error {
		w.of[source] = min(latest, w.measured-cat.Lateness(source)) / calendar.SecondMillis * calendar.SecondMillis
		// One that was imported once must not hold reports back for ever. One that states its lateness is a stream.
		layout := cat.Sources[source]
		if expected := heard > w.measured-calendar.DayMillis || layout != nil && layout.Lateness != nil; expected && (w.least.IsZero() || w.of[source] < w.least.UnixMilli()) {
			w.least = instant(w.of[source])
		}
		return nil
	})
	if err == nil {
		p.watermarks.Store(w)
	}
	return w, err
}

// Sources describes what each source has sent within a span of receipt.
func (p *Platform) Sources(ctx context.Context, given client.Span) (*client.Page[client.SourceQuality], error) {
	now := p.now().UnixMilli()
	within, err := p.spanOf(given, &span{now - 7*calendar.DayMillis, now + calendar.DayMillis})
	if err != nil {
		return nil, err
	}
	view, err := p.view(ctx)
	if err != nil {
		return nil, err
	}
	defer view.Close()
	w, err := p.measureWatermarks(ctx, view)
	if err != nil {
		return nil, err
	}
	all := map[string]client.SourceQuality{}
	for id := range p.runtime.Catalog().Sources { // a silent one too
		all[id] = client.SourceQuality{}
	}
	var source string
	var n struct{ events, anonymous, unknown, unmapped, late, delay, longest, skew int64 }
	received := fmt.Sprintf("received >= %d AND received < %d", within.from, within.to)
	count := func(condition string) string { return "CAST(sum(if(" + condition + ", 1, 0)) AS BIGINT)" }
	err = view.Each(ctx, fmt.Sprintf(`SELECT source, CAST(count(*) AS BIGINT), %s, %s, %s, %s, CAST(avg(received - time) AS BIGINT), max(received - time), CAST(avg(time_error) AS BIGINT)
		FROM facts WHERE correction = 0 AND sign = 1 AND %s GROUP BY source`, count("visitor_key = 0"), count("campaign <> '' AND pricing = ''"),
		count(warehouse.HasBit("marks", int(event.Unmapped))), count(warehouse.HasBit("marks", int(event.Late))), received),
		nil, []any{&source, &n.events, &n.anonymous, &n.unknown, &n.unmapped, &n.late, &n.delay, &n.longest, &n.skew}, func() error {
			share := func(count int64) float64 { return float64(count) / float64(n.events) }
			all[source] = client.SourceQuality{
				Events: n.events, NoVisitor: share(n.anonymous), UnknownCampaign: share(n.unknown), UnknownValue: share(n.unmapped), Late: share(n.late),
				MeanDelay: float64(n.delay) / 1000, MaxDelay: float64(n.longest) / 1000, Skew: float64(n.skew) / 1000,
			}
			return nil
		})
	if err != nil {
		return nil, err
	}
	var rejected int64
	err = view.Each(ctx, "SELECT source, CAST(count(*) AS BIGINT) FROM rejects WHERE "+unmended+" AND "+received+" GROUP BY source", nil, []any{&source, &rejected}, func() error {
		q := all[source]
		q.Rejected, q.RejectedShare = rejected, float64(rejected)/float64(rejected+q.Events)
		all[source] = q
		return nil
	})
	page := &client.Page[client.SourceQuality]{Items: []client.SourceQuality{}}
	for _, id := range slices.Sorted(maps.Keys(all)) {
		q := all[id]
		if mark, known := w.of[id]; known {
			q.Watermark = instant(mark)
		}
		q.Source = id
		page.Items = append(page.Items, q)
	}
	return page, err
}
