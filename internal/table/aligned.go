package table

import (
	"bufio"
	"io"
	"strings"

	"github.com/rivo/uniseg"
)

// alignedRows are lined up together. A longer table is written a block at a time, to bound memory.
const alignedRows = 10_000

type aligned struct {
	out     *bufio.Writer
	columns []Column
	rows    [][]string
	widths  []int
}

func newAligned(out io.Writer, columns []Column) *aligned {
	a := &aligned{out: bufio.NewWriter(out), columns: columns, widths: make([]int, len(columns))}
	a.add(names(columns))
	return a
}

func names(columns []Column) (names []string) {
	for _, column := range columns {
		names = append(names, column.Name)
	}
	return names
}

func (a *aligned) add(cells []string) {
	row := make([]string, len(cells))
	for i, cell := range cells {
		if row[i] = Printable(cell); cell == "" {
			row[i] = "-"
		}
		a.widths[i] = max(a.widths[i], min(uniseg.StringWidth(row[i]), 80))
	}
	a.rows = append(a.rows, row)
}

func (a *aligned) Write(cells []string) error {
	if a.add(cells); len(a.rows) < alignedRows {
		return nil
	}
	return a.flush()
}

func (a *aligned) flush() error {
	for _, row := range a.rows {
		for i, cell := range row {
			padding := strings.Repeat(" ", max(a.widths[i]-uniseg.StringWidth(cell), 0))
			if a.columns[i].Kind != Text {
				row[i] = padding + cell
			} else if i < len(row)-1 {
				row[i] = cell + padding
			}
		}
		if _, err := a.out.WriteString(strings.Join(row, "  ") + "\n"); err != nil {
			return err
		}
	}
	a.rows = a.rows[:0]
	return a.out.Flush()
}

func (a *aligned) Close() error { return a.flush() }
