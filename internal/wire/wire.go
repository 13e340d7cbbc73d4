// Package wire writes and reads the varints and strings that log records and state are made of.
package wire

import (
	"encoding/binary"
	"errors"
	"unsafe"
)

// AppendInt appends a signed varint.
func AppendInt[T ~int64 | ~int32 | ~int](buf []byte, value T) []byte {
	return binary.AppendVarint(buf, int64(value))
}

// AppendBool appends 1 or 0.
func AppendBool(buf []byte, yes bool) []byte {
	if yes {
		return AppendInt(buf, 1)
	}
	return AppendInt(buf, 0)
}

// AppendString appends a string after its length.
func AppendString(buf []byte, text string) []byte {
	if text == "" {
		return append(buf, 0)
	}
	return append(binary.AppendUvarint(buf, uint64(len(text))), text...)
}

// AppendBytes is AppendString for bytes.
func AppendBytes(buf, data []byte) []byte {
	return append(binary.AppendUvarint(buf, uint64(len(data))), data...)
}

// Reader reads values in the order they were appended. After a fault it yields zeros.
type Reader struct {
	rest   []byte
	broken bool
	shared bool
}

// NewReader reads data, which it does not change.
func NewReader(data []byte) *Reader { return &Reader{rest: data} }

// NewSharingReader reads data that will never change. Its texts point into the data, and keep it all in memory.
func NewSharingReader(data []byte) *Reader { return &Reader{rest: data, shared: true} }

// Int reads a signed varint.
func (r *Reader) Int() int64 {
	if len(r.rest) > 0 && r.rest[0] < 0x80 { // most take one byte
		value := int64(r.rest[0])
		r.rest = r.rest[1:]
		return value>>1 ^ -(value & 1)
	}
	value, size := binary.Varint(r.rest)
	if size <= 0 {
		r.fail()
		return 0
	}
	r.rest = r.rest[size:]
	return value
}

// ReadInts reads a signed varint into each target.
func ReadInts[T ~int64](r *Reader, targets ...*T) {
	for _, target := range targets {
		*target = T(r.Int())
	}
}

// Bool reads what AppendBool wrote.
func (r *Reader) Bool() bool { return r.Int() != 0 }

// Count reads the length of a list whose items take at least a byte each.
func (r *Reader) Count() int {
	count := r.Int()
	if count < 0 || count > int64(len(r.rest)) {
		r.fail()
		return 0
	}
	return int(count)
}

// Text reads a string.
func (r *Reader) Text() string {
	data := r.Bytes()
	if r.shared && len(data) > 0 {
		return unsafe.String(&data[0], len(data))
	}
	return string(data)
}

// Bytes reads a string without copying it.
func (r *Reader) Bytes() []byte {
	length, size := binary.Uvarint(r.rest)
	if size <= 0 || length > uint64(len(r.rest)-size) {
		r.fail()
		return nil
	}
	data := r.rest[size : size+int(length)]
	r.rest = r.rest[size+int(length):]
	return data
}

// Rest returns the bytes not yet read.
func (r *Reader) Rest() []byte { return r.rest }

// Err reports whether the data ended too soon.
func (r *Reader) Err() error {
	if r.broken {
		return errors.New("the record is cut short")
	}
	return nil
}

func (r *Reader) fail() { r.rest, r.broken = nil, true }
