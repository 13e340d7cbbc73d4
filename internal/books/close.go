package books

import (
	"context"
	"fmt"
	"math/big"

	"github.com/zeebo/xxh3"

	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/money"
	"github.com/permille/permille/internal/warehouse"
)

// MaxDifferences is how many a closed day keeps.
const MaxDifferences = 10

// OpenDay returns the first day that is not closed, and when it can be. There is none until money has moved.
// Once a day has been closed, it does not read the view.
func (b *Books) OpenDay(ctx context.Context) (day calendar.Day, due int64, found bool, err error) {
	if day = b.closed.Last + 1; len(b.cat.ClosedDays) > 0 {
		return day, b.bounds(day).Until, true, nil
	}
	var earliest, postings int64
	err = warehouse.Row(ctx, b.view, "SELECT coalesce(min(time), 0), CAST(count(*) AS BIGINT) FROM journal", nil, &earliest, &postings)
	if err != nil || postings == 0 {
		return 0, 0, false, err
	}
	// An advertiser's day may be behind the platform's, and a day waits for its last events.
	for day = b.cat.Settings.Timezone.Day(earliest); ; day-- {
		earlier, err := warehouse.Numbers(ctx, b.view, "SELECT seq FROM journal WHERE "+b.through(day-1)+" LIMIT 1")
		if err != nil || earlier == nil {
			return day, b.bounds(day).Until, err == nil, err
		}
	}
}

// Close returns the next days that have ended by a time, closed at the end of the view. It checks that each opens with the
// balances that the last closed with, and that its entries balance. The journal is written by so many partitions.
func (b *Books) Close(ctx context.Context, partitions int, now int64) ([]*catalog.ClosedDay, error) {
	first, due, found, err := b.OpenDay(ctx)
	if !found || due > now {
		return nil, err
	}
	cut, err := b.cut(ctx, partitions)
	if err != nil {
		return nil, err
	}
	var closed []*catalog.ClosedDay
	for day := first; len(closed) < maxDays && b.bounds(day).Until <= now; day++ {
		d := b.bounds(day)
		d.Cut, d.At = cut, now
		closed = append(closed, d)
	}
	after := New(b.view, b.cat.With(&catalog.Change{ClosedDays: closed}))
	if err := after.addUp(ctx, closed); err != nil {
		return nil, err
	}
	return closed, after.checkEntries(ctx, closed)
}

// cut is taken from the postings themselves and not from a clock: whoever writes a partition's next one gives it a higher number.
func (b *Books) cut(ctx context.Context, partitions int) ([]int64, error) {
	cut := make([]int64, partitions)
	var partition, last int64
	return cut, b.view.Each(ctx, fmt.Sprintf("SELECT seq %% %d AS part, max(seq) FROM journal GROUP BY part", partitions), nil, []any{&partition, &last},
		func() error { cut[partition] = last + 1; return nil })
}

func daysOf(closed []*catalog.ClosedDay) calendar.Days {
	return calendar.Days{First: closed[0].Day, Last: closed[len(closed)-1].Day}
}

func differ(d *catalog.ClosedDay, format string, args ...any) {
	if len(d.Differences) < MaxDifferences {
		d.Differences = append(d.Differences, fmt.Sprintf(format, args...))
	}
}

// addUp gives the days their totals. A checksum weighs each balance by a hash of its account and fund, so
// a day's is the last one's plus that of its movements, and no balance need be kept.
func (b *Books) addUp(ctx context.Context, closed []*catalog.ClosedDay) error {
	days, debits := daysOf(closed), make([]big.Int, len(closed))
	var opening uint64
	var booked calendar.Day
	var advertiser, account, counted string
	var sum, debit *big.Int
	modulus := new(big.Int).Lsh(big.NewInt(1), 64)
	query := "SELECT booked, advertiser, account, sum(amount), sum(if(amount < 0, 0 - amount, 0)) FROM " + b.upTo(days) + " GROUP BY booked, advertiser, account ORDER BY booked, advertiser"
	err := b.view.Each(ctx, query, nil, []any{&booked, &advertiser, &account, &sum, &debit}, func() error {
		weighed := (xxh3.HashString(advertiser+"\n"+account) | 1) * sum.Mod(sum, modulus).Uint64()
		if booked < days.First {
			opening += weighed
			return nil
		}
		d, total := closed[booked-days.First], &debits[booked-days.First]
		d.Checksum += weighed
		if total.Add(total, debit); d.Accounts == 0 || advertiser != counted {
			d.Accounts, counted = d.Accounts+1, advertiser
		}
		return nil
	})
	if last := b.cat.ClosedDays[days.First-1]; last != nil && last.Checksum != opening {
		differ(closed[0], "the journal no longer gives the balances that %s closed with", last.Day)
	}
	for i, d := range closed {
		opening += d.Checksum
		d.Checksum, d.Debits = opening, money.FormatSum(&debits[i])
	}
	return err
}

func (b *Books) checkEntries(ctx context.Context, closed []*catalog.ClosedDay) error {
	days := daysOf(closed)
	var booked calendar.Day
	var entry int64
	var sum money.Micros
	query := fmt.Sprintf("SELECT booked, entry, %s AS total FROM %s WHERE booked >= %d GROUP BY booked, entry HAVING total <> 0 ORDER BY entry", sumOf("amount"), b.upTo(days), days.First)
	return b.view.Each(ctx, query, nil, []any{&booked, &entry, &sum}, func() error {
		differ(closed[booked-days.First], "the debits and credits of the journal's entry %d differ by %s", entry, sum)
		return nil
	})
}
