package cli

import (
	"context"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/table"
)

type financeCommands struct {
	Statement     statementCommand     `cmd:"" help:"Print an account's statement, and open its lines."`
	RefundCharges refundChargesCommand `cmd:"" existing:"" help:"Preview or make a refund of many charges."`
	Close         closeCommand         `cmd:"" help:"Close days and months."`
	Closed        closedCommand        `cmd:"" help:"List the days and months that are closed."`
	Invoice       invoiceCommand       `cmd:"" help:"List and print invoices and credit notes."`
	Finance       financeCommand       `cmd:"" help:"Show revenue and balances, and export the books."`
	Settle        settleCommand        `cmd:"" existing:"" help:"Work out what channels are owed, and approve it."`
	Settlements   settlementsCommand   `cmd:"" existing:"" help:"List the settlements that were approved."`
}

type closeCommand struct {
	Days  closeDaysCommand  `cmd:"" existing:"" help:"Close the days that have ended, as a server does by itself."`
	Month closeMonthCommand `cmd:"" existing:"" help:"Issue a month's invoices and credit notes."`
}

type closedCommand struct {
	Days   closedDaysCommand   `cmd:"" existing:"" help:"List the closed days, and what their checks found."`
	Months closedMonthsCommand `cmd:"" existing:"" help:"List the closed months."`
}

func printDays(o *output, days iter.Seq2[client.ClosedDay, error]) error {
	columns := slices.Concat(table.Texts("day", "closed", "author"), table.Of(table.Count, "accounts"), table.Of(table.Money, "debits"), table.Texts("checksum", "differences"))
	return printAll(o, columns, days, func(d client.ClosedDay) []string {
		return []string{d.Day, spellTime(d.Closed), d.Author, strconv.Itoa(d.Accounts), d.Debits, d.Checksum, strings.Join(d.Differences, "; ")}
	})
}

type closeDaysCommand struct{ output }

func (c *closeDaysCommand) Run(ctx context.Context, server *client.Client) error {
	closing, err := server.CloseDays(ctx)
	if err != nil {
		return err
	} else if err := printDays(&c.output, each(closing.Days)); err != nil {
		return errUnwritten(err)
	}
	if closing.Open == "" {
		warn("No money has moved yet, so there is no day to close.")
	} else {
		warn("%s is open, and can be closed at %s.", closing.Open, spellTime(closing.OpenDue))
	}
	if slices.ContainsFunc(closing.Days, func(d client.ClosedDay) bool { return len(d.Differences) > 0 }) {
		warn("permille: the books do not agree")
		return exit(exitFailed)
	}
	return nil
}

type closedDaysCommand struct{ output }

func (c *closedDaysCommand) Run(ctx context.Context, server *client.Client) error {
	return printDays(&c.output, server.ClosedDays(ctx))
}

var invoiceAmounts = table.Of(table.Money, "journal", "rounding", "net", "tax", "total")

func printMonths(o *output, months iter.Seq2[client.ClosedMonth, error]) error {
	columns := slices.Concat(table.Texts("month", "closed", "author"), table.Of(table.Count, "invoices", "credit_notes"), invoiceAmounts)
	return printAll(o, columns, months, func(m client.ClosedMonth) []string {
		return []string{m.Month, spellTime(m.Closed), m.Author, strconv.Itoa(m.Invoices), strconv.Itoa(m.CreditNotes), m.Journal, m.Rounding, m.Net, m.Tax, m.Total}
	})
}

type closeMonthCommand struct {
	Month             string `arg:"" help:"Such as 2026-03."`
	AcceptDifferences bool   `help:"Close it though the checks of some of its days found differences."`
	output
}

func (c *closeMonthCommand) Run(ctx context.Context, server *client.Client) error {
	month, err := server.CloseMonth(ctx, client.MonthRequest{Month: c.Month, AcceptDifferences: c.AcceptDifferences})
	if err != nil {
		return err
	} else if month.Repeated {
		warn("%s was closed before, so nothing was issued.", month.Month)
	}
	if err := printMonths(&c.output, each([]client.ClosedMonth{*month})); err != nil {
		return errUnwritten(err)
	}
	return nil
}

type closedMonthsCommand struct{ output }

func (c *closedMonthsCommand) Run(ctx context.Context, server *client.Client) error {
	return printMonths(&c.output, server.ClosedMonths(ctx))
}

type invoiceCommand struct {
	List listInvoicesCommand `cmd:"" existing:"" help:"List invoices and credit notes."`
	Show showInvoiceCommand  `cmd:"" existing:"" help:"Print one."`
}

type listInvoicesCommand struct {
	Account string `filled:"" placeholder:"ID" help:"Only those of this account and its sub-accounts."`
	Month   string `filled:"" placeholder:"MONTH" help:"Such as 2026-03."`
	output
}

func (l *listInvoicesCommand) Run(ctx context.Context, server *client.Client) error {
	columns := slices.Concat(table.Texts("number", "corrects", "month", "issued", "account", "name", "tax_id", "tax_rate"), invoiceAmounts)
	return printAll(&l.output, columns, server.Invoices(ctx, l.Account, l.Month), func(i client.Invoice) []string {
		return []string{i.Number, i.Corrects, i.Month, i.Issued, i.Account, i.Buyer.Name, i.Buyer.TaxID, i.TaxRate, i.Journal, i.Rounding, i.Net, i.Tax, i.Total}
	})
}

type showInvoiceCommand struct {
	Number string `arg:"" help:"Such as INV-000001."`
	documentOutput
}

func (s *showInvoiceCommand) Run(ctx context.Context, server *client.Client) error {
	out := s.plain()
	return out.print(server.ExportInvoice(ctx, s.Number, out.format()))
}

type financeCommand struct {
	Summary  summaryCommand `cmd:"" existing:"" default:"withargs" help:"Show a period's revenue, and what is held and owed at its end."`
	Balances booksCommand   `cmd:"" existing:"" help:"List each account's opening and closing balances."`
	Sellers  booksCommand   `cmd:"" existing:"" help:"List each seller's spend, to take from its payout."`
	Journal  booksCommand   `cmd:"" existing:"" help:"Export closed days' entries for an accounting system."`
}

type summaryCommand struct {
	periodArgument
	output
}

func (s *summaryCommand) Run(ctx context.Context, server *client.Client) error {
	summary, err := server.Finance(ctx, s.Period)
	if err != nil {
		return err
	} else if !summary.Closed {
		defer warn("%s has open days, so these figures may still change.", summary.Period)
	}
	return printAll(&s.output, append(table.Texts("figure"), table.Of(table.Money, "amount")...), each(summary.Figures), func(f client.NamedAmount) []string {
		return []string{f.Name, f.Amount}
	})
}

// booksCommand prints the table that it is named for.
type booksCommand struct {
	periodArgument
	output
}

func (b *booksCommand) Run(ctx context.Context, parsed *kong.Context, server *client.Client) error {
	return b.print(server.ExportBooks(ctx, b.Period, parsed.Selected().Name, b.format()))
}
