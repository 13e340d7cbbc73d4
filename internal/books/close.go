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
// balances that the last closed with, and that its debits equal its credits. The journal is written by so many partitions.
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
	if err := after.snapshot(ctx, closed); err != nil {
		return nil, err
	}
	return closed, after.balance(ctx, closed)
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

// snapshot gives each day a checksum of its closing balances. That weighs each by a hash of its account and fund, so
// a day's is the last one's plus that of its movements, and no balance need be kept.
func (b *Books) snapshot(ctx context.Context, closed []*catalog.ClosedDay) error {
	type movement struct {
		day     calendar.Day
		account string
	}
	days, moved := daysOf(closed), map[movement]bool{}
	var m movement
	var fund string
	var sum int64
	var opening uint64
	query := fmt.Sprintf("SELECT booked, advertiser, account, %s FROM %s WHERE %s GROUP BY booked, advertiser, account", sumOf("amount"), b.upTo(days), inAFund)
	err := b.view.Each(ctx, query, nil, []any{&m.day, &m.account, &fund, &sum}, func() error {
		weighed := (xxh3.HashString(m.account+"\n"+fund) | 1) * uint64(sum)
		if m.day < days.First {
			opening += weighed
			return nil
		}
		d := closed[m.day-days.First]
		if d.Checksum += weighed; !moved[m] {
			d.Accounts, moved[m] = d.Accounts+1, true
		}
		return nil
	})
	if last := b.cat.ClosedDays[days.First-1]; last != nil && last.Checksum != opening {
		differ(closed[0], "the journal no longer gives the balances that %s closed with", last.Day)
	}
	for _, d := range closed {
		opening += d.Checksum
		d.Checksum = opening
	}
	return err
}

// balance compares each day's debits with its credits, kind by kind.
func (b *Books) balance(ctx context.Context, closed []*catalog.ClosedDay) error {
	days, totals := daysOf(closed), make([]big.Int, len(closed))
	var booked calendar.Day
	var kind string
	var debits, gap *big.Int
	query := fmt.Sprintf("SELECT booked, kind, sum(if(amount < 0, 0 - amount, 0)), sum(amount) FROM %s WHERE booked >= %d GROUP BY booked, kind ORDER BY booked, kind", b.upTo(days), days.First)
	err := b.view.Each(ctx, query, nil, []any{&booked, &kind, &debits, &gap}, func() error {
		i := booked - days.First
		if totals[i].Add(&totals[i], debits); gap.Sign() != 0 {
			differ(closed[i], "the entries of the kind %s have debits of %s and credits of %s", kind, money.FormatSum(debits), money.FormatSum(gap.Add(gap, debits)))
		}
		return nil
	})
	for i, d := range closed {
		d.Debits = money.FormatSum(&totals[i])
	}
	return err
}
