package platform

import (
	"context"
	"errors"
	"slices"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/auction"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/serving"
	"github.com/permille/permille/internal/token"
	"github.com/permille/permille/internal/topsort"
)

// Serving returns the engine of the auctions. The first call starts it, so a command that needs none pays nothing.
func (p *Platform) Serving(ctx context.Context) (*serving.Engine, error) {
	if engine := p.engine.Load(); engine != nil {
		return engine, nil
	}
	p.starting.Lock()
	defer p.starting.Unlock()
	for p.engine.Load() == nil {
		err := p.amend(ctx, "permille", func(cat *catalog.Catalog) (*catalog.Change, error) {
			if len(cat.TokenKeys) > 0 {
				return nil, nil
			}
			return &catalog.Change{TokenKeys: []*catalog.TokenKey{token.NewKey(cat, p.now().UnixMilli())}}, nil
		})
		if fault.CodeOf(err) == fault.Conflict { // another node is starting too
			continue
		} else if err != nil {
			return nil, err
		}
		engine, err := serving.Start(ctx, p.runtime, p.view, p.now)
		if err != nil {
			return nil, err
		}
		p.amending.Lock() // a change made meanwhile found no engine to tell
		_ = engine.Refresh(ctx)
		p.engine.Store(engine)
		p.amending.Unlock()
	}
	return p.engine.Load(), nil
}

// Close records the last auctions. Call it before the runtime closes.
func (p *Platform) Close() error {
	if engine := p.engine.Load(); engine != nil {
		if err := engine.Close(context.Background()); p.runtime.Err() == nil { // a halted runtime gives its own cause
			return err
		}
	}
	return nil
}

// RunAuctions chooses the ads to show a shopper.
func (p *Platform) RunAuctions(ctx context.Context, caller Caller, shopper client.Shopper, body *client.AuctionRequest) ([]client.AuctionResult, error) {
	requests, err := topsort.Auctions(body, shopper.UserAgent)
	if err != nil {
		return nil, err
	} else if caller.Role != catalog.RoleAdmin && slices.ContainsFunc(body.Auctions, func(a client.Auction) bool { return a.Explain }) {
		return nil, fault.New(fault.Forbidden, "explain shows every advertiser's bid, so it needs an admin key")
	}
	engine, err := p.Serving(ctx)
	if err != nil {
		return nil, err
	}
	results := make([]client.AuctionResult, len(requests))
	for i := range requests {
		if caller.Role == catalog.RolePublic {
			requests[i].Qualities = nil // with them, a browser could push a price up to the bid
		}
		err = errors.Join(err, engine.Serve(&requests[i], shopper, caller.Role == catalog.RolePublic, func(cat *catalog.Catalog, result *auction.Result, tokens []string) {
			results[i] = topsort.Result(cat, &requests[i], result, tokens)
		}))
	}
	return results, err
}

// RotateTokenKey seals tokens with a new key from now on.
func (p *Platform) RotateTokenKey(ctx context.Context, caller Caller, request client.TokenKeyRequest) (*client.TokenKey, error) {
	var rotated client.TokenKey
	return &rotated, p.amend(ctx, caller.Name, func(cat *catalog.Catalog) (*catalog.Change, error) {
		key, step := token.NewKey(cat, p.now().UnixMilli()), catalog.Step{Action: "update", Kind: "token key"}
		keys := []*catalog.TokenKey{key}
		for number := int64(1); request.RevokeOld && number < key.Number; number++ {
			keys = append(keys, &catalog.TokenKey{Number: number, Created: cat.TokenKeys[number].Created})
			step.Details = []string{"the earlier keys were revoked"}
		}
		rotated.Number = key.Number
		return &catalog.Change{TokenKeys: keys, Steps: []catalog.Step{step}}, nil
	})
}
