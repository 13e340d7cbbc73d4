// Package source reads events from JSON Lines, CSV and TSV, in Permille's own layout or a catalog.Source's.
//
// A line that cannot be read becomes a Reject with its cause, and the lines around it go on.
// ReadSheet reads other tables, such as products, from the same kinds of file and from Excel.
package source

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/hugepage"
)

// The formats.
const (
	JSONLines = "jsonl"
	CSV       = "csv"
	TSV       = "tsv"
)

// MaxLineBytes is the longest line, or record of a table, that is read.
const MaxLineBytes = 256 << 10

// maxBatchBytes of text end a batch before event.MaxBatch lines do.
const maxBatchBytes = 2 << 20

// format splits a line into the mapping's inputs.
type format interface {
	// read returns the whole record, which may have taken more lines, and whether it holds no event.
	read(line string, into *builder) (record string, blank bool, err error)
}

// Reader reads one file or request body.
type Reader struct {
	lines   *lines
	format  format
	builder builder
}

// newReader finds the format, if the layout and the hint leave it open, and reads a table's header.
func newReader(text *lines, layout *catalog.Source, hint string, zone calendar.Zone) (*Reader, error) {
	m, err := newMapping(layout, zone)
	if err != nil {
		return nil, err
	}
	r := &Reader{lines: text, builder: builder{mapping: m}}
	if layout.Format == "" && layout.Columns != nil {
		hint = CSV
	}
	switch name := cmp.Or(layout.Format, hint); {
	case name == JSONLines || name == "" && text.anyAhead(headerSearchLines, startsObject):
		r.format = &jsonLines{mapping: m}
	default:
		r.format, err = newTable(text, m, layout.Columns, name == TSV)
	}
	return r, err
}

// ReadText reads events from text that is all in memory, as JSON Lines unless the layout says otherwise.
func ReadText(text string, layout *catalog.Source, zone calendar.Zone) (*Reader, error) {
	return newReader(&lines{rest: text, err: io.EOF}, layout, JSONLines, zone)
}

// Line is the number of the last line read.
func (r *Reader) Line() int64 { return r.lines.number }

// Fill adds the next lines to a batch. admit may complete an event, or give a cause to reject it.
// Whatever the error, the batch holds the whole lines before it; at the end it is io.EOF.
// A pause in the text ends the batch, which may then be empty.
func (r *Reader) Fill(batch *event.Batch, admit func(*event.Event) error) error {
	for batch.TextBytes < maxBatchBytes && len(batch.Facts)+len(batch.Rejects) < event.MaxBatch {
		l, err := r.lines.next()
		if err != nil {
			if errors.Is(err, errPaused) {
				return nil
			}
			return err
		}
		if strings.TrimSpace(l.text) == "" && !l.tooLong {
			batch.TextBytes += len(l.text) + 1
			continue
		}
		if batch.Facts == nil {
			batch.Facts = hugepage.Make[event.Fact](0, r.lines.expected(len(l.text)))
		}
		at := len(batch.Facts)
		if at == cap(batch.Facts) {
			batch.Facts = append(batch.Facts, event.Fact{})
		}
		e := &batch.Facts[:at+1][at].Event
		e.Origin, e.FileLine = &batch.Origin, l.number

		record, blank, err := r.read(l, e)
		if err == nil && !blank {
			err = admit(e)
		}
		if batch.TextBytes += len(record); err == nil && !blank {
			batch.Facts = batch.Facts[:at+1]
			continue
		}
		*e, batch.Facts = event.Event{}, batch.Facts[:at]
		if err != nil {
			batch.Rejects = append(batch.Rejects, event.Reject{
				Origin: &batch.Origin, FileLine: l.number, Cause: escapeInvalid(err.Error()), Text: escapeInvalid(record),
			})
		}
	}
	return nil
}

var (
	errTooLong  = fmt.Errorf("the line is longer than the limit of %d KiB", MaxLineBytes>>10)
	errEncoding = errors.New("the line is not UTF-8 text; save the file as UTF-8")
)

func (r *Reader) read(l line, e *event.Event) (record string, blank bool, err error) {
	if l.tooLong {
		return l.text, false, errTooLong
	}
	r.builder.start(e)
	record, blank, err = r.format.read(l.text, &r.builder)
	if !utf8.ValidString(record) {
		return record, false, errEncoding
	}
	if err == nil && !blank {
		err = r.builder.finish()
	}
	return record, blank, err
}

// escapeInvalid spells bytes that are not UTF-8 as \xNN, so that a line can be stored as text and repaired.
func escapeInvalid(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	var escaped strings.Builder
	for len(text) > 0 {
		char, size := utf8.DecodeRuneInString(text)
		if char == utf8.RuneError && size == 1 {
			fmt.Fprintf(&escaped, `\x%02x`, text[0])
		} else {
			escaped.WriteString(text[:size])
		}
		text = text[size:]
	}
	return escaped.String()
}
