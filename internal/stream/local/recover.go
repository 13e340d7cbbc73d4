package local

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/ledger"
	"github.com/permille/permille/internal/person"
	"github.com/permille/permille/internal/visitor"
	"github.com/permille/permille/internal/warehouse/lake"
)

// restore loads the last checkpoint.
func (r *Runtime) restore() error {
	saved, whole := manifest{Next: 1}, catalog.Change{}
	err := r.state.EachNote(func(name string, note []byte) (err error) {
		if strings.HasPrefix(name, catalogNotePrefix) {
			var part catalog.Change
			err = json.Unmarshal(note, &part)
			whole.Add(&part)
		} else {
			err = json.Unmarshal(note, &saved)
		}
		if err != nil {
			return fmt.Errorf("the checkpoint's %s is damaged: %w", name, err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	// Before the lake removes what the checkpoint does not name, be sure that the log can make it again.
	if err := r.log.Reaches(saved.Next); err != nil {
		return err
	}
	if r.lake, err = lake.Open(r.options.FS, r.options.FS.PathJoin(r.options.Dir, "warehouse"), saved.Files, saved.AsOf); err != nil {
		return err
	}
	r.checkpoints.held = r.lake.Snapshot()
	r.catalog.Store(catalog.New().With(&whole))
	r.stages = stages{visitor: visitor.New(r.state), person: person.New(r.state), ledger: ledger.New(r.state), next: saved.Next}
	return nil
}

// recover runs the records after the checkpoint again.
func (r *Runtime) recover() error {
	ctx, from := context.Background(), r.stages.next
	answers, tail := map[int64]*ledger.Answer{}, false
	err := r.log.Replay(from, func(_ int64, payload []byte) error {
		if tail = true; payload[0] == jsonPayload {
			if rec, _, err := decodeRecord(payload); err == nil && rec.Answer != nil { // the next pass reports errors
				answers[rec.Answer.Record] = &rec.Answer.Answer
			}
		}
		return nil
	})
	if err != nil || !tail {
		return err
	}
	err = r.log.Replay(from, func(number int64, payload []byte) error {
		rec, size, err := decodeRecord(payload)
		if err != nil {
			return fmt.Errorf("record %d of the log cannot be read: %w", number, err)
		}
		j := &job{record: rec, number: number, size: int64(len(payload)), given: answers[number]}
		if err := r.reserve(ctx, j, size); err != nil {
			return err
		}
		r.toStages <- j
		return r.Err()
	})
	if err != nil {
		return err
	}
	// The end of the tail may be in the system's cache and not on the disk. Save it before building on it.
	if _, err := r.do(ctx, &job{barrier: true, save: true}); err != nil {
		return err
	}
	r.checkpoints.running.Wait()
	return r.Err()
}
