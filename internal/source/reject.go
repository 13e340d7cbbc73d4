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
	packetForm = "packet" // not yet decoded
	rowForm    = "row"    // of a workbook or a Parquet file, as JSON
	bytesForm  = "bytes"  // with those that are not UTF-8 as \xNN
	partForm   = "part"   // some of it is lost
)

func (r *Reader) reject(origin *event.Origin, l line, record string, cause error) event.Reject {
	reject := event.Reject{Origin: origin, FileLine: l.number, Cause: escapeInvalid(cause.Error()), Text: escapeInvalid(record)}
	if t, isTable := r.format.(*table); isTable {
		reject.Header = escapeInvalid(t.header)
	}
	switch {
	case l.tooLong || errors.Is(cause, errDecoding):
		reject.Form = partForm
	case l.fault != nil:
		reject.Form = packetForm
	case r.builder.typed:
		reject.Form = rowForm
	case reject.Text != record:
		reject.Form = bytesForm
	}
	return reject
}

// escapeInvalid spells bytes that are not UTF-8 as \xNN, so that a line can be stored as text and repaired.
func escapeInvalid(text string) string {
	if utf8.ValidString(text) {
		return text
	}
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
	text := &lines{rest: reject.Text, err: io.EOF, number: reject.FileLine - 1}
	switch m.typed = reject.Form == rowForm; reject.Form {
	case partForm:
		return nil, errors.New("only a part of the line was kept; import it again")
	case packetForm:
		var err error
		if text.packing, err = newPacking(m.layout, m.encoding); err != nil {
			return nil, err
		}
	case bytesForm:
		for _, part := range []*string{&text.rest, &reject.Header} {
			*part, _ = m.encoding.NewDecoder().String(escapedByte.ReplaceAllStringFunc(*part, func(escape string) string {
				value, _ := strconv.ParseUint(escape[2:], 16, 8)
				return string([]byte{byte(value)})
			}))
		}
	}
	hint := JSONLines
	if reject.Header != "" && m.layout.Format != JSONLines && m.layout.Columns == nil {
		hint, text.ahead = CSV, []line{{text: reject.Header, number: reject.FileLine}}
	}
	return newReader(text, &m, hint)
}
