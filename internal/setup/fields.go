package setup

import (
	"reflect"
	"strings"
	"sync"
)

// field is one that a setup file may set.
type field struct {
	key   string
	index int
}

var fieldsByType sync.Map

func fieldsOf(t reflect.Type) []field {
	if known, ok := fieldsByType.Load(t); ok {
		return known.([]field)
	}
	var fields []field
	for i := range t.NumField() {
		if key := keyOf(t.Field(i)); key != "" {
			fields = append(fields, field{key, i})
		}
	}
	fieldsByType.Store(t, fields)
	return fields
}

// indexOf returns the index of the field of a struct that a key sets, or -1.
func indexOf(t reflect.Type, key string) int {
	for _, field := range fieldsOf(t) {
		if field.key == key {
			return field.index
		}
	}
	return -1
}

func keysOf(t reflect.Type) (keys []string) {
	for _, field := range fieldsOf(t) {
		keys = append(keys, field.key)
	}
	return keys
}

func keyOf(field reflect.StructField) string {
	if field.Tag.Get("setup") == "-" {
		return ""
	}
	key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return key
}

// plainKey returns the key that a plain text stands for, where it is given in place of a struct.
func plainKey(t reflect.Type) string {
	if t.Field(0).Tag.Get("setup") == "plain" {
		return keyOf(t.Field(0))
	}
	return ""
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
