package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/term"

	"github.com/permille/permille/internal/table"
)

// output holds the flags of a command that prints rows.
type output struct {
	Format string `enum:",table,csv,json,xlsx" default:"" placeholder:"FORMAT" help:"table, csv, json or xlsx (default: by the ending of --output, else table)."`
	Output string `filled:"" placeholder:"FILE" help:"Write to a file instead of standard output."`
}

// otherFormats are endings under which a table of text would pass for a damaged file.
var otherFormats = strings.Fields("xls xlsb xlsm ods numbers tsv jsonl ndjson parquet xml html pdf gz zst zip")

func (o *output) ending() string {
	return strings.ToLower(strings.TrimPrefix(filepath.Ext(o.Output), "."))
}

func (o *output) toFile() bool { return o.Output != "" && o.Output != "-" }

func (o *output) format() string {
	if o.Format == "" && table.ContentTypes[o.ending()] != "" {
		return o.ending()
	}
	return cmp.Or(o.Format, "table")
}

// Validate is called by the parser.
func (o *output) Validate() error {
	if o.Format == "xlsx" && o.Output == "" && term.IsTerminal(int(os.Stdout.Fd())) {
		return errors.New("--format xlsx needs --output FILE")
	} else if o.Format == "" && slices.Contains(otherFormats, o.ending()) {
		return fmt.Errorf("--output cannot write .%s; end the name with .xlsx, .csv, .json or .txt", o.ending())
	}
	return nil
}

// checkOutput makes sure that the file can be written and is none of the inputs. It leaves the file as it is.
func (o *output) checkOutput(inputs []string) error {
	if !o.toFile() {
		return nil
	}
	flags := os.O_WRONLY
	info, err := os.Stat(o.Output)
	if err != nil {
		flags |= os.O_CREATE | os.O_EXCL
	} else if info.Mode()&fs.ModeNamedPipe != 0 {
		return nil // closing it would end its reader's input
	}
	for _, path := range inputs {
		if input, err := statInput(path); err == nil && input.Mode().IsRegular() && os.SameFile(input, info) {
			return usage("--output %s would overwrite the input", o.Output)
		}
	}
	file, err := os.OpenFile(o.Output, flags, 0o600)
	switch {
	case errors.Is(err, fs.ErrExist): // a link to a file that is yet to be made
		return nil
	case err != nil:
		return fmt.Errorf("--output %s cannot be written, so nothing was done: %w", o.Output, errors.Unwrap(err))
	case info == nil:
		return errors.Join(file.Close(), os.Remove(o.Output))
	}
	return file.Close()
}

func isRegular(file *os.File) bool {
	info, err := file.Stat()
	return err == nil && info.Mode().IsRegular()
}

// write calls fill with where the result goes. A CSV file, but not a pipe, starts with a byte order mark.
func (o *output) write(fill func(io.Writer) error) (err error) {
	out := os.Stdout
	if o.toFile() {
		if out, err = os.OpenFile(o.Output, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o666); err != nil {
			return err
		}
	}
	if !isRegular(out) {
		results.to = out
		return fill(&results)
	} else if o.toFile() {
		defer func() { err = errors.Join(err, out.Close()) }()
	}
	if info, err := out.Stat(); err == nil && info.Size() == 0 && o.format() == "csv" {
		if _, err := out.WriteString(table.ByteOrderMark); err != nil {
			return err
		}
	}
	return fill(out)
}

// copy prints and closes a file that the server made in the output's format.
func (o *output) copy(file io.ReadCloser) error {
	defer file.Close()
	if o.format() == "csv" { // write decides whether it gets the mark
		if _, err := io.CopyN(io.Discard, file, int64(len(table.ByteOrderMark))); err != nil {
			return err
		}
	}
	return o.write(func(out io.Writer) error {
		_, err := io.Copy(out, file)
		return err
	})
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
