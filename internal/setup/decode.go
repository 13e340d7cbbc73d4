package setup

import (
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"

	"github.com/permille/permille/internal/fault"
)

// decoder writes what a YAML file names onto existing objects, and leaves the rest of them alone.
// It reads numbers from their text, so no float touches an amount and the id 007 stays 007.
type decoder struct {
	where    func(line int) string // starts a message
	problems []string
	notes    []string
	budget   int  // of nodes to visit: aliases can make a small file a huge one
	merges   bool // lists of keywords, categories and negatives are updated rather than replaced

	// admit may tidy or refuse an item of the list under a key. The old item is zero if it is new.
	admit func(key string, line int, old, item any)
}

const maxProblems = 20

func (d *decoder) problem(line int, format string, args ...any) {
	if len(d.problems) < maxProblems {
		d.problems = append(d.problems, d.where(line)+fmt.Sprintf(format, args...))
	}
}

// resolve follows an alias. It gives null once the budget is spent.
func (d *decoder) resolve(node *yaml.Node) *yaml.Node {
	if d.budget--; d.budget < 0 {
		if d.budget == -1 {
			d.problems = []string{d.where(node.Line) + "the file's aliases expand it too far"}
		}
		return null(node.Line)
	}
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.Tag == "!!null" }

type pair struct{ key, value *yaml.Node }

// pairs returns a mapping's keys and values, with those that `<<` brings in and it does not override.
func (d *decoder) pairs(node *yaml.Node, depth int) (pairs []pair) {
	if node = d.resolve(node); isNull(node) {
		return nil
	} else if node.Kind != yaml.MappingNode || depth > 16 {
		d.problem(node.Line, "expected keys with values, as in {key: value}")
		return nil
	}
	seen := map[string]bool{}
	var inherited []pair
	for both := range slices.Chunk(node.Content, 2) {
		key, value := both[0], d.resolve(both[1])
		switch {
		case key.Tag == "!!merge" && value.Kind == yaml.SequenceNode:
			for _, parent := range value.Content {
				inherited = append(inherited, d.pairs(parent, depth+1)...)
			}
		case key.Tag == "!!merge":
			inherited = append(inherited, d.pairs(value, depth+1)...)
		case seen[key.Value]:
			d.problem(key.Line, "the key %s appears twice", fault.Quote(key.Value))
		default:
			seen[key.Value], pairs = true, append(pairs, pair{key, value})
		}
	}
	for _, p := range inherited {
		if !seen[p.key.Value] {
			seen[p.key.Value], pairs = true, append(pairs, p)
		}
	}
	return pairs
}

// items returns a sequence's items.
func (d *decoder) items(p pair) []*yaml.Node {
	if p.value.Kind != yaml.SequenceNode && !isNull(p.value) {
		d.problem(p.value.Line, "%s must be a list", p.key.Value)
		return nil
	}
	return p.value.Content
}

// object sets the fields of the struct that target points to. Null puts back the field of defaults.
// It returns the pairs under the nested keys, which the caller decodes.
func (d *decoder) object(pairs []pair, target, defaults reflect.Value, nested ...string) map[string]pair {
	rest := map[string]pair{}
	for _, p := range pairs {
		if index := indexOf(target.Type(), p.key.Value); index >= 0 {
			d.value(p, target.Field(index), defaults.Field(index))
		} else if slices.Contains(nested, p.key.Value) {
			rest[p.key.Value] = p
		} else {
			d.problem(p.key.Line, "%s", fault.Unknown("key", p.key.Value, append(keysOf(target.Type()), nested...)))
		}
	}
	return rest
}

// value never writes through a pointer, map or slice that target holds: the old catalog shares them.
func (d *decoder) value(p pair, target, defaults reflect.Value) {
	node := p.value
	text, isText := reflect.TypeAssert[encoding.TextUnmarshaler](target.Addr())
	switch kind := target.Kind(); {
	case isNull(node):
		target.Set(defaults)
	case isText || kind == reflect.String || target.CanInt() || kind == reflect.Bool:
		if node.Kind != yaml.ScalarNode {
			d.problem(node.Line, "%s must be a single value", p.key.Value)
		} else if err := setScalar(target, text, node); err != nil {
			d.problem(node.Line, "%s: %v", p.key.Value, err)
		}
	case kind == reflect.Pointer:
		target.Set(reflect.New(target.Type().Elem()))
		d.value(p, target.Elem(), reflect.Zero(target.Type().Elem()))
	case kind == reflect.Struct:
		d.object(d.pairs(node, 0), target, defaults)
	case kind == reflect.Map:
		values := reflect.MakeMap(target.Type())
		for _, entry := range d.pairs(node, 0) {
			value := reflect.New(target.Type().Elem()).Elem()
			d.value(entry, value, reflect.Zero(value.Type()))
			values.SetMapIndex(reflect.ValueOf(entry.key.Value), value)
		}
		target.Set(values)
	default:
		d.list(p, target)
	}
}

func setScalar(target reflect.Value, text encoding.TextUnmarshaler, node *yaml.Node) error {
	switch {
	case text != nil:
		return text.UnmarshalText([]byte(node.Value))
	case target.CanInt():
		number, err := strconv.ParseInt(node.Value, 10, 48)
		if err != nil {
			return fmt.Errorf("%s is not a whole number", fault.Quote(node.Value))
		}
		target.SetInt(number)
	case target.Kind() == reflect.Bool:
		if node.Decode(target.Addr().Interface()) != nil {
			return fmt.Errorf("%s is not true or false", fault.Quote(node.Value))
		}
	default:
		target.SetString(node.Value)
	}
	return nil
}
