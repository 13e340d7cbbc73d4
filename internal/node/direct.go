package node

import (
	"io"
	"net/http"
	"strconv"
)

// direct is an http.RoundTripper that calls a handler. Both bodies stream.
type direct struct{ handler http.Handler }

func (d direct) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	if request.Body == nil {
		request.Body = http.NoBody
	}
	reader, writer := io.Pipe()
	reply := &pipedReply{PipeWriter: writer, header: http.Header{}, status: make(chan int, 1)}
	go func() {
		defer writer.Close()
		defer request.Body.Close()
		d.handler.ServeHTTP(reply, request)
		reply.WriteHeader(http.StatusOK)
	}()
	select {
	case status := <-reply.status:
		return &http.Response{StatusCode: status, Status: strconv.Itoa(status), Header: reply.header, Body: reader, Request: request}, nil
	case <-request.Context().Done(): // the handler may be stuck reading a terminal
		_ = reader.Close()
		return nil, request.Context().Err()
	}
}

type pipedReply struct {
	*io.PipeWriter
	header  http.Header
	status  chan int
	started bool
}

func (r *pipedReply) Header() http.Header { return r.header }

func (r *pipedReply) WriteHeader(status int) {
	if !r.started {
		r.started = true
		r.status <- status
	}
}

func (r *pipedReply) Write(data []byte) (int, error) {
	r.WriteHeader(http.StatusOK)
	return r.PipeWriter.Write(data)
}
