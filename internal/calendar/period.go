package calendar

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Period is some days, counted from whichever day it is used on. The zero Period stands for "not set".
type Period string

var periodPattern = regexp.MustCompile(`^(?:today|yesterday|(?:this|last)-(?:week|month|quarter|year)|last-[1-9]\d{0,3}-days?)$`)

// ParsePeriod reads a period, with hyphens or spaces between its words.
func ParsePeriod(text string) (Period, error) {
	name := strings.Join(strings.Fields(strings.ToLower(text)), "-")
	if text != "" && !periodPattern.MatchString(name) {
		return "", fmt.Errorf("%.40q is not today, yesterday, last-N-days, or this- or last- and week, month, quarter or year", text)
	}
	return Period(name), nil
}

// Days returns the period's first and last day. The last N days end yesterday, and a week starts on Monday.
func (p Period) Days(today Day) (first, last Day) {
	switch which, unit, _ := strings.Cut(string(p), "-"); {
	case which == "today":
		return today, today
	case which == "yesterday":
		return today - 1, today - 1
	case which == "this":
		return today.startOf(unit), today
	case strings.Contains(unit, "-"):
		count, _ := strconv.Atoi(strings.TrimRight(unit, "-days"))
		return today - Day(count), today - 1
	default:
		last = today.startOf(unit) - 1
		return last.startOf(unit), last
	}
}

// Month returns the first day of the day's month, and that of the next.
func (d Day) Month() (first, next Day) {
	first = d.startOf("month")
	return first, (first + 31).startOf("month")
}

func (d Day) startOf(unit string) Day {
	date := UTC.Time(d.Start())
	if unit == "week" {
		return d - Day(date.Weekday()+6)%7
	}
	months := map[string]time.Month{"month": 1, "quarter": 3, "year": 12}[unit]
	return UTCDay(time.Date(date.Year(), date.Month()-(date.Month()-1)%months, 1, 0, 0, 0, 0, time.UTC).UnixMilli())
}
