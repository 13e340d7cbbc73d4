package api

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/setup"
	"github.com/permille/permille/internal/table"
)

// spool returns what fill writes, as a file that lives only until it is closed.
func spool(fill func(io.Writer) error) (_ *io.SectionReader, _ io.Closer, err error) {
	file, err := os.CreateTemp("", "permille-")
	if err != nil {
		return nil, nil, err
	}
	if err = os.Remove(file.Name()); err == nil {
		err = fill(file)
	}
	size, seekErr := file.Seek(0, io.SeekCurrent)
	if err = cmp.Or(err, seekErr); err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	return io.NewSectionReader(file, 0, size), file, nil
}

// download writes the file to disk first. A failure then gets its error and not half a file,
// and a slow reader holds up no query.
func download(name, format string, columns []table.Column, asOf time.Time, rows func(write func([]string) error) error) (*huma.StreamResponse, error) {
	return downloadFile(name, format, table.ContentTypes[format], asOf, func(out io.Writer) error { return table.WriteFile(out, format, columns, rows) })
}

func downloadFile(name, format, contentType string, asOf time.Time, fill func(io.Writer) error) (*huma.StreamResponse, error) {
	content, file, err := spool(fill)
	if err != nil {
		return nil, errorFor(err)
	}
	return &huma.StreamResponse{Body: func(out huma.Context) {
		defer file.Close()
		out.SetHeader("Content-Type", contentType)
		out.SetHeader("Content-Length", strconv.FormatInt(content.Size(), 10))
		if !asOf.IsZero() {
			out.SetHeader(client.AsOfHeader, asOf.Format(time.RFC3339Nano))
		}
		if format != "table" {
			out.SetHeader("Content-Disposition", "attachment; filename="+name+"."+format)
		}
		_, _ = io.Copy(out.BodyWriter(), content) // it fails only if the caller has gone
	}}, nil
}

const (
	maxUploads     = 32 // at once
	uploadReadTime = 10 * time.Minute
)

var (
	dryRunParameter  = flagParameter("dry_run", "If true, list the changes without making them")
	uploadParameters = []*huma.Param{
		dryRunParameter, parameter("name", "The file's name, for messages. End it with .gz or .zst if the file is compressed"),
		parameter("decimal", "point or comma, for a file whose amounts have two readings"),
	}
	decimalCommas = map[string]*bool{"": nil, "point": new(false), "comma": new(true)}
)

// upload takes a whole file to disk before it is read, so that a slow sender holds up nobody else's.
func upload[Out any](s *server, w http.ResponseWriter, r *http.Request, query url.Values, limit int64, read func(setup.Upload) (*Out, error)) (*Out, error) {
	decimalComma, known := decimalCommas[query.Get("decimal")]
	switch {
	case !known:
		return nil, fault.New(fault.InvalidRequest, "decimal must be point or comma")
	case r.Header.Get("Content-Encoding") != "":
		return nil, errContentEncoding
	case r.ContentLength > limit:
		return nil, tooLarge(limit)
	case !s.uploads.TryAcquire(1):
		return nil, fault.New(fault.Busy, "%d uploads are running; send this one again later", maxUploads)
	}
	defer s.uploads.Release(1)
	deadline := http.NewResponseController(w)
	_ = deadline.SetReadDeadline(time.Now().Add(uploadReadTime)) // a call within the process has no connection
	content, file, err := spool(func(out io.Writer) error {
		_, err := io.Copy(out, http.MaxBytesReader(w, r.Body, limit))
		return err
	})
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, tooLarge(limit)
	} else if _, onDisk := errors.AsType[*os.PathError](err); onDisk {
		return nil, err
	} else if err != nil {
		return nil, fault.New(fault.InvalidRequest, "the body cannot be read: %v", err)
	}
	defer file.Close()
	_ = deadline.SetReadDeadline(time.Time{})
	return read(setup.Upload{Name: cmp.Or(query.Get("name"), "upload"), File: content, DecimalComma: decimalComma})
}

var errContentEncoding = fault.New(fault.InvalidRequest, "give a compressed file a name that ends in .gz or .zst, and no Content-Encoding")
