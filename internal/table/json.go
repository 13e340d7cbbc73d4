package table

import (
	"bufio"
	"encoding/json"
	"io"
)

// Value is a cell as JSON holds it. Money is an exact decimal string, and no value is null.
func (c Column) Value(cell string) any {
	switch {
	case c.Kind != Text && cell == "":
		return nil
	case c.Kind == Count || c.Kind == Ratio || c.Kind == Number:
		return json.Number(cell)
	}
	return cell
}

// jsonWriter writes a list of objects, one a line, with their members in the columns' order.
type jsonWriter struct {
	out     *bufio.Writer
	columns []Column
	before  string
}

func newJSON(out io.Writer, columns []Column) *jsonWriter {
	return &jsonWriter{out: bufio.NewWriter(out), columns: columns, before: "[\n"}
}

func (w *jsonWriter) Write(cells []string) error {
	row, mark := []byte(w.before), "{"
	for i, column := range w.columns {
		value, err := json.Marshal(column.Value(cells[i]))
		if err != nil {
			return err
		}
		row, mark = append(append(row, mark+`"`+column.Name+`":`...), value...), ","
	}
	w.before = ",\n"
	_, err := w.out.Write(append(row, '}'))
	return err
}

func (w *jsonWriter) Close() error {
	end := "\n]\n"
	if w.before == "[\n" {
		end = "[]\n"
	}
	if _, err := w.out.WriteString(end); err != nil {
		return err
	}
	return w.out.Flush()
}
