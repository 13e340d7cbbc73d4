package books

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/ledger"
	"github.com/permille/permille/internal/money"
	"github.com/permille/permille/internal/warehouse"
)

// line is a statement's line of spend, in all its funds.
type line struct {
	client.LineKey
	booked, own calendar.Days
}

func parseLine(key client.LineKey, period calendar.Days) (l line, err error) {
	l = line{key, period, period}
	switch kind := ledger.Kind(key.Kind); {
	case kind != ledger.Charge && kind != ledger.Refund && kind != ledger.Reversal:
		return l, fault.New(fault.InvalidRequest, "only a charge, a refund or a reversal has events behind it, and not %s", fault.Quote(key.Kind))
	case key.Date == "" && key.For == "":
		return l, nil
	}
	date, badDate := calendar.ParseDay(key.Date)
	own, badOwn := calendar.ParseDay(key.For)
	if badDate != nil || badOwn != nil || !period.Has(date) || own >= date {
		return l, fault.New(fault.InvalidRequest, "a late line needs both its date, a day of %s, and the earlier day that it is for", period)
	}
	return line{key, calendar.Days{First: date, Last: date}, calendar.Days{First: own, Last: own}}, nil
}

// Charges visits up to limit of the events behind a line of an account's statement, after a seq. The account must pay for the line's campaign.
func (b *Books) Charges(ctx context.Context, account string, period calendar.Days, key client.LineKey, after int64, limit int, visit func(client.Charge, int64) error) error {
	l, err := parseLine(key, period)
	if err != nil {
		return err
	}
	zone := b.cat.Zone(b.cat.Advertisers[b.cat.Campaigns[l.Campaign].Advertiser])
	postings := fmt.Sprintf("FROM %s WHERE advertiser = ? AND campaign = ? AND kind = ? AND %s AND booked >= %d AND day BETWEEN %d AND %d",
		b.upTo(l.booked), inAFund, l.booked.First, l.own.First, l.own.Last)
	if l.For == "" {
		postings += " AND booked = day"
	}
	facts := fmt.Sprintf("FROM facts WHERE campaign = ? AND time >= %d AND time < %d AND (cash <> 0 OR bonus <> 0 OR refund <> 0)", zone.Start(l.own.First), zone.Start(l.own.Last+1))
	postingArgs, args := []any{account, l.Campaign, l.Kind}, []any{l.Campaign}

	var c client.Charge
	if ledger.Kind(l.Kind) != ledger.Charge { // their entries name their events
		facts, args = facts+" AND id IN (SELECT ref "+postings+")", append(args, postingArgs...)
	} else {
		// An entry is for a whole batch, so its events are found by when they were received. That misses one that was held up, or charged by a replay.
		inTime := facts + " AND " + b.receivedFor(l, zone)
		var posted, found money.Micros
		if err := warehouse.Row(ctx, b.view, "SELECT "+sumOf("0 - amount")+" "+postings, postingArgs, &posted); err != nil || posted == 0 {
			return err
		} else if err := warehouse.Row(ctx, b.view, "SELECT "+sumOf(charged)+" "+inTime, args, &found); err != nil {
			return err
		} else if c.Uncertain = found != posted; !c.Uncertain {
			facts = inTime
		}
	}
	var seq, at, received int64
	var price, paid, refunded money.Micros
	query := fmt.Sprintf(`SELECT seq, min(id), type, min(time), min(received), max(item), max("query"), max(keyword), max(placement), max(price), %s, %s
		%s AND seq > %d GROUP BY seq, type ORDER BY seq LIMIT %d`, sumOf(charged), sumOf("refund"), facts, after, limit)
	return b.view.Each(ctx, query, args, []any{&seq, &c.ID, &c.Type, &at, &received, &c.Item, &c.Query, &c.Keyword, &c.Placement, &price, &paid, &refunded}, func() error {
		c.Time, c.Received = time.UnixMilli(at).UTC(), time.UnixMilli(received).UTC()
		c.Price, c.Charged, c.Refunded = price.String(), paid.String(), refunded.String()
		return visit(c, seq)
	})
}

// charged adds up, over an event's rows, to what it cost before any refund.
const charged = "cash + bonus + refund"

// receivedFor is the condition that an event of a line's own days was received when that line's were.
func (b *Books) receivedFor(l line, zone calendar.Zone) string {
	if l.For != "" {
		before := b.bounds(l.booked.First - 1)
		since := before.Midnight
		if before.Day == l.own.First {
			since = before.Until
		}
		return fmt.Sprintf("received >= %d AND received < %d", since, b.bounds(l.booked.First).Midnight)
	}
	var days []string
	for day := l.own.First; day <= l.own.Last; day++ {
		days = append(days, fmt.Sprintf("time >= %d AND received < %d AND time < %d", zone.Start(day), b.bounds(day).Until, zone.Start(day+1)))
	}
	return "(" + strings.Join(days, " OR ") + ")"
}
