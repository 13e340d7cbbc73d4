// Package calendar turns instants, which are Unix milliseconds everywhere, into days in a time zone.
package calendar

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // a machine may have no zone files
)

// Spans of time.
const (
	SecondMillis int64 = 1000
	MinuteMillis       = 60 * SecondMillis
	HourMillis         = 60 * MinuteMillis
	DayMillis          = 24 * HourMillis
)

// Day is a date, counted from 1970-01-01.
type Day int32

// UTCDay returns the date of an instant in UTC.
func UTCDay(at int64) Day {
	if at < 0 {
		at -= DayMillis - 1
	}
	return Day(at / DayMillis)
}

// ParseDay reads a date such as 2026-03-02.
func ParseDay(text string) (Day, error) {
	date, err := time.Parse(time.DateOnly, text)
	if err != nil {
		return 0, fmt.Errorf("%.40q is not a day such as 2026-03-02", text)
	}
	return UTCDay(date.UnixMilli()), nil
}

// Start is the day's first instant in UTC.
func (d Day) Start() int64 { return int64(d) * DayMillis }

func (d Day) String() string { return time.UnixMilli(d.Start()).UTC().Format(time.DateOnly) }

// Zone is a named time zone. The zero Zone stands for "not set".
type Zone struct{ location *time.Location }

// UTC is the default zone.
var UTC = Zone{time.UTC}

// locations makes one name give one pointer, so that zones can be compared and are parsed once.
var locations sync.Map

// LoadZone finds a zone by its IANA name.
func LoadZone(name string) (Zone, error) {
	if known, ok := locations.Load(name); ok {
		return known.(Zone), nil
	}
	location, err := time.LoadLocation(name)
	if err != nil || name == "" || name == "Local" {
		return Zone{}, fmt.Errorf("%.40q is not a time zone such as UTC or Asia/Shanghai", name)
	}
	known, _ := locations.LoadOrStore(name, Zone{location})
	return known.(Zone), nil
}

// Location is the zone as package time knows it.
func (z Zone) Location() *time.Location { return z.location }

// Time returns an instant on the zone's clock.
func (z Zone) Time(at int64) time.Time { return time.UnixMilli(at).In(z.location) }

// Day returns the date of an instant in the zone.
func (z Zone) Day(at int64) Day {
	_, offset := z.Time(at).Zone()
	return UTCDay(at + int64(offset)*SecondMillis)
}

func (z Zone) String() string { return z.location.String() }

// MarshalText writes the zone's name.
func (z Zone) MarshalText() ([]byte, error) { return []byte(z.String()), nil }

// UnmarshalText reads a zone's name.
func (z *Zone) UnmarshalText(text []byte) (err error) {
	*z, err = LoadZone(string(text))
	return err
}

// Span is a length of time in milliseconds, written as 500ms, 1s, 90m, 24h or 7d.
type Span int64

var units = []struct {
	suffix string
	millis int64
}{{"d", DayMillis}, {"h", HourMillis}, {"m", MinuteMillis}, {"s", SecondMillis}, {"ms", 1}}

func (s Span) String() string {
	for _, unit := range units {
		if int64(s)%unit.millis == 0 {
			return strconv.FormatInt(int64(s)/unit.millis, 10) + unit.suffix
		}
	}
	panic("unreachable: the last unit divides every span")
}

// MarshalText writes the span in its largest whole unit.
func (s Span) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads whole days, or what time.ParseDuration reads.
func (s *Span) UnmarshalText(text []byte) error {
	if days, ok := strings.CutSuffix(string(text), "d"); ok {
		if count, err := strconv.ParseUint(days, 10, 16); err == nil {
			*s = Span(int64(count) * DayMillis)
			return nil
		}
	}
	duration, err := time.ParseDuration(string(text))
	if err != nil || duration < 0 {
		return fmt.Errorf("%.40q is not a length of time such as 500ms, 1s, 24h or 7d", text)
	}
	*s = Span(duration.Milliseconds())
	return nil
}

// Offset is a Span that may have a sign.
type Offset int64

// MarshalText writes the offset in its largest whole unit.
func (o Offset) MarshalText() ([]byte, error) { return Span(o).MarshalText() }

// UnmarshalText reads a Span after any sign.
func (o *Offset) UnmarshalText(text []byte) error {
	unsigned, negative := strings.CutPrefix(string(text), "-")
	err := (*Span)(o).UnmarshalText([]byte(unsigned))
	if negative {
		*o = -*o
	}
	return err
}
