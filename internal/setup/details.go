package setup

import (
	"cmp"
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/permille/permille/internal/catalog"
)

// These bound what the history keeps of one step.
const (
	maxDetails      = 100
	maxShownEntries = 8
	maxShownBytes   = 200
)

const defaultGroupName = "group " + catalog.DefaultGroup + " "

// details tells people how an object changed, in lines such as "ad sku-1 bid: 0.80 → 0.90".
type details struct {
	lines []string
	more  int
}

// add takes a function, since most lines of a large change are only counted.
func (d *details) add(line func() string) {
	if len(d.lines) < maxDetails {
		d.lines = append(d.lines, line())
	} else {
		d.more++
	}
}

func (d *details) all() []string {
	if d.more > 0 {
		return append(d.lines, fmt.Sprintf("and %d more", d.more))
	}
	return d.lines
}

// compare adds a line for each key that differs between two structs, which may be a new one and its defaults.
func (d *details) compare(prefix string, old, next reflect.Value, isNew bool) {
	for _, field := range fieldsOf(next.Type()) {
		key, before, after := field.key, old.Field(field.index), next.Field(field.index)
		kind := after.Kind()
		switch {
		case isNew && (key == "id" || slices.Contains(itemKinds[next.Type()].keys, key)):
		case before.IsZero() && after.IsZero():
		case kind == reflect.Slice && itemKinds[after.Type().Elem()].keys != nil:
			if prefix == defaultGroupName && key == "ads" { // people did not make that group, so its ads go by their own names
				d.compareItems("", before, after)
			} else {
				d.compareItems(prefix, before, after)
			}
		case kind == reflect.Struct && !isText(after):
			d.compare(prefix+key+".", before, after, isNew)
		case (kind == reflect.Slice || kind == reflect.Map) && before.Len()+after.Len() == 0:
		case !reflect.DeepEqual(before.Interface(), after.Interface()) && (kind != reflect.Pointer || describe(before) != describe(after)):
			d.add(func() string { return prefix + key + ": " + transition(before, after, isNew) })
		}
	}
}

func transition(before, after reflect.Value, isNew bool) string {
	from, to := describe(before), describe(after)
	if isNew {
		return to
	} else if from == to {
		return "changed"
	}
	return from + " → " + to
}

// compareItems pays no heed to the items' order, which means nothing.
func (d *details) compareItems(prefix string, old, next reflect.Value) {
	places, kept := placesIn(old), make([]bool, old.Len())
	for i := range next.Len() {
		item := next.Index(i)
		at, existed := places[identify(item)]
		before := reflect.ValueOf(itemKinds[item.Type()].defaults)
		if existed {
			if before, kept[at] = old.Index(at), true; reflect.DeepEqual(before.Addr().Interface(), item.Addr().Interface()) {
				continue
			}
		}
		name := prefix + label(item.Addr().Interface()) + " "
		if !existed && name != defaultGroupName {
			d.add(func() string { return name + "added" })
		}
		d.compare(name, before, item, !existed)
	}
	for i := range old.Len() {
		if !kept[i] {
			d.add(func() string { return prefix + label(old.Index(i).Addr().Interface()) + " removed" })
		}
	}
}

// spell writes a single value as a setup file would, or nothing if it is not set.
func spell(value reflect.Value) string {
	// The first of some choices, such as active, has a name.
	if value.IsZero() && value.Kind() != reflect.Bool && value.Kind() != reflect.Uint8 {
		return ""
	} else if marshaler, isText := reflect.TypeAssert[encoding.TextMarshaler](value); isText {
		text, _ := marshaler.MarshalText()
		return string(text)
	}
	return fmt.Sprint(reflect.Indirect(value))
}

func isText(value reflect.Value) bool {
	return value.Type().Implements(reflect.TypeFor[encoding.TextMarshaler]())
}

// describe writes any value briefly.
func describe(value reflect.Value) string {
	var parts []string
	switch kind := value.Kind(); {
	case value.IsZero() || isText(value):
		return cmp.Or(spell(value), "none")
	case (kind == reflect.Slice || kind == reflect.Map) && value.Len() > maxShownEntries:
		return fmt.Sprintf("%d entries", value.Len())
	case kind == reflect.Slice:
		for i := range value.Len() {
			parts = append(parts, describe(value.Index(i)))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case kind == reflect.Map:
		for key, entry := range value.Seq2() {
			parts = append(parts, describe(key)+": "+describe(entry))
		}
		slices.Sort(parts)
	case kind == reflect.Struct:
		for _, field := range fieldsOf(value.Type()) {
			if !value.Field(field.index).IsZero() {
				parts = append(parts, field.key+": "+describe(value.Field(field.index)))
			}
		}
	default:
		text := strings.ReplaceAll(spell(value), "\n", " ")
		if len(text) > maxShownBytes {
			return strings.ToValidUTF8(text[:maxShownBytes], "") + "…"
		}
		return text
	}
	return "{" + strings.Join(parts, ", ") + "}"
}

// differences describes how an object changed, or what a new one holds if there is no old.
func differences[T any](old, next *T) []string {
	var d details
	d.compare("", reflect.ValueOf(cmp.Or(old, new(T))).Elem(), reflect.ValueOf(next).Elem(), old == nil)
	return d.all()
}
