package books

import (
	"context"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/money"
	"github.com/permille/permille/internal/repair"
	"github.com/permille/permille/internal/warehouse"
)

// DisputeFields are those by which charges can be picked.
var DisputeFields = strings.Fields("id type item creative keyword query app channel placement geo os ip visitor source import")

// maxDisputed bounds the memory of one bulk refund.
const maxDisputed = 1_000_000

// Dispute picks clicks and impressions that have a charge standing.
type Dispute struct {
	From, To       int64
	ReceivedBefore int64 // so that finishing an interrupted refund takes in nothing new
	conditions     map[string][]any
}

// NewDispute checks a request's conditions.
func NewDispute(request client.BulkRefundRequest) (*Dispute, error) {
	d := &Dispute{conditions: map[string][]any{}}
	for _, condition := range request.Where {
		field, value, ok := strings.Cut(strings.ToValidUTF8(condition, "\uFFFD"), "=")
		switch {
		case !ok:
			return nil, fault.New(fault.InvalidRequest, "the condition %s is not of the form field=value", fault.Quote(condition))
		case !slices.Contains(DisputeFields, field):
			return nil, fault.New(fault.InvalidRequest, "%s (the fields are %s)", fault.Unknown("field", field, DisputeFields), strings.Join(DisputeFields, ", "))
		case field == "type" && value != "click" && value != "impression":
			return nil, fault.New(fault.InvalidRequest, "the type is %s; it must be click or impression", fault.Quote(value))
		}
		d.conditions[field] = append(d.conditions[field], value)
	}
	for field, value := range map[string]string{"advertiser": request.Advertiser, "campaign": request.Campaign} {
		if value != "" {
			d.conditions[field] = []any{value}
		}
	}
	return d, nil
}

func (d *Dispute) source() (sql string, args []any) {
	sql = warehouse.Standing(fmt.Sprintf("type IN ('click', 'impression') AND time >= %d AND time < %d", d.From, d.To)) +
		fmt.Sprintf(" WHERE now_status = 'billed' AND received < %d", d.ReceivedBefore)
	for _, field := range slices.Sorted(maps.Keys(d.conditions)) {
		column, values := strconv.Quote(field), d.conditions[field]
		if field == "visitor" {
			column = warehouse.Visitor
		}
		sql, args = sql+" AND "+column+" IN (?"+strings.Repeat(", ?", len(values)-1)+")", append(args, values...)
	}
	return sql, args
}

// Preview adds up what would be refunded.
func (d *Dispute) Preview(ctx context.Context, view warehouse.View) (*client.BulkRefund, error) {
	source, args := d.source()
	return refundsBy(ctx, view, "count(*)", "now_cash + now_bonus", source, args)
}

// Refunded adds up what a run has refunded.
func Refunded(ctx context.Context, view warehouse.View, run string) (*client.BulkRefund, error) {
	refund, err := refundsBy(ctx, view, "sum(if(sign > 0, 1, 0))", "refund", "facts WHERE run = ?", []any{run})
	refund.Run = run
	return refund, err
}

func refundsBy(ctx context.Context, view warehouse.View, events, amounts, source string, args []any) (*client.BulkRefund, error) {
	refund := &client.BulkRefund{Campaigns: []client.CampaignRefund{}}
	var c client.CampaignRefund
	var amount money.Micros
	var total big.Int
	query := fmt.Sprintf("SELECT advertiser, campaign, CAST(%s AS BIGINT), %s FROM %s GROUP BY advertiser, campaign ORDER BY advertiser, campaign", events, sumOf(amounts), source)
	err := view.Each(ctx, query, args, []any{&c.Advertiser, &c.Campaign, &c.Events, &amount}, func() error {
		c.Amount = amount.String()
		refund.Campaigns, refund.Events = append(refund.Campaigns, c), refund.Events+c.Events
		add(&total, amount)
		return nil
	})
	refund.Amount = money.FormatSum(&total)
	return refund, err
}

// Changes returns the revisions that refund the charges in a run's name.
func (d *Dispute) Changes(ctx context.Context, view warehouse.View, run string) (changes []repair.Change, err error) {
	source, args := d.source()
	e := warehouse.Stored{Fact: event.Fact{Status: event.Billed}}
	var marks int64
	query := fmt.Sprintf("SELECT seq, revisions, now_marks FROM %s LIMIT %d", source, maxDisputed+1)
	err = view.Each(ctx, query, args, []any{&e.Seq, &e.Revisions, &marks}, func() error {
		changes = append(changes, repair.ChangeOf(&e, event.Disputed, event.Marks(marks)|event.Passed, run))
		return nil
	})
	if len(changes) > maxDisputed {
		return nil, fault.New(fault.TooLarge, "over %d charges would be refunded; take fewer days at a time", maxDisputed)
	}
	return changes, err
}
