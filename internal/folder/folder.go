// Package folder guards a data folder: its format version, its lock, and the way to the server that holds it.
package folder

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/gofrs/flock"

	"github.com/permille/permille/internal/disk"
)

// Format is the version of everything that this build stores in a data folder.
const Format = 1

const (
	formatFile = "FORMAT"
	lockFile   = "LOCK"
	serverFile = "server.json"
	pending    = ".new"
)

// ErrHeld means that another process holds the folder.
var ErrHeld = errors.New("another process holds the data folder")

// Folder is a data folder that this process holds.
type Folder struct {
	Path string // absolute
	lock *flock.Flock
}

// Hold locks a data folder, and creates it if it is missing or empty.
func Hold(path string) (*Folder, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	if _, err := checkFormat(path); err != nil { // before the lock file is put into a stranger's folder
		return nil, err
	}
	f := &Folder{Path: path, lock: flock.New(filepath.Join(path, lockFile))}
	if locked, err := f.lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, ErrHeld
	}
	isNew, err := checkFormat(path)
	if isNew {
		err = errors.Join(f.write(formatFile, fmt.Appendln(nil, Format)), disk.SyncDir(vfs.Default, filepath.Dir(path)))
	}
	if err = errors.Join(err, f.Withdraw()); err != nil { // a server that crashed leaves its address behind
		return nil, errors.Join(err, f.lock.Unlock())
	}
	return f, nil
}

// CheckExists fails where Hold would create a data folder.
func CheckExists(path string) error {
	isNew, err := checkFormat(path)
	if isNew || errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("there is no data folder at %s", path)
	}
	return err
}

func checkFormat(path string) (isNew bool, err error) {
	entries, err := os.ReadDir(path)
	if err != nil {
		return false, err
	}
	if !slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == formatFile }) {
		for _, entry := range entries {
			if name := entry.Name(); name != lockFile && name != formatFile+pending && name != "lost+found" && name[0] != '.' {
				return false, fmt.Errorf("%s is not a data folder: it holds %s and no %s file", path, name, formatFile)
			}
		}
		return true, nil
	}
	text, err := os.ReadFile(filepath.Join(path, formatFile))
	if err != nil {
		return false, err
	}
	switch version, err := strconv.Atoi(strings.TrimSpace(string(text))); {
	case err != nil || version < 1:
		return false, fmt.Errorf("%s does not hold a format version", filepath.Join(path, formatFile))
	case version > Format:
		return false, fmt.Errorf("%s was written by a newer Permille, in format %d, and this build reads up to format %d; upgrade it", path, version, Format)
	}
	return false, nil
}

// write replaces a file in one durable step. Only the folder's owner can read it.
func (f *Folder) write(name string, data []byte) error {
	path := filepath.Join(f.Path, name)
	file, err := os.OpenFile(path+pending, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(path+pending, path); err != nil {
		return err
	}
	return disk.SyncDir(vfs.Default, f.Path)
}

// Server is how commands reach the server that holds a folder. The key works only while that server runs.
type Server struct {
	URL string `json:"url"`
	Key string `json:"key"`
}

// Announce tells commands to go to a server.
func (f *Folder) Announce(server Server) error {
	data, err := json.Marshal(server)
	if err != nil {
		return err
	}
	return f.write(serverFile, data)
}

// Withdraw undoes Announce.
func (f *Folder) Withdraw() error { return os.RemoveAll(filepath.Join(f.Path, serverFile)) }

// FindServer returns the server that a held folder announces, or nil if its holder is not serving.
func FindServer(path string) (*Server, error) {
	data, err := os.ReadFile(filepath.Join(path, serverFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var server Server
	return &server, json.Unmarshal(data, &server)
}

// Release unlocks the folder.
func (f *Folder) Release() error { return errors.Join(f.Withdraw(), f.lock.Unlock()) }
