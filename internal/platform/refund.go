package platform

import (
	"context"
	"fmt"
	"strings"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/ledger"
	"github.com/permille/permille/internal/warehouse"
)

// Refund takes a click back. The warehouse says whose click it is; the ledger sees that it happens once.
func (p *Platform) Refund(ctx context.Context, caller Caller, request client.RefundRequest) (*client.Refund, error) {
	clicks, err := p.findClicks(ctx, request)
	switch {
	case err != nil:
		return nil, err
	case clicks == nil && request.Campaign+request.Visitor != "":
		return nil, fault.New(fault.NotFound, "no click of that campaign and visitor has the id %s", fault.Quote(request.Click))
	case clicks == nil:
		return nil, fault.New(fault.NotFound, "no click has the id %s", fault.Quote(request.Click))
	case len(clicks) > 1 && clicks[1].inLedger:
		var owners []string
		for _, c := range clicks {
			if c.inLedger {
				owners = append(owners, fmt.Sprintf("campaign %s, visitor %s", fault.Quote(c.Campaign), fault.Quote(c.Visitor)))
			}
		}
		return nil, fault.New(fault.Ambiguous, "several clicks have the id %s; name the campaign or the visitor: %s",
			fault.Quote(request.Click), strings.Join(owners, "; "))
	}
	click := clicks[0]
	var answer ledger.Answer // an invalid or organic click cost nothing, and has nothing to take back
	if click.inLedger {
		answer, err = p.execute(ctx, &ledger.Command{Refund: &click.ClickRef, Author: caller.Name})
	}
	return &client.Refund{
		Click: click.ID, Advertiser: click.Advertiser, Campaign: click.Campaign, Amount: answer.Amount.String(), Repeated: answer.Repeated,
	}, err
}

type foundClick struct {
	ledger.ClickRef
	inLedger bool
}

// findClicks returns the first few clicks that fit a request, starting with those that the ledger remembers.
func (p *Platform) findClicks(ctx context.Context, request client.RefundRequest) (clicks []foundClick, err error) {
	view, err := p.view(ctx)
	if err != nil {
		return nil, err
	}
	defer view.Close()
	c := foundClick{ClickRef: ledger.ClickRef{ID: request.Click, Exact: true}}
	err = view.Each(ctx, `
		SELECT advertiser, campaign, `+warehouse.Visitor+` AS visitor,
			campaign <> '' AND max(`+warehouse.Valid+` OR reason = 'refunded') AS in_ledger
		FROM facts WHERE id = ? AND type = 'click' AND ? IN ('', campaign) AND ? IN ('', visitor)
		GROUP BY advertiser, campaign, visitor, seq ORDER BY in_ledger DESC, seq LIMIT 5`,
		[]any{request.Click, request.Campaign, request.Visitor}, []any{&c.Advertiser, &c.Campaign, &c.Visitor, &c.inLedger},
		func() error { clicks = append(clicks, c); return nil })
	return clicks, err
}
