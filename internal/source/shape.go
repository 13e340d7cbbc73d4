package source

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/formula"
)

// shaping is what a source does to a line beyond naming its columns.
type shaping struct {
	tables   [inputCount]map[string]string // by spelling, in lower case
	captures []capture
	computed []computed
	filter   *expression
	routes   []*expression
	sentAt   int // the index of its capture

	byDigest, byRow []input
}

// capture is a column that is read for an expression. It is the input at inputCount plus its index.
type capture struct {
	column string
	index  int
	key    string // under which the event keeps it, unless it also feeds a field
}

const maxCaptures = 64 - int(inputCount) // inputs are bits

type expression struct {
	*formula.Formula
	captures []int
	reads    uint64 // a bit for each input
}

type computed struct {
	*expression
	input input
}

// For a log with no ids, two columns are made from each line.
const (
	digestColumn = "@digest" // lines that are the same are one event
	rowColumn    = "@row"    // only if they also have the same number
)

func isMade(column string) bool { return column == digestColumn || column == rowColumn }

func (m *mapping) computes(in input) bool {
	return slices.ContainsFunc(m.computed, func(c computed) bool { return c.input == in })
}

// otherwise is the spelling that stands for all that a table lacks.
const otherwise = "*"

func (m *mapping) compile() (err error) {
	layout := m.layout
	for name, values := range layout.Values {
		if err := m.addTable(name, values); err != nil {
			return fmt.Errorf("values: %w", err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(layout.Compute)) {
		c := computed{}
		if c.input, err = parseInput(name); err != nil {
			return err
		} else if c.expression, err = m.express(formula.Value, layout.Compute[name]); err != nil {
			return fmt.Errorf("the expression for %s: %w", name, err)
		} else if c.input == priceInput && c.reads&(1<<priceInput) != 0 && layout.PriceScale != nil {
			return errors.New("price_scale would apply both to the price that its expression reads and to what it gives; put the scale in the expression")
		}
		m.computed = append(m.computed, c)
	}
	if layout.Filter != "" {
		if m.filter, err = m.express(formula.Condition, layout.Filter); err != nil {
			return fmt.Errorf("the filter: %w", err)
		}
	}
	for _, route := range layout.Routes {
		when, err := m.express(formula.Condition, route.When)
		if err != nil {
			return fmt.Errorf("the route to %s: %w", fault.Quote(route.App), err)
		}
		m.routes = append(m.routes, when)
	}
	if layout.SentAt != "" {
		m.sentAt = m.capture(layout.SentAt)
	}
	m.byDigest, m.byRow = m.columns[digestColumn], m.columns[rowColumn]
	if m.byRow != nil && hasPackets(layout) {
		return errors.New("@row cannot tell the lines of a packet apart, since they share its number; use @digest")
	} else if len(m.captures) > maxCaptures {
		return fmt.Errorf("its expressions read over %d columns", maxCaptures)
	}
	return nil
}

func (m *mapping) addTable(field string, values map[string]string) error {
	in, err := parseInput(field)
	if err != nil {
		return err
	}
	table := map[string]string{}
	for spelling, value := range values {
		spelling = strings.ToLower(strings.TrimSpace(spelling))
		if other, given := table[spelling]; given && other != value {
			return fmt.Errorf("the %s %s stands for two values; letter case does not count", field, fault.Quote(spelling))
		}
		table[spelling] = value
	}
	for _, value := range values { // a standard value stands for itself
		if _, given := table[strings.ToLower(value)]; !given && value != "" {
			table[strings.ToLower(value)] = value
		}
	}
	m.tables[in] = table
	return nil
}

// translations lists what the tables can give, to be checked.
func (m *mapping) translations() (all []constant) {
	for in, table := range m.tables {
		for _, value := range table {
			if value != "" {
				all = append(all, constant{input(in), value})
			}
		}
	}
	return all
}

func (m *mapping) express(compile func(string) (*formula.Formula, error), text string) (*expression, error) {
	compiled, err := compile(text)
	if err != nil {
		return nil, err
	}
	x := &expression{Formula: compiled}
	for _, name := range compiled.Fields {
		in, _ := parseInput(name) // 0 for the source, which is no input
		x.reads |= 1 << in
	}
	for _, column := range compiled.Columns {
		x.captures = append(x.captures, m.capture(column))
	}
	return x, nil
}

func (m *mapping) capture(column string) (index int) {
	c := capture{column: fold(column), index: len(m.captures)}
	if at := slices.IndexFunc(m.captures, func(other capture) bool { return other.column == c.column }); at >= 0 {
		return at
	} else if m.columns[c.column] == nil && !isMade(c.column) {
		c.key = string(appendJSONString(nil, column))
	}
	m.captures, m.columns[c.column] = append(m.captures, c), append(m.columns[c.column], inputCount+input(c.index))
	return c.index
}

// translate returns the standard value for a spelling. One that the table lacks stays as it is, and marks the event.
func (b *builder) translate(in input, spelling string) string {
	table := b.tables[in]
	if value, known := table[strings.ToLower(strings.TrimSpace(spelling))]; known {
		return value
	} else if table == nil || spelling == "" {
		return spelling
	}
	b.event.Marks |= event.Unmapped
	if value, known := table[otherwise]; known {
		return value
	}
	return spelling
}

func (b *builder) makeIDs(record string) {
	if b.byDigest == nil && b.byRow == nil {
		return
	}
	sum := sha256.Sum256([]byte(record))
	digest := hex.EncodeToString(sum[:12])
	b.set(b.byDigest, digest)
	b.set(b.byRow, digest+"-"+strconv.FormatInt(b.event.FileLine, 10))
}

func (b *builder) columnsFor(x *expression) []string {
	columns := make([]string, len(x.captures))
	for i, index := range x.captures {
		columns[i] = b.captured[index]
	}
	return columns
}

// shape computes fields, filters the event and routes it, in that order.
func (b *builder) shape() (kept bool, err error) {
	e := b.event
	if b.computed != nil {
		b.compute()
	}
	if b.filter != nil {
		// What could not be read decides nothing. But an unknown type is surely none that the filter asks for.
		if err := b.faultIn(b.filter.reads &^ (1 << typeInput)); err != nil {
			return false, err
		} else if b.faultIn(1<<typeInput) != nil || !b.has(typeInput) {
			e.Type = event.Credit
		}
		if kept, err = b.filter.Holds(e, b.columnsFor(b.filter)); err != nil {
			return false, fmt.Errorf("the filter: %w", err)
		} else if !kept {
			return false, nil
		}
	}
	for i, when := range b.routes {
		if holds, err := when.Holds(e, b.columnsFor(when)); err != nil {
			return false, fmt.Errorf("the route to %s: %w", fault.Quote(b.layout.Routes[i].App), err)
		} else if holds {
			e.Text[event.App] = b.layout.Routes[i].App
			break
		}
	}
	return true, nil
}

// compute lets each expression see the fields as the log gave them.
func (b *builder) compute() {
	e := b.event
	values, faults := make([]string, 0, inputCount), make([]error, 0, inputCount)
	for _, c := range b.computed {
		value, err := c.Text(e, b.columnsFor(c.expression))
		if err != nil {
			err = fmt.Errorf("the expression for %s: %w", inputNames[c.input], err)
		}
		values, faults = append(values, value), append(faults, cmp.Or(b.faultIn(c.reads), err))
	}
	for i, c := range b.computed {
		if c.input == priceInput && c.reads&^b.given&(1<<priceInput) != 0 && values[i] == "0" && faults[i] == nil {
			continue // a multiple of a missing price is still missing, and not free
		}
		b.unset(c.input)
		b.isNumber = c.Numeric
		b.set([]input{c.input}, values[i])
		if b.isNumber = false; faults[i] != nil {
			b.fail(c.input, faults[i])
		}
	}
}

func (b *builder) unset(in input) {
	switch b.given, b.faulty = b.given&^(1<<in), b.faulty&^(1<<in); {
	case in < typeInput:
		b.event.Text[in] = ""
	case in == priceInput:
		b.event.Price = event.NoPrice
	case in == valueInput:
		b.event.Value = 0
	case in == quantityInput:
		b.event.Quantity = 0
	}
}

// correctClock leaves the time as it was stated in StatedTime.
func (b *builder) correctClock(estimate func(sent int64) int64) (err error) {
	var offset, sent int64
	if b.layout.ClockOffset != nil {
		offset = int64(*b.layout.ClockOffset)
	} else if b.layout.SentAt != "" && estimate != nil {
		if text := strings.TrimSpace(b.captured[b.sentAt]); text != "" {
			if sent, err = b.parseTime(text); err != nil {
				return fmt.Errorf("%s %s %w", b.layout.SentAt, fault.Quote(text), err)
			}
		}
		offset = estimate(sent)
	}
	b.event.Time = max(b.event.Time-offset, 0)
	return nil
}
