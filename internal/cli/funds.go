package cli

import (
	"context"
	"slices"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/table"
)

type fundCommands struct {
	Adjust     adjustCommand        `cmd:"" existing:"" help:"Correct an account by hand."`
	Chargeback chargebackCommand    `cmd:"" existing:"" help:"Reverse a top-up. What was spent of it becomes a debt."`
	Close      closeAccountCommand  `cmd:"" existing:"" help:"Pay out an account's cash, cancel its bonus and stop its ads."`
	Reopen     reopenAccountCommand `cmd:"" existing:"" help:"Let a closed account be topped up and spend again."`
	Terms      termsCommand         `cmd:"" existing:"" help:"Print an account's credit line, budgets and activities as JSON."`
	Update     updateTermsCommand   `cmd:"" existing:"" help:"Set an account's credit_limit, low_balance, budgets or activities."`
	Budgets    budgetsCommand       `cmd:"" existing:"" help:"List an account's budgets at every level, with what is left of each."`
}

type adjustCommand struct {
	ID string `arg:"" help:"The advertiser."`
	movement
	Deduct bool `help:"Take the amount away."`
	fund
	Reason string `required:"" filled:"" placeholder:"TEXT" help:"Why. The advertiser can read it."`
	Author string `required:"" filled:"" placeholder:"NAME" help:"Who decided it."`
}

func (a *adjustCommand) Run(ctx context.Context, server *client.Client) error {
	if a.Deduct {
		a.Amount = "-" + a.Amount
	}
	return a.print(server.Adjust(ctx, a.ID, client.Adjustment{TopUp: a.topUp(a.Amount), Reason: a.Reason, Author: a.Author}, string(a.Ref)))
}

type chargebackCommand struct {
	ID     string `arg:"" help:"The advertiser."`
	TopUp  string `arg:"" name:"topup-ref" help:"The --ref of the top-up."`
	Amount string `filled:"" help:"Only this much of it."`
	Reason string `placeholder:"TEXT" help:"Why. The advertiser can read it."`
	once
}

func (c *chargebackCommand) Run(ctx context.Context, server *client.Client) error {
	done, err := server.ChargeBack(ctx, c.ID, client.Chargeback{TopUp: c.TopUp, Amount: client.Amount(c.Amount), Reason: c.Reason}, string(c.Ref))
	if err == nil && done.Repeated && c.Ref == "" {
		warn("All of that top-up was reversed before, so nothing moved.")
		done.Repeated = false
	}
	if err == nil && done.Account.Debt != "0.00" {
		defer warn("%s owes %s, and its ads are stopped until it has paid.", c.ID, done.Account.Debt)
	}
	return c.print(done, err)
}

type closeAccountCommand struct {
	ID string `arg:"" help:"The advertiser."`
	once
}

func (c *closeAccountCommand) Run(ctx context.Context, server *client.Client) error {
	return c.print(server.CloseAccount(ctx, c.ID, string(c.Ref)))
}

type reopenAccountCommand closeAccountCommand

func (r *reopenAccountCommand) Run(ctx context.Context, server *client.Client) error {
	return r.print(server.ReopenAccount(ctx, r.ID, string(r.Ref)))
}

type termsCommand struct {
	ID string `arg:"" help:"The advertiser."`
}

func (t *termsCommand) Run(ctx context.Context, server *client.Client) error {
	return printJSON(server.Terms(ctx, t.ID))
}

type updateTermsCommand struct{ amendment }

func (u *updateTermsCommand) Run(ctx context.Context, server *client.Client) error {
	return u.update(ctx, server.UpdateTerms)
}

type budgetsCommand struct {
	ID string `arg:"" help:"The advertiser."`
	output
}

func (b *budgetsCommand) Run(ctx context.Context, server *client.Client) error {
	columns := slices.Concat(table.Texts("level", "activity", "campaign", "group", "period"), table.Of(table.Money, "limit", "spent", "left", "earmarked"))
	return printAll(&b.output, columns, server.Budgets(ctx, b.ID), func(b client.Budget) []string {
		return []string{b.Level, b.Activity, b.Campaign, b.Group, b.Period, b.Limit, b.Spent, b.Left, b.Earmarked}
	})
}
