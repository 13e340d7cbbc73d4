package client

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

type transport func(*http.Request) (*http.Response, error)

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) { return t(r) }

func TestABusyServerIsAskedAgainWhenItSaid(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		busyFor, c := 2, New("http://permille", "key")
		c.HTTP = &http.Client{Transport: transport(func(r *http.Request) (*http.Response, error) {
			if body, _ := io.ReadAll(r.Body); string(body) != "lines" {
				t.Errorf("the body is %q", body)
			}
			status, answer := http.StatusOK, `{"accepted":1}`
			if busyFor--; busyFor >= 0 {
				status, answer = http.StatusTooManyRequests, `{"error":{"code":"busy","message":"later"}}`
			}
			return &http.Response{StatusCode: status, Header: http.Header{"Retry-After": {"3"}}, Body: io.NopCloser(strings.NewReader(answer))}, nil
		})}
		started := time.Now() // a fake clock, within synctest
		if receipt, err := c.SendLines(t.Context(), []byte("lines"), ""); err != nil || receipt.Accepted != 1 || time.Since(started) != 6*time.Second {
			t.Fatal(receipt, err, time.Since(started))
		}
		busyFor = 100
		_, err := c.SendLines(t.Context(), []byte("lines"), "")
		if refusal, ok := errors.AsType[*Error](err); !ok || refusal.Code != "busy" || busyFor != 100-maxTries {
			t.Fatal(err, busyFor)
		}
	})
}
