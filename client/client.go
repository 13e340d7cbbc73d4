// Package client is the Go client of Permille's HTTP API. The permille command uses it too.
//
//	c := client.New("http://127.0.0.1:8420", key)
//	receipt, err := c.SendEvents(ctx, []client.Event{{ID: "c1", Type: "click", Time: time.Now(), Campaign: "shoes"}})
//
// A refusal is returned as an *Error. Amounts are exact decimal strings.
package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// Client calls one server. It is safe for concurrent use.
type Client struct {
	// HTTP sends the requests. Change it before the first call, if at all.
	HTTP *http.Client

	url, key string
}

// New returns a client of the server at a URL such as http://127.0.0.1:8420.
func New(serverURL, key string) *Client {
	return &Client{HTTP: http.DefaultClient, url: strings.TrimRight(serverURL, "/"), key: key}
}

// Error is a server's refusal. Match on Code; the Message is for people.
type Error struct {
	Code    string `json:"code" doc:"A stable name for the kind of refusal" example:"not_found"`
	Message string `json:"message"`
	Status  int    `json:"-"`
}

func (e *Error) Error() string { return e.Code + ": " + e.Message }

// ErrorBody is the body of every answer that is not a success.
type ErrorBody struct {
	Error Error `json:"error"`
}

// ShopError takes its place under /v2.
type ShopError struct {
	ErrCode string `json:"errCode"`
	Message string `json:"message"`
}

// Page is a part of a list.
type Page[T any] struct {
	Items []T    `json:"items"`
	Next  string `json:"next,omitempty" doc:"The cursor of the next page; absent on the last"`
}

// MaxPageSize is the most items that a page holds.
const MaxPageSize = 10_000

type request struct {
	method, path string
	query        url.Values
	header       http.Header
	body         io.Reader
}

// maxTries bounds how often a request is sent while the server answers 429, which means it took nothing.
const maxTries = 10

// send returns a successful answer, whose body the caller closes.
func (c *Client) send(ctx context.Context, r request) (*http.Response, error) {
	for name, values := range r.query {
		if len(values) == 0 || len(values) == 1 && values[0] == "" {
			delete(r.query, name)
		}
	}
	req, err := http.NewRequestWithContext(ctx, r.method, strings.TrimSuffix(c.url+r.path+"?"+r.query.Encode(), "?"), r.body)
	if err != nil {
		return nil, err
	}
	if r.header != nil {
		req.Header = r.header
	}
	req.Header.Set("Authorization", "Bearer "+c.key)
	for try := 1; ; try++ {
		response, err := c.HTTP.Do(req)
		if err != nil {
			return nil, err
		} else if response.StatusCode < http.StatusMultipleChoices {
			return response, nil
		}
		refusal := readError(response)
		if response.StatusCode != http.StatusTooManyRequests || try == maxTries || req.Body != nil && req.GetBody == nil {
			return nil, refusal
		}
		seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
		select {
		case <-time.After(time.Duration(max(seconds, 1)) * time.Second):
		case <-ctx.Done():
			return nil, errors.Join(ctx.Err(), refusal)
		}
		if req = req.Clone(ctx); req.GetBody != nil {
			if req.Body, err = req.GetBody(); err != nil {
				return nil, err
			}
		}
	}
}

func readError(response *http.Response) error {
	defer response.Body.Close()
	var body struct {
		ErrorBody
		ShopError
	}
	if json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&body) != nil || body.Error.Code+body.ErrCode == "" {
		return fmt.Errorf("the server answered %s, and not as Permille does", response.Status)
	}
	return &Error{Code: body.Error.Code + body.ErrCode, Message: body.Error.Message + body.Message, Status: response.StatusCode}
}

func call[T any](ctx context.Context, c *Client, r request) (*T, error) {
	response, err := c.send(ctx, r)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	decoder := json.NewDecoder(response.Body)
	decoder.UseNumber()
	result := new(T)
	if err := decoder.Decode(result); err != nil {
		return nil, fmt.Errorf("reading the server's answer: %w", err)
	}
	_, err = io.Copy(io.Discard, response.Body) // so that the connection is used again
	return result, err
}

func get[T any](ctx context.Context, c *Client, path string, query url.Values) (*T, error) {
	return call[T](ctx, c, request{method: http.MethodGet, path: path, query: query})
}

func jsonRequest(method, path string, body any) (request, error) {
	data, err := json.Marshal(body)
	return request{method: method, path: path, header: http.Header{"Content-Type": {"application/json"}}, body: bytes.NewReader(data)}, err
}

func post[T any](ctx context.Context, c *Client, path string, body any, idempotencyKey string) (*T, error) {
	r, err := jsonRequest(http.MethodPost, path, body)
	if err != nil {
		return nil, err
	} else if idempotencyKey != "" {
		r.header.Set("Idempotency-Key", idempotencyKey)
	}
	return call[T](ctx, c, r)
}

// list yields the items of every page, and ends after yielding an error.
func list[T any](ctx context.Context, c *Client, path string, query url.Values) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for cursor := ""; ; {
			query.Set("limit", strconv.Itoa(MaxPageSize))
			query.Set("cursor", cursor)
			page, err := get[Page[T]](ctx, c, path, query)
			if err != nil {
				yield(*new(T), err)
				return
			}
			for _, item := range page.Items {
				if !yield(item, nil) {
					return
				}
			}
			if cursor = page.Next; cursor == "" {
				return
			}
		}
	}
}

func flag(set bool) []string {
	if set {
		return []string{"true"}
	}
	return nil
}

// fileHeader sends Expect: without it, a server that refuses a file waits for more of it before answering.
func fileHeader() http.Header {
	return http.Header{"Content-Type": {"application/octet-stream"}, "Expect": {"100-continue"}}
}
