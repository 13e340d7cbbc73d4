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
	facts := fmt.Sprintf("campaign = ? AND time >= %d AND time < %d AND (cash <> 0 OR bonus <> 0 OR refund <> 0)", zone.Start(l.own.First), zone.Start(l.own.Last+1))
	postingArgs, args := []any{account, l.Campaign, l.Kind}, []any{l.Campaign}

	var c client.Charge
	onLine := "true"
	if ledger.Kind(l.Kind) != ledger.Charge { // their entries name their events
		facts, args = facts+" AND id IN (SELECT ref "+postings+")", append(args, postingArgs...)
	} else {
		// An entry is for a whole batch, so its events are found by when they were received. That misses one that was held up, or charged by a replay.
		inTime := b.receivedFor(l, zone)
		var posted, found money.Micros
		if err := warehouse.Row(ctx, b.view, "SELECT "+sumOf("0 - amount")+" "+postings, postingArgs, &posted); err != nil || posted == 0 {
			return err
		} else if err := warehouse.Row(ctx, b.view, "SELECT "+sumOf("charged")+" FROM "+chargedEvents(facts)+" WHERE "+inTime, args, &found); err != nil {
			return err
		} else if c.Uncertain = found != posted; !c.Uncertain {
			onLine = inTime
		}
	}
	var page []servedCharge
	var seq, served, at, received int64
	var price, paid, refunded money.Micros
	query := fmt.Sprintf(`SELECT seq, auctioned, event, type, happened, arrived, its_item, its_query, its_keyword, its_placement, asked, charged, charged - kept
		FROM %s WHERE %s ORDER BY seq LIMIT %d`, chargedEvents(fmt.Sprintf("%s AND seq > %d", facts, after)), onLine, limit)
	err = b.view.Each(ctx, query, args, []any{&seq, &served, &c.ID, &c.Type, &at, &received, &c.Item, &c.Query, &c.Keyword, &c.Placement, &price, &paid, &refunded}, func() error {
		c.Time, c.Received = time.UnixMilli(at).UTC(), time.UnixMilli(received).UTC()
		c.Price, c.Charged, c.Refunded = price.String(), paid.String(), refunded.String()
		page = append(page, servedCharge{c, seq, served})
		return nil
	})
	if err == nil {
		err = b.addBids(ctx, l.Campaign, page)
	}
	for i := 0; i < len(page) && err == nil; i++ {
		err = visit(page[i].Charge, page[i].seq)
	}
	return err
}

// chargedEvents is a table of the events among some facts. Each was charged the most that any of its rows states,
// since a reversal, unlike a refund, only lowers what the next row states.
func chargedEvents(condition string) string {
	return fmt.Sprintf(`(SELECT seq, type, min(id) AS event, max(served) AS auctioned, min(time) AS happened, min(received) AS arrived, max(item) AS its_item,
			max("query") AS its_query, max(keyword) AS its_keyword, max(placement) AS its_placement, max(price) AS asked, max(cash + bonus + refund) AS charged, %s AS kept
		FROM facts WHERE %s GROUP BY seq, type)`, sumOf("cash + bonus"), condition)
}

type servedCharge struct {
	client.Charge
	seq, served int64 // served is 0 for an event from a log
}

// addBids finds each charge's bid in its auction's own fact, which has the same id, so that billing need not carry it.
func (b *Books) addBids(ctx context.Context, campaign string, page []servedCharge) error {
	var times []int64
	for _, c := range page {
		if c.served != 0 {
			times = append(times, c.served)
		}
	}
	if times == nil {
		return nil
	}
	bids := map[string]string{}
	var id string
	var bid money.Micros
	query := "SELECT id, value FROM facts WHERE type = 'bid' AND campaign = ? AND served = time AND value > 0 AND " + warehouse.Among("time", times)
	err := b.view.Each(ctx, query, []any{campaign}, []any{&id, &bid}, func() error { bids[id] = bid.String(); return nil })
	for i, c := range page {
		if c.served != 0 {
			page[i].Bid = bids[c.ID]
		}
	}
	return err
}

// receivedFor is the condition that one of chargedEvents, of a line's own days, was received when that line's were.
func (b *Books) receivedFor(l line, zone calendar.Zone) string {
	if l.For != "" {
		before := b.bounds(l.booked.First - 1)
		since := before.Midnight
		if before.Day == l.own.First {
			since = before.Until
		}
		return fmt.Sprintf("arrived >= %d AND arrived < %d", since, b.bounds(l.booked.First).Midnight)
	}
	var days []string
	for day := l.own.First; day <= l.own.Last; day++ {
		days = append(days, fmt.Sprintf("happened >= %d AND arrived < %d AND happened < %d", zone.Start(day), b.bounds(day).Until, zone.Start(day+1)))
	}
	return "(" + strings.Join(days, " OR ") + ")"
}
