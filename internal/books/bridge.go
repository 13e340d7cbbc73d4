package books

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/money"
	"github.com/permille/permille/internal/report"
)

var causeOrder = []string{"sub_account", "paid_by_parent", "booked_later", "from_earlier", "unexplained"}

// Bridge leads from an advertiser's spend in a report, which goes by the events' own days, to that on its statement.
func (b *Books) Bridge(ctx context.Context, account *catalog.Advertiser, days calendar.Days, now int64) (*client.Bridge, error) {
	reported, err := b.reportedSpend(ctx, account, days, now)
	if err != nil {
		return nil, err
	}
	steps := map[client.BridgeStep]money.Micros{}
	if payer := b.cat.Payer(account.ID); payer != account.ID {
		steps[client.BridgeStep{Cause: "paid_by_parent", Advertiser: payer}] = -reported
	}
	var campaign, kind string
	var day calendar.Day
	var onStatement bool
	var spend, stated money.Micros
	query := fmt.Sprintf(`SELECT campaign, kind, day, %s AS stated, %s FROM journal
		WHERE advertiser = ? AND %s AND %s AND (%[1]s OR day BETWEEN %[5]d AND %d) GROUP BY campaign, kind, day, stated`,
		"("+b.during(days)+")", sumOf("0 - amount"), inAFund, isSpend, days.First, days.Last)
	err = b.view.Each(ctx, query, []any{account.ID}, []any{&campaign, &kind, &day, &onStatement, &spend}, func() error {
		if seller := b.sellerOf(campaign, account.ID); days.Has(day) && seller != account.ID {
			steps[client.BridgeStep{Cause: "sub_account", Advertiser: seller}] += spend
		}
		if !onStatement {
			steps[client.BridgeStep{Cause: "booked_later", Kind: kind, Day: day.String()}] -= spend
		} else if stated += spend; !days.Has(day) {
			steps[client.BridgeStep{Cause: "from_earlier", Kind: kind, Day: day.String()}] += spend
		}
		return nil
	})
	gap := stated - reported
	for _, amount := range steps {
		gap -= amount
	}
	steps[client.BridgeStep{Cause: "unexplained"}] = gap
	bridge := &client.Bridge{Report: reported.String(), Statement: stated.String(), Steps: []client.BridgeStep{}}
	for _, step := range slices.SortedFunc(maps.Keys(steps), func(a, b client.BridgeStep) int {
		return cmp.Or(inOrder(causeOrder)(a.Cause, b.Cause), cmp.Compare(a.Advertiser, b.Advertiser), cmp.Compare(a.Day, b.Day), cmp.Compare(a.Kind, b.Kind))
	}) {
		if amount := steps[step]; amount != 0 {
			step.Amount = amount.String()
			bridge.Steps = append(bridge.Steps, step)
		}
	}
	return bridge, err
}

// sellerOf returns whose campaign a payer paid for.
func (b *Books) sellerOf(campaign, payer string) string {
	if c := b.cat.Campaigns[campaign]; c != nil {
		return c.Advertiser
	}
	return payer
}

func (b *Books) reportedSpend(ctx context.Context, account *catalog.Advertiser, days calendar.Days, now int64) (money.Micros, error) {
	query, err := report.Parse(report.Request{Metrics: []string{"spend"}, Where: []string{"advertiser=" + account.ID}, From: days.First.String(), To: days.Last.String()},
		func(string) calendar.Zone { return b.cat.Zone(account) }, now)
	if err != nil {
		return 0, err
	}
	totals, err := query.Totals(ctx, b.view)
	if err != nil {
		return 0, err
	}
	return money.Parse(totals[0])
}
