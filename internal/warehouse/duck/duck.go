// Package duck answers queries over a lake's Parquet files with an embedded DuckDB.
package duck

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/duckdb/duckdb-go/v2"

	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/idle"
	"github.com/permille/permille/internal/warehouse"
	"github.com/permille/permille/internal/warehouse/lake"
)

// maxQueries is how many queries run at once. Each uses every core, so more would only share them.
const maxQueries = 4

// Warehouse is a warehouse.Warehouse. The engine starts with the first query.
type Warehouse struct {
	lake        *lake.Lake
	memoryBytes int64

	rolling, tallying sync.Mutex
	alone             sync.Mutex // guards an engine of its own
	idling            sync.Mutex // lets the spare engine run one query at a time

	mu        sync.Mutex
	db, spare *sql.DB
}

// New returns a warehouse over a lake, which must be on the real disk, under an absolute path.
func New(files *lake.Lake, memoryBytes int64) *Warehouse {
	return &Warehouse{lake: files, memoryBytes: memoryBytes}
}

func (w *Warehouse) engine() (*sql.DB, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	var err error
	if w.db == nil {
		w.db, err = w.start(w.memoryBytes, "spill", "")
	}
	return w.db, err
}

// spareBytes is the memory of the work that is done in spare time.
const spareBytes = 192 << 20

// inSpareTime runs queries on a thread that gives way to all others.
func (w *Warehouse) inSpareTime(run func(*sql.DB) error) (err error) {
	w.idling.Lock()
	defer w.idling.Unlock()
	if w.spare == nil {
		if w.spare, err = w.start(spareBytes, "spare-spill", oneThread); err != nil {
			return err
		}
	}
	idle.Run(func() { err = run(w.spare) })
	return err
}

// oneThread has a query run on its caller's thread alone.
const oneThread = "&threads=1"

// start starts an engine that can reach only the lake.
func (w *Warehouse) start(memoryBytes int64, spill, options string) (*sql.DB, error) {
	db, err := sql.Open("duckdb", "?autoinstall_known_extensions=false&autoload_known_extensions=false"+options)
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(maxQueries)
	// The order matters: once outside access is off, the allowed folders cannot change.
	_, err = db.Exec(fmt.Sprintf(`
		SET memory_limit = '%dB';
		SET temp_directory = %s;
		SET GLOBAL parquet_metadata_cache = true;
		SET enable_external_file_cache = false;
		SET allowed_directories = [%s, %s];
		SET enable_external_access = false;
		SET lock_configuration = true`,
		memoryBytes, literal(filepath.Join(w.lake.Dir(), spill)), literal(w.lake.Dir()), literal(wildcards.Replace(w.lake.Dir()))))
	if err == nil {
		err = addFunctions(db)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("starting DuckDB: %w", err), db.Close())
	}
	return db, nil
}

func addFunctions(db *sql.DB) error {
	conn, err := db.Conn(context.Background())
	if err != nil {
		return err
	}
	return errors.Join(duckdb.RegisterScalarUDF(conn, "tally", &tallyFunction{}), conn.Close())
}

// Close stops the engines.
func (w *Warehouse) Close() (err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.idling.Lock()
	defer w.idling.Unlock()
	for _, db := range []*sql.DB{w.db, w.spare} {
		if db != nil {
			err = errors.Join(err, db.Close())
		}
	}
	return err
}

// View implements warehouse.Warehouse.
func (w *Warehouse) View() warehouse.View { return &view{Snapshot: w.lake.Snapshot(), warehouse: w} }

type view struct {
	*lake.Snapshot
	warehouse *Warehouse
}

func (v *view) AsOf() int64 { return v.Snapshot.AsOf }

func (v *view) Close() { v.Release() }

func (v *view) Each(ctx context.Context, query string, args, targets []any, visit func() error) error {
	var rows *sql.Rows
	run := func(db *sql.DB) (err error) {
		rows, err = db.QueryContext(ctx, v.with(query), args...) //nolint:rowserrcheck // below
		return err
	}
	db, err := v.warehouse.engine()
	if err == nil && warehouse.IsSpareTime(ctx) {
		err = v.warehouse.inSpareTime(run)
	} else if err == nil {
		err = run(db)
	}
	if t, tallied := ctx.Value(tallyKey{}).(*tally); tallied && failedWith(err, duckdb.ErrorTypeOutOfMemory) { // it cannot count twice
		t.full.Store(true)
	} else if failedWith(err, duckdb.ErrorTypeOutOfMemory) { // threads that spill side by side can run out, where one alone does not
		v.warehouse.alone.Lock()
		defer v.warehouse.alone.Unlock()
		if db, err = v.warehouse.start(v.warehouse.memoryBytes, "alone-spill", oneThread); err != nil {
			return err
		}
		defer db.Close()
		err = run(db)
	}
	if failedWith(err, duckdb.ErrorTypeOutOfMemory) {
		return fault.New(fault.TooLarge, "the answer needs more memory than the server's --memory allows; ask for fewer days or dimensions")
	} else if err != nil {
		return fmt.Errorf("querying the warehouse: %w", err)
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		if err := visit(); err != nil {
			return err
		}
	}
	return rows.Err()
}

func failedWith(err error, kind duckdb.ErrorType) bool {
	failure, ok := errors.AsType[*duckdb.Error](err)
	return ok && failure.Type == kind
}

// with puts the definitions of the tables that a query may name before it.
func (v *view) with(query string) string {
	var definitions []string
	define := func(name string, like warehouse.Block, has func(lake.File) bool) {
		if !strings.Contains(query, name) {
			return
		}
		source := noRows(like)
		if files := slices.DeleteFunc(slices.Clone(v.Files), func(file lake.File) bool { return !has(file) }); len(files) > 0 {
			source = v.warehouse.read(files)
		}
		definitions = append(definitions, fmt.Sprintf("%s AS NOT MATERIALIZED (FROM %s)", name, source))
	}
	for _, table := range tables {
		define(table.Table, table, func(file lake.File) bool { return file.Table == table.Table })
	}
	facts := tables[0]
	define(warehouse.RolledFacts, facts, func(file lake.File) bool { return file.Rolled })
	define(warehouse.UnrolledFacts, facts, func(file lake.File) bool { return file.Table == facts.Table && !file.Rolled })
	for _, rollup := range warehouse.Rollups {
		define(rollup.Name, facts, func(file lake.File) bool { return file.Table == rollup.Name })
	}
	if definitions == nil {
		return query
	}
	return "WITH " + strings.Join(definitions, ", ") + " " + query
}

// tables are empty blocks, which name the tables and their columns.
var tables = warehouse.NewBlocks()

func (w *Warehouse) read(files []lake.File) string {
	var paths []string
	for _, file := range files {
		paths = append(paths, literal(wildcards.Replace(w.lake.Path(file))))
	}
	return fmt.Sprintf("read_parquet([%s], hive_partitioning = false)", strings.Join(paths, ","))
}

func noRows(table warehouse.Block) string {
	var columns []string
	for _, column := range table.Columns {
		zero := "''"
		if column.IsInt {
			zero = "0::BIGINT"
		}
		columns = append(columns, fmt.Sprintf("%s AS %q", zero, column.Name))
	}
	return fmt.Sprintf("(SELECT %s LIMIT 0)", strings.Join(columns, ","))
}

// wildcards keeps read_parquet from taking a folder's name for a pattern.
var wildcards = strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]")

func literal(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
