package cli

import (
	"bufio"
	"context"
	"io"
	"os"
	"strings"
)

// input is an open file, or standard input.
type input struct {
	*bufio.Reader
	io.Closer
	name string // for messages
}

func statInput(path string) (os.FileInfo, error) {
	if path == "-" {
		return os.Stdin.Stat()
	}
	return os.Stat(path)
}

func isStream(path string) bool {
	info, err := statInput(path)
	return err == nil && !info.Mode().IsRegular()
}

// openInput opens a file, or standard input for "-". Its reads end with ctx, even on an idle pipe or terminal.
func openInput(ctx context.Context, path string) (*input, error) {
	name, open := strings.ToValidUTF8(path, "\uFFFD"), os.Open
	if path == "-" {
		name, open = "stdin", func(string) (*os.File, error) { return os.Stdin, nil }
	}
	if !isStream(path) {
		file, err := open(path)
		return &input{bufio.NewReader(file), file, name}, err
	}
	reader, writer := io.Pipe()
	stop := context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) })
	go func() {
		defer stop()
		file, err := open(path) // opening a named pipe waits for its writer
		if err == nil {
			defer file.Close()
			_, err = io.Copy(writer, file)
		}
		writer.CloseWithError(err)
	}()
	return &input{bufio.NewReader(reader), reader, name}, nil
}
