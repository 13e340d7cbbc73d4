package platform

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/edge"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/token"
	"github.com/permille/permille/internal/topsort"
)

// Track takes what a shopper did, and returns once that is durable. If an event has a bad token, the others still count.
func (p *Platform) Track(ctx context.Context, caller Caller, shopper client.Shopper, body *client.Tracked) error {
	events, err := topsort.Events(body)
	if err != nil {
		return err
	}
	return p.track(ctx, caller, shopper, events...)
}

// LinkUsers notes that one visitor is another.
func (p *Platform) LinkUsers(ctx context.Context, caller Caller, body *client.UserLink) error {
	link, err := topsort.Link(body, p.now().UnixMilli())
	if err != nil {
		return err
	}
	return p.track(ctx, caller, client.Shopper{}, link)
}

// TrackToken takes a browser's click or impression, of which there is only the token.
func (p *Platform) TrackToken(ctx context.Context, shopper client.Shopper, kind event.Type, sealed, referrer string) error {
	now := p.now().UnixMilli()
	reported := topsort.Reported{Event: event.Event{Type: kind, Time: now, StatedTime: now}, Token: sealed}
	reported.Text[event.Referrer] = referrer
	return p.track(ctx, Caller{Role: catalog.RolePublic}, shopper, reported)
}

// Landing returns the page that a token's ad leads to, or "" if it has none.
func (p *Platform) Landing(sealed string) (string, error) {
	cat := p.runtime.Catalog()
	bid, err := token.Open(cat, sealed)
	if err != nil {
		return "", fault.New(topsort.UnknownToken, "%v", err)
	}
	creative, product := cmp.Or(cat.Creatives[bid.Text[event.Creative]], &catalog.Creative{}), cmp.Or(cat.Products[bid.Text[event.Item]], &catalog.Product{})
	return cmp.Or(creative.Landing, product.URL), nil
}

// settleTime bounds how long a sender waits for the auction to hear of its events, which are durable by then.
const settleTime = 250 * time.Millisecond

func (p *Platform) track(ctx context.Context, caller Caller, shopper client.Shopper, events ...topsort.Reported) error {
	batch := &event.Batch{Origin: event.Origin{Received: p.now().UnixMilli()}, Facts: make([]event.Fact, 0, len(events))}
	if caller.Role == catalog.RolePublic {
		batch.Origin.Source, batch.Origin.Public = publicSource, true
	}
	refusal := p.stampReported(batch, shopper, events)
	if len(batch.Facts) == 0 {
		return refusal
	}
	receipt, err := (&intake{Platform: p, patience: queueTime}).send(ctx, batch)
	if err == nil {
		err = receipt(ctx)
	}
	if err == nil {
		ctx, cancel := context.WithTimeout(ctx, settleTime)
		defer cancel()
		p.runtime.Settle(ctx)
	}
	return cmp.Or(err, refusal)
}

// stampReported adds the good events to a batch, and returns the fault of the first that is not.
func (p *Platform) stampReported(batch *event.Batch, shopper client.Shopper, events []topsort.Reported) (refusal error) {
	cat, stamper := p.runtime.Catalog(), p.stampers.Get().(*edge.Stamper)
	defer p.stampers.Put(stamper)
	for i := range events {
		batch.Facts = append(batch.Facts, event.Fact{Event: events[i].Event})
		e := &batch.Facts[len(batch.Facts)-1].Event
		e.Origin, e.Text[event.IP], e.Text[event.UserAgent] = &batch.Origin, shopper.IP, shopper.UserAgent
		var err error
		if sealed := events[i].Token; sealed != "" {
			err = stamper.Redeem(cat, e, sealed)
		} else {
			err = stamper.Stamp(cat, e)
		}
		if err == nil {
			continue
		}
		code := topsort.BadRequest
		if batch.Facts = batch.Facts[:len(batch.Facts)-1]; errors.Is(err, token.ErrInvalid) {
			code = topsort.UnknownToken
		}
		refusal = cmp.Or[error](refusal, fault.New(code, "%s: %v. The request's good events were taken", events[i].Where(), err))
	}
	return refusal
}
