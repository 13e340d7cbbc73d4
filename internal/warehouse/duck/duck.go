// Package duck answers queries over a lake's Parquet files with an embedded DuckDB.
package duck

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"

	_ "github.com/duckdb/duckdb-go/v2" // registers the driver

	"github.com/permille/permille/internal/warehouse"
	"github.com/permille/permille/internal/warehouse/lake"
)

// maxQueries is how many queries run at once. Each uses every core, so more would only share them.
const maxQueries = 4

// Warehouse is a warehouse.Warehouse. The engine starts with the first query.
type Warehouse struct {
	lake        *lake.Lake
	memoryBytes int64

	mu sync.Mutex
	db *sql.DB
}

// New returns a warehouse over a lake, which must be on the real disk, under an absolute path.
func New(files *lake.Lake, memoryBytes int64) *Warehouse {
	return &Warehouse{lake: files, memoryBytes: memoryBytes}
}

func (w *Warehouse) engine() (*sql.DB, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.db != nil {
		return w.db, nil
	}
	db, err := sql.Open("duckdb", "?autoinstall_known_extensions=false&autoload_known_extensions=false")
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
		w.memoryBytes, literal(filepath.Join(w.lake.Dir(), "spill")), literal(w.lake.Dir()), literal(wildcards.Replace(w.lake.Dir()))))
	if err != nil {
		return nil, errors.Join(fmt.Errorf("starting DuckDB: %w", err), db.Close())
	}
	w.db = db
	return db, nil
}

// Close stops the engine.
func (w *Warehouse) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.db == nil {
		return nil
	}
	return w.db.Close()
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
	db, err := v.warehouse.engine()
	if err != nil {
		return err
	}
	// DuckDB opens the files of only those tables that the query names.
	tables := []string{define(v, warehouse.Facts), define(v, warehouse.Journal), define(v, warehouse.Rejects), define(v, warehouse.Changes)}
	rows, err := db.QueryContext(ctx, "WITH "+strings.Join(tables, ", ")+" "+query, args...)
	if err != nil {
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

// define returns a table's definition for a WITH clause.
func define[Row any](v *view, table warehouse.Table[Row]) string {
	var parts []string
	for _, file := range v.Files {
		if file.Table == table.Name {
			parts = append(parts, literal(wildcards.Replace(v.warehouse.lake.Path(file))))
		}
	}
	if parts != nil {
		return fmt.Sprintf("%s AS NOT MATERIALIZED (FROM read_parquet([%s], hive_partitioning = false))", table.Name, strings.Join(parts, ","))
	}
	for _, column := range table.Columns {
		zero := "''"
		if column.Int != nil {
			zero = "0::BIGINT"
		}
		parts = append(parts, fmt.Sprintf("%s AS %q", zero, column.Name))
	}
	return fmt.Sprintf("%s AS (SELECT %s LIMIT 0)", table.Name, strings.Join(parts, ","))
}

// wildcards keeps read_parquet from taking a folder's name for a pattern.
var wildcards = strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]")

func literal(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
