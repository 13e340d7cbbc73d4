// Package books reads the journal as finance does: by closed days, statements and invoices. It writes nothing.
//
// Each posting is booked on one day. That is its own day if it arrived in time, and otherwise the platform's day on which
// it did. A catalog.ClosedDay fixes the bounds of "in time", and how far each partition's journal then reached. The journal
// is only appended to, so those few numbers fix every statement up to that day. A posting that was stamped earlier but
// lands afterwards is past the cut, and so is booked on an open day. The postings of an entry are always booked together.
package books

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/ledger"
	"github.com/permille/permille/internal/money"
	"github.com/permille/permille/internal/warehouse"
)

// Books is a view of the journal, with a catalog's closed days.
type Books struct {
	view   warehouse.View
	cat    *catalog.Catalog
	closed calendar.Days // empty if none is
	zones  []calendar.Zone
}

// New returns the books. The view must hold all that was acknowledged before the catalog was read.
func New(view warehouse.View, cat *catalog.Catalog) *Books {
	b := &Books{view: view, cat: cat, closed: calendar.Days{First: math.MaxInt32, Last: math.MinInt32}, zones: []calendar.Zone{cat.Settings.Timezone}}
	for day := range cat.ClosedDays {
		b.closed = calendar.Days{First: min(b.closed.First, day), Last: max(b.closed.Last, day)}
	}
	for _, advertiser := range cat.Advertisers {
		if zone := cat.Zone(advertiser); !slices.Contains(b.zones, zone) {
			b.zones = append(b.zones, zone)
		}
	}
	return b
}

// maxDays bounds a period, each of whose days adds to the SQL.
const maxDays = 92

// ParsePeriod reads the days of a statement.
func ParsePeriod(text string) (calendar.Days, error) {
	days, err := calendar.ParseDays(text)
	if err != nil {
		return days, fault.New(fault.InvalidRequest, "%v", err)
	} else if days.Last-days.First >= maxDays {
		return days, fault.New(fault.InvalidRequest, "a period may have up to %d days", maxDays)
	}
	return days, nil
}

func (b *Books) currency() money.Currency { return money.Currency(b.cat.Settings.Currency) }

// isClosed is also true of the days before the first that was closed, which stay empty.
func (b *Books) isClosed(day calendar.Day) bool { return day <= b.closed.Last }

// bounds returns a closed day, or the times that an open one would be closed with. They never fall from one day to the next.
func (b *Books) bounds(day calendar.Day) *catalog.ClosedDay {
	if closed := b.cat.ClosedDays[day]; closed != nil {
		return closed
	} else if b.isClosed(day) {
		return &catalog.ClosedDay{Day: day, Midnight: math.MinInt64 + 1, Until: math.MinInt64 + 1}
	}
	until := func(day calendar.Day) (latest int64) {
		for _, zone := range b.zones {
			latest = max(latest, zone.Start(day+1)+int64(b.cat.Settings.Finance.CloseAfter))
		}
		return latest
	}
	midnight := max(b.cat.Settings.Timezone.Start(day+1), until(day-1))
	if last := b.cat.ClosedDays[b.closed.Last]; last != nil { // the settings may have been others
		midnight = max(midnight, last.Until)
	}
	return &catalog.ClosedDay{Day: day, Midnight: midnight, Until: max(midnight, until(day))}
}

// through is the condition that a posting is booked on a day or before it.
func (b *Books) through(day calendar.Day) string {
	d, cut := b.bounds(day), ""
	if d.Cut != nil {
		cut = fmt.Sprintf(" AND seq < %s[seq %% %d + 1]", strings.ReplaceAll(fmt.Sprint(d.Cut), " ", ", "), len(d.Cut))
	}
	return fmt.Sprintf("(time < %d AND (day = %d OR day < %[2]d AND time < %d)%s)", d.Until, day, d.Midnight, cut)
}

// during is the condition that a posting is booked on one of some days.
func (b *Books) during(days calendar.Days) string {
	return b.through(days.Last) + " AND NOT " + b.through(days.First-1)
}

// upTo is a table of the postings up to the end of some days. Its column booked has their day, or the day before the first for all earlier ones.
func (b *Books) upTo(days calendar.Days) string {
	var cases strings.Builder
	for day := days.First - 1; day < days.Last; day++ {
		fmt.Fprintf(&cases, " WHEN %s THEN %d", b.through(day), day)
	}
	return fmt.Sprintf("(SELECT *, CAST(CASE%s ELSE %d END AS BIGINT) AS booked FROM journal WHERE %s)", &cases, days.Last, b.through(days.Last))
}

// Any account that is not the platform's is an advertiser's fund, so a new one needs no mention here.
var (
	inAFund = "account NOT IN ('" + strings.Join(catalog.PlatformAccounts, "', '") + "')"
	isSpend = fmt.Sprintf("kind IN ('%s', '%s', '%s')", ledger.Charge, ledger.Refund, ledger.Reversal)
)

func isBonus(fund string) bool { return strings.HasSuffix(fund, string(ledger.Bonus)) }

func isCash(fund string) bool { return strings.HasSuffix(fund, string(ledger.Cash)) }

// sumOf is the SQL for a sum within one account, which fits in 64 bits.
func sumOf(amount string) string { return "CAST(coalesce(sum(" + amount + "), 0) AS BIGINT)" }
