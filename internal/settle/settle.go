// Package settle works out what channels are owed, from their terms and a report's figures.
package settle

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/money"
	"github.com/permille/permille/internal/report"
	"github.com/permille/permille/internal/warehouse"
)

// The states of a settlement.
const (
	Pending  = "pending"  // its figures are still to come
	Overlaps = "overlaps" // some of its days have been settled
	Ready    = "ready"
	Approved = "approved"
)

func retentionDay(terms catalog.Channel) int { return cmp.Or(terms.RetentionDay, 1) }

func retentionMetric(terms catalog.Channel) string {
	return fmt.Sprint("retention_", retentionDay(terms))
}

// Figure returns what each of some terms gives for some of the platform's days, as the facts now stand.
func Figure(ctx context.Context, view warehouse.View, cat *catalog.Catalog, terms []catalog.Channel, days calendar.Days, now int64) ([]*catalog.Settlement, error) {
	request := report.Request{By: []string{"channel"}, Metrics: []string{"invalid_rate"}, From: days.First.String(), To: days.Last.String()}
	for _, t := range terms {
		request.Where, request.Metrics = append(request.Where, "channel="+t.ID), append(request.Metrics, t.Pays)
		if t.MinRetention > 0 {
			request.Metrics = append(request.Metrics, retentionMetric(t))
		}
	}
	request.Metrics = slices.Compact(slices.Sorted(slices.Values(request.Metrics)))
	query, err := report.Parse(request, func(string) calendar.Zone { return cat.Settings.Timezone }, now)
	if err != nil {
		return nil, err
	}
	figures := map[[2]string]string{} // by channel and metric
	err = query.Run(ctx, view, report.Page{}, func(cells []string) error {
		for i, metric := range request.Metrics {
			figures[[2]string{cells[0], metric}] = cells[i+1]
		}
		return nil
	})
	settlements := make([]*catalog.Settlement, len(terms))
	for i := 0; i < len(terms) && err == nil; i++ {
		t := terms[i]
		s := &catalog.Settlement{Terms: t, Days: days, Quantity: cmp.Or(figures[[2]string{t.ID, t.Pays}], "0"), InvalidRate: figures[[2]string{t.ID, "invalid_rate"}]}
		if t.MinRetention > 0 {
			s.Retention = figures[[2]string{t.ID, retentionMetric(t)}]
		}
		s.Earned, err = earned(s)
		s.Earned, s.Withheld, settlements[i] = money.Currency(cat.Settings.Currency).Round(s.Earned), withheld(s), s
	}
	return settlements, err
}

func earned(s *catalog.Settlement) (money.Micros, error) {
	if s.Terms.Pays == catalog.PaysSales {
		if sales, err := money.Parse(s.Quantity); err == nil {
			return s.Terms.Share.Of(sales), nil
		}
	} else if count, err := strconv.ParseInt(s.Quantity, 10, 64); err == nil && count <= int64(money.Max/s.Terms.Rate) {
		return money.Micros(count) * s.Terms.Rate, nil
	}
	return 0, fault.New(fault.TooLarge, "the %s of %s come to more than %s; settle fewer days at a time", s.Terms.Pays, s.Terms.ID, money.Max)
}

// share reads a report's ratio. One with no value is 0%.
func share(cell string) money.Percent {
	ratio, _ := money.Parse(cell)
	return money.Percent(100 * ratio)
}

func withheld(s *catalog.Settlement) string {
	switch t := s.Terms; {
	case s.Earned == 0:
	case t.MaxInvalid != nil && share(s.InvalidRate) > *t.MaxInvalid:
		return fmt.Sprintf("%s of its events are invalid, over its ceiling of %s", share(s.InvalidRate), t.MaxInvalid)
	case share(s.Retention) < t.MinRetention:
		return fmt.Sprintf("its retention on day %d is %s, under its floor of %s", retentionDay(t), share(s.Retention), t.MinRetention)
	}
	return ""
}

// Status says whether a settlement can be approved, and if not, why.
func Status(cat *catalog.Catalog, s *catalog.Settlement, now int64) (status, why string) {
	var overlap *catalog.Settlement
	for _, other := range cat.Settlements {
		if other.Terms.ID == s.Terms.ID && other.Days.Overlaps(s.Days) && (overlap == nil || other.Days.First < overlap.Days.First) {
			overlap = other
		}
	}
	if overlap != nil {
		return Overlaps, fmt.Sprintf("it has been settled for %s", overlap.Days)
	}
	last := s.Days.Last
	if s.Terms.MinRetention > 0 {
		last += calendar.Day(retentionDay(s.Terms))
	}
	zone := cat.Settings.Timezone
	if due := zone.Start(last+1) + int64(cat.Settings.Finance.CloseAfter); now < due {
		return Pending, "its figures are complete at " + zone.Time(due).Format("2006-01-02 15:04 MST")
	}
	return Ready, s.Withheld
}

// Show returns a settlement as one that has been approved.
func Show(cat *catalog.Catalog, s *catalog.Settlement) client.Settlement {
	currency := money.Currency(cat.Settings.Currency)
	shown := client.Settlement{
		Channel: s.Terms.ID, Period: s.Days.String(), Status: Approved, Pays: s.Terms.Pays, Rate: s.Terms.Rate.String(), Quantity: s.Quantity,
		Retention: s.Retention, InvalidRate: s.InvalidRate, Earned: currency.Format(s.Earned), Owed: currency.Format(s.Owed()), Note: s.Withheld, Author: s.Author,
	}
	if s.Terms.Pays == catalog.PaysSales {
		shown.Rate = s.Terms.Share.String()
	}
	if s.At != 0 {
		shown.Approved = calendar.UTC.Time(s.At)
	}
	return shown
}
