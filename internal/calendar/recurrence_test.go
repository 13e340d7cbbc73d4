package calendar_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/seeded"
)

func parse(t rapid.TB, schedule, zoneName string) (r calendar.Recurrence, zone calendar.Zone) {
	if err := r.UnmarshalText([]byte(schedule)); err != nil {
		t.Fatal(err)
	} else if err := zone.UnmarshalText([]byte(zoneName)); err != nil {
		t.Fatal(err)
	}
	return r, zone
}

func TestADailyTimeComesOnceADayWhateverTheClocksDo(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		clock := fmt.Sprintf("%02d:%02d", rapid.IntRange(0, 23).Draw(t, "hour"), 15*rapid.IntRange(0, 3).Draw(t, "quarter"))
		r, zone := parse(t, "daily "+clock, rapid.SampledFrom([]string{"UTC", "America/New_York", "Europe/Berlin", "America/Santiago", "Australia/Lord_Howe", "Asia/Kathmandu"}).Draw(t, "zone"))
		at, late := r.Next(time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC).UnixMilli(), zone), 0
		for range 365 {
			next := r.Next(at, zone)
			if zone.Day(next) != zone.Day(at)+1 || r.Next(next-1, zone) != next {
				t.Fatalf("%s follows %s", zone.Time(next), zone.Time(at))
			} else if at = next; zone.Time(at).Format("15:04") != clock {
				late++
			}
		}
		if late > 1 { // the clocks skip once a year
			t.Fatalf("it came at another time on %d days", late)
		}
	})
}

func TestSchedulesAreReadAsTheyAreSpelled(t *testing.T) {
	friday := time.Date(2027, 5, 14, 9, 30, 0, 0, time.UTC).UnixMilli()
	for schedule, want := range map[string]string{
		"hourly": "05-14 10:00", "Daily at 9:30": "05-15 09:30", "weekdays 08:00": "05-17 08:00",
		"weekly Sunday 23:59": "05-16 23:59", "monthly 1 08:00": "06-01 08:00", "15 */6 * * *": "05-14 12:15",
	} {
		if r, zone := parse(t, schedule, "UTC"); zone.Time(r.Next(friday, zone)).Format("01-02 15:04") != want {
			t.Errorf("%s: got %s, want %s", schedule, zone.Time(r.Next(friday, zone)), want)
		}
	}
	for schedule, want := range map[string]string{
		"daily": "is not hourly", "daily 24:00": "above maximum", "monthly 31 08:00": "up to 28", "* * * * *": "more than once an hour",
		"0 8 30 2 *": "never comes", "@every 1s": "is not hourly", "TZ=UTC 0 8 * *": "TZ=UTC",
	} {
		if err := new(calendar.Recurrence).UnmarshalText([]byte(schedule)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", schedule, err, want)
		}
	}
}

func TestPeriodsMoveWithTheDay(t *testing.T) {
	wednesday := calendar.UTCDay(time.Date(2028, 3, 1, 0, 0, 0, 0, time.UTC).UnixMilli())
	for name, want := range map[string]string{
		"today": "2028-03-01 2028-03-01", "yesterday": "2028-02-29 2028-02-29", "Last 7 days": "2028-02-23 2028-02-29",
		"this-week": "2028-02-28 2028-03-01", "last-week": "2028-02-21 2028-02-27", "this-month": "2028-03-01 2028-03-01", "last-month": "2028-02-01 2028-02-29",
		"this-quarter": "2028-01-01 2028-03-01", "last-quarter": "2027-10-01 2027-12-31", "last-year": "2027-01-01 2027-12-31",
	} {
		period, err := calendar.ParsePeriod(name)
		if first, last := period.Days(wednesday); err != nil || first.String()+" "+last.String() != want {
			t.Errorf("%s: got %s %s (%v), want %s", name, first, last, err, want)
		}
	}
	for _, name := range []string{" ", "last-0-days", "next-week", "last-99999-days"} {
		if _, err := calendar.ParsePeriod(name); err == nil {
			t.Errorf("%q passed for a period", name)
		}
	}
}
