package source

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/itchyny/timefmt-go"

	"github.com/permille/permille/internal/calendar"
)

// A bare number outside these years, read as milliseconds, is nearly always in another unit.
const (
	earliestMillis = 946_684_800_000    // 2000
	latestMillis   = 10_000_000_000_000 // 2286
)

var (
	errTime      = errors.New("is not a time such as 2026-03-02T10:00:00Z; for another spelling, set time_format on a source")
	errTimeUnit  = errors.New("is not Unix milliseconds; for seconds or another spelling, set time_format on a source (%s is seconds)")
	errTimeRange = errors.New("is not between the years 1970 and 9999")
)

// parseTime returns Unix milliseconds.
func (m *mapping) parseTime(text string) (int64, error) {
	var parsed time.Time
	var err error
	if m.timeFormat != "" {
		if parsed, err = timefmt.ParseInLocation(text, m.timeFormat, m.zone.Location()); err != nil || m.rolledOver(text, parsed) {
			err = errors.New("does not fit the source's time_format")
		}
	}
	if m.timeFormat == "" || err != nil && m.typed && typedTime.MatchString(text) {
		parsed, err = parseStandardTime(text, m.zone.Location())
	}
	if err != nil && m.serialTimes { // as an expression or a retry finds it, in a column that was not the time's
		if at, is := serialTime(text, false); is {
			parsed, err = parseStandardTime(at.Format(typedLayout), m.zone.Location())
		}
	}
	if err != nil {
		return 0, err
	}
	const year10000 = 2_932_897 * calendar.DayMillis
	if at := parsed.Unix(); at < -calendar.DayMillis/1000 || at >= year10000/1000 {
		return 0, errTimeRange
	}
	return max(parsed.UnixMilli(), 0), nil // midnight in 1970, east of Greenwich, is an unset clock too
}

// rolledOver reports whether timefmt took a day that its month lacks, such as 30 February, for one of the next month.
func (m *mapping) rolledOver(text string, parsed time.Time) bool {
	day := parsed.Day()
	if day > 3 {
		return false
	}
	if stated := parsed.AddDate(0, 0, -day).Day() + day; !strings.Contains(text, strconv.Itoa(stated)) && !strings.Contains(m.timeFormat, "j") {
		return false
	}
	significant := func(c rune) rune {
		if c >= '1' && c <= '9' {
			return c
		}
		return -1
	}
	return strings.Map(significant, text) != strings.Map(significant, timefmt.Format(parsed, m.timeFormat))
}

func checkTimeFormat(format string) error {
	if format == "" {
		return nil
	}
	if strings.Contains(format, "%Z") {
		return errors.New("time_format cannot use %Z, since names such as CST mean several zones; use %z, or timezone")
	}
	if err := checkDirectives(format); err != nil {
		return fmt.Errorf("time_format %q %w", format, err)
	}
	sample := time.Date(2026, 3, 25, 0, 0, 0, 0, time.UTC)
	if parsed, err := timefmt.Parse(timefmt.Format(sample, format), format); err != nil || !parsed.Equal(sample) {
		return fmt.Errorf("time_format %q does not give a year, month and day; it is spelled as strftime's, such as %%Y-%%m-%%d %%H:%%M:%%S", format)
	}
	return nil
}

var (
	directive = regexp.MustCompile(`%[-_0^#:\dEO]*.`)
	// timeParts lists the directives that give each part of a time.
	timeParts = []struct{ name, directives string }{
		{"year", "YyFDxvc+s"}, {"month", "mbBhjFDxvc+s"}, {"day", "dejFDxvc+s"},
		{"hour", "HkIlTRXrc+s"}, {"minute", "MTRXrc+s"}, {"second", "STXrc+s"}, {"fraction of a second", "f"}, {"zone", "z"},
	}
)

// checkDirectives refuses a format that would read every time, and read it wrongly.
func checkDirectives(format string) error {
	var letters []byte
	for _, found := range directive.FindAllString(format, -1) {
		letters = append(letters, found[len(found)-1])
	}
	for _, part := range timeParts {
		given := slices.DeleteFunc(slices.Clone(letters), func(c byte) bool { return strings.IndexByte(part.directives, c) < 0 })
		if len(given) > 1 {
			return fmt.Errorf("gives the %s twice, by %%%c and %%%c; %%m is the month, %%M the minute, %%S the second and %%s a whole Unix time", part.name, given[0], given[1])
		}
	}
	if bytes.ContainsAny(letters, "Il") != bytes.ContainsAny(letters, "pP") {
		return errors.New("must have both %I and %p (AM or PM), or neither; %H is the hour from 0 to 23")
	}
	return nil
}

