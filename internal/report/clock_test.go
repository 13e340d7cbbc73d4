package report

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/seeded"
)

func TestAReportsOffsetsCoverItsDaysAndThoseBefore(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		zone, err := calendar.LoadZone(rapid.SampledFrom([]string{"Europe/London", "America/Los_Angeles", "Pacific/Auckland", "Pacific/Apia"}).Draw(t, "zone"))
		if err != nil {
			t.Fatal(err)
		}
		from, days := calendar.Day(rapid.IntRange(15_000, 22_000).Draw(t, "from")), calendar.Day(rapid.IntRange(1, 200).Draw(t, "days"))
		q := &Query{zone: zone, from: &from, to: new(from + days - 1)}
		near := q.offsets(period(days))
		for at := (from - days - 1).Start(); at < (*q.to + 2).Start(); at += calendar.DayMillis / 24 {
			for len(near) > 1 && near[1].UnixMilli() <= at {
				near = near[1:]
			}
			_, got := near[0].Zone()
			if _, want := zone.Time(at).Zone(); got != want {
				t.Fatalf("at %s the offset is %d", zone.Time(at), got)
			}
		}
	})
}
