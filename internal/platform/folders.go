package platform

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/event"
)

// fileKind marks the rows of the table of changes that record a file as taken.
const fileKind = "file"

// folders is what a node knows of the files in the sources' folders.
type folders struct {
	mu      sync.Mutex
	watches map[string]*watch // by source
}

type watch struct {
	layout *catalog.Source
	done   map[string]bool     // the lines that describe the files that were taken, and those that cannot be under this layout
	names  map[string][]string // that the file with an inode has had lately
	looks  map[string]int      // for each other file, how often in a row it has been the same
}

// file is one in the inbox.
type file struct {
	name string
	fs.FileInfo
}

// state changes when the file does.
func (f file) state() string {
	return fmt.Sprintf("%q, %d bytes, changed at %d", f.name, f.Size(), f.ModTime().UnixMilli())
}

func (f file) inode() string { return fmt.Sprint("inode ", f.Sys().(*syscall.Stat_t).Ino) }

// noteName reads a file's name and inode from the details of its step.
func (w *watch) noteName(details []string) {
	const most = 20 // inodes are used again
	var name string
	_, _ = fmt.Sscanf(details[0], "%q", &name) // state wrote it
	if names := w.names[details[2]]; !slices.Contains(names, name) {
		w.names[details[2]] = append(names[max(len(names)-most, 0):], strings.ToValidUTF8(name, "\uFFFD"))
	}
}

var unfinishedEndings = []string{".tmp", ".part", ".partial", ".crdownload", ".filepart", ".crc"}

// inFolder calls use with the files under a folder of the inbox, by name. No link can lead out of the inbox.
func (p *Platform) inFolder(folder string, use func(inbox fs.FS, files []file) error) error {
	root, err := os.OpenRoot(p.inbox)
	if err != nil {
		return err
	}
	defer root.Close()
	var files []file
	err = fs.WalkDir(root.FS(), folder, func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		hidden := name != folder && strings.ContainsAny(entry.Name()[:1], "._~")
		if hidden && entry.IsDir() {
			return fs.SkipDir
		} else if info, err := entry.Info(); err == nil && !hidden && info.Mode().IsRegular() && info.Size() > 0 && !slices.Contains(unfinishedEndings, path.Ext(name)) {
			files = append(files, file{name, info})
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("in %s: %w", p.inbox, err)
	}
	return use(root.FS(), files)
}

// ReadFolders takes each file that has not changed since the last call, once. Of one that has grown, it takes the new lines.
func (p *Platform) ReadFolders(ctx context.Context) (err error) {
	p.folders.mu.Lock()
	defer p.folders.mu.Unlock()
	old := p.folders.watches
	if p.folders.watches = map[string]*watch{}; !p.runtime.Leads() { // another node may take files meanwhile
		return nil
	}
	for id, layout := range p.runtime.Catalog().Sources {
		if layout.Folder == "" {
			continue
		}
		w, failure := old[id], error(nil)
		if w == nil || w.layout != layout {
			w, failure = p.newWatch(ctx, layout)
		}
		if failure == nil {
			p.folders.watches[id] = w
			failure = p.inFolder(layout.Folder, func(inbox fs.FS, files []file) error { return p.look(ctx, w, inbox, files) })
		}
		if failure != nil {
			err = errors.Join(err, fmt.Errorf("the source %s: %w", id, failure))
		}
	}
	return err
}

func (p *Platform) newWatch(ctx context.Context, layout *catalog.Source) (*watch, error) {
	view, err := p.view(ctx)
	if err != nil {
		return nil, err
	}
	defer view.Close()
	var details string
	w := &watch{layout: layout, done: map[string]bool{}, names: map[string][]string{}}
	return w, view.Each(ctx, "SELECT details FROM changes WHERE kind = ? AND id = ? AND action = 'take' ORDER BY seq", []any{fileKind, layout.ID}, []any{&details}, func() error {
		lines := strings.Split(details, "\n")
		w.done[lines[0]], w.done[lines[1]] = true, true
		w.noteName(lines)
		return nil
	})
}

// openEndedLooks is how long a text whose last line has no end must stay the same. Its writer may be in the middle of that line.
const openEndedLooks = 12

func (p *Platform) look(ctx context.Context, w *watch, inbox fs.FS, files []file) (err error) {
	before := w.looks
	w.looks = map[string]int{}
	for _, f := range files {
		if state := f.state(); !w.done[state] {
			if w.looks[state] = before[state] + 1; w.looks[state] > openEndedLooks || w.looks[state] > 1 && endsWell(inbox, f) {
				err = errors.Join(err, p.takeFile(ctx, w, inbox, f))
			}
		}
	}
	return err
}

func endsWell(inbox fs.FS, f file) bool {
	if slices.Contains([]string{".gz", ".zst", ".xlsx", ".parquet"}, strings.ToLower(path.Ext(f.name))) { // these show when they are cut short
		return true
	}
	opened, err := inbox.Open(f.name)
	if err != nil {
		return false
	}
	defer opened.Close()
	var last [1]byte
	_, err = opened.(io.ReaderAt).ReadAt(last[:], f.Size()-1)
	return err == nil && last[0] == '\n'
}

// takeFile records what came of a file, unless it is worth trying again as it is.
func (p *Platform) takeFile(ctx context.Context, w *watch, inbox fs.FS, f file) error {
	sum := sha256.New()
	if err := readFile(inbox, f, func(content io.Reader) error { _, err := io.Copy(sum, content); return err }); err != nil {
		return err
	}
	digest := fmt.Sprintf("SHA-256 %x", sum.Sum(nil))
	step := catalog.Step{Action: "take", Kind: fileKind, ID: w.layout.ID, Details: []string{f.state(), digest, f.inode(), "the same as an earlier file"}}
	var unreadable error
	if !w.done[digest] {
		gap := &gap{Platform: p, layout: w.layout, inbox: inbox, files: []file{f}, origin: event.Origin{Source: w.layout.ID, Import: newID()}}
		gap.args = []any{w.layout.ID, strings.ToValidUTF8(f.name, "\uFFFD")}
		for _, name := range w.names[f.inode()] { // a log may have been rotated since it last grew
			gap.args = append(gap.args, name)
		}
		gap.held = "source = ? AND file IN (?" + strings.Repeat(", ?", len(gap.args)-2) + ")"
		gap.heldRejects = gap.held
		if err := gap.fill(ctx); err != nil {
			return err
		}
		step.Details[3] = fmt.Sprintf("import %s: %d events, %d lines rejected", gap.origin.Import, gap.accepted, gap.rejected)
		if unreadable = gap.unreadable; unreadable != nil {
			step.Action, step.Details = "fail", append(step.Details, unreadable.Error())
		}
	}
	err := p.amend(ctx, scheduler, func(*catalog.Catalog) (*catalog.Change, error) {
		return &catalog.Change{Steps: []catalog.Step{step}}, nil
	})
	w.done[f.state()], w.done[digest] = err == nil, unreadable == nil
	w.noteName(step.Details)
	return errors.Join(err, unreadable)
}

// readFile reads only as much as the file had when it was listed.
func readFile(inbox fs.FS, f file, read func(io.Reader) error) error {
	opened, err := inbox.Open(f.name)
	if err != nil {
		return err
	}
	defer opened.Close()
	return read(io.LimitReader(opened, f.Size()))
}
