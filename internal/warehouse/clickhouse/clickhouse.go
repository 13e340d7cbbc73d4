// Package clickhouse keeps the warehouse's tables in a ClickHouse database, over its HTTP interface.
package clickhouse

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/warehouse"
)

// Warehouse is a warehouse.Sink. It creates its database and tables when it first needs them.
type Warehouse struct {
	address  url.URL
	database string
	owner    string
	client   *http.Client
	prepared atomic.Bool
}

var _ warehouse.Sink = (*Warehouse)(nil)

// ParseAddress reads a server's URL, which may hold a user and a password. Its error does not repeat them.
func ParseAddress(address string) (*url.URL, error) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "" {
		return nil, errors.New("ClickHouse's address must be the URL of its HTTP port, such as http://user:password@host:8123")
	}
	return parsed, nil
}

// New returns the warehouse in a database. The owner names the lanes that fill it: a database that was filled
// from others is refused, since its offsets would hide their rows.
func New(address *url.URL, database, owner string) *Warehouse {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = 16
	transport.IdleConnTimeout = 2 * time.Second // less than the server keeps one
	return &Warehouse{address: *address, database: database, owner: owner, client: &http.Client{Transport: transport}}
}

// post sends a statement, or the data of an insert, and returns the answer.
func (w *Warehouse) post(ctx context.Context, insert string, body io.Reader, size int) (io.ReadCloser, error) {
	target := w.address
	query := target.Query()
	query.Set("wait_end_of_query", "1") // so that a failure is never part of a 200
	// A time zone's history is long.
	for _, limit := range []string{"max_query_size", "max_ast_elements", "max_expanded_ast_elements"} {
		query.Set(limit, fmt.Sprint(256<<20))
	}
	query.Set("default_format", "TabSeparated")
	if insert != "" {
		query.Set("query", insert)
	}
	target.RawQuery = query.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target.String(), body)
	if err != nil {
		return nil, err
	}
	request.ContentLength = int64(size)
	response, err := w.client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok && ctx.Err() == nil {
		return nil, fmt.Errorf("%w: %w", fault.New(fault.Unavailable, "ClickHouse cannot be reached"), failure.Err)
	} else if err != nil {
		return nil, ctx.Err()
	}
	if response.StatusCode != http.StatusOK {
		defer response.Body.Close()
		message, _ := io.ReadAll(io.LimitReader(response.Body, 1000))
		return nil, fmt.Errorf("ClickHouse answered %d: %s", response.StatusCode, bytes.TrimSpace(message))
	}
	return response.Body, nil
}

// each runs a statement, and calls visit after scanning each row into targets.
func (w *Warehouse) each(ctx context.Context, statement string, targets []any, visit func() error) error {
	answer, err := w.post(ctx, "", strings.NewReader(statement), len(statement))
	if err != nil {
		return err
	}
	defer answer.Close()
	for rows := bufio.NewReader(answer); ; {
		row, err := rows.ReadString('\n')
		if errors.Is(err, io.EOF) && row == "" {
			return nil
		} else if err != nil {
			return fmt.Errorf("reading ClickHouse's answer: %w", err)
		}
		if err := scan(row[:len(row)-1], targets); err != nil {
			return err
		}
		if err := visit(); err != nil {
			return err
		}
	}
}

// run runs a statement, and scans its row, if it has one.
func (w *Warehouse) run(ctx context.Context, statement string, targets ...any) error {
	return w.each(ctx, statement, targets, func() error { return nil })
}
