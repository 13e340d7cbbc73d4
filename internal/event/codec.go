package event

import (
	"github.com/permille/permille/internal/wire"
)

// FieldSet is a set of text fields.
type FieldSet uint64

// AllFields holds every field.
const AllFields = ^FieldSet(0)

// SetOf returns the set of the given fields.
func SetOf(fields ...Field) (set FieldSet) {
	for _, field := range fields {
		set |= 1 << field
	}
	return set
}

// revisionFollows ends an event's texts in place of NoField.
const revisionFollows = -1

// Append encodes e with those of its texts that are in keep, and without its Origin.
func (e *Event) Append(buf []byte, keep FieldSet) []byte {
	buf = wire.AppendInt(buf, int64(e.Type)|int64(e.Pricing)<<8|int64(e.VisitorField)<<16|int64(e.Barred)<<24|int64(e.Marks)<<32)
	buf = wire.AppendInt(buf, e.Time)
	buf = wire.AppendInt(buf, e.StatedTime-e.Time)
	buf = wire.AppendBool(wire.AppendInt(buf, e.Served), e.Unbound)
	buf = wire.AppendInt(buf, e.Price)
	buf = wire.AppendInt(buf, e.Value)
	buf = wire.AppendInt(buf, e.Quantity)
	buf = wire.AppendInt(buf, e.FileLine)
	for field := range e.Text {
		if text := e.Text[field]; text != "" && keep&(1<<field) != 0 {
			buf = wire.AppendString(wire.AppendInt(buf, field), text)
		}
	}
	if e.Revision != nil && keep == AllFields {
		return e.Revision.append(wire.AppendInt(buf, revisionFollows))
	}
	return wire.AppendInt(buf, int(NoField))
}

// Read decodes what Append wrote.
func (e *Event) Read(r *wire.Reader) {
	kinds := r.Int()
	e.Type, e.Pricing, e.VisitorField, e.Barred = Type(kinds), Pricing(kinds>>8), Field(kinds>>16), Reason(kinds>>24)
	e.Marks, e.Time = Marks(kinds>>32), r.Int()
	e.StatedTime = e.Time + r.Int()
	e.Served, e.Unbound = r.Int(), r.Bool()
	wire.ReadInts(r, &e.Price, &e.Value)
	wire.ReadInts(r, &e.Quantity, &e.FileLine)
	field := r.Int()
	for ; field > 0; field = r.Int() {
		e.Text[field] = r.Text()
	}
	if field == revisionFollows {
		e.Revision = readRevision(r)
	}
}

// Append encodes the origin.
func (o *Origin) Append(buf []byte) []byte {
	buf = wire.AppendBool(wire.AppendInt(buf, o.Received), o.Public)
	return wire.AppendString(wire.AppendString(wire.AppendString(buf, o.Source), o.Import), o.File)
}

// Read decodes what Append wrote.
func (o *Origin) Read(r *wire.Reader) {
	o.Received, o.Public = r.Int(), r.Bool()
	o.Source, o.Import, o.File = r.Text(), r.Text(), r.Text()
}

// Append encodes the batch as the edge left it.
func (b *Batch) Append(buf []byte) []byte {
	buf = b.Origin.Append(buf)
	buf = wire.AppendInt(buf, len(b.Facts))
	for i := range b.Facts {
		buf = b.Facts[i].Append(buf, AllFields)
	}
	buf = wire.AppendInt(buf, len(b.Rejects))
	for _, reject := range b.Rejects {
		buf = wire.AppendString(wire.AppendString(wire.AppendInt(buf, reject.FileLine), reject.Cause), reject.Text)
		buf = wire.AppendInt(wire.AppendString(wire.AppendString(buf, reject.Form), reject.Header), reject.Mends)
	}
	return buf
}

// Read decodes what Append wrote.
func (b *Batch) Read(r *wire.Reader) {
	b.Origin.Read(r)
	b.Facts = make([]Fact, r.Count())
	for i := range b.Facts {
		b.Facts[i].Read(r)
		b.Facts[i].Origin = &b.Origin
	}
	b.Rejects = make([]Reject, r.Count())
	for i := range b.Rejects {
		b.Rejects[i] = Reject{Origin: &b.Origin, FileLine: r.Int(), Cause: r.Text(), Text: r.Text(), Form: r.Text(), Header: r.Text(), Mends: r.Int()}
	}
}
