package source

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"

	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/money"
)

// input is a field that a sender can give: an event.Field, or one of those below that need parsing.
type input uint8

const (
	typeInput = input(event.FieldCount) + iota
	timeInput
	priceInput
	valueInput
	quantityInput
	inputCount
)

var (
	inputNames = func() (names [inputCount]string) {
		for field := event.ID; field < event.Extra; field++ {
			names[field] = field.String()
		}
		names[event.Seller] = "advertiser"
		copy(names[typeInput:], []string{"type", "time", "price", "value", "quantity"})
		return names
	}()
	requiredInputs = []input{input(event.ID), typeInput, timeInput}
)

func parseInput(name string) (input, error) {
	if at := slices.Index(inputNames[:], fold(name)); at > 0 {
		return input(at), nil
	}
	known := slices.DeleteFunc(slices.Clone(inputNames[:]), func(name string) bool { return name == "" })
	return 0, errors.New(fault.Unknown("field", name, known))
}

var separatorsInNames = strings.NewReplacer(" ", "_", "-", "_", "\u00A0", "_")

// fold makes "User Agent" the same name as user_agent.
func fold(name string) string {
	return separatorsInNames.Replace(strings.ToLower(strings.TrimSpace(name)))
}

// sameName is fold(name) == folded, and quick for text that is nothing like it.
func sameName(name, folded string) bool {
	if name == "" || folded == "" || name[0] < utf8.RuneSelf && name[0]|' ' != folded[0]|' ' {
		return false
	}
	return len(name) <= 2*len(folded) && fold(name) == folded
}

// mapping says which inputs each of a log's columns feeds, and how their values are spelled.
type mapping struct {
	layout       *catalog.Source
	columns      map[string][]input // by folded name or path
	columnFor    [inputCount]string
	constants    []constant
	renamed      uint64 // a bit for each input that a click or an impression must name, if only as null
	campaignLeaf []byte // the end of the campaign's path, if it is nested
	shaping

	encoding     encoding.Encoding
	typed        bool // the lines are rows of a workbook or a Parquet file, as JSON
	serialTimes  bool // and a time may be a count of days, as a workbook of the usual kind keeps it
	timeFormat   string
	zone         calendar.Zone
	priceScale   money.Decimal
	decimalComma *bool
	pointInDoubt bool // semicolons suggest a decimal comma, and nothing settles it
}

type constant struct {
	input input
	value string
}

func newMapping(layout *catalog.Source, zone calendar.Zone) (*mapping, error) {
	if layout.Format == AccessLog {
		layout = withAccessDefaults(*layout)
	}
	m := &mapping{layout: layout, columns: map[string][]input{}, zone: zone, priceScale: money.One, decimalComma: layout.DecimalComma, encoding: encoding.Nop}
	if layout.Encoding != "" {
		var err error
		if m.encoding, err = htmlindex.Get(layout.Encoding); err != nil {
			return nil, fmt.Errorf("the encoding %s is not one such as gbk, big5, shift_jis, windows-1252 or utf-16le", fault.Quote(layout.Encoding))
		}
	}
	m.timeFormat = strings.NewReplacer("%%", "%%", "%L", "%f").Replace(layout.TimeFormat)
	if layout.Timezone != (calendar.Zone{}) {
		m.zone = layout.Timezone
	}
	if layout.PriceScale != nil {
		m.priceScale = *layout.PriceScale
	}
	var given [inputCount]bool
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(layout.Fields)), slices.Sorted(maps.Keys(layout.Constants))) {
		in, err := parseInput(name)
		if err != nil {
			return nil, err
		} else if given[in] {
			return nil, fmt.Errorf("the field %s is given twice", name)
		}
		given[in] = true
		if column, mapped := layout.Fields[name]; mapped {
			m.feed(fold(column), in)
		} else {
			m.constants = append(m.constants, constant{in, layout.Constants[name]})
		}
	}
	for in, name := range inputNames { // any other column with the name of a field is that field
		if !given[in] && m.columns[name] == nil {
			m.feed(name, input(in))
		}
	}
	if column := m.columnFor[priceInput]; column != "" && column != inputNames[priceInput] {
		m.renamed |= 1 << priceInput
	}
	if dot := strings.LastIndexByte(m.columnFor[campaignInput], '.'); dot >= 0 {
		m.campaignLeaf = []byte(m.columnFor[campaignInput][dot+1:] + `"`)
	}
	return m, m.compile()
}