// parseStandardTime reads Unix milliseconds, and RFC 3339 with the liberties that databases and
// spreadsheets take. The year must come first: 01/02/2026 has two readings.
func parseStandardTime(text string, zone *time.Location) (time.Time, error) {
	s := timeScanner{text: text}
	year, digits := s.number()
	if s.skip(".") && digits != 4 {
		s.number()
	} else {
		s.at = digits
	}
	if digits > 0 && s.done() {
		if year < earliestMillis || year >= latestMillis {
			return time.Time{}, errTimeUnit
		}
		return time.UnixMilli(int64(year)), nil
	}
	s.ok = digits == 4
	month, day := s.after("-/.", 1, 12), s.after("-/.", 1, 31)
	var hour, minute, second, millis int
	if !s.done() {
		hour, minute = s.after("Tt ", 0, 23), s.after(":", 0, 59)
		if s.next(":") {
			second = min(s.after(":", 0, 60), 59)
		}
		if s.skip(".,") {
			millis = s.fraction()
		}
		hour = s.twelveHour(hour)
		zone = s.zone(zone)
	}
	if !s.ok || !s.done() || day > 28 && time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC).Day() != day {
		return time.Time{}, errTime
	}
	return time.Date(year, time.Month(month), day, hour, minute, second-s.offsetSeconds, millis*1e6, zone), nil
}

type timeScanner struct {
	text          string
	at            int
	ok            bool
	offsetSeconds int
}

func (s *timeScanner) done() bool { return s.at == len(s.text) }

func (s *timeScanner) next(marks string) bool {
	for i := 0; i < len(marks) && !s.done(); i++ {
		if marks[i] == s.text[s.at] {
			return true
		}
	}
	return false
}

func (s *timeScanner) skip(marks string) bool {
	found := s.next(marks)
	if found {
		s.at++
	}
	return found
}

func (s *timeScanner) word(word string) bool {
	found := len(s.text)-s.at >= len(word) && strings.EqualFold(s.text[s.at:s.at+len(word)], word)
	if found {
		s.at += len(word)
	}
	return found
}

// number reads digits. Its value stops growing before it can overflow.
func (s *timeScanner) number() (value, digits int) {
	for ; !s.done() && s.text[s.at]-'0' <= 9; s.at, digits = s.at+1, digits+1 {
		value = min(value, 1e17)*10 + int(s.text[s.at]-'0')
	}
	return value, digits
}

// after reads one of some marks, and then one or two digits.
func (s *timeScanner) after(marks string, least, most int) int {
	marked := s.skip(marks)
	value, digits := s.number()
	s.ok = s.ok && marked && digits >= 1 && digits <= 2 && value >= least && value <= most
	return value
}

func (s *timeScanner) fraction() (millis int) {
	start := s.at
	_, digits := s.number()
	s.ok = s.ok && digits > 0
	for i := range 3 {
		if millis *= 10; i < digits {
			millis += int(s.text[start+i] - '0')
		}
	}
	return millis
}

func (s *timeScanner) twelveHour(hour int) int {
	s.skip(" ")
	if !s.next("AaPp") {
		return hour
	}
	afternoon := s.word("pm")
	s.ok = s.ok && (afternoon || s.word("am")) && hour >= 1 && hour <= 12
	s.skip(" ")
	if afternoon {
		return hour%12 + 12
	}
	return hour % 12
}

// zone reads Z, UTC or an offset. It returns the zone in which to take the time, less offsetSeconds.
func (s *timeScanner) zone(unstated *time.Location) *time.Location {
	if s.skip("Zz") {
		return time.UTC
	}
	named, west := s.word("utc") || s.word("gmt"), s.next("-")
	if s.skip("+-") {
		hours, digits := s.number()
		minutes := 0
		if digits == 4 {
			hours, minutes = hours/100, hours%100
		} else if s.next(":") {
			minutes = s.after(":", 0, 59)
		}
		s.ok = s.ok && digits >= 1 && hours <= 23 && minutes <= 59
		if s.offsetSeconds = hours*3600 + minutes*60; west {
			s.offsetSeconds = -s.offsetSeconds
		}
	} else if !named {
		return unstated
	}
	return time.UTC
}
