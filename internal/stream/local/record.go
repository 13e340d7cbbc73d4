package local

import (
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"unsafe"

	"github.com/klauspost/compress/s2"

	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/ledger"
	"github.com/permille/permille/internal/wire"
)

// record is one write. It holds a batch, a change, a command or an answer.
type record struct {
	batch *event.Batch

	Time    int64           `json:"time,omitempty"`
	Change  *catalog.Change `json:"change,omitempty"`
	Command *ledger.Command `json:"command,omitempty"`
	Answer  *givenAnswer    `json:"answer,omitempty"`
}

// givenAnswer is what the caller of an earlier record's command was told.
type givenAnswer struct {
	Record int64         `json:"record"`
	Answer ledger.Answer `json:"answer"`
}

// A payload is one of these bytes and then an S2 block: of a batch's own encoding, or of JSON.
const (
	batchPayload = 'B'
	jsonPayload  = 'J'
)

// seqsPerRecord is how many sequence numbers a record's facts, and its postings, may take.
const seqsPerRecord = 1 << 24

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// encode returns the record's payload, and its size before compression.
func (rec *record) encode() (payload []byte, size int, err error) {
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	kind, plain := byte(batchPayload), (*buffer)[:0]
	if rec.batch != nil {
		plain = rec.batch.Append(plain)
	} else {
		kind = jsonPayload
		if plain, err = json.Marshal(rec); err != nil {
			return nil, 0, err
		}
	}
	size = len(plain)
	*buffer = slices.Grow(plain, s2.MaxEncodedLen(size)) // the room after the plain form takes the compressed one
	return append([]byte{kind}, s2.Encode((*buffer)[size:cap(*buffer)], plain)...), size, nil
}

func decodeRecord(payload []byte) (rec *record, size int, err error) {
	if len(payload) == 0 || payload[0] != batchPayload && payload[0] != jsonPayload {
		return nil, 0, errors.New("its kind is unknown")
	}
	plain, err := s2.Decode(nil, payload[1:])
	if err != nil {
		return nil, 0, err
	}
	rec = &record{}
	if payload[0] == jsonPayload {
		return rec, len(plain), json.Unmarshal(plain, rec)
	}
	reader := wire.NewReader(plain)
	rec.batch = &event.Batch{}
	rec.batch.Read(reader)
	rec.Time = rec.batch.Origin.Received
	return rec, len(plain), reader.Err()
}

// memoryBytes estimates what a batch holds on to: its facts, the text they were read from, and its payload.
func (rec *record) memoryBytes(encodedBytes int) int64 {
	return int64(cap(rec.batch.Facts))*int64(unsafe.Sizeof(event.Fact{})) + int64(max(rec.batch.TextBytes, encodedBytes)+encodedBytes)
}
