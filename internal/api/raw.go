package api

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"slices"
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

// handleRaw adds an operation with a plain handler, and describes it as huma describes the others.
func handleRaw[Out any](s *server, op huma.Operation, body rawBody, run func(http.ResponseWriter, *http.Request, url.Values) (*Out, error)) {
	answer := func(description string, shape reflect.Type) *huma.Response {
		schema := s.huma.OpenAPI().Components.Schemas.Schema(shape, true, "")
		return &huma.Response{Description: description, Content: map[string]*huma.MediaType{"application/json": {Schema: schema}}}
	}
	op.Parameters = body.parameters
	op.RequestBody = &huma.RequestBody{Required: true, Description: body.description, Content: map[string]*huma.MediaType{
		body.contentType: {Schema: &huma.Schema{Type: huma.TypeString}},
	}}
	op.Responses = map[string]*huma.Response{"200": answer("OK", reflect.TypeFor[Out]()), "default": answer("Error", reflect.TypeFor[refusal]())}
	s.huma.OpenAPI().AddOperation(&op)

	s.mux.HandleFunc(op.Method+" "+op.Path, func(w http.ResponseWriter, r *http.Request) {
		query, err := queryOf(r, body.parameters)
		var out *Out
		if err == nil {
			out, err = run(w, r, query)
		}
		if err != nil {
			writeError(w, err)
			return
		}
		writeJSON(w, http.StatusOK, out)
	})
}

// queryOf refuses a misspelt parameter: ignoring dry-run or sorce would do harm.
func queryOf(r *http.Request, parameters []*huma.Param) (url.Values, error) {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, fault.New(fault.InvalidRequest, "%v", err)
	}
	var names []string
	for _, p := range parameters {
		names = append(names, p.Name)
	}
	for name, values := range query {
		if !slices.Contains(names, name) {
			return nil, fault.New(fault.InvalidRequest, "%s", fault.Unknown("parameter", name, names))
		} else if len(values) > 1 || len(values[0]) > 4096 || !utf8.ValidString(values[0]) {
			return nil, fault.New(fault.InvalidRequest, "the parameter %s must be one UTF-8 text of at most 4,096 bytes", name)
		}
	}
	return query, nil
}

const (
	// maxBodiesBytes bounds the request bodies in memory at once.
	maxBodiesBytes = 128 << 20
	bodyQueueTime  = 2 * time.Second
	bodyReadTime   = time.Minute
)

// readBody returns a whole body, decompressed. Call release once it is no longer needed.
func (s *server) readBody(w http.ResponseWriter, r *http.Request, limit int64) (body []byte, release func(), err error) {
	tooLarge := fault.New(fault.TooLarge, "the body is over the limit of %d KiB, which also holds after decompression", limit>>10)
	room, encoding := limit, strings.TrimPrefix(strings.ToLower(r.Header.Get("Content-Encoding")), "identity")
	if r.ContentLength > limit {
		return nil, nil, tooLarge
	} else if r.ContentLength > 0 && encoding == "" {
		room = r.ContentLength
	}
	ctx, cancel := context.WithTimeout(r.Context(), bodyQueueTime)
	defer cancel()
	if s.bodies.Acquire(ctx, room) != nil {
		return nil, nil, fault.New(fault.Busy, "too many requests are in progress; send this one again")
	}

	deadline := http.NewResponseController(w)
	_ = deadline.SetReadDeadline(time.Now().Add(bodyReadTime)) // a call within the process has no connection
	plain, err := source.Decompress(http.MaxBytesReader(w, r.Body, limit), encoding)
	if err == nil && room == r.ContentLength && encoding == "" {
		body = make([]byte, room)
		_, err = io.ReadFull(plain, body)
	} else if err == nil {
		body, err = io.ReadAll(io.LimitReader(plain, limit+1))
	}
	if _, over := errors.AsType[*http.MaxBytesError](err); over || int64(len(body)) > limit {
		err = tooLarge
	} else if err != nil {
		err = fault.New(fault.InvalidRequest, "the body cannot be read: %v", err)
	}
	if err != nil {
		s.bodies.Release(room)
		return nil, nil, err
	}
	_ = deadline.SetReadDeadline(time.Time{})
	s.bodies.Release(room - int64(len(body)))
	return body, func() { s.bodies.Release(int64(len(body))) }, nil
}
