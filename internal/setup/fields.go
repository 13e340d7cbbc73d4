package setup

import (
	"encoding"
	"fmt"
	"reflect"
	"strings"
	"sync"
)

var fieldIndexes sync.Map

// fieldsOf maps the keys that a setup file may give a struct to the indexes of its fields.
func fieldsOf(t reflect.Type) map[string]int {
	if known, ok := fieldIndexes.Load(t); ok {
		return known.(map[string]int)
	}
	fields := map[string]int{}
	for i := range t.NumField() {
		if key := keyOf(t.Field(i)); key != "" {
			fields[key] = i
		}
	}
	fieldIndexes.Store(t, fields)
	return fields
}

func keyOf(field reflect.StructField) string {
	if field.Tag.Get("setup") == "-" {
		return ""
	}
	key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return key
}

// draft returns a copy of an object's exported fields, or a new object if there is none.
func draft[T any](old *T) *T {
	next := new(T)
	if old != nil {
		from, to := reflect.ValueOf(old).Elem(), reflect.ValueOf(next).Elem()
		for i := range to.NumField() {
			if to.Field(i).CanSet() {
				to.Field(i).Set(from.Field(i))
			}
		}
	}
	return next
}

// differences describes each key whose value differs between two structs, as "bid: 0.80 → 0.90".
func differences(prefix string, old, next reflect.Value) (lines []string) {
	for i := range next.NumField() {
		key, before, after := keyOf(next.Type().Field(i)), old.Field(i), next.Field(i)
		if key == "" || reflect.DeepEqual(before.Interface(), after.Interface()) {
			continue
		}
		switch _, isText := reflect.TypeAssert[encoding.TextMarshaler](after); {
		case after.Kind() == reflect.Struct && !isText:
			lines = append(lines, differences(prefix+key+".", before, after)...)
		case describe(before) != describe(after):
			lines = append(lines, fmt.Sprintf("%s%s: %s → %s", prefix, key, describe(before), describe(after)))
		case after.Kind() == reflect.Map || after.Kind() == reflect.Slice:
			if after.Len() > 0 {
				lines = append(lines, prefix+key+": changed")
			}
		}
	}
	return lines
}

func describe(value reflect.Value) string {
	kind := value.Kind()
	if kind == reflect.Map || kind == reflect.Slice {
		return fmt.Sprintf("%d entries", value.Len())
	}
	if value.IsZero() && kind != reflect.Bool {
		return "none"
	}
	if marshaler, ok := reflect.TypeAssert[encoding.TextMarshaler](value); ok {
		text, _ := marshaler.MarshalText()
		return string(text)
	}
	return fmt.Sprint(reflect.Indirect(value))
}
