package books

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/money"
)

// InvoiceKind marks the rows of the table of changes that hold invoices and credit notes, as JSON. Their action is their month.
// So they are stored in one step with the month's closing, and take no room in the catalog.
const InvoiceKind = "invoice"

// bill is what an account's funds have paid for advertising.
type bill struct {
	account string
	before  money.Micros // in earlier months, without bonus
	months  []spend      // in this one, by the month that it belongs to
}

type spend struct {
	month       string
	paid, bonus money.Micros
}

// CloseMonth returns the change that issues a month's invoices and credit notes.
func (b *Books) CloseMonth(ctx context.Context, month calendar.Days, acceptDifferences bool, author string, now int64) (*catalog.Change, error) {
	if err := b.checkMonth(month, acceptDifferences); err != nil {
		return nil, err
	}
	bills, err := b.bills(ctx, month)
	if err != nil {
		return nil, err
	}
	last := cmp.Or(b.cat.ClosedMonths[(month.First-1).WholeMonth().String()], &catalog.ClosedMonth{})
	i := &issue{Books: b, date: b.cat.Settings.Timezone.Day(now), closed: &catalog.ClosedMonth{
		Month: month.String(), Seller: b.cat.Settings.Finance.Company, LastInvoice: last.LastInvoice, LastCreditNote: last.LastCreditNote, At: now, Author: author,
	}}
	if i.earlier, err = b.earlierInvoices(ctx, bills, month); err != nil {
		return nil, err
	}
	for _, bill := range bills {
		i.addAll(bill)
	}
	c, currency := i.closed, b.currency()
	c.Invoices, c.CreditNotes = c.LastInvoice-last.LastInvoice, c.LastCreditNote-last.LastCreditNote
	c.Journal, c.Rounding = money.FormatSum(&i.journal), money.FormatSum(&i.rounding)
	c.Net, c.Tax, c.Total = currency.FormatSum(&i.net), currency.FormatSum(&i.tax), currency.FormatSum(new(big.Int).Add(&i.net, &i.tax))
	summary := fmt.Sprintf("%d invoices and %d credit notes, for %s", c.Invoices, c.CreditNotes, c.Total)
	return &catalog.Change{
		ClosedMonths: []*catalog.ClosedMonth{c}, Steps: append(i.steps, catalog.Step{Action: "close", Kind: "month", ID: c.Month, Details: []string{summary}}),
	}, nil
}

func (b *Books) checkMonth(month calendar.Days, acceptDifferences bool) error {
	refuse := func(format string, args ...any) error { return fault.New(fault.NotAllowed, format, args...) }
	next := b.closed.First.WholeMonth()
	for b.cat.ClosedMonths[next.String()] != nil {
		next = (next.Last + 1).WholeMonth()
	}
	switch due := b.cat.Settings.Timezone.Time(b.bounds(month.Last).Until); {
	case len(b.cat.ClosedDays) == 0:
		return refuse("no day has been closed yet, and a month needs all of its own")
	case !b.isClosed(month.Last):
		return refuse("%s has open days; its last can be closed at %s", month, due.Format("2006-01-02 15:04 MST"))
	case month.First < next.First:
		return refuse("the books begin on %s, so %s has nothing to invoice", b.closed.First, month)
	case month != next:
		return refuse("months are closed in order, and %s is next", next)
	case b.cat.Settings.Finance.Company.Name == "":
		return refuse("an invoice needs its seller: give finance.company a name in the setup file")
	}
	for day := month.First; day <= month.Last && !acceptDifferences; day++ {
		if found := b.bounds(day).Differences; found != nil {
			return refuse("the checks of %s found that %s; look into it, and then accept the differences to close the month", day, found[0])
		}
	}
	return nil
}

func (b *Books) bills(ctx context.Context, month calendar.Days) (bills []*bill, err error) {
	var account, fund string
	var day calendar.Day
	var amount money.Micros
	query := fmt.Sprintf(`SELECT advertiser, if(%s, %d, least(day, %d)) AS own, account, %s FROM journal WHERE %s AND %s AND %s
		GROUP BY advertiser, own, account ORDER BY advertiser, own`, b.through(month.First-1), noDay, month.First, sumOf("0 - amount"), inAFund, isSpend, b.through(month.Last))
	err = b.view.Each(ctx, query, nil, []any{&account, &day, &fund, &amount}, func() error {
		if len(bills) == 0 || bills[len(bills)-1].account != account {
			bills = append(bills, &bill{account: account})
		}
		bill, part := bills[len(bills)-1], spend{paid: amount}
		if isBonus(fund) {
			part = spend{bonus: amount}
		}
		if day == noDay {
			bill.before += part.paid
			return nil
		} else if own := day.WholeMonth().String(); len(bill.months) == 0 || bill.months[len(bill.months)-1].month != own {
			bill.months = append(bill.months, spend{month: own})
		}
		sum := &bill.months[len(bill.months)-1]
		sum.paid, sum.bonus = sum.paid+part.paid, sum.bonus+part.bonus
		return nil
	})
	return bills, err
}

// earlierInvoices finds the first invoice for each account and month, among the accounts that have something for a month before this.
func (b *Books) earlierInvoices(ctx context.Context, bills []*bill, month calendar.Days) (map[[2]string]*client.Invoice, error) {
	var accounts []any
	for _, bill := range bills {
		if len(bill.months) > 0 && bill.months[0].month != month.String() {
			accounts = append(accounts, bill.account)
		}
	}
	found := map[[2]string]*client.Invoice{}
	for some := range slices.Chunk(accounts, 5000) {
		var stored string
		query := fmt.Sprintf("SELECT details FROM changes WHERE kind = '%s' AND advertiser IN (?%s) ORDER BY seq", InvoiceKind, strings.Repeat(", ?", len(some)-1))
		err := b.view.Each(ctx, query, some, []any{&stored}, func() error {
			invoice, err := ReadInvoice(b.cat, stored)
			for _, line := range invoice.Lines {
				if key := [2]string{invoice.Account, line.For}; found[key] == nil && invoice.Kind == client.KindInvoice {
					found[key] = &invoice
				}
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}

// ReadInvoice decodes a stored one. The catalog must be as new as it.
func ReadInvoice(cat *catalog.Catalog, stored string) (invoice client.Invoice, err error) {
	if err := json.Unmarshal([]byte(stored), &invoice); err != nil {
		return invoice, fmt.Errorf("reading a stored invoice: %w", err)
	}
	month := cat.ClosedMonths[invoice.Month]
	if month == nil {
		return invoice, fault.New(fault.Unavailable, "%s is being closed; try again", invoice.Month)
	}
	invoice.Seller = client.Party(month.Seller)
	return invoice, nil
}
