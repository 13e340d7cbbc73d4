package cli

import (
	"cmp"
	"errors"
	"io"
	"iter"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/term"

	"github.com/permille/permille/internal/table"
)

// output holds the flags of a command that prints rows.
type output struct {
	Format string `enum:",table,csv,json,xlsx" default:"" placeholder:"FORMAT" help:"table, csv, json or xlsx (default: by the ending of --output, else table)."`
	Output string `placeholder:"FILE" help:"Write to a file instead of standard output."`
}

func (o *output) format() string {
	if ending := strings.ToLower(strings.TrimPrefix(filepath.Ext(o.Output), ".")); o.Format == "" && table.ContentTypes[ending] != "" {
		return ending
	}
	return cmp.Or(o.Format, "table")
}

// Validate is called by the parser.
func (o *output) Validate() error {
	if o.Format == "xlsx" && o.Output == "" && term.IsTerminal(int(os.Stdout.Fd())) {
		return errors.New("--format xlsx needs --output FILE")
	}
	return nil
}

// write calls fill with where the result goes. A CSV file, but not a pipe, starts with a byte order mark.
func (o *output) write(fill func(io.Writer) error) (err error) {
	out := os.Stdout
	if o.Output != "" && o.Output != "-" {
		if out, err = os.Create(o.Output); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, out.Close()) }()
	}
	if info, err := out.Stat(); err == nil && info.Mode().IsRegular() && info.Size() == 0 && o.format() == "csv" {
		if _, err := out.WriteString(table.ByteOrderMark); err != nil {
			return err
		}
	}
	return fill(out)
}

// printAll prints a row for each item. It writes nothing, and so empties no file, if the first one fails.
func printAll[T any](o *output, columns []table.Column, items iter.Seq2[T, error], row func(T) []string) error {
	next, stop := iter.Pull2(items)
	defer stop()
	item, err, more := next()
	if err != nil {
		return err
	}
	return o.write(func(out io.Writer) error {
		writer, err := table.New(o.format(), out, columns)
		if err != nil {
			return err
		}
		for more && err == nil {
			if err = writer.Write(row(item)); err == nil {
				item, err, more = next()
			}
		}
		return errors.Join(err, writer.Close())
	})
}

// each makes a slice look like a list from the client.
func each[T any](items []T) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for _, item := range items {
			if !yield(item, nil) {
				return
			}
		}
	}
}
