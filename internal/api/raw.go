package api

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/danielgtaylor/huma/v2"

	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/source"
)

// rawBody describes an operation whose body is a file, which it reads itself.
type rawBody struct {
	contentType, description string
	parameters               []*huma.Param
}

func parameter(name, description string) *huma.Param {
	return &huma.Param{Name: name, In: "query", Description: description, Schema: &huma.Schema{Type: huma.TypeString}}
}

func jsonContent[T any](s *server) map[string]*huma.MediaType {
	return map[string]*huma.MediaType{"application/json": {Schema: s.huma.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[T](), true, "")}}
}

// handleRaw adds an operation with a plain handler, and describes it as huma describes the others.
func handleRaw[Out any](s *server, op huma.Operation, body rawBody, run func(http.ResponseWriter, *http.Request, url.Values) (*Out, error)) {
	op.Parameters = append(op.Parameters, body.parameters...)
	op.RequestBody = cmp.Or(op.RequestBody, &huma.RequestBody{Required: true, Description: body.description, Content: map[string]*huma.MediaType{
		body.contentType: {Schema: &huma.Schema{Type: huma.TypeString}},
	}})
	op.Responses = map[string]*huma.Response{
		"200": {Description: "OK", Content: jsonContent[Out](s)}, "default": {Description: "Error", Content: jsonContent[refusal](s)},
	}
	s.huma.OpenAPI().AddOperation(&op)

	s.mux.HandleFunc(op.Method+" "+op.Path, func(w http.ResponseWriter, r *http.Request) {
		query, err := queryOf(r, body.parameters)
		var out *Out
		if err == nil {
			out, err = run(w, r, query)
		}
		if err != nil {
			writeError(w, r, err)
			return
		}
		writeJSON(w, http.StatusOK, out)
	})
}

// checkQuery refuses what net/url and huma would drop in silence: a malformed parameter, and a repeated one.
func checkQuery(r *http.Request) error {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return fault.New(fault.InvalidRequest, "the query is not well encoded: %v", err)
	}
	for name, values := range query {
		if len(values) > 1 && name != "where" {
			return fault.New(fault.InvalidRequest, "the parameter %s is given twice", fault.Quote(name))
		} else if slices.ContainsFunc(values, func(value string) bool { return !utf8.ValidString(value) }) {
			return fault.New(fault.InvalidRequest, "the parameter %s is not UTF-8 text", fault.Quote(name))
		}
	}
	return nil
}

// queryOf refuses a misspelt parameter: ignoring dry-run would do harm.
func queryOf(r *http.Request, parameters []*huma.Param) (url.Values, error) {
	var names []string
	for _, p := range parameters {
		names = append(names, p.Name)
	}
	query := r.URL.Query()
	for name, values := range query {
		if at := slices.Index(names, name); at < 0 {
			return nil, fault.New(fault.InvalidRequest, "%s", fault.Unknown("parameter", name, names))
		} else if len(values[0]) > 4096 {
			return nil, fault.New(fault.InvalidRequest, "the parameter %s is longer than 4,096 bytes", name)
		} else if _, err := strconv.ParseBool(values[0]); err != nil && parameters[at].Schema.Type == huma.TypeBoolean {
			return nil, fault.New(fault.InvalidRequest, "%s must be true or false", name)
		}
	}
	return query, nil
}

func flagParameter(name, description string) *huma.Param {
	flag := parameter(name, description)
	flag.Schema.Type = huma.TypeBoolean
	return flag
}

// isSet reports whether a flagParameter is true.
func isSet(query url.Values, name string) bool {
	set, _ := strconv.ParseBool(query.Get(name)) // queryOf has checked it
	return set
}

const (
	// maxBodiesBytes bounds the request bodies in memory at once.
	maxBodiesBytes = 128 << 20
	bodyQueueTime  = 2 * time.Second
	bodyReadTime   = time.Minute
)

// readBody returns a whole body, decompressed. Call release once it is no longer needed.
// It takes room as the bytes arrive, so a sender that stalls holds little.
func (s *server) readBody(w http.ResponseWriter, r *http.Request, limit int64) (body []byte, release func(), err error) {
	encoding, step := strings.TrimPrefix(strings.ToLower(r.Header.Get("Content-Encoding")), "identity"), int64(32<<10)
	if r.ContentLength > limit {
		return nil, nil, tooLarge(limit)
	} else if r.ContentLength > 0 && encoding == "" {
		step = min(r.ContentLength+1, 512<<10)
	}
	deadline := http.NewResponseController(w)
	_ = deadline.SetReadDeadline(time.Now().Add(bodyReadTime)) // a call within the process has no connection
	plain, err := source.Decompress(http.MaxBytesReader(w, r.Body, limit), encoding)
	for err == nil && int64(len(body)) <= limit {
		if len(body) == cap(body) {
			if step = min(max(step, int64(len(body))), limit+1-int64(len(body))); !s.takeRoom(r.Context(), step) {
				err = fault.New(fault.Busy, "too many requests are in progress; send this one again")
				break
			}
			body = append(make([]byte, 0, int64(len(body))+step), body...)
		}
		var n int
		n, err = plain.Read(body[len(body):cap(body)])
		body = body[:len(body)+n]
	}
	held := int64(cap(body))
	release = func() { s.bodies.Release(held) }
	_, over := errors.AsType[*http.MaxBytesError](err)
	switch {
	case over || int64(len(body)) > limit:
		err = tooLarge(limit)
	case errors.Is(err, io.EOF) && plain != nil:
		_ = deadline.SetReadDeadline(time.Time{})
		return body, release, nil
	case fault.CodeOf(err) == fault.Internal:
		err = fault.New(fault.InvalidRequest, "the body cannot be read: %v", err)
	}
	release()
	return nil, nil, err
}

func (s *server) takeRoom(ctx context.Context, bytes int64) bool {
	if s.bodies.TryAcquire(bytes) {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, bodyQueueTime)
	defer cancel()
	return s.bodies.Acquire(ctx, bytes) == nil
}

func tooLarge(limit int64) error {
	return fault.New(fault.TooLarge, "the body is over the limit of %d KiB, which also holds after decompression", limit>>10)
}
