package source

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/bits"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/money"
)

// builder makes an event from the values of one line.
type builder struct {
	*mapping
	event *event.Event
	given uint64 // a bit for each input
	size  int
	extra []byte

	empty    uint64             // the inputs that the line names and leaves empty
	expected uint64             // the inputs whose absence may be a mistake
	misspelt [inputCount]string // for an expected input, the unread member that resembles it
	isNumber bool               // the value being set is a JSON number

	captured [maxCaptures]string
	faults   [inputCount]error // they wait, since the filter may leave the line out anyway
	faulty   uint64            // the inputs that have one
}

func (b *builder) start(e *event.Event) {
	b.event, b.given, b.size, b.extra = e, 0, 0, b.extra[:0]
	b.empty, b.expected, b.faulty = 0, b.renamed, 0
	clear(b.captured[:len(b.captures)])
	e.Price = event.NoPrice
}

func (b *builder) has(in input) bool { return b.given&(1<<in) != 0 }

func (b *builder) fail(in input, err error) { b.faults[in], b.faulty = err, b.faulty|1<<in }

// faultIn returns the fault of one of some inputs, if any has one.
func (b *builder) faultIn(inputs uint64) error {
	if inputs &= b.faulty; inputs != 0 {
		return b.faults[bits.TrailingZeros64(inputs)]
	}
	return nil
}

// mangled matches a long number as a spreadsheet saves it, having lost its last digits.
var mangled = regexp.MustCompile(`^\d[.,]\d+[Ee]\+\d\d$`)

var (
	errMangled     = errors.New("has lost digits in a spreadsheet; save that column as text")
	errSpreadsheet = errors.New("is a spreadsheet's error, not a value")
)

var identifiers = event.SetOf(event.ID, event.User, event.Device, event.Campaign, event.Item, event.RequestID, event.Ref, event.To)

// set gives a value to some inputs. An empty value is a missing one.
func (b *builder) set(inputs []input, given string) {
	for _, in := range inputs {
		if in >= inputCount {
			b.captured[in-inputCount] = given
			continue
		}
		value := given
		if b.tables[in] != nil {
			value = b.translate(in, value)
		}
		switch n := len(value); {
		case n == 0:
			b.empty |= 1 << in
			continue
		case b.has(in):
			b.fail(in, fmt.Errorf("%s is given twice", inputNames[in]))
		case in >= typeInput:
			if err := b.parse(in, value); err != nil {
				b.fail(in, err)
			}
		case n > 4 && value[n-3] == '+' && identifiers&(1<<in) != 0 && mangled.MatchString(value):
			b.fail(in, fmt.Errorf("%s %q %w", inputNames[in], value, errMangled))
		case value[0] == '#' && identifiers&(1<<in) != 0 && slices.Contains(spreadsheetErrors, value):
			b.fail(in, fmt.Errorf("%s %q %w", inputNames[in], value, errSpreadsheet))
		default:
			b.event.Text[in] = value
			b.size += n
		}
		b.given |= 1 << in
	}
}

func (b *builder) parse(in input, value string) (err error) {
	e, text := b.event, strings.TrimSpace(value)
	switch in {
	case typeInput:
		var known bool
		if e.Type, known = event.ParseType(text); !known {
			if e.Type, known = event.ParseType(strings.ToLower(text)); !known {
				return errors.New(fault.Unknown("type", value, event.TypeNames))
			}
		}
	case timeInput:
		e.Time, err = b.parseTime(text)
		e.StatedTime = e.Time
	case priceInput:
		e.Price, err = b.amount(text, b.priceScale)
	case valueInput:
		e.Value, err = b.amount(text, money.One)
	case quantityInput:
		var amount money.Micros
		if amount, err = b.amount(text, money.One); err == nil && amount%money.Unit != 0 {
			err = errors.New("is not a whole number")
		}
		e.Quantity = int64(amount / money.Unit)
	}
	if err != nil {
		return fmt.Errorf("%s %s %w", inputNames[in], fault.Quote(value), err)
	}
	return nil
}

