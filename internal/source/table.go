package source

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/fault"
)

const (
	headerSearchLines = 50  // titles and notes may come before the header
	maxRecordLines    = 100 // a quoted cell may hold line breaks
)

// table reads CSV and TSV. Unlike encoding/csv, it does not let one stray quote swallow the lines after it.
type table struct {
	lines     *lines
	separator byte
	names     []string
	keys      []string // the names as JSON
	feeds     [][]input
	cells     []string
	mapping   *mapping
	header    string // as it was written
	unusable  error  // what is wrong with a later header, and so with the rows under it
}

func newTable(text *lines, m *mapping, tabs bool) (format, error) {
	columns := m.layout.Columns
	t := &table{lines: text, mapping: m, names: named(columns)}
	separators := []byte(",;\t|")
	if m.layout.Separator != "" {
		separators = []byte(m.layout.Separator)
	} else if tabs {
		separators = []byte("\t,;|")
	}
	if _, ok := text.peek(0); !ok {
		return t, nil // the first read says why
	}
	where := ""
	if columns != nil {
		t.findSeparator(separators)
	} else if number, err := t.findHeader(m, separators); err != nil {
		return nil, err
	} else if number == 0 {
		return t, nil
	} else {
		where = fmt.Sprintf("line %d: ", number)
	}
	m.pointInDoubt = t.separator == ';' && m.decimalComma == nil
	if err := t.bind(t.names); err != nil {
		return nil, fmt.Errorf("%s%w", where, err)
	}
	return t, nil
}

// bind reads the next rows by these names.
func (t *table) bind(names []string) error {
	feeds, err := t.mapping.bind(names)
	if err != nil {
		return err
	}
	t.names, t.feeds, t.keys = names, feeds, nil
	for _, name := range names {
		t.keys = append(t.keys, string(appendJSONString(nil, escapeInvalid(name))))
	}
	return nil
}

// findSeparator picks the separator that gives one of the first lines the named number of columns.
func (t *table) findSeparator(separators []byte) {
	for _, t.separator = range separators {
		if t.lines.anyAhead(headerSearchLines, func(line string) bool { t.split(line, true); return len(t.cells) == len(t.names) }) {
			return
		}
	}
	t.separator = separators[0]
}

// findHeader skips to after the first line that names the required columns, and returns its number,
// or 0 if the text is blank.
func (t *table) findHeader(m *mapping, separators []byte) (int64, error) {
	var nearest line
	var lacking []string
	for i := 0; i < headerSearchLines; i++ {
		l, ok := t.lines.peek(0)
		if !ok {
			break
		}
		if l.fault != nil {
			return 0, fmt.Errorf("line %d: %w", l.number, l.fault)
		}
		if t.lines.skip(1); strings.TrimSpace(l.text) == "" {
			i--
			continue
		}
		for _, t.separator = range separators {
			t.split(l.text, true)
			names := t.cellsAsNames()
			if missing := m.missing(names); missing == nil {
				t.names, t.header = names, strings.Clone(l.text)
				return l.number, nil
			} else if lacking == nil || len(missing) < len(lacking) {
				nearest, lacking = l, missing
			}
		}
	}
	switch {
	case t.lines.err != nil && !errors.Is(t.lines.err, io.EOF):
		return 0, t.lines.err
	case lacking == nil:
		return 0, nil
	case !utf8.ValidString(nearest.text) || strings.Contains(nearest.text, "\x00"):
		return 0, errors.New("it is not UTF-8 text; end a compressed file's name with .gz or .zst, a workbook's with .xlsx and a Parquet file's with .parquet, or name its encoding in a source")
	}
	advice := "for a layout of its own, name a source"
	if m.layout.ID != "" {
		advice = fmt.Sprintf("check the fields of the source %q, or give it columns if the file has no header", m.layout.ID)
	}
	return 0, fmt.Errorf("line %d: the header %s has no column for %s; %s", nearest.number, fault.Quote(nearest.text), strings.Join(lacking, ", "), advice)
}

// cellsAsNames reads t.cells as a header. Blank cells at its end are columns only if the source maps them.
func (t *table) cellsAsNames() []string {
	names := named(t.cells)
	for n := len(names); n > 0 && t.cells[n-1] == "" && t.mapping.columns[names[n-1]] == nil; n-- {
		names = names[:n-1]
	}
	return names
}

// laterHeader returns the names in t.cells if they are a header, as where files were joined.
func (t *table) laterHeader() []string {
	m := t.mapping
	marker := m.columnFor[event.ID]
	if marker == "" || strings.HasPrefix(marker, "column_") || isMade(marker) {
		marker = m.columnFor[timeInput]
	}
	if !slices.ContainsFunc(t.cells, func(cell string) bool { return sameName(cell, marker) }) {
		return nil
	}
	names, known := t.cellsAsNames(), 0
	for _, name := range names {
		if m.columns[fold(name)] != nil || slices.ContainsFunc(t.names, func(old string) bool { return strings.EqualFold(old, name) }) {
			known++
		}
	}
	if known < min(3, len(t.names)) || m.missing(names) != nil { // a row's geo can be ID
		return nil
	}
	return names
}

