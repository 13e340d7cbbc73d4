package source

import (
	"encoding/json"
	"errors"
	"fmt"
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
}

func (b *builder) start(e *event.Event) {
	b.event, b.given, b.size, b.extra = e, 0, 0, b.extra[:0]
	b.empty, b.expected = 0, b.renamed
	e.Price = event.NoPrice
}

func (b *builder) has(in input) bool { return b.given&(1<<in) != 0 }

// set gives a value to some inputs. An empty value is a missing one.
func (b *builder) set(inputs []input, value string) error {
	if value == "" {
		for _, in := range inputs {
			b.empty |= 1 << in
		}
		return nil
	}
	for _, in := range inputs {
		if b.has(in) {
			return fmt.Errorf("%s is given twice", inputNames[in])
		}
		b.given |= 1 << in
		if in < typeInput {
			b.event.Text[in] = value
			b.size += len(value)
		} else if err := b.parse(in, value); err != nil {
			return err
		}
	}
	return nil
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

func (b *builder) finish() error {
	e := b.event
	for _, c := range b.constants {
		if err := b.set([]input{c.input}, c.value); err != nil {
			return err
		}
	}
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
