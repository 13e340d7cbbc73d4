package platform

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/event"
)

// ForgetOldIDs frees the bulk events' ids of each past day from which nothing has been received within
// the dedup memory. The sources that sent that day can then send no more of it.
func (p *Platform) ForgetOldIDs(ctx context.Context) error {
	forgot := false
	err := p.amendDays(ctx, func(cat *catalog.Catalog, day *catalog.ForgottenDay, lastReceived, lastNear int64) bool {
		now := p.now().UnixMilli()
		horizon := now - int64(cat.Settings.Rules.DedupMemory)
		if lastReceived < day.At || lastNear >= horizon || (day.Day+1).Start() >= horizon {
			return false
		}
		day.Times, day.At, forgot = day.Times+1, now, true
		return true
	})
	if err != nil || !forgot {
		return err
	}
	// A new source may have sent such a day just as it was forgotten. Its ids went too, so it is listed too.
	started := p.now().UnixMilli() - calendar.MinuteMillis
	return p.amendDays(ctx, func(cat *catalog.Catalog, day *catalog.ForgottenDay, _, _ int64) bool {
		return day.At >= started && len(day.Sources) > len(cat.Forgotten[day.Day].Sources)
	})
}

// amendDays offers edit a copy of each day's record, with every source that has sent bulk events of that day,
// and when the last was received of that day, and of it and its neighbours.
func (p *Platform) amendDays(ctx context.Context, edit func(cat *catalog.Catalog, day *catalog.ForgottenDay, lastReceived, lastNear int64) bool) error {
	view, err := p.view(ctx)
	if err != nil {
		return err
	}
	defer view.Close()
	var bulk []string
	for kind, name := range event.TypeNames {
		if event.Type(kind).Bulk() {
			bulk = append(bulk, "'"+name+"'")
		}
	}
	sources, lastReceived := map[calendar.Day][]string{}, map[calendar.Day]int64{}
	var day calendar.Day
	var source string
	var received int64
	err = view.Each(ctx, fmt.Sprintf(`SELECT if(served > 0, served, time + time_error) // %d, source, max(received) FROM facts WHERE type IN (%s) GROUP BY ALL`,
		calendar.DayMillis, strings.Join(bulk, ", ")), nil, []any{&day, &source, &received}, func() error {
		sources[day], lastReceived[day] = append(sources[day], source), max(lastReceived[day], received)
		return nil
	})
	if err != nil {
		return err
	}
	return p.amend(ctx, "housekeeping", func(cat *catalog.Catalog) (*catalog.Change, error) {
		var change catalog.Change
		for _, day := range slices.Sorted(maps.Keys(sources)) {
			next := catalog.ForgottenDay{Day: day}
			if old := cat.Forgotten[day]; old != nil {
				next = *old
			}
			next.Sources = slices.Compact(slices.Sorted(slices.Values(slices.Concat(next.Sources, sources[day]))))
			// A day's ids also catch the repeats of its neighbours' first and last hours.
			latest, reach := int64(0), calendar.UTCDay(int64(cat.Settings.Rules.DedupWindow)-1)+1
			for near := day - reach; near <= day+reach; near++ {
				latest = max(latest, lastReceived[near])
			}
			if edit(cat, &next, lastReceived[day], latest) {
				change.Forgotten = append(change.Forgotten, &next)
			}
		}
		if change.Forgotten == nil {
			return nil, nil
		}
		return &change, nil
	})
}
