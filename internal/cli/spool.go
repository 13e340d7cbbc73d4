package cli

import (
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
)

// results is where a command's results go, unless that is a regular file.
var results = spool{to: os.Stdout}

// spool keeps results out of a pipe while the command holds the data folder, since the pipe's reader
// may be slow, or may be waiting for that folder.
type spool struct {
	to     *os.File
	folder string   // the data folder, if the command holds it
	kept   *os.File // what is yet to be written
	err    error    // of a write whose caller could not return it
}

func (s *spool) Write(data []byte) (_ int, err error) {
	if s.kept == nil {
		if s.folder == "" || !isPipe(s.to) {
			return s.to.Write(data)
		}
		if s.kept, err = os.CreateTemp(s.folder, ".results-"); err != nil {
			return 0, err
		}
		_ = os.Remove(s.kept.Name()) // it lasts while it is open, and so no signal leaves it behind
	}
	return s.kept.Write(data)
}

// flush writes what was kept back. Call it once the folder is released.
func (s *spool) flush() (err error) {
	if s.kept != nil {
		_, err = io.Copy(s.to, io.NewSectionReader(s.kept, 0, math.MaxInt64))
	}
	return cmp.Or(s.err, err)
}

func isPipe(file *os.File) bool {
	info, err := file.Stat()
	return err == nil && info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) != 0
}

// errUnwritten keeps a user from moving money again because its receipt was lost.
func errUnwritten(err error) error {
	return fmt.Errorf("the command was carried out, but its result could not be written: %w", err)
}
