package source

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"golang.org/x/text/encoding"

	"github.com/permille/permille/internal/fault"
)

// SheetLayout says what a sheet holds: a table with a header, of things other than events.
type SheetLayout struct {
	Columns      []SheetColumn // the first must be there
	Either       int           // or, if this is not 0, any of so many first ones
	Strict       bool          // any other column is a fault, unless it is for notes
	DecimalComma *bool
	MaxBytes     int64 // once decompressed
	MaxRows      int
}

// Row is a row of a sheet, with a cell for each column of the layout that the sheet has.
type Row struct {
	Number int
	Cells  []Cell
	Fault  error // why it cannot be read
}

// Cell holds a value as a setup file would spell it, whichever way the sheet did.
type Cell struct{ Column, Text string }

// Text returns what a row holds in a column.
func (r Row) Text(column string) string {
	for _, cell := range r.Cells {
		if cell.Column == column {
			return cell.Text
		}
	}
	return ""
}

type sheet struct {
	SheetLayout
	numbers mapping
	visit   func(Row) bool
	header  []string
	bound   []*SheetColumn // for each name in the header; nil if it is not read
	unread  map[string]bool
	cells   []Cell
	rows    int

	workbook, from1904 bool
}

// errEnough ends the reading once the caller wants no more rows.
var errEnough = errors.New("no more rows are wanted")

// ReadSheet passes each row of a CSV, TSV, JSON Lines or Excel file to visit, until that returns false.
// visit must not keep the row's list of cells. It returns the columns that it did not read.
func ReadSheet(name string, file io.Reader, layout SheetLayout, visit func(Row) bool) (unread []string, err error) {
	s := &sheet{SheetLayout: layout, numbers: mapping{decimalComma: layout.DecimalComma}, visit: visit, unread: map[string]bool{}}
	compression, ending := endings(name)
	plain, err := Decompress(bufio.NewReaderSize(file, 128<<10), compression)
	if err == nil {
		err = s.read(bufio.NewReader(&bounded{counter{Reader: plain}, layout.MaxBytes}), formats[ending])
	}
	switch {
	case fault.CodeOf(err) == fault.TooLarge:
		return nil, fault.New(fault.TooLarge, "%s: %v", name, err)
	case err != nil && !errors.Is(err, errEnough):
		return nil, fault.New(fault.InvalidFile, "%s: %v", name, err)
	case s.rows == 0:
		return nil, fault.New(fault.InvalidFile, "%s has no rows", name)
	}
	return slices.Sorted(maps.Keys(s.unread)), nil
}

func (s *sheet) read(file *bufio.Reader, format string) error {
	switch start, _ := file.Peek(4); string(start) { // a later read meets any error again
	case "PK\x03\x04":
		return s.readWorkbook(file)
	case oldWorkbook:
		return errOldWorkbook
	}
	text := linesOf(file, encoding.Nop)
	if format == JSONLines || format == "" && text.anyAhead(headerSearchLines, startsObject) {
		return eachLine(text, s.readObject)
	}
	t := &table{lines: text}
	if err := s.findTextHeader(t); err != nil {
		return err
	}
	s.numbers.pointInDoubt = t.separator == ';' && s.DecimalComma == nil
	return eachLine(text, func(l line) error {
		if _, err := t.splitWhole(l.text); err != nil {
			return s.emit(Row{Number: int(l.number), Fault: err})
		}
		return s.readRow(int(l.number), t.cells)
	})
}

func eachLine(text *lines, read func(line) error) error {
	for {
		l, err := text.next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err == nil && l.tooLong:
			err = fmt.Errorf("row %d: %w", l.number, errTooLong)
		case err == nil && strings.TrimSpace(l.text) != "":
			err = read(l)
		}
		if err != nil {
			return err
		}
	}
}

func (s *sheet) findTextHeader(t *table) error {
	var first string
	tried := 0
	err := eachLine(t.lines, func(l line) error {
		for _, t.separator = range []byte(",;\t|") {
			if t.split(l.text, true); s.isHeader(t.cells) {
				t.names = withoutBlankEnd(slices.Clone(t.cells), 0)
				return errEnough
			}
		}
		if tried++; tried == 1 {
			first = l.text
		} else if tried == headerSearchLines {
			return errEnough
		}
		return nil
	})
	switch {
	case t.names != nil:
		return s.bind(t.names)
	case tried == 0 || err != nil && !errors.Is(err, errEnough):
		return err
	case !isText(first):
		return errors.New("it is not UTF-8 text; end a compressed file's name with .gz or .zst, and save a spreadsheet as .xlsx or CSV UTF-8")
	}
	return fmt.Errorf("%w; it starts with %s", s.errNoHeader(), fault.Quote(first))
}

