package lake

import (
	"errors"
	"io"
	"slices"

	"github.com/permille/permille/internal/warehouse"
)

// Batch is some files of facts that are being rolled up. There may be only one at a time, and it must be closed.
type Batch struct {
	Facts []File
	Rows  int64
	Parts []File // all that the rollups have, oldest first, and then those added since

	lake *Lake
	old  int // how many of the parts were there at the start
}

// NextBatch returns the oldest facts that are not rolled up, or nil if there are fewer than atLeast.
func (l *Lake) NextBatch(atLeast int64) *Batch {
	l.mu.Lock()
	defer l.mu.Unlock()
	b, waiting := &Batch{lake: l}, int64(0)
	for _, file := range l.live {
		if file.isPart() {
			b.Parts = append(b.Parts, file)
		} else if file.Table == warehouse.Facts.Name && !file.Rolled && !l.busy[file.Number] {
			if waiting += file.Rows; b.Rows < warehouse.BatchFacts {
				b.Facts, b.Rows = append(b.Facts, file), b.Rows+file.Rows
			}
		}
	}
	if waiting < max(atLeast, 1) {
		return nil
	}
	b.old = len(b.Parts)
	l.setBusy(b.Facts, true)
	return b
}

func (f File) isPart() bool {
	return slices.ContainsFunc(warehouse.Rollups, func(rollup warehouse.Rollup) bool { return rollup.Name == f.Table })
}

// Add has write make a part of a rollup at a path, and makes it durable.
func (b *Batch) Add(rollup string, write func(path string) (rows int64, err error)) (_ File, err error) {
	l := b.lake
	file := File{Table: rollup, Number: l.lastNumber.Add(1)}
	b.Parts = append(b.Parts, file) // so that Close removes what a failure leaves
	if file.Rows, err = write(l.Path(file)); err != nil {
		return File{}, err
	}
	handle, err := l.fs.Open(l.Path(file))
	if err != nil {
		return File{}, err
	}
	sum := newChecksum()
	file.Bytes, err = io.Copy(sum, handle)
	file.CRC = sum.Sum32()
	b.Parts[len(b.Parts)-1] = file
	return file, errors.Join(err, handle.Sync(), handle.Close())
}

// Commit marks the facts as rolled up and leaves the rollups the parts that keep picks, all at once.
func (b *Batch) Commit(keep func(File) bool) {
	l := b.lake
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, file := range l.live {
		l.live[i].Rolled = file.Rolled || slices.Contains(b.Facts, file)
	}
	l.replace(nil, b.Parts[b.old:])
	l.replace(slices.DeleteFunc(b.Parts, keep), nil)
	b.Parts, b.old = nil, 0
}

// Close gives up what was not committed.
func (b *Batch) Close() {
	l := b.lake
	for _, file := range b.Parts[b.old:] {
		_ = l.fs.Remove(l.Path(file)) // if this fails, the next Open removes it
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.setBusy(b.Facts, false)
}
