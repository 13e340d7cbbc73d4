// Package table writes rows as an aligned table, CSV, JSON or an Excel workbook.
// In each of them, users' text stays text: never a formula, a number or a terminal's command.
package table

import (
	"fmt"
	"io"
	"strings"
)

// Kind is what a column holds. Every cell is given as a string; an empty one in a number's column is no value.
type Kind string

// The kinds of column.
const (
	Text   Kind = "text"
	Count  Kind = "count"
	Money  Kind = "money"
	Ratio  Kind = "ratio" // a share, which Excel shows as a percentage
	Number Kind = "number"
)

// Column is a heading and a kind.
type Column struct {
	Name string
	Kind Kind
}

// Texts returns text columns with the given names.
func Texts(names ...string) []Column { return Of(Text, names...) }

// Of returns columns of one kind with the given names.
func Of(kind Kind, names ...string) (columns []Column) {
	for _, name := range names {
		columns = append(columns, Column{name, kind})
	}
	return columns
}

// Writer writes rows. Nothing is sure to be written before Close.
type Writer interface {
	Write(cells []string) error
	Close() error
}

// ContentTypes maps each format to its media type.
var ContentTypes = map[string]string{
	"table": "text/plain; charset=utf-8",
	"csv":   "text/csv; charset=utf-8",
	"json":  "application/json",
	"xlsx":  "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}

// New returns a writer of one of the ContentTypes' formats.
func New(format string, out io.Writer, columns []Column) (Writer, error) {
	switch format {
	case "table":
		return newAligned(out, columns), nil
	case "csv":
		return newCSV(out, columns)
	case "json":
		return newJSON(out, columns), nil
	case "xlsx":
		return newWorkbook(out, columns)
	}
	return nil, fmt.Errorf("the format %q is not table, csv, json or xlsx", format)
}

// Printable spells out the characters that a terminal would obey.
func Printable(text string) string {
	var shown strings.Builder
	for _, c := range text {
		if c < ' ' || c >= 0x7F && c < 0xA0 || c >= 0x202A && c <= 0x202E || c >= 0x2066 && c <= 0x2069 {
			shown.WriteString(strings.Trim(fmt.Sprintf("%+q", c), "'"))
		} else {
			shown.WriteRune(c)
		}
	}
	return shown.String()
}
