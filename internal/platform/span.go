package platform

import (
	"time"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/fault"
)

// span is a length of time that includes its start and not its end.
type span struct{ from, to int64 }

// spanOf reads a span. An end that it leaves out is that of usual, unless usual is nil: then both are needed.
func (p *Platform) spanOf(given client.Span, usual *span) (s span, err error) {
	if usual != nil {
		s = *usual
	} else if given.From == "" || given.To == "" {
		return s, fault.New(fault.InvalidRequest, "both from and to are needed")
	}
	zone := p.runtime.Catalog().Settings.Timezone
	if given.From != "" {
		s.from, err = parseEnd(given.From, zone, 0)
	}
	if given.To != "" && err == nil {
		s.to, err = parseEnd(given.To, zone, 1)
	}
	if err == nil && s.from >= s.to {
		err = fault.New(fault.InvalidRequest, "from (%s) must be before to (%s)", zone.Time(s.from).Format(time.RFC3339), zone.Time(s.to).Format(time.RFC3339))
	}
	return s, err
}

// parseEnd reads a time, or a day. It moves a day on by so many.
func parseEnd(text string, zone calendar.Zone, daysOn int) (int64, error) {
	if day, err := time.ParseInLocation(time.DateOnly, text, zone.Location()); err == nil {
		return day.AddDate(0, 0, daysOn).UnixMilli(), nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", "2006-01-02 15:04"} {
		if at, err := time.ParseInLocation(layout, text, zone.Location()); err == nil {
			return at.UnixMilli(), nil
		}
	}
	return 0, fault.New(fault.InvalidRequest, "%s is not a day such as 2026-03-02, or a time such as 2026-03-02T10:00", fault.Quote(text))
}
