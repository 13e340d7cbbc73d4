package cli

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"
	"unicode"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/table"
)

type accountCommand struct {
	List     listCommand     `cmd:"" help:"List accounts and their balances."`
	TopUp    topUpCommand    `cmd:"" existing:"" name:"topup" help:"Pay money in."`
	Withdraw withdrawCommand `cmd:"" existing:"" help:"Pay cash out."`
	Transfer transferCommand `cmd:"" existing:"" help:"Move cash within a tree of accounts."`
	Journal  journalCommand  `cmd:"" existing:"" help:"List the journal's postings."`
	fundCommands
}

type listCommand struct {
	Stale bool `help:"Do not wait for what is still being processed."`
	output
}

func (l *listCommand) Run(ctx context.Context, server *client.Client) error {
	var asOf *time.Time
	columns := slices.Concat(table.Texts("id"), table.Of(table.Money, "cash", "bonus", "balance", "earmarked"), table.Texts("parent", "name"),
		table.Of(table.Money, "held", "credit_used", "debt", "available", "expiring"), table.Texts("closed"))
	err := printAll(&l.output, columns, server.Accounts(ctx, l.Stale), func(a client.Account) []string {
		asOf = a.AsOf
		return []string{a.ID, a.Cash, a.Bonus, a.Balance, a.Earmarked, a.Parent, a.Name, a.Held, a.CreditUsed, a.Debt, a.Available, a.Expiring, strconv.FormatBool(a.Closed)}
	})
	if asOf != nil {
		warnStale(*asOf)
	}
	return err
}

// movement holds what the commands that move money share.
type movement struct {
	Amount string `arg:"" help:"Such as 75 or 12.50."`
	once
}

type once struct {
	Ref ref `placeholder:"KEY" help:"With the same key, a repeat moves nothing and gets the first answer."`
	output
}

// ref travels in a header, which would drop it if empty, and drop the spaces around it.
type ref string

func (r *ref) UnmarshalText(text []byte) error {
	if *r = ref(text); len(text) == 0 || len(bytes.TrimSpace(text)) != len(text) || bytes.ContainsFunc(text, unicode.IsControl) {
		return fmt.Errorf("%q must not be empty, start or end with a space, or hold a control character", text)
	}
	return nil
}

func (m *once) print(done *client.Movement, err error) error {
	if err != nil {
		return err
	} else if done.Repeated {
		warn("The ref %q was used before, so nothing moved. This was its answer:", m.Ref)
	}
	columns := slices.Concat(table.Texts("entry", "id"), table.Of(table.Money, "amount", "cash", "bonus", "balance"))
	err = printAll(&m.output, columns, each([]*client.Movement{done}), func(d *client.Movement) []string {
		return []string{d.Entry, d.Account.ID, d.Amount, d.Account.Cash, d.Account.Bonus, d.Account.Balance}
	})
	if err != nil {
		return errUnwritten(err)
	}
	return nil
}

type topUpCommand struct {
	ID string `arg:"" help:"The advertiser."`
	movement
	fund
}

// fund says which of an account's money is meant.
type fund struct {
	Fund     string `enum:"cash,bonus" default:"cash" help:"cash or bonus."`
	For      string `filled:"" placeholder:"CAMPAIGN" help:"The money is earmarked for a campaign."`
	Activity string `filled:"" placeholder:"ID" help:"The money is earmarked for one of the account's activities."`
	Expires  string `filled:"" placeholder:"DAY" help:"The last day on which the bonus can be spent."`
}

func (f fund) topUp(amount string) client.TopUp {
	return client.TopUp{Amount: client.Amount(amount), Fund: f.Fund, Campaign: f.For, Activity: f.Activity, Expires: f.Expires}
}

func (t *topUpCommand) Run(ctx context.Context, server *client.Client) error {
	return t.print(server.TopUp(ctx, t.ID, t.topUp(t.Amount), string(t.Ref)))
}

type withdrawCommand struct {
	ID string `arg:"" help:"The advertiser."`
	movement
}

func (w *withdrawCommand) Run(ctx context.Context, server *client.Client) error {
	return w.print(server.Withdraw(ctx, w.ID, client.Withdrawal{Amount: client.Amount(w.Amount)}, string(w.Ref)))
}

type transferCommand struct {
	From string `arg:"" help:"The advertiser that pays."`
	To   string `arg:"" help:"The advertiser that receives."`
	movement
}

func (t *transferCommand) Run(ctx context.Context, server *client.Client) error {
	return t.print(server.Transfer(ctx, t.From, client.Transfer{Amount: client.Amount(t.Amount), To: t.To}, string(t.Ref)))
}

type journalCommand struct {
	ID string `arg:"" optional:"" help:"Only this advertiser's."`
	output
}

func (j *journalCommand) Run(ctx context.Context, server *client.Client) error {
	columns := slices.Concat(table.Texts("entry", "time", "day", "kind", "advertiser", "account"), table.Of(table.Money, "amount"),
		table.Texts("campaign", "ref", "author", "activity", "reason"))
	return printAll(&j.output, columns, server.Journal(ctx, j.ID), func(p client.Posting) []string {
		return []string{p.Entry, p.Time.Format(time.RFC3339), p.Day, p.Kind, p.Advertiser, p.Account, p.Amount, p.Campaign, p.Ref, p.Author, p.Activity, p.Reason}
	})
}

type refundCommand struct {
	Click    string `arg:"" name:"event-id" help:"The click's id."`
	Campaign string `filled:"" placeholder:"ID" help:"The click's campaign, if several clicks share the id."`
	Visitor  string `filled:"" placeholder:"ID" help:"The click's visitor, likewise."`
}

func (r *refundCommand) Run(ctx context.Context, server *client.Client) error {
	refund, err := server.Refund(ctx, client.RefundRequest(*r))
	switch {
	case err != nil:
		return err
	case refund.Repeated:
		say("The click %s was refunded before (%s); nothing moved.", refund.Click, refund.Amount)
	case refund.Amount == "0.00":
		say("The click %s had cost nothing, so no money moved.", refund.Click)
	default:
		say("Refunded %s to %s for the click %s on %s.", refund.Amount, refund.Advertiser, refund.Click, refund.Campaign)
	}
	return nil
}

type verifyCommand struct{}

func (verifyCommand) Run(ctx context.Context, server *client.Client) error {
	result, err := server.Verify(ctx)
	if err != nil {
		return err
	} else if result.OK {
		say("The balances, the journal and the facts agree (accounts: %d, campaigns: %d).", result.Accounts, result.Campaigns)
		return nil
	}
	for _, difference := range result.Differences {
		say("%s", difference)
	}
	warn("permille: the books do not agree")
	return exit(exitFailed)
}
