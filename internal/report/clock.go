package report

import (
	"fmt"
	"slices"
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

// spanSQL returns a fact's day by the report's clock as a calendar.Day, or the instant at which its hour or minute starts.
// It is exact only near the report's days.
func (q *Query) spanSQL(millis int64, back period) string {
	offsets := q.offsets(back)
	if millis == calendar.DayMillis {
		return offsets.daySQL(q.clock, back)
	}
	offset := offsets.sql(q.clock)
	start := fmt.Sprintf("%s - (%[1]s + %s + %d) %% %d", q.clock, offset, calendar.DayMillis, millis)
	if shift := calendar.Day(back).Start(); back != 0 { // to the same reading of the clock
		start += fmt.Sprintf(" + %d + %s - %s", shift, offset, offsets.sql(fmt.Sprint(q.clock, " + ", shift)))
	}
	return "(" + start + ")"
}

// eventDaySQL returns the day of a fact's time, however far that is from the report's days.
func (q *Query) eventDaySQL() string { return offsetsOf(q.zone).daySQL("time", 0) }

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

// offsets are the times from which each of a zone's offsets holds. They go into SQL, so that reports use
// the same zone data as budgets do, and not the database's own.
type offsets []time.Time

var knownOffsets sync.Map

func offsetsOf(zone calendar.Zone) (starts offsets) {
	if known, ok := knownOffsets.Load(zone); ok {
		return known.(offsets)
	}
	for at := zone.Time(0); !at.IsZero() && at.Year() < 2100; {
		starts = append(starts, at)
		_, next := at.ZoneBounds()
		if !next.IsZero() && !next.After(at) { // Go ends a leap year's last zone a day early
			next = at.Add(24 * time.Hour)
		}
		at = next
	}
	knownOffsets.Store(zone, starts)
	return starts
}

// offsets returns those that hold around the report's days, and a period's. Mostly there is just one.
func (q *Query) offsets(back period) offsets {
	o := offsetsOf(q.zone)
	for q.from != nil && len(o) > 1 && o[1].UnixMilli() < (*q.from-calendar.Day(back)-1).Start() {
		o = o[1:]
	}
	for q.to != nil && len(o) > 1 && o[len(o)-1].UnixMilli() > (*q.to+2).Start() {
		o = o[:len(o)-1]
	}
	return o
}

func (o offsets) areZero() bool {
	return !slices.ContainsFunc(o, func(start time.Time) bool { _, seconds := start.Zone(); return seconds != 0 })
}

// first returns the earliest offset, in milliseconds.
func (o offsets) first() int64 {
	_, seconds := o[0].Zone()
	return int64(seconds) * calendar.SecondMillis
}

// sql returns the offset at a time, as a binary search.
func (o offsets) sql(at string) string {
	if len(o) == 1 {
		return fmt.Sprint(o.first())
	}
	half := len(o) / 2
	early, late := o[:half].sql(at), o[half:].sql(at)
	if early == late {
		return early
	}
	return fmt.Sprintf("if(%s < %d, %s, %s)", at, o[half].UnixMilli(), early, late)
}

// daySQL adds a day before it divides, so that nothing negative is divided.
func (o offsets) daySQL(at string, back period) string {
	return fmt.Sprintf("((%s + %s + %d) // %[3]d + (%d))", at, o.sql(at), calendar.DayMillis, back-1)
}
