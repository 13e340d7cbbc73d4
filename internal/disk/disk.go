// Package disk holds the file operations that must survive a power cut.
// Everything that stores data does so through a vfs.FS, so that tests can give it a disk that crashes.
package disk

import (
	"errors"
	"io"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// SyncDir makes the names in a folder durable.
func SyncDir(fs vfs.FS, dir string) error {
	handle, err := fs.OpenDir(dir)
	if err != nil {
		return err
	}
	return errors.Join(handle.Sync(), handle.Close())
}

// MakeDir durably creates a folder, whose parent must exist.
func MakeDir(fs vfs.FS, dir string) error {
	if err := fs.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return SyncDir(fs, fs.PathDir(dir))
}

// Create makes a file that starts writing to disk as it grows, so that its final Sync is short.
func Create(fs vfs.FS, path string) (vfs.File, error) {
	file, err := fs.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return nil, err
	}
	return vfs.NewSyncingFile(file, vfs.SyncingFileOptions{BytesPerSync: 1 << 20}), nil
}

// ReadFile returns a whole file.
func ReadFile(fs vfs.FS, path string) ([]byte, error) {
	file, err := fs.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	data := make([]byte, info.Size())
	_, err = io.ReadFull(file, data)
	return data, err
}
