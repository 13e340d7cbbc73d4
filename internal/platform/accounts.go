package platform

import (
	"context"
	"time"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/ledger"
	"github.com/permille/permille/internal/money"
	"github.com/permille/permille/internal/setup"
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
	account := client.Account{
		ID: advertiser.ID, Name: advertiser.Name, Parent: advertiser.Parent, Cash: decimal(balance.Cash),
		Bonus: decimal(balance.Bonus), Balance: balance.Total().String(), Earmarked: decimal(balance.Earmarked), Held: decimal(balance.Held),
		CreditUsed: decimal(balance.Credit), CreditLimit: advertiser.CreditLimit.String(), Debt: decimal(balance.Debt),
		Available: balance.Available(advertiser.CreditLimit).String(), Expiring: decimal(balance.Expiring), Closed: balance.Closed,
	}
	if balance.NextExpiry != 0 {
		account.NextExpiry = new(instant(balance.NextExpiry))
	}
	return account
}

// balances reads some accounts, once any bonus of theirs whose time has come is cancelled.
func (p *Platform) balances(ctx context.Context, ids []string) (map[string]ledger.Balance, error) {
	standing, err := p.read(ctx, ledger.Query{Accounts: ids})
	for i := 0; i < len(ids) && err == nil; i++ {
		if due := standing.Accounts[ids[i]].NextExpiry; due != 0 && due <= p.now().UnixMilli() {
			var answer ledger.Answer
			answer, err = p.execute(ctx, &ledger.Command{Move: &ledger.Move{Kind: ledger.Expiry, Account: ids[i]}})
			standing.Accounts[ids[i]] = answer.Balance
		}
	}
	return standing.Accounts, err
}

// Account returns one account.
func (p *Platform) Account(ctx context.Context, caller Caller, id string) (*client.Account, error) {
	advertiser, err := caller.advertiser(p.runtime.Catalog(), id)
	if err != nil {
		return nil, err
	}
	balances, err := p.balances(ctx, []string{advertiser.ID})
	return new(showAccount(advertiser, balances[id])), err
}

// Accounts lists accounts by id. Stale balances are what the warehouse's journal adds up to.
func (p *Platform) Accounts(ctx context.Context, caller Caller, paging Paging, stale bool) (*client.Page[client.Account], error) {
	cat := p.runtime.Catalog()
	ids, err := idsOnPage(caller.visible(cat), paging)
	if err != nil {
		return nil, err
	}
	var balances map[string]ledger.Balance
	var asOf *time.Time
	if stale {
		view := p.warehouse.View()
		defer view.Close()
		asOf = new(instant(view.AsOf()))
		balances, err = journalBalances(ctx, view, everyPosting)
	} else {
		balances, err = p.balances(ctx, ids)
	}
	page := newPager[client.Account](paging)
	for i := 0; i < len(ids) && err == nil; i++ {
		account := showAccount(cat.Advertisers[ids[i]], balances[ids[i]])
		if account.AsOf = asOf; stale { // the journal does not tell these
			account.Available, account.Expiring = "", ""
		}
		err = page.add(account, ids[i])
	}
	return &page.Page, err
}

// EditTerms changes an account's credit line, budgets and activities.
func (p *Platform) EditTerms(ctx context.Context, caller Caller, edit setup.Edit, dryRun bool) (*client.Applied, error) {
	return p.revise(ctx, caller, dryRun, func(cat *catalog.Catalog) (*setup.Plan, error) { return setup.EditTerms(cat, edit) })
}
