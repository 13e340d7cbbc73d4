package source

import (
	"errors"
	"io"
	"strings"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/hugepage"
)

// chunkBytes is how much is read at once. A chunk is never written again, so events point into it.
const chunkBytes = 1 << 20

// pause is how long the lines that have arrived wait for the rest of their chunk.
const pause = 200 * time.Millisecond

// errPaused means that the next line is slow in coming.
var errPaused = errors.New("the text has paused")

type line struct {
	text    string
	number  int64
	tooLong bool  // text is only its start
	fault   error // why a packet cannot be unpacked
}

// lines splits text at LF or CRLF, or at CR if that is how its first line ends.
type lines struct {
	from    io.Reader
	rest    string
	err     error // what ends the text, after rest
	newline byte
	number  int64
	ahead   []line   // read by peek
	packing *packing // if each line is a packet
	packed  []line   // the rest of the last packet's
	filling *chunk   // the chunk that rest is the end of, while more may come into it
	paused  bool     // the last fill stopped waiting, and errPaused has not said so yet
}

// next returns the next line, or errPaused instead of waiting long.
func (ls *lines) next() (line, error) {
	if len(ls.ahead) > 0 {
		l := ls.ahead[0]
		ls.ahead = ls.ahead[1:]
		return l, nil
	}
	return ls.read()
}

// peek returns the line that is n after the next one, if there is one.
func (ls *lines) peek(n int) (line, bool) { return ls.peekUnless(n, false) }

// peekUnless is peek. If hurried, a pause counts as the end.
func (ls *lines) peekUnless(n int, hurried bool) (line, bool) {
	for len(ls.ahead) <= n {
		l, err := ls.read()
		if errors.Is(err, errPaused) && !hurried {
			continue
		} else if err != nil {
			return line{}, false
		}
		ls.ahead = append(ls.ahead, l)
	}
	return ls.ahead[n], true
}

// skip drops n lines that were peeked at.
func (ls *lines) skip(n int) { ls.ahead = ls.ahead[n:] }

// anyAhead reports whether one of the next n lines passes a test. Once it has some text, it does not wait out a pause.
func (ls *lines) anyAhead(n int, test func(string) bool) bool {
	for i, hurried := 0, false; i < n; i++ {
		l, ok := ls.peekUnless(i, hurried)
		if !ok || test(l.text) {
			return ok
		}
		hurried = hurried || strings.TrimSpace(l.text) != ""
	}
	return false
}

func (ls *lines) read() (line, error) {
	for len(ls.packed) == 0 {
		l, err := ls.cut()
		if err != nil || ls.packing == nil || l.tooLong {
			return l, err
		}
		if ls.packed = ls.packing.unpack(l); ls.packing.wrapped && ls.rest != "" {
			ls.packed, ls.rest, ls.err = nil, "", errWrapped
		}
	}
	l := ls.packed[0]
	ls.packed = ls.packed[1:]
	return l, nil
}

func (ls *lines) cut() (line, error) {
	var l line
	for {
		end := ls.lineEnd()
		switch {
		case end < 0 && ls.paused && !l.tooLong:
			ls.paused = false
			return line{}, errPaused
		case end < 0 && ls.err == nil:
			if len(ls.rest) > MaxLineBytes+1 { // keep its start, and look for its end without keeping more
				if !l.tooLong {
					l.text, l.tooLong = ls.rest[:MaxLineBytes], true
				}
				ls.rest = ls.rest[len(ls.rest)-1:]
			}
			ls.fill()
			continue
		case end < 0 && (ls.rest == "" || !errors.Is(ls.err, io.EOF)):
			return line{}, ls.err // a line that an error cut short could read as another event
		case end < 0:
			end = len(ls.rest)
		}
		if !l.tooLong {
			text := strings.TrimSuffix(ls.rest[:end], "\r")
			l.text, l.tooLong = text[:min(len(text), MaxLineBytes)], len(text) > MaxLineBytes
			l.text = strings.TrimPrefix(l.text, "\uFEFF") // files that were joined keep their marks
		}
		ls.rest = ls.rest[min(end+1, len(ls.rest)):]
		ls.number++
		l.number = ls.number
		return l, nil
	}
}

// lineEnd returns where the next line ends in rest, or -1.
func (ls *lines) lineEnd() int {
	if ls.newline == 0 {
		at := strings.IndexAny(ls.rest, "\r\n")
		if at < 0 || ls.err == nil && strings.TrimLeft(ls.rest[at:], "\r") == "" {
			return -1
		}
		if ls.newline = '\n'; !strings.HasPrefix(strings.TrimLeft(ls.rest[at:], "\r"), "\n") {
			ls.newline = '\r'
		}
	}
	return strings.IndexByte(ls.rest, ls.newline)
}

// chunk is filled in the background, since only a read that has blocked shows that the text has paused.
type chunk struct {
	data  []byte
	size  atomic.Int64 // how much of data is filled
	taken int          // how much of that has been put in rest
	done  chan error
}

func (c *chunk) readFrom(from io.Reader) {
	var err error
	for size := c.size.Load(); size < chunkBytes && err == nil; {
		var n int
		n, err = from.Read(c.data[size:])
		size = c.size.Add(int64(n))
	}
	c.done <- err
}

// fill adds to rest a whole chunk, or what has come of it before a pause.
func (ls *lines) fill() {
	c := ls.filling
	if c == nil {
		c = &chunk{data: hugepage.Make[byte](chunkBytes, chunkBytes), done: make(chan error, 1)}
		c.taken = copy(c.data, ls.rest)
		c.size.Store(int64(c.taken))
		go c.readFrom(ls.from)
	}
	select {
	case ls.err = <-c.done:
		ls.filling, ls.paused = nil, false
	case <-time.After(pause):
		ls.filling, ls.paused = c, true
	}
	start := c.taken - len(ls.rest)
	c.taken = int(c.size.Load())
	ls.rest = unsafe.String(&c.data[0], c.taken)[start:]
}

// expected guesses how many events the next batch will hold, from the length of its first line.
func (ls *lines) expected(length int) int {
	if ls.err == nil && ls.filling == nil || ls.packing != nil {
		return min(event.MaxBatch, 2*maxBatchBytes/(length+1))
	}
	return min(event.MaxBatch, len(ls.ahead)+strings.Count(ls.rest[:min(len(ls.rest), maxBatchBytes)], string(ls.newline))+1)
}
