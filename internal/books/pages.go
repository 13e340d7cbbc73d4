package books

import (
	"slices"
	"strings"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/table"
)

// Document is a statement or an invoice, as a page and as the one table that a spreadsheet gets.
type Document struct {
	Name  string // for its file
	Page  table.Page
	Sheet table.Section
}

func withAmount(texts ...string) []table.Column {
	return append(table.Texts(texts...), table.Of(table.Money, "amount")...)
}

// StatementDocument lays a statement out.
func StatementDocument(s *client.Statement) Document {
	end, state := "closing_balance", "Closed: its figures will not change"
	if !s.Closed {
		end, state = "balance_so_far", "Open: its figures may still change"
	}
	lines := table.Section{Heading: "Movements", Columns: withAmount("kind", "date", "for", "campaign", "fund", "ref")}
	sheet := table.Section{Columns: append(table.Texts("account", "period"), lines.Columns...)}
	funds := table.Section{Heading: "Funds", Columns: append(table.Texts("fund"), table.Of(table.Money, "opening", "closing")...), Totals: true}
	summary := table.Section{Heading: "Summary", Columns: withAmount("kind"), Rows: [][]string{{"Opening balance", s.Opening}}, Totals: true}
	for _, l := range s.Lines {
		lines.Rows = append(lines.Rows, []string{l.Kind, l.Date, l.For, l.Campaign, l.Fund, l.Ref, l.Amount})
	}
	var opening, closing [][]string
	for _, f := range s.Funds {
		funds.Rows = append(funds.Rows, []string{f.Fund, f.Opening, f.Closing})
		opening, closing = append(opening, []string{"opening_balance", "", "", "", f.Fund, "", f.Opening}), append(closing, []string{end, "", "", "", f.Fund, "", f.Closing})
	}
	for _, total := range s.Totals {
		summary.Rows = append(summary.Rows, []string{total.Name, total.Amount})
	}
	for _, row := range slices.Concat(opening, lines.Rows, closing) {
		sheet.Rows = append(sheet.Rows, append([]string{s.Account, s.Period}, row...))
	}
	summary.Rows, funds.Rows = append(summary.Rows, []string{"Closing balance", s.Closing}), append(funds.Rows, []string{"Total", s.Opening, s.Closing})
	page := table.Page{
		Title: "Statement for " + s.Period, Sections: []table.Section{summary, funds, lines},
		Facts: []table.Fact{{Label: "Account", Text: joinLines(s.Name, s.Account)}, {Label: "Currency", Text: s.Currency}, {Label: "Status", Text: state}},
	}
	if slices.ContainsFunc(s.Lines, func(l client.StatementLine) bool { return l.For != "" }) {
		page.Notes = []string{"A line with a day under “for” belongs to that day, and came too late for its statement."}
	}
	return Document{"statement-" + s.Period, page, sheet}
}

// InvoiceDocument lays an invoice or a credit note out.
func InvoiceDocument(i *client.Invoice) Document {
	title, tax := "Invoice ", "Tax at "+i.TaxRate
	if i.Kind == client.KindCreditNote {
		title = "Credit note "
	}
	lines := table.Section{Columns: withAmount("description"), Totals: true}
	row := func(description, amount string) { lines.Rows = append(lines.Rows, []string{description, amount}) }
	for _, line := range i.Lines {
		if row("Advertising in "+line.For, line.Spend); line.Bonus != "0.00" {
			row("Paid by bonus", strings.TrimPrefix("-"+line.Bonus, "--"))
		}
	}
	if i.Rounding != "0.00" {
		row("Rounding", i.Rounding)
	}
	if i.TaxIncluded {
		row("Of which net", i.Net)
		row("Of which "+strings.ToLower(tax), i.Tax)
	} else {
		row("Net", i.Net)
		row(tax, i.Tax)
	}
	row("Total in "+i.Currency, i.Total)
	page := table.Page{
		Title: title + i.Number, Sections: []table.Section{lines}, Notes: []string{i.Buyer.Note, i.Seller.Note},
		Facts: []table.Fact{
			{Label: "From", Text: spellParty(i.Seller)}, {Label: "To", Text: spellParty(i.Buyer)}, {Label: "Date", Text: i.Issued},
			{Label: "Account", Text: i.Account}, {Label: "Month", Text: i.Month}, {Label: "Corrects", Text: i.Corrects},
		},
	}
	sheet := table.Section{Columns: lines.Columns, Rows: [][]string{{page.Title, ""}}}
	for _, fact := range page.Facts {
		if fact.Text != "" {
			sheet.Rows = append(sheet.Rows, []string{fact.Label + ": " + strings.ReplaceAll(fact.Text, "\n", "; "), ""})
		}
	}
	sheet.Rows = append(sheet.Rows, lines.Rows...)
	for _, note := range page.Notes {
		if note != "" {
			sheet.Rows = append(sheet.Rows, []string{note, ""})
		}
	}
	return Document{i.Number, page, sheet}
}

func spellParty(p client.Party) string {
	if p.TaxID != "" {
		p.TaxID = "Tax ID: " + p.TaxID
	}
	return joinLines(p.Name, p.Address, p.TaxID)
}

func joinLines(lines ...string) string {
	return strings.Join(slices.DeleteFunc(lines, func(line string) bool { return line == "" }), "\n")
}
