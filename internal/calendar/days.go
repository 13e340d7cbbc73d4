package calendar

import (
	"fmt"
	"strings"
	"time"
)

// Days is a run of days, with both its ends.
type Days struct{ First, Last Day }

const monthLayout = "2006-01"

// WholeMonth returns the days of the day's month.
func (d Day) WholeMonth() Days {
	first, next := d.Month()
	return Days{first, next - 1}
}

// ParseMonth reads a month such as 2026-03.
func ParseMonth(text string) (Days, error) {
	date, err := time.Parse(monthLayout, text)
	if err != nil {
		return Days{}, fmt.Errorf("%.40q is not a month such as 2026-03", text)
	}
	return UTCDay(date.UnixMilli()).WholeMonth(), nil
}

// ParseDays reads a month, a day, or two days with .. between them.
func ParseDays(text string) (Days, error) {
	if month, err := ParseMonth(text); err == nil {
		return month, nil
	}
	from, to, both := strings.Cut(text, "..")
	if !both {
		to = from
	}
	first, badFirst := ParseDay(from)
	last, badLast := ParseDay(to)
	if badFirst != nil || badLast != nil {
		return Days{}, fmt.Errorf("%.40q is not a month such as 2026-03, a day such as 2026-03-02, or days such as 2026-03-02..2026-03-08", text)
	} else if first > last {
		return Days{}, fmt.Errorf("%s is after %s", first, last)
	}
	return Days{first, last}, nil
}

// String is the shortest text from which ParseDays gives d.
func (d Days) String() string {
	switch {
	case d.First == d.Last:
		return d.First.String()
	case d == d.First.WholeMonth():
		return UTC.Time(d.First.Start()).Format(monthLayout)
	}
	return d.First.String() + ".." + d.Last.String()
}

// Has reports whether a day is among d.
func (d Days) Has(day Day) bool { return day >= d.First && day <= d.Last }

// Overlaps reports whether two runs share a day.
func (d Days) Overlaps(other Days) bool { return d.First <= other.Last && other.First <= d.Last }

// Start returns a day's first instant in the zone.
func (z Zone) Start(day Day) int64 {
	at := Moment{millis: day.Start()}.In(z)
	if z.Day(at) < day { // the clocks went forward at midnight
		_, change := z.Time(at).ZoneBounds()
		return change.UnixMilli()
	}
	return at
}
