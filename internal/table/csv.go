package table

import (
	"encoding/csv"
	"io"
	"strings"
)

// ByteOrderMark must start a CSV file for Excel to read it as UTF-8. Writers leave that to their
// callers, since it is only in the way in a pipe.
const ByteOrderMark = "\uFEFF"

type csvWriter struct {
	out     *csv.Writer
	columns []Column
	row     []string
}

func newCSV(out io.Writer, columns []Column) (*csvWriter, error) {
	w := &csvWriter{out: csv.NewWriter(out), columns: columns}
	return w, w.out.Write(names(columns))
}

func (w *csvWriter) Write(cells []string) error {
	w.row = append(w.row[:0], cells...)
	for i, cell := range cells {
		if w.columns[i].Kind == Text && startsFormula(cell) {
			w.row[i] = "'" + cell
		}
	}
	return w.out.Write(w.row)
}

// Unescape returns the text that a cell of one of our CSV files stands for.
func Unescape(cell string) string {
	if text, marked := strings.CutPrefix(cell, "'"); marked && startsFormula(text) {
		return text
	}
	return cell
}

// startsFormula looks past apostrophes, so that a text's own are told from the one that escapes it.
func startsFormula(cell string) bool {
	trimmed := strings.TrimLeft(cell, " \n'")
	return trimmed != "" && strings.IndexByte("=+-@\t\r", trimmed[0]) >= 0
}

func (w *csvWriter) Close() error {
	w.out.Flush()
	return w.out.Error()
}
