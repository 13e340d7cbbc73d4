// Package warehouse declares the tables that reports read, and how to query them wherever they are kept.
package warehouse

import (
	"context"
	"errors"

	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/ledger"
)

// Rows is what one record of the log adds to the tables.
type Rows struct {
	Facts       []event.Fact
	Corrections []event.Fact // and derived facts
	Postings    []ledger.Posting
	Rejects     []event.Reject
	Changes     []Change
}

// Change is one step in the catalog's history.
type Change struct {
	catalog.Step
	Seq, Time int64
	Author    string
}

// History returns the rows of a change made at a time, numbered from seq.
func History(change *catalog.Change, seq, time int64) []Change {
	rows := make([]Change, len(change.Steps))
	for i, step := range change.Steps {
		rows[i] = Change{Step: step, Seq: seq + int64(i), Time: time, Author: change.Author}
	}
	return rows
}

// Warehouse answers SQL. Queries are written for DuckDB, and the tests run them on ClickHouse too.
type Warehouse interface {
	// View returns the tables as they are now. It holds all the rows of a record, or none.
	View() View
	// RollUp adds a batch of the oldest facts to the rollups, and returns how many; or 0 if fewer than atLeast wait.
	// No view's answers change by it.
	RollUp(ctx context.Context, atLeast int64) (int64, error)
}

type spareTime struct{}

// InSpareTime asks that a context's queries give way to all other work, where the warehouse shares a machine with it.
func InSpareTime(ctx context.Context) context.Context {
	return context.WithValue(ctx, spareTime{}, true)
}

// IsSpareTime reports whether a context comes from InSpareTime.
func IsSpareTime(ctx context.Context) bool { return ctx.Value(spareTime{}) != nil }

// View is the tables facts, journal, rejects and changes, and the rollups, at one moment. It must be closed.
type View interface {
	// Each runs a query with ? for its arguments, and calls visit after scanning each row into targets.
	Each(ctx context.Context, sql string, args, targets []any, visit func() error) error
	// Check reads the stored data and describes any that has been damaged.
	Check(ctx context.Context) ([]string, error)
	// AsOf is when rows were last added, in Unix milliseconds, or 0 if there are none.
	AsOf() int64
	Close()
}

// Tallier is a View with a quicker way to count distinct things than grouping by them.
type Tallier interface {
	// EachWithTally is Each for a query that uses Tally. It may fail with ErrTally, before any row.
	EachWithTally(ctx context.Context, sql string, args, targets []any, visit func() error) error
}

// ErrTally means that a query must group instead.
var ErrTally = errors.New("there is no room for a tally")

// Tally is the SQL for a value whose sum is how many distinct values of some columns have signs that add up to more than zero.
func Tally(columns string) string {
	return "tally((hash(" + columns + ") | 1::UBIGINT) - (sign > 0)::UBIGINT)"
}
