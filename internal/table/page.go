package table

import (
	_ "embed"
	"html/template"
	"io"
	"sync"
)

// HTMLType is the media type of a Page.
const HTMLType = "text/html; charset=utf-8"

// Page is a document that prints well. It has no script, and needs no other file.
type Page struct {
	Title    string
	Facts    []Fact
	Sections []Section
	Notes    []string
}

// Fact is a labelled text at the top of a page. It may have several lines, and is left out if it is empty.
type Fact struct{ Label, Text string }

// Section is a table.
type Section struct {
	Heading string
	Columns []Column
	Rows    [][]string
	Totals  bool // its last row is one
}

// Each passes on its rows, as WriteFile asks.
func (s Section) Each(write func([]string) error) error {
	for _, row := range s.Rows {
		if err := write(row); err != nil {
			return err
		}
	}
	return nil
}

//go:embed page.html
var pageSource string

var pageTemplate = sync.OnceValue(func() *template.Template { return template.Must(template.New("page").Parse(pageSource)) })

// WriteHTML writes the page.
func (p Page) WriteHTML(out io.Writer) error { return pageTemplate().Execute(out, p) }
