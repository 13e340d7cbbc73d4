package source

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/event"
)

// The forms of a reject's text, other than a plain line's. They are stored.
const (
	packetForm   = "packet" // not yet decoded
	rowForm      = "row"    // of a workbook or a Parquet file, as JSON
	sheetRowForm = "sheet"  // such a row, in which a time may be a count of days
	bytesForm    = "bytes"  // with those that are not UTF-8 as \xNN
	partForm     = "part"   // some of it is lost
)

func (r *Reader) reject(origin *event.Origin, l line, record string, cause error) event.Reject {
	reject := event.Reject{Origin: origin, FileLine: l.number, Cause: escapeInvalid(cause.Error()), Text: escapeInvalid(record)}
	var header string
	if t, isTable := r.format.(*table); isTable {
		header, reject.Header = t.header, escapeInvalid(t.header)
	}
	switch {
	case l.tooLong || errors.Is(cause, errDecoding):
		reject.Form = partForm
	case l.fault != nil:
		reject.Form = packetForm
	case r.builder.serialTimes:
		reject.Form = sheetRowForm
	case r.builder.typed:
		reject.Form = rowForm
	case reject.Text != record || reject.Header != header:
		reject.Form, reject.Text, reject.Header = bytesForm, escapeBytes(record), escapeBytes(header)
	}
	return reject
}

// escapeInvalid spells bytes that are not UTF-8 as \xNN, so that a line can be stored as text and repaired.
func escapeInvalid(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	return escapeBytes(text)
}

func escapeBytes(text string) string {
	var escaped strings.Builder
	for len(text) > 0 {
		char, size := utf8.DecodeRuneInString(text)
		if char == utf8.RuneError && size == 1 || strings.HasPrefix(text, `\x`) {
			fmt.Fprintf(&escaped, `\x%02x`, text[0])
		} else {
			escaped.WriteString(text[:size])
		}
		text = text[size:]
	}
	return escaped.String()
}

var escapedByte = regexp.MustCompile(`\\x[0-9a-f]{2}`)

// Rereader reads rejected lines again, under a source as it is now.
type Rereader struct{ mapping *mapping }

// NewRereader returns one for a source.
func NewRereader(layout *catalog.Source, zone calendar.Zone) (Rereader, error) {
	m, err := newMapping(layout, zone)
	return Rereader{m}, err
}

// Open returns a reader of a reject's text, whose lines have the number that it had.
func (again Rereader) Open(reject event.Reject) (*Reader, error) {
	m := *again.mapping
	text := &lines{rest: reject.Text, err: io.EOF, number: reject.FileLine - 1, newline: '\n'}
	switch reject.Form {
	case partForm:
		return nil, errors.New("only a part of the line was kept; import it again")
	case rowForm, sheetRowForm:
		m.typed, m.serialTimes = true, reject.Form == sheetRowForm
	case bytesForm:
		text.rest, reject.Header = m.unescape(reject.Text), m.unescape(reject.Header)
	default: // a plain line is a packet too, if its source has only since been given its decoders
		if hasPackets(m.layout) && (reject.Form == packetForm || base64Line.MatchString(reject.Text)) {
			var err error
			if text.packing, err = newPacking(m.layout, m.encoding); err != nil {
				return nil, err
			}
		}
	}
	hint, headed := JSONLines, reject.Header != "" && m.layout.Format != JSONLines && m.layout.Format != AccessLog
	if headed && m.layout.Columns == nil {
		hint, text.ahead = CSV, []line{{text: reject.Header, number: reject.FileLine}}
	}
	r, err := newReader(text, &m, hint)
	if t, isTable := r.format.(*table); isTable && headed && m.layout.Columns != nil { // the file's own header came before the source's
		t.split(reject.Header, true)
		t.takeHeader(reject.Header)
	}
	return r, err
}

var base64Line = regexp.MustCompile(`^\s*[\w+/-]+=*\s*$`)

// unescape undoes escapeBytes, and reads those bytes in the source's encoding.
func (m *mapping) unescape(text string) string {
	text, _ = m.encoding.NewDecoder().String(escapedByte.ReplaceAllStringFunc(text, func(escape string) string {
		value, _ := strconv.ParseUint(escape[2:], 16, 8)
		return string([]byte{byte(value)})
	}))
	return text
}
