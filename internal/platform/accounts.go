package platform

import (
	"context"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/ledger"
	"github.com/permille/permille/internal/money"
)

func (p *Platform) read(ctx context.Context, query ledger.Query) (ledger.Standing, error) {
	return inTime(ctx, func(ctx context.Context) (ledger.Standing, error) { return p.runtime.Read(ctx, query) })
}

func (p *Platform) execute(ctx context.Context, command *ledger.Command) (ledger.Answer, error) {
	answer, err := inTime(ctx, func(ctx context.Context) (ledger.Answer, error) { return p.runtime.Execute(ctx, command) })
	if err == nil && answer.Refusal != nil {
		refusal := *answer.Refusal
		if answer.Repeated {
			refusal.Message = "this ref was refused before, so use a new one. Its answer was: " + refusal.Message
		}
		return answer, &refusal
	}
	return answer, err
}

func decimal(micros int64) string { return money.Micros(micros).String() }

func showAccount(advertiser *catalog.Advertiser, balance ledger.Balance) client.Account {
	return client.Account{
		ID: advertiser.ID, Name: advertiser.Name, Parent: advertiser.Parent, Cash: decimal(balance.Cash),
		Bonus: decimal(balance.Bonus), Balance: balance.Total().String(), Earmarked: decimal(balance.Earmarked),
	}
}

// Account returns one account.
func (p *Platform) Account(ctx context.Context, caller Caller, id string) (*client.Account, error) {
	advertiser, err := caller.advertiser(p.runtime.Catalog(), id)
	if err != nil {
		return nil, err
	}
	standing, err := p.read(ctx, ledger.Query{Accounts: []string{advertiser.ID}})
	return new(showAccount(advertiser, standing.Accounts[id])), err
}

// Accounts lists accounts by id. Stale balances are what the warehouse's journal adds up to.
func (p *Platform) Accounts(ctx context.Context, caller Caller, paging Paging, stale bool) (*client.Page[client.Account], error) {
	cat := p.runtime.Catalog()
	ids, err := idsOnPage(caller.visible(cat), paging)
	if err != nil {
		return nil, err
	}
	var standing ledger.Standing
	var asOf *time.Time
	if stale {
		view := p.warehouse.View()
		defer view.Close()
		asOf = new(instant(view.AsOf()))
		standing.Accounts, err = journalBalances(ctx, view, everyPosting)
	} else {
		standing, err = p.read(ctx, ledger.Query{Accounts: ids})
	}
	page := newPager[client.Account](paging)
	for i := 0; i < len(ids) && err == nil; i++ {
		account := showAccount(cat.Advertisers[ids[i]], standing.Accounts[ids[i]])
		account.AsOf = asOf
		err = page.add(account, ids[i])
	}
	return &page.Page, err
}

// maxRefBytes bounds an idempotency key, which the journal keeps for ever.
const maxRefBytes = 255

// Move tops up, withdraws or transfers an amount. With a ref it happens once.
func (p *Platform) Move(ctx context.Context, caller Caller, move ledger.Move, amount client.Amount, ref string) (*client.Movement, error) {
	cat := p.runtime.Catalog()
	micros, err := money.Parse(string(amount))
	switch {
	case err != nil:
		return nil, fault.New(fault.InvalidRequest, "the amount %s %v; write it as 1234.50", fault.Quote(string(amount)), err)
	case micros == 0:
		return nil, fault.New(fault.InvalidRequest, "the amount must be more than 0")
	case len(ref) > maxRefBytes || !utf8.ValidString(ref):
		return nil, fault.New(fault.InvalidRequest, "a ref must be UTF-8 text of at most %d bytes", maxRefBytes)
	case move.To == move.Account:
		return nil, fault.New(fault.InvalidRequest, "a transfer needs two different accounts")
	}
	advertiser, err := find("advertiser", move.Account, cat.Advertisers)
	if err == nil && move.Kind == ledger.Transfer {
		_, err = find("advertiser", move.To, cat.Advertisers)
	}
	if err == nil && move.Campaign != "" {
		_, err = find("campaign", move.Campaign, cat.Campaigns)
	}
	if err != nil {
		return nil, err
	}
	move.Amount = int64(micros)
	answer, err := p.execute(ctx, &ledger.Command{Move: &move, Ref: ref, Author: caller.Name})
	return &client.Movement{
		Entry: strconv.FormatInt(answer.Entry, 10), Amount: answer.Amount.String(),
		Account: showAccount(advertiser, answer.Balance), Repeated: answer.Repeated,
	}, err
}
