// Package formula compiles an operator's expression over an event, in the language of expr-lang/expr.
//
// An expression has no loops, no clock and no way out of its event. Its cost grows no faster than the event's size.
package formula

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"sync"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/types"
	"github.com/expr-lang/expr/vm"

	"github.com/permille/permille/internal/event"
)

// Formula is a compiled expression. It is safe for concurrent use.
type Formula struct {
	Fields  []string // those of the event that it reads
	Columns []string // what it reads by column("name"), which the caller supplies in this order
	Numeric bool     // it gives a number, and so one with a decimal point

	program  *vm.Program
	machines sync.Pool
}

type machine struct {
	vm.VM
	values map[string]any
}

// Condition compiles an expression that is true or false.
func Condition(text string) (*Formula, error) { return compile(text, expr.AsBool()) }

// Value compiles an expression that gives a text or a number.
func Value(text string) (*Formula, error) {
	f, err := compile(text)
	if err != nil {
		return nil, err
	}
	if result := f.program.Node().Type(); result != nil && (result.Kind() == reflect.Slice || result.Kind() == reflect.Map) {
		return nil, errNoValue
	} else if result != nil {
		f.Numeric = result.Kind() != reflect.String && result.Kind() != reflect.Interface
	}
	return f, nil
}

var errNoValue = errors.New("it gives neither a text nor a number")

func compile(text string, options ...expr.Option) (*Formula, error) {
	f := &Formula{}
	if err := f.inspect(text); err != nil {
		return nil, brief(err)
	}
	known := types.Map{}
	for _, name := range f.Fields {
		known[name] = types.TypeOf(fields[name](&event.Event{Origin: &event.Origin{}}))
	}
	for i := range f.Columns {
		known[columnVariable(i)] = types.String
	}
	var err error
	f.program, err = expr.Compile(text, slices.Concat([]expr.Option{expr.Env(known), expr.Patch(columnPatch{f})}, language, options)...)
	if err != nil {
		return nil, brief(err)
	}
	f.machines.New = func() any { return &machine{values: map[string]any{}} }
	return f, nil
}

// brief leaves out the lines with which expr points at a fault.
func brief(err error) error {
	if located, ok := errors.AsType[*file.Error](err); ok {
		return fmt.Errorf("%.200s, at character %d", located.Message, located.From+1)
	}
	return err
}

func (f *Formula) run(e *event.Event, columns []string) (any, error) {
	m := f.machines.Get().(*machine)
	defer f.machines.Put(m)
	for _, name := range f.Fields {
		m.values[name] = fields[name](e)
	}
	for i := range f.Columns {
		m.values[columnVariable(i)] = columns[i]
	}
	result, err := m.Run(f.program, m.values)
	if err != nil {
		return nil, brief(err)
	}
	return result, nil
}

// Holds runs a Condition on an event whose Origin is set.
func (f *Formula) Holds(e *event.Event, columns []string) (bool, error) {
	result, err := f.run(e, columns)
	return result == true, err
}

// Text runs a Value, and spells its result. Nil is the empty text.
func (f *Formula) Text(e *event.Event, columns []string) (string, error) {
	result, err := f.run(e, columns)
	switch result := result.(type) {
	case nil:
		return "", err
	case string:
		return result, nil
	case float64:
		return strconv.FormatFloat(result, 'f', -1, 64), nil
	case int, bool, number:
		return fmt.Sprint(result), nil
	}
	return "", errNoValue
}