func (s *sheet) names() (names []string) {
	for _, column := range s.Columns {
		names = append(names, column.Name)
	}
	return names
}

func (s *sheet) errNoHeader() error {
	if s.Either > 0 {
		return fmt.Errorf("no header names one of the columns %s", strings.Join(s.names()[:s.Either], ", "))
	}
	return fmt.Errorf("no header names the column %s and one of %s", s.Columns[0].Name, strings.Join(s.names()[1:], ", "))
}

func (s *sheet) column(name string) *SheetColumn {
	for i := range s.Columns {
		if sameName(name, s.Columns[i].Name) {
			return &s.Columns[i]
		}
	}
	return nil
}

// isHeader tells the header from the titles above it.
func (s *sheet) isHeader(cells []string) bool {
	first, other := false, false
	for _, cell := range cells {
		column := s.column(cell)
		if column != nil && slices.Contains(s.Columns[:s.Either], *column) {
			return true
		}
		first, other = first || column == &s.Columns[0], other || column != nil && column != &s.Columns[0]
	}
	return first && other
}

func (s *sheet) bind(header []string) error {
	s.header, s.bound = slices.Clone(header), nil
	for _, name := range header {
		column := s.column(name)
		if column != nil && slices.Contains(s.bound, column) {
			return fmt.Errorf("the column %s appears twice", fault.Quote(name))
		} else if column == nil && name != "" {
			if err := s.leaveUnread(name, header); err != nil {
				return err
			}
		}
		s.bound = append(s.bound, column)
	}
	return nil
}

// leaveUnread refuses a column that was probably meant for one of the layout's.
func (s *sheet) leaveUnread(name string, others []string) error {
	const mostNamed = 50
	folded := fold(name[:min(len(name), 64)])
	if strings.HasPrefix(folded, "note") || strings.HasPrefix(folded, "comment") || strings.HasPrefix(folded, "remark") {
		return nil
	}
	nearest := fault.Nearest(folded, s.names())
	misspelt := isTypo(folded, nearest) && !slices.ContainsFunc(others, func(other string) bool { return sameName(other, nearest) })
	if s.Strict || misspelt {
		return errors.New(fault.Unknown("column", folded, s.names()) + `. To have it left unread, start its name with "note"`)
	} else if len(s.unread) < mostNamed {
		s.unread[escapeInvalid(name[:min(len(name), 64)])] = true
	}
	return nil
}

// repeatsHeader reports whether cells are the header's names in any order, as where files were joined.
func (s *sheet) repeatsHeader(cells []string) bool {
	for _, cell := range cells {
		if !slices.ContainsFunc(s.header, func(name string) bool { return strings.EqualFold(name, cell) }) {
			return false
		}
	}
	return len(cells) == len(s.header) && s.isHeader(cells)
}

func (s *sheet) readRow(number int, texts []string) error {
	filled, row := withoutBlankEnd(texts, 0), Row{Number: number, Cells: s.cells[:0]}
	switch {
	case len(filled) == 0:
		return nil
	case s.repeatsHeader(filled):
		return s.bind(filled)
	case len(filled) > len(s.header) || len(texts) < len(s.header) && !s.workbook:
		row.Fault = fmt.Errorf("the header has %d columns, and this row %d", len(s.header), max(len(filled), min(len(texts), len(s.header))))
		return s.emit(row)
	}
	for i, column := range s.bound {
		var text string
		if i < len(texts) {
			text = texts[i]
		}
		if column != nil {
			s.add(&row, column, text, s.workbook)
		} else if s.Strict && s.header[i] == "" && text != "" {
			row.Fault = fmt.Errorf("column %d holds %s but has no name", i+1, fault.Quote(text))
		}
	}
	return s.emit(row)
}

func (s *sheet) emit(row Row) error {
	if s.rows++; s.rows > s.MaxRows {
		return fault.New(fault.TooLarge, "it has over %d rows; split it", s.MaxRows)
	}
	if s.cells = row.Cells; !s.visit(row) {
		return errEnough
	}
	return nil
}

type bounded struct {
	counter
	limit int64
}

func (b *bounded) Read(buf []byte) (int, error) {
	n, err := b.counter.Read(buf)
	if b.bytes > b.limit {
		return 0, fault.New(fault.TooLarge, "it is over the limit of %d MiB, which also holds after decompression", b.limit>>20)
	}
	return n, err
}
