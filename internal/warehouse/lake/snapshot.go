package lake

import (
	"context"
	"fmt"
	"hash"
	"hash/crc32"
	"io"
	"slices"

	"github.com/permille/permille/internal/disk"
)

// Snapshot is the lake's files at one moment. They stay on disk until Release.
type Snapshot struct {
	Files []File
	AsOf  int64 // when rows were last added, in Unix milliseconds
	lake  *Lake
}

// Snapshot returns the sealed files.
func (l *Lake) Snapshot() *Snapshot {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, file := range l.live {
		l.holders[file.Number]++
	}
	return &Snapshot{Files: slices.Clone(l.live), AsOf: l.asOf, lake: l}
}

// Release lets go of the files. Call it once.
func (s *Snapshot) Release() {
	s.lake.mu.Lock()
	defer s.lake.mu.Unlock()
	s.lake.release(s.Files)
}

// Sync makes the files' names durable, as their contents already are.
func (s *Snapshot) Sync() error { return disk.SyncDir(s.lake.fs, s.lake.dir) }

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func newChecksum() hash.Hash32 { return crc32.New(castagnoli) }

// Check reads every file, and describes each that is not as it was written.
func (s *Snapshot) Check(ctx context.Context) (damage []string, err error) {
	for _, file := range s.Files {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if err := s.lake.check(file); err != nil {
			damage = append(damage, err.Error())
		}
	}
	return damage, nil
}

func (l *Lake) check(file File) error {
	handle, err := l.fs.Open(l.Path(file))
	if err != nil {
		return err
	}
	defer handle.Close()
	sum := newChecksum()
	if _, err := io.Copy(sum, handle); err != nil {
		return err
	}
	if sum.Sum32() != file.CRC {
		return fmt.Errorf("%s is damaged: its checksum has changed", l.Path(file))
	}
	return nil
}
