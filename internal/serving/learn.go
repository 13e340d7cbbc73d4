package serving

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/ledger"
	"github.com/permille/permille/internal/pacing"
	"github.com/permille/permille/internal/warehouse"
)

// observe is the runtime's watcher.
func (e *Engine) observe(facts []event.Fact, levels []ledger.Level) {
	e.pacer.Observe(levels) // first, so that a charge is always either awaited or spent
	e.observePeople(facts)
	index, now := e.index.Load(), e.now().UnixMilli()
	for i := range facts {
		f := &facts[i]
		if f.Type != event.Impression && f.Type != event.Click || !f.Status.Valid() || f.Pricing == event.NoPricing || f.Revision != nil {
			continue
		}
		id := f.Text[event.Campaign]
		campaign := index.Catalog.Campaigns[id]
		if campaign == nil || len(campaign.Groups) == 0 {
			continue
		}
		impressions := uint32(0)
		if f.Type == event.Impression {
			impressions = 1
			e.caps.Count(campaign, f.Visitor(), f.Time, now)
		}
		if f.Origin.Public && !e.seen.fair(browserOf(&f.Event), id, now, impressions) {
			continue
		}
		index.Learn(id, f.Text[event.Item], f.Text[event.Creative], uint64(impressions), uint64(1-impressions))
		if f.Served == 0 {
			continue
		}
		meter := index.Meter(id).OfAd(f.Text[event.Item], f.Text[event.Creative])
		if f.Type == event.Impression && !strings.HasPrefix(f.Text[event.ID], e.mark) { // served by another node
			meter.Served(now, f.Price)
		}
		if f.Pricing.Pays(f.Type) {
			meter.Charged(now, f.Served, f.Price)
		}
	}
}

// learn reads from the warehouse what the engine did not see for itself, and returns when to do so again.
func (e *Engine) learn(ctx context.Context) time.Duration {
	view, err := e.view(ctx)
	if err == nil {
		defer view.Close()
		if err = e.learnTraffic(ctx, view); err == nil && !e.recalled {
			e.recalled, err = true, cmp.Or(e.recallClicks(ctx, view), e.recallImpressions(ctx, view))
		}
	}
	if err != nil {
		slog.Warn("the auction could not read its history", "error", err)
		return time.Minute
	}
	return learnInterval
}

const (
	proxyAddress = "^(127[.]|10[.]|192[.]168[.]|172[.](1[6-9]|2[0-9]|3[01])[.]|::1$|f[cd]..:|$)"
	clickDays    = 30
	trafficDays  = 7
)

func (e *Engine) recallClicks(ctx context.Context, view warehouse.View) error {
	var campaign, item, creative string
	var impressions, clicks int64
	index, advertised := e.index.Load(), false
	for _, c := range index.Catalog.Campaigns {
		advertised = advertised || len(c.Groups) > 0
	}
	if !advertised {
		return nil
	}
	// As when they arrived, only a fair number of what one browser sent in an hour count.
	return view.Each(ctx, fmt.Sprintf(`SELECT campaign, item, creative, CAST(sum(if(browser = '', shown, least(shown, %d))) AS BIGINT),
			CAST(sum(if(browser = '' OR shown <= %[1]d, clicked, 0)) AS BIGINT)
		FROM (SELECT campaign, item, creative, if("public" = 1, if(regexp_matches(ip, '%[2]s'), "user", ip), '') AS browser,
				if("public" = 1, received - received %% %[3]d, 0) AS received_hour,
				sum(if(type = 'impression', sign, 0)) AS shown, sum(if(type = 'click', sign, 0)) AS clicked FROM facts
			WHERE type IN ('impression', 'click') AND %[4]s AND pricing != '' AND received BETWEEN ? AND ?
			GROUP BY campaign, item, creative, browser, received_hour)
		GROUP BY campaign, item, creative`, fairTimes, proxyAddress, calendar.HourMillis, warehouse.Valid),
		[]any{e.started - clickDays*calendar.DayMillis, e.started}, []any{&campaign, &item, &creative, &impressions, &clicks}, func() error {
			index.Learn(campaign, item, creative, uint64(max(impressions, 0)), uint64(max(clicks, 0)))
			return nil
		})
}

func (e *Engine) recallImpressions(ctx context.Context, view warehouse.View) error {
	cat, longest := e.index.Load().Catalog, calendar.Span(0)
	var capped []any
	for id, c := range cat.Campaigns {
		if c.FrequencyCap.Impressions > 0 {
			capped, longest = append(capped, id), max(longest, c.FrequencyCap.Per)
		}
	}
	if capped == nil {
		return nil
	}
	var campaign, visitor string
	var at int64
	return view.Each(ctx, fmt.Sprintf(`SELECT campaign, %s, time FROM facts WHERE type = 'impression' AND %s AND campaign IN (?%s) AND time > ? AND received <= ?`,
		warehouse.Visitor, warehouse.Valid, strings.Repeat(", ?", len(capped)-1)),
		append(capped, e.started-int64(longest), e.started), []any{&campaign, &visitor, &at}, func() error {
			e.caps.Count(cat.Campaigns[campaign], visitor, at, e.started)
			return nil
		})
}

// learnTraffic takes the day's shape from the requests of the last whole days, once there is one.
func (e *Engine) learnTraffic(ctx context.Context, view warehouse.View) error {
	now := e.now().UnixMilli()
	now -= now % pacing.Step
	var step, requests int64
	var from int64 // a whole number of days ago, or some hours would count more often than others
	var traffic pacing.Traffic
	total, zone := 0.0, e.runtime.Catalog().Settings.Timezone
	err := view.Each(ctx, fmt.Sprintf(`SELECT time - time %% %d AS step, CAST(count(*) AS BIGINT) FROM facts
		WHERE type = 'request' AND %s AND time >= ? AND time < ? GROUP BY step ORDER BY step`, pacing.Step, warehouse.Valid),
		[]any{now - (trafficDays+1)*calendar.DayMillis + pacing.Step, now}, []any{&step, &requests}, func() error {
			if from = cmp.Or(from, now-(now-step)/calendar.DayMillis*calendar.DayMillis); step >= from {
				traffic[zone.Time(step).Hour()] += float64(requests)
				total += float64(requests)
			}
			return nil
		})
	if leastRequests := 1000.0; err == nil && total >= leastRequests {
		for hour := range traffic {
			traffic[hour] += total / 24 / 20 // an hour that was quiet may not be so today
		}
		e.pacer.Expect(traffic)
	}
	return err
}
