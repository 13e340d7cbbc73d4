package source

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
)

// The rows of a workbook or a Parquet file are written as JSON Lines, a line for each row, and read as any other.
// So their numbers have one reading, and a rejected row can be shown and tried again.

// typedLayout is how a time that the file stores as one is written. It holds whatever the source's time_format.
const typedLayout = "2006-01-02T15:04:05.000"

var typedTime = regexp.MustCompile(`^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z?$`)

// rowWriter writes all of a file's rows. It calls begin once it knows that the file is one that can be read.
type rowWriter func(file io.Reader, out *bufio.Writer, begin func()) error

func (m *mapping) openRows(file io.Reader, write rowWriter) (*Reader, error) {
	m.typed = true
	from, to := io.Pipe()
	begun, ended := make(chan error, 2), make(chan struct{})
	go func() {
		defer close(ended)
		out := bufio.NewWriterSize(to, 64<<10)
		err := func() (err error) {
			defer func() {
				if cause := recover(); cause != nil { // the libraries trust what a damaged file says of itself
					err = fmt.Errorf("it is damaged: %v", cause)
				}
			}()
			return write(file, out, func() { begun <- nil })
		}()
		if errors.Is(err, io.EOF) { // it must not pass for the end of the rows
			err = errors.New("it is cut short")
		}
		begun <- err
		to.CloseWithError(errors.Join(err, out.Flush()))
	}()
	stop := func() { _ = from.Close(); <-ended }
	if err := <-begun; err != nil {
		stop()
		return nil, err
	}
	r, err := newReader(linesOf(from, encoding.Nop), m, JSONLines)
	r.close = stop
	return r, err
}

// object builds one row's line.
type object []byte

// add starts a member, whose value the caller appends. The key is JSON.
func (o object) add(key string) object { return append(append(append(o, ','), key...), ':') }

func (o object) writeTo(out *bufio.Writer) error {
	if len(o) > 0 {
		o[0] = '{'
		o = append(o, '}')
	}
	_, err := out.Write(append(o, '\n'))
	return err
}

// maxWorkbookBytes bounds a workbook of events, which is all in memory. A million rows take about half of that.
const maxWorkbookBytes = 256 << 20

var plainDecimal = regexp.MustCompile(`^-?(0|[1-9]\d*)\.\d+$`)

func (m *mapping) workbookRows(file io.Reader, out *bufio.Writer, begin func()) error {
	book, err := openWorkbook(&bounded{counter{Reader: file}, maxWorkbookBytes}, xmlBytesPerByte*maxWorkbookBytes)
	if err != nil {
		return err
	}
	defer book.Close()
	t, lacking := table{mapping: m}, m.missing(nil)
	isHeader := func(cells []string) bool {
		missing := m.missing(named(cells))
		if len(missing) < len(lacking) {
			lacking = missing
		}
		return missing == nil && len(withoutBlankEnd(cells, 0)) > 0
	}
	var row object
	found, err := book.read(isHeader, func(number int, cells []string) error {
		if err := t.bind(named(cells)); err != nil {
			return fmt.Errorf("row %d: %w", number, err)
		}
		m.serialTimes = !book.from1904
		begin()
		_, err := out.WriteString(strings.Repeat("\n", number))
		return err
	}, func(_ int, cells []string) error {
		row, cells = row[:0], withoutBlankEnd(cells, 0)
		for i := 0; len(cells) > 0 && !slices.Equal(cells, t.names) && i < max(len(cells), len(t.names)); i++ {
			if i == len(t.keys) {
				t.keys, t.feeds = append(t.keys, fmt.Sprintf(`"column_%d"`, i+1)), append(t.feeds, nil)
			}
			if i < len(cells) && cells[i] != "" {
				row = m.appendCell(row.add(t.keys[i]), cells[i], t.feeds[i], book.from1904)
			} else if i < len(t.names) { // whatever the source maps today, so that @digest and a retry do not depend on that
				row = append(row.add(t.keys[i]), "null"...)
			}
		}
		return row.writeTo(out)
	})
	if err == nil && !found {
		return fmt.Errorf("no sheet has a header with a column for %s", strings.Join(lacking, ", "))
	}
	return err
}

func (m *mapping) appendCell(row object, cell string, feeds []input, from1904 bool) object {
	if slices.Contains(feeds, timeInput) {
		if at, is := serialTime(cell, from1904); is {
			cell = at.Format(typedLayout)
		}
	}
	if strings.IndexByte(cell, '.') > 0 && plainDecimal.MatchString(cell) {
		return append(row, cell...)
	}
	return appendJSONString(row, cell)
}
