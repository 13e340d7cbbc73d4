package notify

import (
	"fmt"
	"html/template"
	"strings"

	"github.com/permille/permille/internal/table"
)

// Message is what is sent. Each kind of destination shows as much of its table as it has room for.
type Message struct {
	ID      string // letters and digits, the same in every try, so that a receiver can drop a repeat
	Title   string
	Note    string
	Columns []table.Column
	Rows    [][]string

	Fields     map[string]any // more members of a plain webhook's body
	Attachment *Attachment    // of a mail
}

// Attachment is a file in one of table.ContentTypes' formats.
type Attachment struct {
	Name, Format string
	Content      []byte
}

// What a person is shown of a table.
const (
	shownRows      = 50
	shownCellRunes = 60
)

// preview returns the first rows with long cells cut short, and a line about the rest.
func (m *Message) preview(most int) (rows [][]string, rest string) {
	for _, row := range m.Rows[:min(most, len(m.Rows))] {
		cells := make([]string, len(row))
		for i, cell := range row {
			if cells[i] = fmt.Sprintf("%.*s", shownCellRunes, cell); cells[i] != cell {
				cells[i] += "…"
			}
		}
		rows = append(rows, cells)
	}
	if len(rows) < len(m.Rows) {
		rest = fmt.Sprintf("The first %d of %d rows.", len(rows), len(m.Rows))
	} else if len(rows) == 0 && m.Columns != nil {
		rest = "No rows."
	}
	return rows, rest
}

func (m *Message) text(most int) string {
	var text strings.Builder // it never fails, so neither does the table
	fmt.Fprintf(&text, "%s\n%s\n\n", table.Printable(m.Title), table.Printable(m.Note))
	rows, rest := m.preview(most)
	if rows != nil {
		aligned, _ := table.New("table", &text, m.Columns)
		for _, row := range rows {
			_ = aligned.Write(row)
		}
		_ = aligned.Close()
	}
	return strings.TrimSpace(text.String() + rest)
}

// textWithin returns the text with as many whole rows as fit in some bytes once it is escaped.
func (m *Message) textWithin(bytes int, escape *strings.Replacer) string {
	for most := min(shownRows, len(m.Rows)); ; most-- {
		if text := escape.Replace(m.text(most)); len(text) <= bytes || most == 0 {
			return strings.ToValidUTF8(text[:min(len(text), bytes)], "")
		}
	}
}

var page = template.Must(template.New("").Funcs(template.FuncMap{"printable": table.Printable}).Parse(`<!DOCTYPE html>
<html><body style="font-family: sans-serif">
<h2>{{printable .Title}}</h2>
<p>{{printable .Note}}</p>
{{- define "align"}}{{if eq .Kind "text"}}left{{else}}right{{end}}{{end}}
{{if .Rows}}<table cellpadding="6" style="border-collapse: collapse">
<tr style="background: #eee">{{range .Columns}}<th align="{{template "align" .}}">{{.Name}}</th>{{end}}</tr>
{{range .Rows}}<tr style="border-top: 1px solid #ddd">
{{- range $i, $cell := .}}<td align="{{template "align" index $.Columns $i}}">{{printable $cell}}</td>{{end}}</tr>
{{end}}</table>{{end}}
<p>{{.Rest}}</p>
</body></html>
`))

func (m *Message) html() (string, error) {
	rows, rest := m.preview(shownRows)
	var html strings.Builder
	err := page.Execute(&html, map[string]any{"Title": m.Title, "Note": m.Note, "Columns": m.Columns, "Rows": rows, "Rest": rest})
	return html.String(), err
}
