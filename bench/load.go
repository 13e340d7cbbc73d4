package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// load sends prepared requests over kept connections. It shares the cores with the server, so it is as thin
// as it can be: net/http's client would cost more than the empty handler does.
type load struct {
	address     string
	requests    [][]byte
	connections int
	rate        float64 // a second; 0 is as fast as the answers come
	duration    time.Duration
	answered    func(body []byte) // it must be safe for concurrent use
}

func postRequest(path, key string, body []byte) []byte {
	return fmt.Appendf(nil, "POST %s HTTP/1.1\r\nHost: permille\r\nAuthorization: Bearer %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s",
		path, key, len(body), body)
}

type timings struct {
	rate    float64
	latency []float64 // in milliseconds, sorted; only of a load with a rate
}

func (t timings) percentile(p float64) float64 { return t.latency[int(float64(len(t.latency))*p/100)] }

// run times each request from when it was due, so a stall counts against all that it holds up.
func (l load) run(ctx context.Context) (t timings, err error) {
	senders, ctx := errgroup.WithContext(ctx)
	t.latency = make([]float64, int(l.rate*l.duration.Seconds()))
	due, started := make(chan int, len(t.latency)), time.Now()
	dueAt := func(n int) time.Duration { return time.Duration(float64(n) / l.rate * float64(time.Second)) }
	var sent atomic.Int64
	for range l.connections {
		senders.Go(func() error {
			socket, err := new(net.Dialer).DialContext(ctx, "tcp", l.address)
			if err != nil {
				return err
			}
			defer socket.Close()
			answers := bufio.NewReaderSize(socket, 64<<10)
			exchange := func() error { return l.exchange(socket, answers, l.requests[int(sent.Add(1))%len(l.requests)]) }
			for l.rate == 0 && err == nil && time.Since(started) < l.duration {
				err = exchange()
			}
			for n := range due {
				if err == nil {
					err = exchange()
					t.latency[n] = 1000 * (time.Since(started) - dueAt(n)).Seconds()
				}
			}
			return err
		})
	}
	for n := 0; n < len(t.latency) && ctx.Err() == nil; n++ {
		time.Sleep(dueAt(n) - time.Since(started))
		due <- n
	}
	close(due)
	err = senders.Wait()
	slices.Sort(t.latency)
	t.rate = float64(sent.Load()) / time.Since(started).Seconds()
	return t, err
}

// exchange reads only what these servers send for a small answer: a status, headers with a length, and a body.
func (l load) exchange(socket net.Conn, answers *bufio.Reader, request []byte) error {
	if _, err := socket.Write(request); err != nil {
		return err
	}
	line, err := answers.ReadSlice('\n')
	succeeded, length := bytes.HasPrefix(line, []byte("HTTP/1.1 2")), -1
	for err == nil && len(line) > len("\r\n") {
		line, err = answers.ReadSlice('\n')
		if digits, found := bytes.CutPrefix(line, []byte("Content-Length: ")); found {
			length, err = strconv.Atoi(strings.TrimSpace(string(digits)))
		}
	}
	if err != nil {
		return err
	}
	body, err := answers.Peek(length)
	if err != nil || !succeeded {
		return errors.Join(err, fmt.Errorf("the server answered %q", body))
	} else if l.answered != nil {
		l.answered(body)
	}
	_, err = answers.Discard(length)
	return err
}
