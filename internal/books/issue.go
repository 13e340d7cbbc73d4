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

// taxTerms are how a document is taxed.
type taxTerms struct {
	rate     money.Percent
	included bool
}

// termsFor returns the terms of an account's spend in a month. Its first invoice fixes them, so a credit note gives back the tax that was charged.
func (i *issue) termsFor(account, month string) (terms taxTerms) {
	if first := i.earlier[[2]string{account, month}]; first != nil {
		_ = terms.rate.UnmarshalText([]byte(first.TaxRate)) // it was written from a rate
		terms.included = first.TaxIncluded
		return terms
	}
	settings := i.cat.Settings.Finance
	return taxTerms{*cmp.Or(i.cat.Advertisers[account].TaxRate, &settings.TaxRate), settings.TaxIncluded}
}

// addAll issues an account's invoice, and a credit note for each earlier month that has got back more than it was charged in this one.
// Late charges for a month that was taxed otherwise get an invoice of their own.
func (i *issue) addAll(bill *bill) {
	var invoices, creditNotes [][]spend
	for _, s := range bill.months {
		terms := i.termsFor(bill.account, s.month)
		taxedAlike := func(lines []spend) bool { return i.termsFor(bill.account, lines[0].month) == terms }
		switch n := slices.IndexFunc(invoices, taxedAlike); {
		case s.paid < 0:
			creditNotes = append(creditNotes, []spend{s})
		case s.paid == 0 && s.bonus == 0:
		case n < 0:
			invoices = append(invoices, []spend{s})
		default:
			invoices[n] = append(invoices[n], s)
		}
	}
	paid := bill.before
	for _, lines := range append(invoices, creditNotes...) {
		paid = i.add(bill.account, paid, lines)
	}
}

// add issues one document, given all that the account has paid before it, and returns what it has then paid.
// It is that running total which is rounded, so the documents never stray from the journal by more than half a unit.
func (i *issue) add(account string, before money.Micros, lines []spend) money.Micros {
	advertiser, terms, currency := i.cat.Advertisers[account], i.termsFor(account, lines[0].month), i.currency()
	invoice := client.Invoice{
		Kind: client.KindInvoice, Account: account, Month: i.closed.Month, Issued: i.date.String(), Currency: string(currency),
		Buyer: client.Party(advertiser.Billing), TaxIncluded: terms.included,
	}
	invoice.Buyer.Name = cmp.Or(invoice.Buyer.Name, advertiser.Name, account)
	var exact money.Micros
	for _, s := range lines {
		invoice.Lines = append(invoice.Lines, client.InvoiceLine{For: s.month, Spend: (s.paid + s.bonus).String(), Bonus: s.bonus.String(), Amount: s.paid.String()})
		exact += s.paid
	}
	amount := currency.Round(before+exact) - currency.Round(before)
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
		if corrected := i.earlier[[2]string{account, lines[0].month}]; corrected != nil {
			invoice.Corrects = corrected.Number
		}
	}
	net, tax := taxed(currency, amount, terms.rate, terms.included)
	add(&i.net, net)
	add(&i.tax, tax)
	invoice.Journal, invoice.Rounding, invoice.TaxRate = exact.String(), (amount - exact).String(), terms.rate.String()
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
