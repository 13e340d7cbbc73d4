package books

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/big"
	"slices"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/money"
)

// issue is a month's invoices and credit notes in the making.
type issue struct {
	*Books
	date    calendar.Day
	closed  *catalog.ClosedMonth
	earlier map[[2]string]*client.Invoice // by account and month
	steps   []catalog.Step

	journal, rounding, net, tax big.Int
}

func add(sum *big.Int, amount money.Micros) { sum.Add(sum, big.NewInt(int64(amount))) }

// addAll issues an account's invoice, and a credit note for each earlier month that has got back more than it was charged in this one.
func (i *issue) addAll(bill *bill) {
	paid := bill.before
	paid = i.add(bill.account, paid, slices.DeleteFunc(slices.Clone(bill.months), func(s spend) bool { return s.isCredit() || s.paid == 0 && s.bonus == 0 }))
	for _, s := range bill.months {
		if s.isCredit() {
			paid = i.add(bill.account, paid, []spend{s})
		}
	}
}

// add issues one document, given all that the account has paid before it, and returns what it has then paid.
// It is that running total which is rounded, so the documents never stray from the journal by more than half a unit.
func (i *issue) add(account string, before money.Micros, lines []spend) money.Micros {
	advertiser, settings, currency := i.cat.Advertisers[account], i.cat.Settings.Finance, i.currency()
	invoice := client.Invoice{
		Kind: client.KindInvoice, Account: account, Month: i.closed.Month, Issued: i.date.String(), Currency: string(currency),
		Buyer: client.Party(advertiser.Billing), TaxIncluded: settings.TaxIncluded,
	}
	invoice.Buyer.Name = cmp.Or(invoice.Buyer.Name, advertiser.Name, account)
	var exact money.Micros
	for _, s := range lines {
		invoice.Lines = append(invoice.Lines, client.InvoiceLine{For: s.month, Spend: (s.paid + s.bonus).String(), Bonus: s.bonus.String(), Amount: s.paid.String()})
		exact += s.paid
	}
	amount, rate := currency.Round(before+exact)-currency.Round(before), *cmp.Or(advertiser.TaxRate, &settings.TaxRate)
	add(&i.journal, exact)
	add(&i.rounding, amount-exact)
	switch {
	case amount == 0:
		return before + exact
	case amount > 0:
		i.closed.LastInvoice++
		invoice.Number = fmt.Sprintf("INV-%06d", i.closed.LastInvoice)
	default:
		i.closed.LastCreditNote++
		invoice.Kind, invoice.Number = client.KindCreditNote, fmt.Sprintf("CN-%06d", i.closed.LastCreditNote)
		if corrected := i.earlier[[2]string{account, lines[0].month}]; corrected != nil { // it gives back the tax that was charged
			invoice.Corrects, invoice.TaxIncluded = corrected.Number, corrected.TaxIncluded
			_ = rate.UnmarshalText([]byte(corrected.TaxRate)) // it was written from a rate
		}
	}
	net, tax := taxed(currency, amount, rate, invoice.TaxIncluded)
	add(&i.net, net)
	add(&i.tax, tax)
	invoice.Journal, invoice.Rounding, invoice.TaxRate = exact.String(), (amount - exact).String(), rate.String()
	invoice.Net, invoice.Tax, invoice.Total = currency.Format(net), currency.Format(tax), currency.Format(net+tax)
	stored, _ := json.Marshal(invoice) // it holds only texts
	i.steps = append(i.steps, catalog.Step{Action: i.closed.Month, Kind: InvoiceKind, ID: invoice.Number, Advertiser: account, Details: []string{string(stored)}})
	return before + exact
}

func taxed(currency money.Currency, amount money.Micros, rate money.Percent, included bool) (net, tax money.Micros) {
	if amount < 0 {
		net, tax = taxed(currency, -amount, rate, included)
		return -net, -tax
	} else if !included {
		return amount, currency.Round(rate.Of(amount))
	}
	tax = currency.Round(amount.Share(money.Micros(rate), money.Micros(money.Whole+rate)))
	return amount - tax, tax
}
