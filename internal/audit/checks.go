package audit

import (
	"fmt"
	"strings"

	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/warehouse"
)

// check finds one kind of invalid traffic. It is strict only on two signs that an honest crowd would not both give.
type check struct {
	name    string
	reason  event.Reason
	applies func(*Day) bool
	// rows is the SQL for each event that it is about: kind, subject, seq, cost, known and led; and the same for all of a subject's, a, b and total.
	rows  string
	judge func(*Day, evidence) (level, string)
}

func hasClicks(d *Day) bool   { return d.clicks > 0 }
func hasOutcomes(d *Day) bool { return d.led > 0 }
func hasBoth(d *Day) bool     { return d.clicks > 0 && d.impressions > 0 }

// expected is how many of some clicks would usually have led to something.
func (d *Day) expected(e evidence) float64 {
	return float64(e.known) * float64(d.led) / float64(max(d.known, 1))
}

// expectedClicks is the same for impressions.
func (d *Day) expectedClicks(e evidence) float64 {
	return float64(e.known) * min(float64(d.known)/float64(max(d.impressions, 1)), 1)
}

// fruitless reports whether some events led to a fifth of the usual or less. barren asks for so little that it cannot be chance,
// and that hardly any of the events can be honest.
func fruitless(e evidence, expected float64) bool { return float64(5*e.led) <= expected }
func barren(e evidence, expected float64) bool {
	return expected >= 15 && float64(20*e.led) <= expected
}

func (d *Day) outcomes(e evidence) string {
	return fmt.Sprintf("; %d led to an order or activity, where %.0f would be usual", e.led, d.expected(e))
}

func (d *Day) clicked(e evidence) string {
	return fmt.Sprintf("; %d were clicked, where %.0f would be usual", e.led, d.expectedClicks(e))
}

// forEach joins some SQL for several kinds of subject.
func forEach(sql string, kinds ...string) string {
	var parts []string
	for _, kind := range kinds {
		parts = append(parts, strings.NewReplacer("KIND", "'"+kind+"' AS kind", "COLUMN", strings.Replace(kind, catalog.OfAddress, "ip", 1)).Replace(sql))
	}
	return "SELECT * FROM (" + strings.Join(parts, ") UNION ALL SELECT * FROM (") + ")"
}

const each = "seq, cost, known, led"

func busyAddresses(having string) string {
	busy := "(SELECT ip AS busy, count(DISTINCT visitor_key) AS a FROM {clicks} WHERE ip <> '' GROUP BY ip HAVING " + having + ")"
	return `SELECT 'address' AS kind, ip AS subject, ` + each + `, a, coalesce(shown, 0) AS b, 0 AS total FROM {clicks and outcomes} AS c JOIN ` + busy + ` AS busy_ones ON ip = busy
		LEFT JOIN (SELECT ip AS shown_at, count(*) AS shown FROM {impressions} WHERE ip IN (SELECT busy FROM ` + busy + `) GROUP BY ip) AS shown_ones ON ip = shown_at`
}

// An office has many devices and clicks too. But it sees far more ads than it clicks, and it buys.
func judgeAddress(d *Day, e evidence) (level, string) {
	address, _ := catalog.ParseAddress(e.Value)
	eager, comparable := 2*e.events >= e.b, 2*d.seen >= d.clicks && 2*d.clicks < d.impressions
	sure := eager && !address.IsPrivate() && !address.IsLoopback() && (barren(e, d.expected(e)) || comparable && fruitless(e, d.expected(e)))
	return strictIf(sure), fmt.Sprintf("%d clicks by %d devices, after %d impressions", e.events, e.a, e.b) + d.outcomes(e)
}

