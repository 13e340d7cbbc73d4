package report

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/fault"
)

// An hour or minute carries its offset, since the hour in which clocks go back comes twice.
const (
	spanLayout      = "2006-01-02T15:04Z07:00"
	localSpanLayout = "2006-01-02T15:04"
)

// Clocks are the times by which a fact can be reported, as SQL.
var Clocks = map[string]string{"event": "time", "received": "received", "click": "if(touched = 0, time, touched)"}

// period is how many days before the report's own some facts lie. They are shown beside those that many days later.
type period calendar.Day

// spanSQL returns the day of a time as a calendar.Day, or the instant at which its hour or minute starts.
func (q *Query) spanSQL(at string, millis int64, back period) string {
	offset := offsetSQL(q.zone, at)
	if millis == calendar.DayMillis { // a day is added so that nothing negative is divided
		return fmt.Sprintf("((%s + %s + %d) // %[3]d + (%d))", at, offset, millis, back-1)
	}
	start := fmt.Sprintf("%s - (%[1]s + %s + %d) %% %d", at, offset, calendar.DayMillis, millis)
	if shift := calendar.Day(back).Start(); back != 0 { // to the same reading of the clock
		start += fmt.Sprintf(" + %d + %s - %s", shift, offset, offsetSQL(q.zone, fmt.Sprint(at, " + ", shift)))
	}
	return "(" + start + ")"
}

func (q *Query) formatSpan(dimension Dimension, value int64) string {
	if dimension.millis == calendar.DayMillis {
		return calendar.Day(value).String()
	}
	return q.zone.Time(value).Format(spanLayout)
}

func (q *Query) parseSpan(dimension Dimension, text string) (int64, error) {
	if dimension.millis == calendar.DayMillis {
		day, err := calendar.ParseDay(text)
		if err != nil {
			return 0, invalid("%v", err)
		}
		return int64(day), nil
	}
	for _, layout := range []string{spanLayout, localSpanLayout} {
		if start, err := time.ParseInLocation(layout, text, q.zone.Location()); err == nil {
			return start.UnixMilli(), nil
		}
	}
	return 0, invalid("%s %s is not spelled as 2026-03-02T10:00 or 2026-03-02T10:00+08:00", dimension.Name, fault.Quote(text))
}

var offsets sync.Map

// offsetSQL returns a zone's offset at a time, as a binary search over the zone's changes.
// Reports thus use the same zone data as budgets do, and not the database's own.
func offsetSQL(zone calendar.Zone, at string) string {
	return strings.ReplaceAll(offsetsOf(zone), "{at}", at)
}

func offsetsOf(zone calendar.Zone) string {
	if known, ok := offsets.Load(zone); ok {
		return known.(string)
	}
	var starts []time.Time
	for at := zone.Time(0); !at.IsZero() && at.Year() < 2100; {
		starts = append(starts, at)
		_, next := at.ZoneBounds()
		if !next.IsZero() && !next.After(at) { // Go ends a leap year's last zone a day early
			next = at.Add(24 * time.Hour)
		}
		at = next
	}
	sql := searchOffsets(starts)
	offsets.Store(zone, sql)
	return sql
}

func searchOffsets(starts []time.Time) string {
	if len(starts) == 1 {
		_, seconds := starts[0].Zone()
		return fmt.Sprint(int64(seconds) * calendar.SecondMillis)
	}
	half := len(starts) / 2
	early, late := searchOffsets(starts[:half]), searchOffsets(starts[half:])
	if early == late {
		return early
	}
	return fmt.Sprintf("if({at} < %d, %s, %s)", starts[half].UnixMilli(), early, late)
}
