package duck

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/duckdb/duckdb-go/v2"

	"github.com/permille/permille/internal/warehouse"
	"github.com/permille/permille/internal/warehouse/lake"
)

// RollUp implements warehouse.Warehouse.
func (w *Warehouse) RollUp(ctx context.Context, atLeast int64) (int64, error) {
	w.rolling.Lock()
	defer w.rolling.Unlock()
	batch := w.lake.NextBatch(atLeast)
	if batch == nil {
		return 0, nil
	}
	defer batch.Close()
	var parts []warehouse.Part
	for _, file := range batch.Parts {
		parts = append(parts, partOf(file))
	}
	parts, err := warehouse.Roll(ctx, shelf{w, batch}, w.read(batch.Facts), parts)
	if err != nil {
		return 0, fmt.Errorf("rolling up facts: %w", err)
	}
	batch.Commit(func(file lake.File) bool { return slices.Contains(parts, partOf(file)) })
	return batch.Rows, nil
}

func partOf(file lake.File) warehouse.Part {
	return warehouse.Part{Rollup: file.Table, Number: file.Number, Rows: file.Rows}
}

type shelf struct {
	*Warehouse
	batch *lake.Batch
}

func (s shelf) Source(parts []warehouse.Part) string {
	var files []lake.File
	for _, part := range parts {
		files = append(files, lake.File{Table: part.Rollup, Number: part.Number})
	}
	return s.read(files)
}

func (s shelf) Write(ctx context.Context, rollup warehouse.Rollup, source string) (warehouse.Part, error) {
	file, err := s.batch.Add(rollup.Name, func(path string) (int64, error) {
		rows, err := s.copy(ctx, rollup, rollup.Sums(source), path)
		if failedWith(err, duckdb.ErrorTypeConversion) {
			return s.copy(ctx, rollup, rollup.Rows(source), path) // a sum needs more than 64 bits, so its terms are kept
		}
		return rows, err
	})
	return partOf(file), err
}

// copy sorts into small row groups, so that a report of one advertiser, or of a few types, skips most of a file.
func (s shelf) copy(ctx context.Context, rollup warehouse.Rollup, query, path string) (rows int64, err error) {
	var casts []string
	for _, name := range warehouse.RollupSums {
		casts = append(casts, fmt.Sprintf("%s::BIGINT AS %[1]s", name))
	}
	order := "type, status"
	if slices.Contains(rollup.Dimensions, "advertiser") && rollup.Step == warehouse.Quarter { // these are mostly read for one
		order = "advertiser"
	} else if slices.Contains(rollup.Dimensions, "advertiser") {
		order += ", advertiser"
	}
	err = s.inSpareTime(func(db *sql.DB) error {
		return db.QueryRowContext(ctx, fmt.Sprintf("COPY (SELECT * REPLACE (%s) FROM (%s) ORDER BY %s) TO %s (FORMAT parquet, ROW_GROUP_SIZE 32768, USE_TMP_FILE false, WRITE_BLOOM_FILTER false)",
			strings.Join(casts, ", "), query, order, literal(path))).Scan(&rows)
	})
	return rows, err
}