// jsonNumbers reads a JSON number, which has one reading however the source spells its text.
var jsonNumbers mapping

func (b *builder) amount(text string, scale money.Decimal) (money.Micros, error) {
	if b.isNumber {
		return jsonNumbers.parseAmount(text, scale)
	}
	return b.parseAmount(text, scale)
}

// keep adds a field that is not ours to the event's others. The name and the value are JSON.
func (b *builder) keep(name, value string) {
	b.extra = append(append(append(append(b.extra, ','), name...), ':'), value...)
}

// keepText is keep for a value that is plain text.
func (b *builder) keepText(name, value string) {
	b.keep(name, "")
	b.extra = appendJSONString(b.extra, value)
}

func appendJSONString(buf []byte, text string) []byte {
	for i := range len(text) {
		if c := text[i]; c < ' ' || c == '"' || c == '\\' {
			quoted, _ := json.Marshal(text) // a string always marshals
			return append(buf, quoted...)
		}
	}
	return append(append(append(buf, '"'), text...), '"')
}

// finish completes the event of a record, and reports whether the source keeps it.
func (b *builder) finish(record string, clock func(sent int64) int64) (kept bool, err error) {
	for _, c := range b.constants {
		b.set([]input{c.input}, c.value)
	}
	b.makeIDs(record)
	if kept, err = b.shape(); !kept || err != nil {
		return false, err
	} else if b.faulty != 0 {
		return false, b.faultIn(b.faulty)
	} else if err := b.correctClock(clock); err != nil {
		return false, err
	}
	return true, b.check()
}

func (b *builder) check() error {
	e := b.event
	for _, in := range requiredInputs {
		if !b.has(in) || in == input(event.ID) && isNothing(strings.TrimSpace(e.Text[event.ID])) {
			if column := b.columnFor[in]; column != "" && column != inputNames[in] {
				return fmt.Errorf("%s is missing (from %s)", inputNames[in], strconv.Quote(column))
			}
			return fmt.Errorf("%s is missing", inputNames[in])
		}
	}
	// No campaign's id has a space at its end, and an unknown one would leave the event unbilled for good.
	if e.Text[event.Campaign] = strings.TrimSpace(e.Text[event.Campaign]); isNothing(e.Text[event.Campaign]) {
		e.Text[event.Campaign] = ""
	}
	for _, c := range b.captures {
		if c.key != "" && b.captured[c.index] != "" {
			b.keepText(c.key, b.captured[c.index])
		}
	}
	if b.campaignLeaf != nil && !b.has(campaignInput) && bytes.Contains(bytes.ToLower(b.extra), b.campaignLeaf) { // it is there, by another path
		b.expected |= 1 << campaignInput
	}
	if absent := b.expected &^ (b.given | b.empty); absent != 0 && isPriced(e.Type) {
		if err := b.checkAbsent(absent); err != nil {
			return err
		}
	}
	switch {
	case b.size > MaxLineBytes: // one column can feed many fields
		return errTooLong
	case e.Type == event.Refund && (isNothing(e.Text[event.Ref]) || e.Text[event.Campaign] == ""):
		return errors.New("a refund needs ref, the id of its click, and that click's campaign")
	case e.Type == event.Return && isNothing(e.Text[event.Ref]):
		return errors.New("a return needs ref, the id of its order")
	}
	if len(b.extra) > 0 {
		b.extra[0] = '{'
		b.extra = append(b.extra, '}')
		e.Text[event.Extra] = string(b.extra)
	}
	return nil
}

// isNothing reports whether text is how a program writes a missing value. Unlike a visitor's, an event's id may be 0 or -1.
func isNothing(text string) bool {
	switch text {
	case "", "null", "NULL", "Null", "(null)", "undefined", `\N`, "None", "<nil>", "NaN":
		return true
	}
	return false
}
