package cli

import (
	"context"
	"iter"
	"slices"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/table"
)

type settleCommand struct {
	periodArgument
	Channel []string `sep:"none" placeholder:"ID" help:"Only this channel. Repeat it for more."`
	Approve bool     `help:"Freeze the figures. Without it, nothing changes."`
	Expect  string   `filled:"" placeholder:"AMOUNT" help:"Approve nothing unless the total is still this."`
	output
}

func (s *settleCommand) Run(ctx context.Context, server *client.Client) error {
	settled, err := server.Settle(ctx, client.SettleRequest{Period: s.Period, Channels: s.Channel, Approve: s.Approve, Expect: client.Amount(s.Expect)})
	if err != nil {
		return err
	}
	defer warn("In all, %s is owed.", settled.Owed)
	if err = printSettlements(&s.output, each(settled.Items)); err != nil && s.Approve {
		return errUnwritten(err)
	}
	return err
}

type settlementsCommand struct {
	Channel string `filled:"" placeholder:"ID" help:"Only this channel's."`
	output
}

func (s *settlementsCommand) Run(ctx context.Context, server *client.Client) error {
	return printSettlements(&s.output, server.Settlements(ctx, s.Channel))
}

func printSettlements(o *output, settlements iter.Seq2[client.Settlement, error]) error {
	columns := slices.Concat(table.Texts("channel", "period", "status", "pays", "rate"), table.Of(table.Number, "quantity"),
		table.Of(table.Ratio, "retention", "invalid_rate"), table.Of(table.Money, "earned", "owed", "owed_now"), table.Texts("author", "note"))
	return printAll(o, columns, settlements, func(s client.Settlement) []string {
		return []string{s.Channel, s.Period, s.Status, s.Pays, s.Rate, s.Quantity, s.Retention, s.InvalidRate, s.Earned, s.Owed, s.OwedNow, s.Author, s.Note}
	})
}
