// Package source reads events from JSON Lines, CSV, TSV, Excel, Parquet and access logs, in Permille's own layout or a catalog.Source's.
//
// A line that cannot be read becomes a Reject with its cause, and the lines around it go on.
// ReadSheet reads other tables, such as products, from the same kinds of file.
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
	Excel     = "xlsx"
	Parquet   = "parquet"
	AccessLog = "access"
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

// Reader reads one file or request body. It must be closed.
type Reader struct {
	// Clock, if set, says how far the source's clock is ahead, given when a line says that it was sent; or 0 if it does not say.
	Clock func(sent int64) int64
	// Filtered counts the lines that the source's filter has left out.
	Filtered int64
	// Most is how many lines a batch may have.
	Most int

	lines   *lines
	format  format
	builder builder
	close   func()
}

// newReader finds the format, if the layout and the hint leave it open, and reads a table's header.
func newReader(text *lines, m *mapping, hint string) (r *Reader, err error) {
	r = &Reader{Most: event.MaxBatch, lines: text, builder: builder{mapping: m}, close: func() {}}
	if m.layout.Format == "" && m.layout.Columns != nil {
		hint = CSV
	}
	switch name := cmp.Or(m.layout.Format, hint); {
	case m.typed || name == JSONLines || name == "" && text.anyAhead(headerSearchLines, startsObject):
		r.format = &jsonLines{mapping: m}
	case name == AccessLog:
		r.format, err = newAccessLog(m)
	default:
		r.format, err = newTable(text, m, name == TSV)
	}
	return r, err
}

// ReadText reads events from text that is all in memory, as JSON Lines unless the layout says otherwise.
func ReadText(text string, layout *catalog.Source, zone calendar.Zone) (*Reader, error) {
	m, err := newMapping(layout, zone)
	if err != nil {
		return nil, err
	} else if layout.Decode != nil || layout.Encoding != "" || layout.Format == Excel || layout.Format == Parquet {
		return m.open(strings.NewReader(text), "", JSONLines)
	}
	return newReader(&lines{rest: text, err: io.EOF}, m, JSONLines)
}

// Close lets go of what the reader holds. The events stay good.
func (r *Reader) Close() { r.close() }

// Line is the number of the last line read.
func (r *Reader) Line() int64 { return r.lines.number }

// Fill adds the next lines to a batch. admit may complete an event, or give a cause to reject it.
// Whatever the error, the batch holds the whole lines before it; at the end it is io.EOF.
// A pause in the text ends the batch, which may then be empty.
func (r *Reader) Fill(batch *event.Batch, admit func(*event.Event) error) error {
	for batch.TextBytes < maxBatchBytes && len(batch.Facts)+len(batch.Rejects) < r.Most {
		l, err := r.lines.next()
		if err != nil {
			if errors.Is(err, errPaused) {
				return nil
			}
			return err
		}
		if strings.TrimSpace(l.text) == "" && !l.tooLong && l.fault == nil {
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
			batch.Rejects = append(batch.Rejects, r.reject(&batch.Origin, l, record, err))
		}
	}
	return nil
}

var (
	errTooLong  = fmt.Errorf("the line is longer than the limit of %d KiB", MaxLineBytes>>10)
	errEncoding = errors.New("the line is not UTF-8 text; save the file as UTF-8, or name its encoding in a source")
	errDecoding = errors.New("the line is not text in the source's encoding")
)

func (r *Reader) read(l line, e *event.Event) (record string, blank bool, err error) {
	if l.tooLong {
		return l.text, false, errTooLong
	} else if l.fault != nil {
		return l.text, false, l.fault
	}
	b := &r.builder
	b.start(e)
	record, blank, err = r.format.read(l.text, b)
	switch {
	case !utf8.ValidString(record):
		return record, false, errEncoding
	case b.layout.Encoding != "" && strings.Contains(record, "\uFFFD"):
		return record, false, errDecoding
	case err != nil || blank:
		return record, blank, err
	}
	kept, err := b.finish(record, r.Clock)
	if err == nil && !kept {
		r.Filtered++
	}
	return record, !kept, err
}
