package calendar

import (
	"fmt"
	"math/bits"
	"regexp"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

// Recurrence is times that come round on a clock, at most hourly. The zero Recurrence stands for "not set".
type Recurrence struct {
	text string
	spec cron.Schedule
}

const timeOfDay = ` (?:at )?(\d\d?):(\d\d)$`

// plainSpellings turn into cron's five fields.
var plainSpellings = []struct {
	pattern *regexp.Regexp
	fields  string
}{
	{regexp.MustCompile(`^hourly$`), "0 * * * *"},
	{regexp.MustCompile(`^daily` + timeOfDay), "$2 $1 * * *"},
	{regexp.MustCompile(`^weekdays` + timeOfDay), "$2 $1 * * mon-fri"},
	{regexp.MustCompile(`^weekly ([a-z]{3})[a-z]*` + timeOfDay), "$3 $2 * * $1"},
	{regexp.MustCompile(`^monthly ([1-9]|1\d|2[0-8])` + timeOfDay), "$3 $2 $1 * *"},
}

// UnmarshalText reads cron's five fields, or a plain spelling.
func (r *Recurrence) UnmarshalText(text []byte) error {
	spelled := strings.Join(strings.Fields(strings.ToLower(string(text))), " ")
	fields := spelled
	for _, plain := range plainSpellings {
		fields = plain.pattern.ReplaceAllString(fields, plain.fields)
	}
	if strings.Count(fields, " ") != 4 || len(fields) > 200 {
		return fmt.Errorf("%.40q is not hourly, daily 08:00, weekdays 08:00, weekly mon 08:00, monthly 1 08:00 (up to 28), or cron's five fields", text)
	}
	parsed, err := cron.NewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow).Parse(fields)
	switch {
	case err != nil:
		return fmt.Errorf("%.40q: %w", text, err)
	case bits.OnesCount64(parsed.(*cron.SpecSchedule).Minute) > 1:
		return fmt.Errorf("%.40q comes more than once an hour; give one minute", text)
	case parsed.Next(UTC.Time(0)).IsZero():
		return fmt.Errorf("%.40q never comes", text)
	}
	*r = Recurrence{spelled, parsed}
	return nil
}

// MarshalText writes the recurrence as it was spelled.
func (r Recurrence) MarshalText() ([]byte, error) { return []byte(r.text), nil }

func (r Recurrence) String() string { return r.text }

// Next returns the first time after an instant, or 0 if there is none. A time that the clocks repeat comes once,
// and one that they skip comes late by their jump. Package cron would give two and none, so it sees only readings.
func (r Recurrence) Next(after int64, zone Zone) int64 {
	if r.spec == nil {
		return 0
	}
	// It starts early enough to find a skipped time that is still to come.
	for reading := r.spec.Next(zone.reading(after - 2*HourMillis)); !reading.IsZero(); reading = r.spec.Next(reading) {
		at := Moment{millis: reading.UnixMilli()}.In(zone)
		if at += max(reading.Sub(zone.reading(at)).Milliseconds(), 0); at > after {
			return at
		}
	}
	return 0
}

// reading returns what the zone's clock shows at an instant, as a time in UTC.
func (z Zone) reading(at int64) time.Time {
	_, offset := z.Time(at).Zone()
	return UTC.Time(at + int64(offset)*SecondMillis)
}
