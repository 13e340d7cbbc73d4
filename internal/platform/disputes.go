package platform

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/books"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/money"
	"github.com/permille/permille/internal/repair"
	"github.com/permille/permille/internal/setup"
	"github.com/permille/permille/internal/warehouse"
)

// RefundCharges previews a refund of the charges that a request picks, or makes it as a run. With a ref, a repeat finishes that run or gets its answer.
func (p *Platform) RefundCharges(ctx context.Context, caller Caller, request client.BulkRefundRequest, ref string) (*client.BulkRefund, error) {
	dispute, err := p.disputeOf(request, ref)
	if err != nil {
		return nil, err
	} else if !request.Apply {
		return inView(ctx, p, dispute.Preview)
	}
	p.repairing.Lock()
	defer p.repairing.Unlock()
	run := p.refundRun(caller, request, dispute, ref)
	first := p.runtime.Catalog().Runs[run.ID]
	switch {
	case first == nil:
	case first.Request != run.Request:
		return nil, errRefUsed(ref, first)
	case first.State != catalog.RunApplying && first.State != catalog.RunApplied:
		return nil, fault.New(fault.NotAllowed, "the run %s was rolled back; use a new ref to refund its charges again", first.ID)
	default:
		run = new(*first)
	}
	dispute.ReceivedBefore = run.Started + 1
	repeated := run.State == catalog.RunApplied
	if !repeated {
		if nothing, err := p.applyRefund(ctx, dispute, run, first == nil, request.Expect, ref); err != nil || nothing != nil {
			return nothing, err
		}
	}
	return inView(ctx, p, func(ctx context.Context, view warehouse.View) (*client.BulkRefund, error) {
		result, err := books.Refunded(ctx, view, run.ID)
		result.Repeated = repeated
		return result, err
	})
}

func inView[T any](ctx context.Context, p *Platform, run func(context.Context, warehouse.View) (*T, error)) (*T, error) {
	view, err := p.view(ctx)
	if err != nil {
		return nil, err
	}
	defer view.Close()
	return run(ctx, view)
}

func errRefUsed(ref string, first *catalog.Run) error {
	return fault.New(fault.Conflict, "the ref %s was used for another request: %s", fault.Quote(ref), first.Summary)
}

func (p *Platform) disputeOf(request client.BulkRefundRequest, ref string) (*books.Dispute, error) {
	cat := p.runtime.Catalog()
	s, err := p.spanOf(request.Span, nil)
	if err == nil && request.Advertiser != "" {
		_, err = find("advertiser", request.Advertiser, cat.Advertisers)
	}
	if err == nil && request.Campaign != "" {
		_, err = find("campaign", request.Campaign, cat.Campaigns)
	}
	if err != nil {
		return nil, err
	} else if c := cat.Campaigns[request.Campaign]; c != nil && request.Advertiser != "" && c.Advertiser != request.Advertiser {
		return nil, fault.New(fault.InvalidRequest, "the campaign %s belongs to %s, and not to %s", c.ID, c.Advertiser, request.Advertiser)
	} else if request.Apply && strings.TrimSpace(request.Reason) == "" {
		return nil, fault.New(fault.InvalidRequest, "a refund of many charges needs a reason")
	} else if err := setup.CheckID(ref); ref != "" && (err != nil || !utf8.ValidString(ref) || strings.HasSuffix(ref, event.UndoneLabel)) {
		return nil, fault.New(fault.InvalidRequest, "a ref must be a line of UTF-8 text, of at most 200 bytes, that does not end in %q", event.UndoneLabel)
	}
	// Its days are those of the advertiser's statement and reports.
	if owner := cmp.Or(request.Advertiser, cmp.Or(cat.Campaigns[request.Campaign], &catalog.Campaign{}).Advertiser); owner != "" {
		zone := cat.Zone(cat.Advertisers[owner])
		s.from, _ = parseEnd(request.From, zone, 0) // they have been read once
		s.to, _ = parseEnd(request.To, zone, 1)
	}
	dispute, err := books.NewDispute(request)
	if err == nil {
		dispute.From, dispute.To, dispute.ReceivedBefore = s.from, s.to, math.MaxInt64
	}
	return dispute, err
}

func (p *Platform) refundRun(caller Caller, request client.BulkRefundRequest, dispute *books.Dispute, ref string) *catalog.Run {
	request.Expect = ""
	asked, _ := json.Marshal(request) // it holds only texts
	return &catalog.Run{
		ID: "refund-" + cmp.Or(ref, p.newRunID()), State: catalog.RunApplying, From: dispute.From, To: dispute.To, Author: caller.Name, Started: p.now().UnixMilli(),
		Summary: request.Reason, Request: catalog.Digest(string(asked)),
	}
}

// applyRefund records the run before it moves any money. If there is nothing to refund, it records none, and returns the empty preview.
func (p *Platform) applyRefund(ctx context.Context, dispute *books.Dispute, run *catalog.Run, isNew bool, expected client.Amount, ref string) (*client.BulkRefund, error) {
	var changes []repair.Change
	preview, err := inView(ctx, p, func(ctx context.Context, view warehouse.View) (preview *client.BulkRefund, err error) {
		if changes, err = dispute.Changes(ctx, view, run.ID); err != nil {
			return nil, err
		}
		return dispute.Preview(ctx, view)
	})
	if err != nil {
		return nil, err
	}
	if isNew {
		if err := expect(expected, preview.Amount); err != nil {
			return nil, err
		} else if changes == nil {
			return preview, nil
		}
		err = p.amend(ctx, run.Author, func(cat *catalog.Catalog) (*catalog.Change, error) {
			if first := cat.Runs[run.ID]; first != nil && first.Request != run.Request { // through another node
				return nil, errRefUsed(ref, first)
			}
			return runChange(run), nil
		})
		if err != nil {
			return nil, err
		}
	}
	if err := p.reviser().Apply(ctx, run.ID, changes); err != nil {
		return nil, fmt.Errorf("%w: %w", fault.New(fault.Unavailable, "the run %s was interrupted (%s); ask again with the ref %s, or roll it back",
			run.ID, causeOf(err), fault.Quote(strings.TrimPrefix(run.ID, "refund-"))), err)
	}
	run.State = catalog.RunApplied
	return nil, p.saveRun(ctx, run.Author, run)
}

// expect refuses to act on another amount than the one that the caller previewed, if it names one.
func expect(expected client.Amount, found string) error {
	if expected == "" {
		return nil
	}
	amount, err := money.Parse(string(expected))
	if err != nil {
		return fault.New(fault.InvalidRequest, "the expected amount %s %v", fault.Quote(string(expected)), err)
	} else if now, err := money.Parse(found); err != nil || now != amount {
		return fault.New(fault.Conflict, "the amount is now %s and not %s, so nothing was done", found, amount)
	}
	return nil
}
