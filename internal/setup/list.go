package setup

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/keyword"
)

// itemKind says how the items of a list are told apart.
type itemKind struct {
	keys     []string // those that name an item
	stays    bool     // an item stays unless the file names it
	defaults any
}

var itemKinds = map[reflect.Type]itemKind{
	reflect.TypeFor[catalog.Group]():        {[]string{"id"}, true, catalog.Group{}},
	reflect.TypeFor[catalog.Activity]():     {[]string{"id"}, true, catalog.Activity{}},
	reflect.TypeFor[catalog.Ad]():           {[]string{"item", "creative"}, true, catalog.Ad{}},
	reflect.TypeFor[catalog.Offer]():        {[]string{"seller"}, true, catalog.Offer{}},
	reflect.TypeFor[catalog.Keyword]():      {[]string{"text", "match"}, false, catalog.Keyword{}},
	reflect.TypeFor[catalog.Negative]():     {[]string{"text", "match"}, false, catalog.Negative{Match: keyword.Phrase}},
	reflect.TypeFor[catalog.Category]():     {[]string{"id"}, false, catalog.Category{}},
	reflect.TypeFor[catalog.TrafficShape](): {[]string{"date"}, false, catalog.TrafficShape{}},
}

// label names an item of one of the itemKinds, for people.
func label(item any) string {
	term := func(kind, text string, match, usual keyword.Match) string {
		if match != usual {
			return fmt.Sprintf("%s %q (%s)", kind, text, match)
		}
		return kind + " " + strconv.Quote(text)
	}
	switch item := item.(type) {
	case *catalog.Group:
		return "group " + item.ID
	case *catalog.Activity:
		return "activity " + item.ID
	case *catalog.Ad:
		if item.Creative != "" {
			return strings.TrimSuffix("ad "+item.Item, " ") + " with creative " + item.Creative
		}
		return "ad " + item.Item
	case *catalog.Offer:
		return "seller " + item.Seller
	case *catalog.Keyword:
		return term("keyword", item.Text, item.Match, keyword.Broad)
	case *catalog.Negative:
		return term("negative", item.Text, item.Match, keyword.Phrase)
	case *catalog.Category:
		return "category " + item.ID
	case *catalog.TrafficShape:
		return "traffic shape " + describe(reflect.ValueOf(item.Date))
	}
	panic("unreachable: every itemKind has a label")
}

type identity [2]string

// identify returns what tells an item of one of the itemKinds from the others in its list.
func identify(item reflect.Value) (id identity) {
	for i, key := range itemKinds[item.Type()].keys {
		field := item.Field(indexOf(item.Type(), key))
		if id[i] = field.String(); field.Kind() != reflect.String {
			id[i] = describe(field)
		} else if key == "text" {
			id[i] = strings.ToLower(tidy(id[i]))
		}
	}
	return id
}

func placesIn(list reflect.Value) map[identity]int {
	places := make(map[identity]int, list.Len())
	for i := range list.Len() {
		places[identify(list.Index(i))] = i
	}
	return places
}

// list replaces a list of plain values.
func (d *decoder) list(p pair, target reflect.Value) {
	if kind, identified := itemKinds[target.Type().Elem()]; identified {
		d.identifiedList(p, target, kind)
		return
	}
	list, zero := reflect.Zero(target.Type()), reflect.Zero(target.Type().Elem())
	for i, node := range d.items(p) {
		problems := len(d.problems)
		if node = d.resolve(node); isNull(node) {
			d.problem(node.Line, "%s has an empty entry", p.key.Value)
		}
		list = reflect.Append(list, zero)
		if d.value(pair{p.key, node}, list.Index(i), zero); len(d.problems) == problems {
			d.admit(p.key.Value, node.Line, nil, list.Index(i).Addr().Interface())
		}
	}
	target.Set(list)
}

// identifiedList adds, updates and removes the items that a file names. Unless it merges, an empty list removes them all.
func (d *decoder) identifiedList(p pair, target reflect.Value, kind itemKind) {
	nodes, list, defaults := d.items(p), reflect.Zero(target.Type()), reflect.ValueOf(kind.defaults)
	if d.merges || kind.stays && len(nodes) > 0 {
		list = reflect.AppendSlice(list, target)
	}
	places, named, removed := placesIn(list), map[identity]int{}, map[int]bool{}
	item := reflect.New(defaults.Type()).Elem()
	for _, node := range nodes {
		problems, pairs := len(d.problems), d.itemPairs(node, item.Type())
		naming, rest := partition(pairs, kind.keys...)
		item.Set(defaults)
		if d.object(naming, item, defaults); len(d.problems) > problems {
			continue
		}
		id := identify(item)
		if first, twice := named[id]; twice {
			d.problem(node.Line, "%s is given twice%s", label(item.Addr().Interface()), d.alsoAt(first))
		}
		named[id] = node.Line
		at, exists := places[id]
		old := kind.defaults
		if exists {
			item.Set(list.Index(at))
			old = item.Interface()
		}
		var remove bool
		if asked, given := d.object(rest, item, defaults, "remove")["remove"]; given {
			d.value(asked, reflect.ValueOf(&remove).Elem(), reflect.ValueOf(false))
		}
		if len(d.problems) == problems && !remove {
			d.admit(p.key.Value, node.Line, old, item.Addr().Interface())
		}
		switch {
		case exists:
			list.Index(at).Set(item)
			removed[at] = remove
		case remove:
			d.notes = append(d.notes, d.where(node.Line)+"there is no "+label(item.Addr().Interface())+" to remove")
		default:
			list = reflect.Append(list, item)
		}
	}
	target.SetZero()
	for i := range list.Len() {
		if !removed[i] {
			target.Set(reflect.Append(target, list.Index(i)))
		}
	}
}

func (d *decoder) alsoAt(line int) string {
	if where := strings.TrimRight(d.where(line), ":, "); where != "" {
		return "; see " + where
	}
	return ""
}

// itemPairs returns the keys of a list's item, for some of which a plain text may stand.
func (d *decoder) itemPairs(node *yaml.Node, item reflect.Type) []pair {
	if value := d.resolve(node); value.Kind == yaml.ScalarNode && !isNull(value) && plainKey(item) != "" {
		return []pair{{scalar(plainKey(item), node.Line), value}}
	}
	return d.pairs(node, 0)
}

// partition splits pairs into those under some keys and the rest.
func partition(pairs []pair, keys ...string) (chosen, rest []pair) {
	for _, p := range pairs {
		if slices.Contains(keys, p.key.Value) {
			chosen = append(chosen, p)
		} else {
			rest = append(rest, p)
		}
	}
	return chosen, rest
}
