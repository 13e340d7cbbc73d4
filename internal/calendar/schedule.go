package calendar

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Date is a Day that is written as 2026-03-02. The zero Date stands for "not set".
type Date Day

// MarshalText writes the date.
func (d Date) MarshalText() ([]byte, error) { return []byte(Day(d).String()), nil }

// UnmarshalText reads a date.
func (d *Date) UnmarshalText(text []byte) error {
	day, err := ParseDay(string(text))
	*d = Date(day)
	return err
}

// Moment is a time of day on a date: with its offset, or on the clock of whichever zone it is used in.
type Moment struct {
	millis int64 // of the instant if it is fixed, else of the same clock reading in UTC
	fixed  bool
}

const clockLayout = "2006-01-02T15:04:05"

// In returns the moment's instant in a zone.
func (m Moment) In(zone Zone) int64 {
	if m.fixed {
		return m.millis
	}
	t := time.UnixMilli(m.millis).UTC()
	return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), 0, zone.location).UnixMilli()
}

// MarshalText writes the moment.
func (m Moment) MarshalText() ([]byte, error) {
	text := time.UnixMilli(m.millis).UTC().Format(clockLayout)
	if m.fixed {
		text += "Z"
	}
	return []byte(text), nil
}

// UnmarshalText reads a date, with or without a time and an offset.
func (m *Moment) UnmarshalText(text []byte) error {
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", clockLayout, "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.Parse(layout, strings.Replace(string(text), " ", "T", 1)); err == nil {
			*m = Moment{t.Unix() * SecondMillis, strings.Contains(layout, "Z")}
			return nil
		}
	}
	return fmt.Errorf("%.40q is not a time such as 2026-11-11 20:00", text)
}

// Hours are some hours of the week, written as "mon-fri 9-17", "sat", or "22-2" for every night.
type Hours struct {
	text string
	days [7]uint32 // a bit for each hour, from Sunday
}

var (
	weekdays     = []string{"sun", "mon", "tue", "wed", "thu", "fri", "sat"}
	hoursPattern = regexp.MustCompile(`^(?:([a-z]{3})[a-z]*(?: ?- ?([a-z]{3})[a-z]*)?)? ?(?:(\d\d?)(?::00)? ?- ?(\d\d?)(?::00)?)?$`)
)

// Holds reports whether a time, on its own clock, is in one of the hours.
func (h Hours) Holds(t time.Time) bool { return h.days[t.Weekday()]&(1<<t.Hour()) != 0 }

// MarshalText writes the hours as they were given.
func (h Hours) MarshalText() ([]byte, error) { return []byte(h.text), nil }

// UnmarshalText reads days, hours, or both. The last hour is not included, and may be on the next day.
func (h *Hours) UnmarshalText(text []byte) error {
	*h = Hours{text: strings.ToLower(strings.TrimSpace(string(text)))}
	wrong := fmt.Errorf("%.40q is not whole hours of the week, such as mon-fri 9-17", text)
	parts := hoursPattern.FindStringSubmatch(h.text)
	if parts == nil || h.text == "" {
		return wrong
	}
	first, last, from, until := 0, 6, 0, 24
	if parts[1] != "" {
		if first, last = slices.Index(weekdays, parts[1]), slices.Index(weekdays, parts[2]); parts[2] == "" {
			last = first
		}
	}
	if parts[3] != "" {
		from, _ = strconv.Atoi(parts[3])
		until, _ = strconv.Atoi(parts[4])
	}
	if first < 0 || last < 0 || from > 23 || until > 24 || from == until {
		return wrong
	} else if until < from {
		until += 24
	}
	for day := first; day <= first+(last-first+7)%7; day++ {
		for hour := from; hour < until; hour++ {
			h.days[(day+hour/24)%7] |= 1 << (hour % 24)
		}
	}
	return nil
}
