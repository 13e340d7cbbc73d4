package report

import (
	"fmt"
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

// spanSQL returns a fact's day as a calendar.Day, or the instant at which its hour or minute starts.
func (q *Query) spanSQL(millis int64) string {
	local := "(time + " + offsetSQL(q.zone) + ")"
	if millis == calendar.DayMillis { // a day is added so that nothing negative is divided
		return fmt.Sprintf("((%s + %d) // %d - 1)", local, millis, millis)
	}
	return fmt.Sprintf("(time - (%s + %d) %% %d)", local, calendar.DayMillis, millis)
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

// offsetSQL returns a zone's offset at a fact's time, as a binary search over the zone's changes.
// Reports thus use the same zone data as budgets do, and not the database's own.
func offsetSQL(zone calendar.Zone) string {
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
	return fmt.Sprintf("if(time < %d, %s, %s)", starts[half].UnixMilli(), early, late)
}
