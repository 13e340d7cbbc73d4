// Package wal is an append-only log of numbered records, in segment files named by their first number.
//
// A segment is never written again after a failed write or a restart. The next one starts at the first
// number that was not acknowledged, which voids whatever the old one holds from that number on.
package wal

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/permille/permille/internal/disk"
)

const (
	segmentBytes = 64 << 20
	suffix       = ".log"
)

// Log is safe for one goroutine that appends and one that trims.
type Log struct {
	fs   vfs.FS
	dir  string
	next int64

	file vfs.File // the last segment, while it may be appended to
	size int

	mu       sync.Mutex
	segments []int64
}

// Open finds the log's segments. Replay must be called before Append.
func Open(fs vfs.FS, dir string) (*Log, error) {
	if err := disk.MakeDir(fs, dir); err != nil {
		return nil, err
	}
	names, err := fs.List(dir)
	if err != nil {
		return nil, err
	}
	l := &Log{fs: fs, dir: dir}
	for _, name := range names {
		if first, err := strconv.ParseInt(strings.TrimSuffix(name, suffix), 10, 64); err == nil {
			l.segments = append(l.segments, first)
		}
	}
	slices.Sort(l.segments)
	return l, nil
}

func (l *Log) path(first int64) string {
	return l.fs.PathJoin(l.dir, fmt.Sprintf("%016d%s", first, suffix))
}

// Reaches checks that the log has not been trimmed past a number.
func (l *Log) Reaches(number int64) error {
	if len(l.segments) > 0 && l.segments[0] > number {
		return l.missing(number, l.segments[0])
	}
	return nil
}

func (l *Log) missing(from, until int64) error {
	return fmt.Errorf("the data is damaged: records %d to %d are in neither the checkpoint nor %s", from, until-1, l.dir)
}

// Replay passes each record, from a number on, to visit. The log then continues after the last of them.
// A write that a crash tore ends the log; any other damage is an error.
func (l *Log) Replay(from int64, visit func(number int64, payload []byte) error) error {
	l.mu.Lock()
	segments := slices.Clone(l.segments)
	l.mu.Unlock()

	next := from
	for i, first := range segments {
		end := int64(math.MaxInt64)
		if i+1 < len(segments) {
			end = segments[i+1]
		}
		if end <= from {
			continue
		}
		if first > next {
			return l.missing(next, first)
		}
		data, err := disk.ReadFile(l.fs, l.path(first))
		if err != nil {
			return err
		}
		for number := first; number < end && len(data) > 0; number++ {
			f, ok := readFrame(data)
			if !ok || f.number != number {
				if holdsLaterWrite(data, number) {
					return fmt.Errorf("%s is damaged at record %d", l.path(first), number)
				}
				break
			}
			if data = data[headerBytes+len(f.payload):]; number >= from {
				if err := visit(number, f.payload); err != nil {
					return err
				}
				next = number + 1
			}
		}
	}
	l.next = next
	return nil
}

// Append writes records with one sync, and returns the first one's number once all are durable.
// After an error the log goes on as if they had not been written, but a crash may yet bring them back.
func (l *Log) Append(payloads [][]byte) (int64, error) {
	first := l.next
	if err := l.write(payloads); err != nil {
		return 0, errors.Join(err, l.startSegment())
	}
	l.next += int64(len(payloads))
	return first, nil
}

func (l *Log) write(payloads [][]byte) error {
	if l.file == nil || l.size >= segmentBytes {
		if err := l.startSegment(); err != nil {
			return err
		}
	}
	for i, payload := range payloads {
		for _, part := range [][]byte{frame{number: l.next + int64(i), write: l.next, payload: payload}.header(), payload} {
			if _, err := l.file.Write(part); err != nil {
				return err
			}
			l.size += len(part)
		}
	}
	return l.file.SyncData()
}

func (l *Log) startSegment() error {
	_ = l.Close() // what it holds is already synced, or is about to be voided
	file, err := l.fs.Create(l.path(l.next), vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	l.mu.Lock()
	if !slices.Contains(l.segments, l.next) {
		l.segments = append(l.segments, l.next)
	}
	l.mu.Unlock()
	if err := disk.SyncDir(l.fs, l.dir); err != nil {
		return errors.Join(err, file.Close())
	}
	l.file, l.size = file, 0
	return nil
}

// Trim removes the segments that hold only records before a number.
func (l *Log) Trim(before int64) error {
	for {
		l.mu.Lock()
		if len(l.segments) < 2 || l.segments[1] > before {
			l.mu.Unlock()
			return nil
		}
		oldest := l.segments[0]
		l.segments = l.segments[1:]
		l.mu.Unlock()
		if err := l.fs.Remove(l.path(oldest)); err != nil {
			return err
		}
	}
}

// Retire ends the last segment, so that Trim can remove it and the next start need not read it.
func (l *Log) Retire() error {
	if len(l.segments) == 0 || l.segments[len(l.segments)-1] == l.next {
		return nil
	}
	return l.startSegment()
}

// Close closes the open segment.
func (l *Log) Close() error {
	file := l.file
	if l.file = nil; file == nil {
		return nil
	}
	return file.Close()
}
