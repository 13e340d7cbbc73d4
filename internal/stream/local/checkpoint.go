package local

import (
	"encoding/json"
	"errors"
	"slices"
	"sync"

	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/stream/statedb"
	"github.com/permille/permille/internal/warehouse/lake"
)

// A checkpoint's notes are its manifest, and each object of the catalog that changed.
const (
	manifestNote      = "manifest"
	catalogNotePrefix = "catalog/"
)

// manifest ties a checkpoint's state to the log and the lake.
type manifest struct {
	Next  int64       `json:"next"` // the first record that it does not include
	Files []lake.File `json:"files"`
	AsOf  int64       `json:"as_of"`
}

// checkpoint is the stages' part of a checkpoint, on its way to be saved.
type checkpoint struct {
	next    int64
	delta   *statedb.Delta
	changes []*catalog.Change
}

type checkpoints struct {
	running sync.WaitGroup // at most one, from its beginning until it is saved
	held    *lake.Snapshot // the files that the saved checkpoint names

	// What has happened since the last one began. The stages' goroutine owns these.
	unsavedBytes int64
	changes      []*catalog.Change
}

// beginCheckpoint freezes the state. It waits for the previous checkpoint, so a slow disk slows the senders.
func (r *Runtime) beginCheckpoint() *checkpoint {
	c := &r.checkpoints
	c.running.Wait()
	c.running.Add(1)
	begun := &checkpoint{next: r.stages.next, delta: r.state.Freeze(), changes: c.changes}
	c.unsavedBytes, c.changes = 0, nil
	return begun
}

// saveCheckpoint completes a checkpoint in the background. The lake must be sealed at its position.
func (r *Runtime) saveCheckpoint(begun *checkpoint) {
	files := r.lake.Snapshot()
	go func() {
		defer r.checkpoints.running.Done()
		if r.Err() == nil {
			r.check("saving a checkpoint", r.save(begun, files))
		}
	}()
}

func (r *Runtime) save(begun *checkpoint, files *lake.Snapshot) (err error) {
	notes := map[string][]byte{}
	for _, change := range slices.Backward(begun.changes) {
		change.Parts(func(name string, part *catalog.Change) {
			if name = catalogNotePrefix + name; notes[name] == nil && err == nil {
				notes[name], err = json.Marshal(part)
			}
		})
	}
	if err != nil {
		return err
	}
	if notes[manifestNote], err = json.Marshal(manifest{Next: begun.next, Files: files.Files, AsOf: files.AsOf}); err != nil {
		return err
	}
	if err := files.Sync(); err != nil {
		return err
	}
	if err := r.state.Save(begun.delta, notes); err != nil {
		return err
	}
	r.checkpoints.held.Release()
	r.checkpoints.held = files
	return r.log.Trim(begun.next)
}

// finalCheckpoint runs once the goroutines have ended.
func (r *Runtime) finalCheckpoint() {
	r.check("writing the warehouse", r.lake.Seal(r.now()))
	r.lake.Settle()
	r.checkpoints.running.Wait()
	files := r.lake.Snapshot()
	defer files.Release()
	if r.checkpoints.unsavedBytes > 0 || !slices.Equal(files.Files, r.checkpoints.held.Files) {
		r.saveCheckpoint(r.beginCheckpoint())
		r.checkpoints.running.Wait()
	}
	if r.Err() == nil {
		r.check("closing the log", errors.Join(r.log.Retire(), r.log.Trim(r.stages.next)))
	}
}
