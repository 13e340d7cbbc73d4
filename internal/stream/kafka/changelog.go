package kafka

import (
	"encoding/binary"
	"encoding/json"
	"errors"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/permille/permille/internal/state"
	"github.com/permille/permille/internal/wire"
)

// mark is a task's own state. It is committed with the stage's.
type mark struct {
	Next          int64  `json:"next"`            // the next offset of its input. A group's offsets can expire; this cannot
	Count         int64  `json:"count"`           // makes its next sequence number
	Version       int64  `json:"version"`         // of the catalog, whose effects it has taken on
	CatalogOffset int64  `json:"catalog_offset"`  // of the newest edition that it has seen
	Voted         string `json:"voted,omitempty"` // the last proposal that it voted on
	Notes         int64  `json:"notes,omitempty"` // how many it has sent

	Grown int64 `json:"grown"` // bytes of changes since the last sweep
	Swept int64 `json:"swept"` // bytes that the last sweep wrote
}

// changes are puts and discards on their way into a changelog, in runs of about cutBytes.
// Each is a key and a value. An empty value discards the key's range.
type changes struct {
	runs  [][]byte
	run   []byte
	bytes int64
}

func (c *changes) put(key state.Key, value []byte) {
	c.run, c.bytes = wire.AppendBytes(append(c.run, key[:]...), value), c.bytes+int64(state.KeyBytes+1+len(value))
	if len(c.run) >= cutBytes {
		c.runs, c.run = append(c.runs, c.run), nil
	}
}

func (c *changes) discard(r state.Range) { c.put(state.Key{byte(r.Table)}.In(r.Period), nil) }

// drain returns the changes as records, each with the mark. There is always one.
func (c *changes) drain(m mark, t topic, partition int32) (records []*kgo.Record) {
	head := wire.AppendBytes(nil, jsonMessage(0, 0, m).body)
	for _, run := range append(c.runs, c.run) {
		records = append(records, message{stateKind, 0, append(head[:len(head):len(head)], run...)}.record(t, partition))
	}
	*c = changes{run: c.run[:0]}
	return records
}

// readChanges decodes a record of a changelog.
func readChanges(m message, into *mark, put func(state.Key, []byte), discard func(state.Range)) error {
	if m.kind != stateKind {
		return m.unknown()
	}
	r := wire.NewReader(m.body)
	*into = mark{}
	err := json.Unmarshal(r.Bytes(), into)
	for rest := r.Rest(); len(rest) > 0 && err == nil; rest = r.Rest() {
		if len(rest) <= state.KeyBytes {
			return errors.New("a record of the changelog is cut short")
		}
		*r = *wire.NewReader(rest[state.KeyBytes:])
		key, value := state.Key(rest), r.Bytes()
		if err = r.Err(); len(value) > 0 {
			put(key, value)
		} else if err == nil {
			discard(state.Range{Table: state.Table(key[0]), Period: binary.BigEndian.Uint32(key[1:])})
		}
	}
	return err
}

// sweep keeps a changelog short. It writes the whole state again, a little with each transaction, after which
// all that came before it can go. Kafka's own compaction would need a record for each key, and one to delete it.
type sweep struct {
	from  int64 // the changelog's offset when it began
	next  state.Key
	bytes int64
	ended bool
}

// tendSweep begins a sweep once the changelog has grown by as much as the last one wrote, and trims after one.
func (t *task) tendSweep() {
	switch {
	case t.sweep != nil && t.sweep.ended:
		t.w.trim(t.changelog, map[int32]int64{t.partition: t.sweep.from})
		t.sweep = nil
	case t.sweep == nil && t.mark.Grown > max(t.mark.Swept, t.w.options.SweepBytes):
		t.checkpoint() // a scan finds only saved keys; all later ones follow in the changelog anyway
		t.saving.Wait()
		t.sweep = &sweep{from: t.offset}
	}
}

// logChanges returns the changelog's records for the transaction in hand, with the next part of a sweep.
func (t *task) logChanges() ([]*kgo.Record, error) {
	own := t.changes.bytes
	if t.mark.Grown += own; t.sweep != nil {
		enough := 3*own + min(t.w.options.SweepBytes, 64<<10)
		t.sweep.ended = true
		err := t.db.Scan(t.sweep.next, func(key state.Key, value []byte) bool {
			if t.sweep.next, t.sweep.ended = key, t.changes.bytes < enough; t.sweep.ended {
				t.changes.put(key, value)
			}
			return t.sweep.ended
		})
		if err = errors.Join(err, t.w.Err()); err != nil { // a halt may mean that its checkpoint failed
			return nil, err
		}
		if t.sweep.bytes += t.changes.bytes - own; t.sweep.ended {
			t.mark.Grown, t.mark.Swept = 0, t.sweep.bytes
		}
	}
	records := t.changes.drain(t.mark, t.changelog, t.partition)
	t.last = records[len(records)-1]
	return records, nil
}
