package table

import (
	"errors"
	"io"
)

// WriteFile writes some rows as a whole file. A CSV file gets the mark by which Excel knows UTF-8.
func WriteFile(out io.Writer, format string, columns []Column, rows func(write func([]string) error) error) error {
	if format == "csv" {
		if _, err := io.WriteString(out, ByteOrderMark); err != nil {
			return err
		}
	}
	writer, err := New(format, out, columns)
	if err != nil {
		return err
	}
	return errors.Join(rows(writer.Write), writer.Close())
}
