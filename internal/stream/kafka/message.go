package kafka

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/klauspost/compress/s2"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/permille/permille/internal/wire"
)

const (
	// cutBytes is the size at which a run of facts, rows or changes becomes a message, and a message fragments.
	cutBytes = 512 << 10
	// maxRecordBytes bounds a record. A message for a stage is never fragmented, and needs room for the largest event.
	maxRecordBytes = 4 << 20
)

// kind says what a message's body holds. The letters are stored.
type kind byte

const (
	factsKind   kind = 'F' // to a stage: a run of facts
	rejectsKind kind = 'X' // to the visitor stage: an event.Batch of rejects
	notesKind   kind = 'P' // to the visitor stage: a run of person.Notes
	requestKind kind = 'Q' // to any group: a request
	stateKind   kind = 'S' // in a changelog: a mark, and changes of state
	rowsKind    kind = 'W' // to the loader: warehouse.Blocks
	newsKind    kind = 'N' // in the feed: levels and facts for the watchers
	replyKind   kind = 'A' // in the feed: a reply
	beatKind    kind = 'B' // in the feed: a beat
	entryKind   kind = 'C' // in the catalog's log: an entry
)

// compressed is false for state, which is mostly digests.
func (k kind) compressed() bool { return k != stateKind }

// message is what a record holds, or several if it is large.
type message struct {
	kind    kind
	version int64 // its reader needs a catalog at least this new
	body    []byte
}

func jsonMessage(kind kind, version int64, body any) message {
	encoded, err := json.Marshal(body)
	if err != nil {
		panic(err) // only our own types come here
	}
	return message{kind, version, encoded}
}

func (m message) unknown() error {
	return fmt.Errorf("a message of the unknown kind %q; a newer Permille may have written it", m.kind)
}

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// record returns the message as one record. It does not keep the body.
func (m message) record(t topic, partition int32) *kgo.Record {
	body := m.body
	if m.kind.compressed() {
		buffer := buffers.Get().(*[]byte)
		defer buffers.Put(buffer)
		*buffer = slices.Grow((*buffer)[:0], s2.MaxEncodedLen(len(body)))
		body = s2.Encode((*buffer)[:cap(*buffer)], body)
	}
	return &kgo.Record{Topic: t.name, Partition: partition, Value: slices.Concat(wire.AppendInt([]byte{byte(m.kind)}, m.version), body)}
}

// fragments returns a message of any size as records, which an assembler must read.
// A fragment's key is its message's id, its index and their number.
func (m message) fragments(t topic, partition int32) (records []*kgo.Record) {
	whole := m.record(t, partition)
	if len(whole.Value) <= 2*cutBytes {
		return []*kgo.Record{whole}
	}
	id, parts := newID(), slices.Collect(slices.Chunk(whole.Value, cutBytes))
	for i, part := range parts {
		key := wire.AppendInt(wire.AppendInt(wire.AppendString(nil, id), i), len(parts))
		records = append(records, &kgo.Record{Topic: t.name, Partition: partition, Key: key, Value: part})
	}
	return records
}

// open decodes a whole message.
func open(value []byte) (m message, err error) {
	if len(value) == 0 {
		return m, errors.New("a record is empty")
	}
	r := wire.NewReader(value[1:])
	m.kind, m.version = kind(value[0]), r.Int()
	if m.body = r.Rest(); m.kind.compressed() {
		m.body, err = s2.Decode(nil, m.body)
	}
	return m, cmp.Or(r.Err(), err)
}

// assembler joins fragments, between which other writers' records may lie. It holds the unfinished messages.
type assembler map[string]*assembly

type assembly struct {
	first int64 // the offset at which it starts
	parts [][]byte
}

// add returns the value of the message that a record completes, if it does, and the offset of its first fragment.
// It drops a message whose start it has not seen.
func (a assembler) add(record *kgo.Record) (value []byte, first int64) {
	if record.Attrs.IsControl() {
		return nil, 0
	} else if record.Key == nil {
		return record.Value, record.Offset
	}
	r := wire.NewReader(record.Key)
	id, index, count := r.Text(), int(r.Int()), int(r.Int())
	if index == 0 {
		a[id] = &assembly{first: record.Offset}
	}
	begun := a[id]
	if begun == nil || len(begun.parts) != index {
		delete(a, id)
		return nil, 0
	}
	if begun.parts = append(begun.parts, record.Value); len(begun.parts) < count {
		return nil, 0
	}
	delete(a, id)
	return slices.Concat(begun.parts...), begun.first
}
