package audit

import (
	"fmt"
	"strings"

	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/warehouse"
)

// termsOf returns what the checks' SQL is written in.
func termsOf(settings *catalog.Settings, day calendar.Day, now, lastOutcome, lastClick int64) *strings.Replacer {
	var pairs []string
	for name, value := range map[string]any{
		"start": day.Start(), "end": (day + 1).Start(), "hour": calendar.HourMillis, "day": calendar.DayMillis,
		"settled": now - int64(settings.Rules.Lateness), // what goes with a later event may still be on its way
		// That an event has led to nothing says something only once there was time, and the log of what follows has got that far.
		"mature click": min(now, lastOutcome) - int64(settings.Audit.Maturity), "mature impression": min(now, lastClick) - 5*calendar.MinuteMillis,
		"stale after": int64(settings.Rules.StaleAfter), "join window": int64(settings.Audit.JoinWindow), "install delay": int64(settings.Audit.InstallDelay),

		"address devices": settings.Audit.AddressDevices, "address clicks": settings.Audit.AddressClicks, "least impressions": settings.Audit.LeastImpressions,
		"click rate": settings.Audit.ClickRate.Fraction(), "even clicks": settings.Audit.EvenClicks, "stacked ads": settings.Audit.StackedAds,
		"no referrer clicks": settings.Audit.NoReferrerClicks, "dead clicks": settings.Audit.DeadClicks,
	} {
		pairs = append(pairs, "{"+name+"}", fmt.Sprint(value))
	}
	for name, sql := range tables {
		pairs = append(pairs, "{"+name+"}", sql)
	}
	return strings.NewReplacer(pairs...)
}

// In these tables, known is 1 if an event has a visitor and is mature, and led if what should come of it did.
var tables = map[string]string{
	"hours": "time >= {start} AND time < {end}",
	// Anyone can make up what a browser sends with no token, and so could have others blocked by it.
	"today": `{hours} AND correction = 0 AND ("public" = 0 OR served <> 0)`,
	"columns": `seq, id, time, source, served, ip, placement, channel, campaign, app, request, referrer, visitor_key, ` + warehouse.Visitor + ` AS visitor,
		cash + bonus AS cost, if(visitor_key <> 0 AND time < if(type = 'click', {mature click}, {mature impression}), 1, 0) AS known`,

	"attempts":    `(SELECT {columns} FROM facts WHERE type = 'click' AND {today} AND status <> 'duplicate' AND (campaign <> '' OR channel <> ''))`,
	"clicks":      `(SELECT {columns} FROM facts WHERE type = 'click' AND {today} AND ` + warehouse.Valid + ` AND (campaign <> '' OR channel <> ''))`,
	"impressions": `(SELECT {columns} FROM facts WHERE type = 'impression' AND {today} AND ` + warehouse.Valid + `)`,

	"links":    warehouse.Links,
	"outcomes": `(SELECT visitor_key FROM facts WHERE type IN ('conversion', 'activity') AND time >= {start} AND time < {end} + 7 * {day} AND ` + warehouse.Valid + ` AND visitor_key <> 0)`,
	"credited": `id IN (SELECT ref FROM facts WHERE type = 'credit' AND touched >= {start} AND touched < {end})`,
	"clicks and outcomes": `(SELECT *, if(visitor_key IN (SELECT visitor_key FROM {outcomes} WHERE visitor_key IN (SELECT visitor_key FROM {clicks})) OR {credited}
		OR visitor_key IN (SELECT linked FROM {links} WHERE joined IN (SELECT joined FROM {links} WHERE linked IN
			(SELECT visitor_key FROM {outcomes} WHERE visitor_key IN (SELECT linked FROM {links})))), 1, 0) AS led FROM {clicks})`,
	"impressions and outcomes": `(SELECT *, if(hash(visitor_key, campaign) IN (SELECT hash(visitor_key, campaign) FROM {clicks} WHERE visitor_key <> 0), 1, 0) AS led FROM {impressions})`,

	"earlier impressions": `(SELECT * FROM facts WHERE type = 'impression' AND correction = 0 AND time >= {start} - 3 * {stale after} AND time < {end} + {hour})`,
	"logged clicks":       `(SELECT * FROM {clicks and outcomes} WHERE served = 0 AND campaign <> '')`,
	"clicks and impressions": `(SELECT *, if(
		hash(request, campaign) IN (SELECT hash(request, campaign) FROM {earlier impressions} WHERE request <> '' AND request IN (SELECT request FROM {clicks}))
		OR hash(visitor_key, campaign) IN (SELECT hash(visitor_key, campaign) FROM {earlier impressions}
			WHERE time >= {start} - {stale after} AND visitor_key <> 0 AND visitor_key IN (SELECT visitor_key FROM {clicks})), 1, 0) AS joined FROM {logged clicks})`,

	"bids": `(SELECT * FROM facts WHERE type = 'bid' AND time >= {start} - {stale after} AND time < {end} + {hour})`,
	"impressions and bids": `(SELECT *, if(hash(request) IN (SELECT hash(request) FROM {bids} WHERE request <> '')
		OR visitor_key <> 0 AND (hash(visitor_key, placement, time // {join window}) IN {bid slots} OR hash(visitor_key, placement, time // {join window} - 1) IN {bid slots}
			OR hash(visitor_key, placement, time // {join window} + 1) IN {bid slots}), 1, 0) AS joined FROM {impressions and outcomes} WHERE served = 0 AND campaign <> '')`,
	"bid slots": `(SELECT hash(visitor_key, placement, time // {join window}) FROM {bids} WHERE visitor_key <> 0)`,

	// A source logs both kinds if half of its day's events are joined. An hour with hardly any is a hole in the other log.
	"logs both":     `time < {settled} AND day_joined >= 0.5 AND hour_joined >= 0.1`,
	"shares joined": `avg(joined) OVER (PARTITION BY source) AS day_joined, avg(joined) OVER (PARTITION BY source, time // {hour}) AS hour_joined`,
	"impressions with no bid": `(SELECT * FROM (SELECT seq, time, placement, cost, known, led, joined, {shares joined}, count(*) OVER (PARTITION BY placement) AS total
		FROM {impressions and bids}) WHERE joined = 0 AND {logs both})`,
}