func withoutBlankEnd(cells []string, keep int) []string {
	for len(cells) > keep && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	return cells
}

// split puts a record's trimmed cells in t.cells. It reports false if the record ends inside quotes;
// if lenient, it takes such a quote as plain text instead.
func (t *table) split(record string, lenient bool) bool {
	padding := " "
	if t.cells = t.cells[:0]; t.separator == ' ' {
		padding = ""
	}
	for {
		cell, rest, quoted := "", record, false
		if start := strings.TrimLeft(record, padding); strings.HasPrefix(start, `"`) {
			var closed bool
			if cell, rest, closed = cutQuoted(start); !closed && !lenient {
				return false
			}
			rest = strings.TrimLeft(rest, padding)
			quoted = closed && (rest == "" || rest[0] == t.separator)
		}
		if !quoted {
			end := strings.IndexByte(record, t.separator)
			if end < 0 {
				end = len(record)
			}
			cell, rest = record[:end], record[end:]
		}
		if t.cells = append(t.cells, strings.TrimSpace(cell)); rest == "" {
			return true
		}
		record = rest[1:]
	}
}

// cutQuoted splits text after the quoted cell that it starts with.
func cutQuoted(text string) (cell, rest string, closed bool) {
	for at := 1; ; at += 2 {
		quote := strings.IndexByte(text[at:], '"')
		if quote < 0 {
			return "", "", false
		}
		if at += quote; !strings.HasPrefix(text[at:], `""`) {
			return strings.ReplaceAll(text[1:at], `""`, `"`), text[at+1:], true
		}
	}
}

// isRow reports whether a line is a whole row by itself, with a type or a time in its place.
func (t *table) isRow(line string) bool {
	if t.split(line, true); len(withoutBlankEnd(t.cells, len(t.names))) != len(t.names) {
		return false
	}
	b, tried := builder{mapping: t.mapping, event: &event.Event{}}, false
	for i, feeds := range t.feeds {
		for _, in := range feeds {
			if in == typeInput || in == timeInput {
				if tried = true; b.parse(in, b.translate(in, t.cells[i])) == nil {
					return true
				}
			}
		}
	}
	return !tried
}

// join adds the next lines to a record that ends inside quotes, if that makes a whole row and swallows none.
func (t *table) join(record string) (string, bool) {
	parts, size, isRow := []string{record}, len(record), t.isRow(record)
	for n := range maxRecordLines {
		l, ok := t.lines.peek(n)
		if size += len(l.text) + 1; !ok || size > MaxLineBytes || isRow && t.isRow(l.text) {
			break
		}
		if parts = append(parts, l.text); !strings.Contains(l.text, `"`) {
			continue
		}
		if joined := strings.Join(parts, "\n"); t.split(joined, false) {
			// A later line's opening quote can pass for the closing one. Then the quotes do not pair up.
			if strings.Count(joined, `"`)%2 != 0 || len(withoutBlankEnd(t.cells, len(t.names))) != len(t.names) {
				break
			}
			t.lines.skip(n + 1)
			return joined, true
		}
	}
	return record, false
}

// splitWhole splits the record that starts with a line, and returns all of it.
func (t *table) splitWhole(record string) (string, error) {
	if !t.split(record, false) {
		var whole bool
		if record, whole = t.join(record); !whole && t.separator != '\t' {
			return record, errors.New("a quote is never closed")
		}
		t.split(record, true)
	}
	return record, nil
}

func (t *table) read(record string, b *builder) (string, bool, error) {
	record, err := t.splitWhole(record)
	if err != nil {
		return record, false, err
	}
	cells := withoutBlankEnd(t.cells, len(t.names))
	if len(withoutBlankEnd(cells, 0)) == 0 {
		return record, true, nil
	}
	if t.takeHeader(record) {
		return record, true, nil
	} else if t.unusable != nil {
		return record, false, t.unusable
	}
	if len(cells) != len(t.names) {
		return record, false, fmt.Errorf("the line has %d columns, not %d", len(cells), len(t.names))
	}
	t.give(cells, b)
	return record, false, nil
}

// takeHeader reports whether the record in t.cells is a header, and if so reads the next rows by it.
func (t *table) takeHeader(record string) bool {
	names := t.laterHeader()
	if names == nil {
		return false
	}
	t.header = strings.Clone(record)
	if t.unusable = t.bind(names); t.unusable != nil {
		t.unusable = fmt.Errorf("its header cannot be used: %w", t.unusable)
	}
	return true
}

// give passes a row's cells to the builder.
func (t *table) give(cells []string, b *builder) {
	for i, cell := range cells {
		if feeds := t.feeds[i]; feeds == nil && cell != "" {
			b.keepText(t.keys[i], cell)
		} else {
			b.set(feeds, cell)
		}
	}
}
