package table

import (
	"errors"
	"io"
	"strconv"
	"unicode/utf16"

	"github.com/xuri/excelize/v2"

	"github.com/permille/permille/internal/fault"
)

var numberFormats = map[Kind]string{Text: "@", Count: "#,##0", Money: "#,##0.00####", Ratio: "0.00%", Number: "#,##0.00####"}

type workbook struct {
	out     io.Writer
	file    *excelize.File
	sheet   *excelize.StreamWriter
	columns []Column
	styles  []int
	rows    int
}

func newWorkbook(out io.Writer, columns []Column) (_ *workbook, err error) {
	w := &workbook{out: out, file: excelize.NewFile(), columns: columns, rows: 1}
	if w.sheet, err = w.file.NewStreamWriter("Sheet1"); err != nil {
		return nil, err
	}
	var header []any
	for _, column := range columns {
		format := numberFormats[column.Kind]
		style, err := w.file.NewStyle(&excelize.Style{CustomNumFmt: &format})
		if err != nil {
			return nil, err
		}
		w.styles, header = append(w.styles, style), append(header, column.Name)
	}
	return w, errors.Join(
		w.sheet.SetColWidth(1, len(columns), 18),
		w.sheet.SetPanes(&excelize.Panes{Freeze: true, YSplit: 1, TopLeftCell: "A2", ActivePane: "bottomLeft"}),
		w.sheet.SetRow("A1", header))
}

func (w *workbook) Write(cells []string) error {
	if w.rows++; w.rows > excelize.TotalRows {
		return fault.New(fault.TooLarge, "an Excel sheet holds %d rows; narrow the query, or use csv", excelize.TotalRows)
	}
	row := make([]any, len(cells))
	for i, text := range cells {
		cell := excelize.Cell{StyleID: w.styles[i]}
		if w.columns[i].Kind == Text {
			if len(text) > excelize.TotalCellChars && len(utf16.Encode([]rune(text))) > excelize.TotalCellChars {
				return fault.New(fault.TooLarge, "a value of %s is longer than an Excel cell holds; use csv", w.columns[i].Name)
			}
			cell.Value = text
		} else if number, err := strconv.ParseFloat(text, 64); err == nil { // Excel has no other kind of number
			cell.Value = number
		}
		row[i] = cell
	}
	return w.sheet.SetRow("A"+strconv.Itoa(w.rows), row)
}

func (w *workbook) Close() error {
	return errors.Join(w.sheet.Flush(), w.file.Write(w.out), w.file.Close())
}