var checks = []check{
	{"address_devices", event.AddressDevices, hasClicks, busyAddresses("a >= {address devices}"), judgeAddress},
	{"address_clicks", event.AddressClicks, hasClicks, busyAddresses("a < {address devices} AND count(*) >= {address clicks}"), judgeAddress},
	{
		"even_spacing", event.EvenSpacing, hasClicks,
		forEach(`SELECT KIND, COLUMN AS subject, `+each+`, a, b, 0 AS total FROM {clicks and outcomes} AS c JOIN (
			SELECT who, count(*) AS a, sum(if(gap > 0 AND 10 * abs(gap - before) <= gap, 1, 0)) AS b FROM (
				SELECT who, gap, lag(gap) OVER (PARTITION BY who ORDER BY time, seq) AS before FROM (
					SELECT COLUMN AS who, time, seq, time - lag(time) OVER (PARTITION BY COLUMN ORDER BY time, seq) AS gap FROM {attempts}
					WHERE COLUMN IN (SELECT COLUMN FROM {attempts} WHERE COLUMN <> '' GROUP BY COLUMN HAVING count(*) >= {even clicks})))
			GROUP BY who HAVING 10 * b >= 7 * (a - 2)) AS even ON COLUMN = who`, catalog.OfVisitor, catalog.OfAddress),
		func(d *Day, e evidence) (level, string) {
			return strictIf(e.a >= 2*int64(d.audit.EvenClicks) && 10*e.b >= 8*(e.a-2) && fruitless(e, d.expected(e))),
				fmt.Sprintf("of %d clicks, %d came after the same gap as the one before, to within a tenth", e.a, e.b) + d.outcomes(e)
		},
	},
	{
		"stacked_clicks", event.StackedAds, hasClicks,
		stacks("clicks", "visitor_key, time // 1000", "count(*) >= 3"),
		func(d *Day, e evidence) (level, string) {
			return strictIf(barren(e, d.expected(e)) || e.events >= 30 && 2*e.events >= e.total && fruitless(e, d.expected(e))), fmt.Sprintf("%d clicks came three or more in a second from one visitor", e.events) + d.outcomes(e)
		},
	},
	{
		"stacked_impressions", event.StackedAds, func(d *Day) bool { return d.impressions > 0 },
		stacks("impressions", "visitor_key, placement, time // 1000", "count(*) >= {stacked ads}") +
			` AND hash(visitor_key, placement, time // 1000) IN (SELECT hash(visitor_key, placement, time // 1000) AS moment FROM {impressions}
				WHERE hash(visitor_key, placement, time // 1000) IN ` + moments("impressions", "visitor_key, placement, time // 1000", "count(*) >= {stacked ads}") + `
				GROUP BY moment HAVING count(DISTINCT request) >= {stacked ads})`,
		func(d *Day, e evidence) (level, string) {
			if !fruitless(e, d.expectedClicks(e)/2) { // a page may fill a row of slots one by one, but then they are seen
				return nothing, ""
			}
			return strictIf(barren(e, d.expectedClicks(e))),
				fmt.Sprintf("%d impressions came %d or more in a second to one visitor, each from another request", e.events, d.audit.StackedAds) + d.clicked(e)
		},
	},
	{
		"no_referrer", event.NoReferrer, hasClicks,
		`SELECT 'placement' AS kind, placement AS subject, ` + each + `, 0 AS a, 0 AS b, total FROM (
			SELECT *, count(*) OVER (PARTITION BY placement) AS total, avg(if(referrer = '', 0, 1)) OVER (PARTITION BY source) AS usual,
				sum(if(referrer = '', 1, 0)) OVER (PARTITION BY placement, time // {hour}) AS bare, count(*) OVER (PARTITION BY placement, time // {hour}) AS hourly
			FROM {clicks and outcomes}) WHERE referrer = '' AND usual >= 0.2 AND bare >= {no referrer clicks} AND 2 * bare >= hourly`,
		func(d *Day, e evidence) (level, string) {
			return strictIf(barren(e, d.expected(e))), fmt.Sprintf("%d of its %d clicks came in floods with no referrer", e.events, e.total) + d.outcomes(e)
		},
	},
	{
		"click_rate", event.ClickRate, hasBoth,
		forEach(`SELECT KIND, COLUMN AS subject, `+each+`, a, 0 AS b, total FROM {clicks and outcomes} AS c JOIN (
			SELECT busy, a, total FROM (SELECT COLUMN AS busy, count(*) AS total FROM {clicks} WHERE COLUMN <> '' GROUP BY COLUMN) AS clicked
			JOIN (SELECT COLUMN AS shown_at, count(*) AS a FROM {impressions} GROUP BY COLUMN) AS shown ON busy = shown_at
			WHERE a >= {least impressions} AND total > a * {click rate}) AS rates ON COLUMN = busy`, catalog.OfPlacement, catalog.OfChannel),
		func(d *Day, e evidence) (level, string) {
			rate := float64(e.events) / float64(e.a)
			return strictIf(rate >= 2*d.audit.ClickRate.Fraction() && barren(e, d.expected(e))),
				fmt.Sprintf("%d clicks on %d impressions is %.1f%%", e.events, e.a, 100*rate) + d.outcomes(e)
		},
	},
	{
		"dead_clicks", event.DeadClicks, hasOutcomes,
		`SELECT 'visitor' AS kind, visitor AS subject, ` + each + `, 0 AS a, 0 AS b, 0 AS total FROM {clicks and outcomes} WHERE led = 0
			AND visitor_key IN (SELECT visitor_key FROM {clicks} WHERE visitor_key <> 0 GROUP BY visitor_key HAVING count(*) >= {dead clicks})`,
		func(d *Day, e evidence) (level, string) {
			return strictIf(e.events >= 3*int64(d.audit.DeadClicks)), fmt.Sprintf("%d clicks, with no order or activity", e.events)
		},
	},
	{
		"dead_channel", event.DeadClicks, hasOutcomes,
		`SELECT 'channel' AS kind, channel AS subject, ` + each + `, 0 AS a, 0 AS b, 0 AS total FROM {clicks and outcomes} WHERE channel <> ''`,
		func(d *Day, e evidence) (level, string) {
			if d.expected(e) < 15 || !fruitless(e, d.expected(e)) {
				return nothing, ""
			}
			return strictIf(e.led == 0 && d.expected(e) >= 50), fmt.Sprint(e.events, " clicks") + d.outcomes(e)
		},
	},
	{
		"quick_install", event.QuickInstall, hasOutcomes,
		`SELECT 'channel' AS kind, channel AS subject, seq, cost, known, led, a, b, 0 AS total FROM (
			SELECT *, count(*) OVER (PARTITION BY installed_app, channel) AS a,
				1000 * (sum(quick) OVER (PARTITION BY installed_app) - sum(quick) OVER (PARTITION BY installed_app, channel) + 1)
					// (count(*) OVER (PARTITION BY installed_app) - count(*) OVER (PARTITION BY installed_app, channel) + 1) AS b
			FROM (SELECT seq, channel, cost, known, led, min(new_in) AS installed_app, max(if(installed - time < {install delay}, 1, 0)) AS quick
				FROM (SELECT *, coalesce(joined, visitor_key) AS clicker, if({credited}, 1, 0) AS led FROM {clicks} AS c LEFT JOIN {links} AS links ON visitor_key = linked) AS c
				JOIN (SELECT person AS installer, app AS new_in, time AS installed FROM ` + warehouse.WithPeople + ` WHERE type = 'new_user' AND app <> '' AND time >= {start} AND time < {end} + {day}
					GROUP BY installer, new_in, installed HAVING sum(quantity) > 0) AS installs ON clicker = installer
				WHERE channel <> '' AND installed >= time AND (app = '' OR app = new_in) GROUP BY seq, channel, cost, known, led)) WHERE quick = 1`,
		func(d *Day, e evidence) (level, string) {
			if e.events < 5 || 1000*e.events < max(100, 2*e.b)*e.a { // on a web site, every channel's visitors are active at once
				return nothing, ""
			}
			return strictIf(e.events >= 20 && 2*e.events >= e.a && e.b < 100),
				fmt.Sprintf("of %d installs after its clicks, %d came within %s; in the app's other channels about %d%% do", e.a, e.events, d.audit.InstallDelay, e.b/10)
		},
	},
	{
		"stale_clicks", event.Stale, hasClicks,
		`SELECT 'source' AS kind, source AS subject, seq, cost, known, 0 AS led, time - shown AS a, 0 AS b, 0 AS total FROM {clicks} AS c JOIN (
			SELECT hash(request, campaign, visitor_key) AS served_ad, max(time) AS shown FROM {earlier impressions}
			WHERE length(request) > 0 AND request IN (SELECT request FROM {clicks} WHERE served = 0) GROUP BY served_ad) AS shown_ones ON hash(request, campaign, visitor_key) = served_ad
		WHERE served = 0 AND time - shown > {stale after} AND time < {settled}`,
		func(_ *Day, e evidence) (level, string) {
			return strict, fmt.Sprintf("%d clicks came too long after their impressions: up to %d hours", e.events, e.a/calendar.HourMillis)
		},
	},
	{
		"no_impression", event.NoImpression, hasBoth,
		`SELECT if(alone, 'address', 'channel') AS kind, if(alone, ip, channel) AS subject, ` + each + `, 0 AS a, 0 AS b, total FROM (
			SELECT *, ip <> '' AND lost >= 20 AND 10 * lost >= 9 * sent AS alone FROM (
				SELECT *, {shares joined}, sum(1 - joined) OVER (PARTITION BY ip) AS lost, count(*) OVER (PARTITION BY ip) AS sent, count(*) OVER (PARTITION BY channel) AS total
				FROM {clicks and impressions})) WHERE joined = 0 AND {logs both}`,
		func(d *Day, e evidence) (level, string) {
			if e.events < 20 {
				return nothing, ""
			}
			// Beacons do get lost, but not all of them from one place.
			return strictIf(e.Kind == catalog.OfAddress && fruitless(e, d.expected(e)) || blocks(e) && barren(e, d.expected(e))),
				fmt.Sprint(e.events, " clicks have no impression") + d.outcomes(e)
		},
	},
	{
		"no_bid", event.NoBid, func(d *Day) bool { return d.bids > 0 },
		`SELECT 'placement' AS kind, placement AS subject, ` + each + `, 0 AS a, 0 AS b, total FROM {impressions with no bid}`,
		func(d *Day, e evidence) (level, string) {
			if e.events < 20 {
				return nothing, ""
			}
			return strictIf(blocks(e) && barren(e, d.expectedClicks(e))), fmt.Sprintf("%d of its %d impressions have no bid", e.events, e.total) + d.clicked(e)
		},
	},
}

// moments is the SQL for the hashes of some columns that many events share. A log with times to the minute or hour cannot show that.
func moments(events, columns, many string) string {
	return fmt.Sprintf("(SELECT hash(%s) AS moment FROM {%s} WHERE visitor_key <> 0 AND time %% 60000 <> 0 GROUP BY moment HAVING %s)", columns, events, many)
}

func stacks(events, columns, many string) string {
	return fmt.Sprintf(`SELECT 'placement' AS kind, placement AS subject, %s, 0 AS a, 0 AS b, total FROM {%s and outcomes} AS e
		JOIN (SELECT placement AS place, count(*) AS total FROM {%[2]s} GROUP BY placement) AS places ON placement = place WHERE hash(%s) IN %s`,
		each, events, columns, moments(events, columns, many))
}