func (m *mapping) feed(column string, in input) {
	if column != "" {
		m.columns[column], m.columnFor[in] = append(m.columns[column], in), column
	}
}

// missing returns the columns that a table with these names lacks: those of the required fields.
func (m *mapping) missing(names []string) (lacking []string) {
	has := func(column string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return name != "" && fold(name) == column })
	}
	for _, c := range m.computed {
		for _, index := range c.captures {
			if column := m.captures[index].column; slices.Contains(requiredInputs, c.input) && !isMade(column) && !has(column) && !slices.Contains(lacking, column) {
				lacking = append(lacking, column)
			}
		}
	}
	for _, in := range requiredInputs {
		isMade := m.computes(in) || isMade(m.columnFor[in]) || slices.ContainsFunc(m.constants, func(c constant) bool { return c.input == in })
		if !isMade && !has(m.columnFor[in]) {
			lacking = append(lacking, inputNames[in])
			if m.columnFor[in] != "" {
				lacking[len(lacking)-1] = m.columnFor[in]
			}
		}
	}
	return lacking
}

var formatNames = []string{JSONLines, CSV, TSV, Excel, Parquet, AccessLog}

// Check reports what is wrong with a source's layout.
func Check(layout *catalog.Source) error {
	m, err := newMapping(layout, calendar.UTC)
	switch {
	case err != nil:
		return err
	case layout.Format != "" && !slices.Contains(formatNames, layout.Format):
		return fmt.Errorf("the format %s is not one of %s", fault.Quote(layout.Format), strings.Join(formatNames, ", "))
	case len(layout.Separator) > 1 || strings.ContainsAny(layout.Separator, "\"\r\n"):
		return errors.New(`the separator must be one ASCII character, such as "|", " " or "\x01"`)
	case layout.ClockOffset != nil && layout.SentAt != "":
		return errors.New("give clock_offset, or sent_at to have it estimated, but not both")
	case hasPackets(layout) && (layout.Format == Excel || layout.Format == Parquet):
		return fmt.Errorf("decode starts with base64, so each line is a packet of text; %s has no lines", layout.Format)
	case m.priceScale.IsZero():
		return errors.New("price_scale must be more than 0")
	case layout.Columns != nil && !slices.Contains([]string{"", CSV, TSV}, layout.Format):
		return fmt.Errorf("columns are for csv and tsv; %s names its own", layout.Format)
	case layout.Format == AccessLog:
		if _, err := newAccessLog(m); err != nil {
			return err
		}
	case layout.Columns != nil:
		if _, err := m.bind(named(layout.Columns)); err != nil {
			return err
		}
	}
	if err := cmp.Or(checkTimeFormat(m.timeFormat), checkDecoders(layout.Decode)); err != nil {
		return err
	}
	b := builder{mapping: m, event: &event.Event{}}
	for _, c := range slices.Concat(m.constants, m.translations()) {
		if err := b.parse(c.input, c.value); err != nil {
			return err
		}
	}
	return nil
}

// bind returns the inputs that each column of a table feeds.
func (m *mapping) bind(names []string) ([][]input, error) {
	if lacking := m.missing(names); lacking != nil {
		return nil, fmt.Errorf("the columns lack %s", strings.Join(lacking, ", "))
	}
	feeds, seen := make([][]input, len(names)), map[string]bool{}
	for i, name := range names {
		if feeds[i] = m.columns[fold(name)]; feeds[i] != nil && seen[fold(name)] {
			return nil, fmt.Errorf("the column %s appears twice", fault.Quote(name))
		}
		seen[fold(name)] = true
	}
	for in, column := range m.columnFor { // a misspelt price column would otherwise bill every event its bid
		if column != "" && column != inputNames[in] && !seen[column] && !isMade(column) {
			return nil, fmt.Errorf("for the field %s: %s", inputNames[in], fault.Unknown("column", column, names))
		}
	}
	for _, c := range m.captures {
		if !seen[c.column] && !isMade(c.column) {
			return nil, fmt.Errorf("in the source: %s", fault.Unknown("column", c.column, names))
		}
	}
	for _, name := range names {
		if in := m.resembled(name); in != 0 && !seen[m.columnFor[in]] && m.mayBePriced() {
			return nil, m.errMisspelt("column", fault.Quote(name), in)
		}
	}
	return feeds, nil
}

// named calls each column that has no name by its position.
func named(columns []string) []string {
	names := slices.Clone(columns)
	for i, name := range names {
		if name == "" {
			names[i] = fmt.Sprintf("column_%d", i+1)
		}
	}
	return names
}
