package platform

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/ledger"
	"github.com/permille/permille/internal/money"
)

// These bound texts that the journal keeps for ever.
const maxRefBytes, maxReasonBytes = 255, 1000

func checkRef(ref string) error {
	if len(ref) > maxRefBytes || !utf8.ValidString(ref) {
		return fault.New(fault.InvalidRequest, "a ref must be UTF-8 text of at most %d bytes", maxRefBytes)
	}
	return nil
}

// TopUp pays money in.
func (p *Platform) TopUp(ctx context.Context, caller Caller, account string, topUp client.TopUp, ref string) (*client.Movement, error) {
	return p.payIn(ctx, caller, ledger.Move{Kind: ledger.TopUp, Account: account}, topUp, ref)
}

// Adjust corrects an account by hand.
func (p *Platform) Adjust(ctx context.Context, caller Caller, account string, a client.Adjustment, ref string) (*client.Movement, error) {
	reason, author := strings.TrimSpace(a.Reason), strings.TrimSpace(a.Author)
	if reason == "" || author == "" || len(author) > maxRefBytes {
		return nil, fault.New(fault.InvalidRequest, "an adjustment needs a reason, and an author of at most %d bytes", maxRefBytes)
	}
	caller.Name = fmt.Sprintf("%s (%s)", author, caller.Name)
	return p.payIn(ctx, caller, ledger.Move{Kind: ledger.Adjustment, Account: account, Reason: reason}, a.TopUp, ref)
}

func (p *Platform) payIn(ctx context.Context, caller Caller, move ledger.Move, what client.TopUp, ref string) (*client.Movement, error) {
	move.Bonus, move.Campaign, move.Activity = what.Fund == "bonus", what.Campaign, what.Activity
	if what.Expires != "" {
		last, err := calendar.ParseDay(what.Expires)
		if err != nil {
			return nil, fault.New(fault.InvalidRequest, "expires: %v", err)
		} else if !move.Bonus || strings.HasPrefix(string(what.Amount), "-") {
			return nil, fault.New(fault.InvalidRequest, "only bonus that is paid in can expire")
		}
		cat := p.runtime.Catalog()
		end, err := parseEnd(last.String(), cat.Zone(cat.Advertisers[move.Account]), 1)
		if move.Expires = max(end, 1); err != nil {
			return nil, err
		}
	}
	return p.Move(ctx, caller, move, what.Amount, ref)
}

// Move carries out a change to an account's funds. With a ref it happens once.
func (p *Platform) Move(ctx context.Context, caller Caller, move ledger.Move, amount client.Amount, ref string) (*client.Movement, error) {
	cat := p.runtime.Catalog()
	if err := readAmount(&move, string(amount)); err != nil {
		return nil, err
	} else if err := checkMove(cat, move); err != nil {
		return nil, err
	} else if err := checkRef(ref); err != nil {
		return nil, err
	}
	answer, err := p.execute(ctx, &ledger.Command{Move: &move, Ref: ref, Author: caller.Name})
	return &client.Movement{
		Entry: strconv.FormatInt(answer.Entry, 10), Amount: answer.Amount.String(),
		Account: showAccount(cat.Advertisers[move.Account], answer.Balance), Repeated: answer.Repeated,
	}, err
}

func readAmount(move *ledger.Move, amount string) error {
	if amount == "" && (move.Kind == ledger.Close || move.Kind == ledger.Reopen || move.Kind == ledger.Chargeback) {
		return nil
	}
	digits, sign := amount, int64(1)
	if move.Kind == ledger.Adjustment && strings.HasPrefix(amount, "-") {
		digits, sign = amount[1:], -1
	}
	micros, err := money.Parse(digits)
	if err != nil {
		return fault.New(fault.InvalidRequest, "the amount %s %v; write it as 1234.50", fault.Quote(amount), err)
	} else if micros == 0 {
		return fault.New(fault.InvalidRequest, "the amount must be more than 0")
	}
	move.Amount = sign * int64(micros)
	return nil
}

func checkMove(cat *catalog.Catalog, move ledger.Move) error {
	advertiser, err := find("advertiser", move.Account, cat.Advertisers)
	switch {
	case move.To == move.Account:
		return fault.New(fault.InvalidRequest, "a transfer needs two different accounts")
	case len(move.Reason) > maxReasonBytes:
		return fault.New(fault.InvalidRequest, "a reason can have at most %d bytes", maxReasonBytes)
	case move.Campaign != "" && move.Activity != "":
		return fault.New(fault.InvalidRequest, "money is earmarked for a campaign or for an activity, not both")
	case err != nil:
	case move.Kind == ledger.Transfer:
		_, err = find("advertiser", move.To, cat.Advertisers)
	case move.Campaign != "":
		_, err = find("campaign", move.Campaign, cat.Campaigns)
	case move.Activity != "" && advertiser.Activity(move.Activity) == nil:
		return fault.New(fault.NotFound, "%s has no activity %s", move.Account, fault.Quote(move.Activity))
	}
	return err
}

// ExpireBonus cancels the bonus whose time has come in accounts that nothing else has touched since.
func (p *Platform) ExpireBonus(ctx context.Context) error {
	now, last := p.now().UnixMilli(), p.expired.Load()
	// Every zone's days end on a quarter of an hour. The round after one makes up for clocks that differ.
	if quarter := 15 * calendar.MinuteMillis; !p.runtime.Leads() || (last-calendar.MinuteMillis)/quarter == now/quarter {
		return nil
	}
	view, err := p.view(ctx)
	if err != nil {
		return err
	}
	defer view.Close()
	var id string
	var ids []string
	err = view.Each(ctx, `SELECT DISTINCT advertiser FROM journal WHERE expires > ? AND expires <= ? ORDER BY advertiser`,
		[]any{max(last-calendar.HourMillis, 0), now}, []any{&id}, func() error { ids = append(ids, id); return nil })
	if err == nil && ids != nil {
		_, err = p.balances(ctx, ids)
	}
	if err == nil {
		p.expired.Store(now)
	}
	return err
}
