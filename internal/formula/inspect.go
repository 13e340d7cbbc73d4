package formula

import (
	"errors"
	"fmt"
	"maps"
	"regexp/syntax"
	"slices"
	"strconv"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/conf"
	"github.com/expr-lang/expr/parser"

	"github.com/permille/permille/internal/fault"
)

const (
	maxBytes        = 8 << 10
	maxReads        = 64 // of fields and columns, each of which may be as long as a line
	maxPatternSteps = 1000
)

// inspector refuses the parts of the language whose cost has no bound, and notes what is read.
type inspector struct {
	*Formula
	called       map[ast.Node]bool
	names        []*ast.IdentifierNode
	reads, steps int
	err          error
}

func (f *Formula) inspect(text string) error {
	if len(text) > maxBytes {
		return fmt.Errorf("it is longer than %d KiB", maxBytes>>10)
	}
	config := conf.CreateNew()
	for _, option := range language {
		option(config)
	}
	tree, err := parser.ParseWithConfig(text, config)
	if err != nil {
		return err
	}
	in := &inspector{Formula: f, called: map[ast.Node]bool{}}
	if ast.Walk(&tree.Node, in); in.err != nil {
		return in.err
	}
	for _, name := range in.names {
		if in.called[name] {
			continue
		} else if fields[name.Value] == nil {
			return fmt.Errorf("%s; write a log's own column as column(%s)",
				fault.Unknown("field", name.Value, slices.Sorted(maps.Keys(fields))), fault.Quote(name.Value))
		}
		in.read(&f.Fields, name.Value)
	}
	if in.reads > maxReads {
		return fmt.Errorf("it reads fields and columns over %d times", maxReads)
	}
	return nil
}

func (in *inspector) read(list *[]string, name string) {
	if in.reads++; !slices.Contains(*list, name) {
		*list = append(*list, name)
	}
}

func (in *inspector) Visit(node *ast.Node) {
	if in.err == nil {
		in.err = in.check(*node)
	}
}

func (in *inspector) check(node ast.Node) error {
	switch node := node.(type) {
	case *ast.PredicateNode, *ast.VariableDeclaratorNode, *ast.SequenceNode:
		return errors.New("an expression cannot have loops, let or several statements")
	case *ast.IdentifierNode:
		in.names = append(in.names, node)
	case *ast.BuiltinNode:
		return checkFunction(node.Name)
	case *ast.CallNode:
		callee, named := node.Callee.(*ast.IdentifierNode)
		if !named {
			return errors.New("an expression cannot call methods")
		}
		if in.called[callee] = true; callee.Value != "column" {
			return checkFunction(callee.Value)
		}
		name, ok := columnOf(node)
		if !ok {
			return errors.New("column takes one name, in quotes")
		}
		in.read(&in.Columns, name)
	case *ast.BinaryNode:
		switch node.Operator {
		case "..":
			return errors.New("an expression cannot have ranges; compare with each end")
		case "matches":
			return in.checkPattern(node.Right)
		}
	}
	return nil
}

func checkFunction(name string) error {
	known := slices.Concat(builtins, slices.Sorted(maps.Keys(functions)), []string{"column"})
	if !slices.Contains(known, name) {
		return errors.New(fault.Unknown("function", name, known))
	}
	return nil
}

func (in *inspector) checkPattern(node ast.Node) error {
	text, ok := node.(*ast.StringNode)
	if !ok {
		return errors.New("the pattern after matches must be in quotes")
	}
	pattern, err := syntax.Parse(text.Value, syntax.Perl)
	if err != nil {
		return err
	}
	program, err := syntax.Compile(pattern.Simplify())
	if err != nil {
		return err
	}
	if in.steps += len(program.Inst); in.steps > maxPatternSteps {
		return fmt.Errorf("its patterns expand to over %d steps", maxPatternSteps)
	}
	return nil
}

func columnOf(node ast.Node) (name string, ok bool) {
	if call, ok := node.(*ast.CallNode); ok && call.Callee.String() == "column" && len(call.Arguments) == 1 {
		if text, ok := call.Arguments[0].(*ast.StringNode); ok {
			return text.Value, text.Value != ""
		}
	}
	return "", false
}

// columnVariable is a name that no expression can spell.
func columnVariable(index int) string { return strconv.Itoa(index) }

// columnPatch turns each call of column into a variable.
type columnPatch struct{ *Formula }

func (p columnPatch) Visit(node *ast.Node) {
	if name, ok := columnOf(*node); ok {
		ast.Patch(node, &ast.IdentifierNode{Value: columnVariable(slices.Index(p.Columns, name))})
	}
}
