package source

import (
	"errors"
	"io"
	"strings"
	"unsafe"

	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/hugepage"
)

// chunkBytes is how much is read at once. A chunk is never written again, so events point into it.
const chunkBytes = 1 << 20

type line struct {
	text    string
	number  int64
	tooLong bool // text is only its start
}

// lines splits text at LF or CRLF, or at CR if that is how its first line ends.
type lines struct {
	from    io.Reader
	rest    string
	err     error // what ends the text, after rest
	newline byte
	number  int64
	ahead   []line // read by peek
}

func (ls *lines) next() (line, error) {
	if len(ls.ahead) > 0 {
		l := ls.ahead[0]
		ls.ahead = ls.ahead[1:]
		return l, nil
	}
	return ls.read()
}

// peek returns the line that is n after the next one, if there is one.
func (ls *lines) peek(n int) (line, bool) {
	for len(ls.ahead) <= n {
		l, err := ls.read()
		if err != nil {
			return line{}, false
		}
		ls.ahead = append(ls.ahead, l)
	}
	return ls.ahead[n], true
}

// skip drops n lines that were peeked at.
func (ls *lines) skip(n int) { ls.ahead = ls.ahead[n:] }

// anyAhead reports whether one of the next n lines passes a test.
func (ls *lines) anyAhead(n int, test func(string) bool) bool {
	for i := range n {
		if l, ok := ls.peek(i); !ok || test(l.text) {
			return ok
		}
	}
	return false
}

func (ls *lines) read() (line, error) {
	var l line
	for {
		end := ls.lineEnd()
		switch {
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
		if at < 0 || at == len(ls.rest)-1 && ls.err == nil {
			return -1
		}
		if ls.newline = '\n'; !strings.HasPrefix(strings.TrimLeft(ls.rest[at:], "\r"), "\n") {
			ls.newline = '\r'
		}
	}
	return strings.IndexByte(ls.rest, ls.newline)
}

func (ls *lines) fill() {
	chunk := hugepage.Make[byte](chunkBytes, chunkBytes)
	size := copy(chunk, ls.rest)
	for size < len(chunk) && ls.err == nil {
		var n int
		n, ls.err = ls.from.Read(chunk[size:])
		size += n
	}
	ls.rest = unsafe.String(&chunk[0], size)
}

// expected guesses how many events the next batch will hold, from the length of its first line.
func (ls *lines) expected(length int) int {
	if ls.err == nil {
		return min(event.MaxBatch, 2*maxBatchBytes/(length+1))
	}
	return min(event.MaxBatch, len(ls.ahead)+strings.Count(ls.rest[:min(len(ls.rest), maxBatchBytes)], string(ls.newline))+1)
}
