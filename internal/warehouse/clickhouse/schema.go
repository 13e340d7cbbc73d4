package clickhouse

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/permille/permille/internal/warehouse"
)

// tables are empty blocks, which name the tables and their columns.
var tables = warehouse.NewBlocks()

// Beside its own columns, each table has these, which say how a row was loaded:
//
//	lane, lane_offset  the parcel that it came in
//	logged             when the first parcel of its insert was logged. One value keeps an insert in one part, and so atomic
//	lease              when its writer's right to insert it ran out, in Unix seconds by ClickHouse's clock
//
// A merge costs twice what the insert did, and parts hardly overlap, so many are merged at a time and each row less often.
const createTable = `CREATE TABLE IF NOT EXISTS %s (%s, lane Int64, lane_offset Int64, logged Int64, lease Int64,
	CONSTRAINT leased CHECK lease > toUnixTimestamp(nowInBlock()))
ENGINE = MergeTree PARTITION BY toYYYYMM(toDateTime(intDiv(logged, 1000), 'UTC')) ORDER BY (lane, lane_offset)
SETTINGS non_replicated_deduplication_window = 10000, fsync_after_insert = 1, fsync_part_directory = 1,
	min_rows_to_fsync_after_merge = 1, min_bytes_for_wide_part = 268435456, merge_selector_base = 30`

// indexes let a query skip rows, which lie in the order of their arrival.
var indexes = map[string][]string{
	warehouse.Facts.Name: {
		"INDEX by_time (time, received, seq) TYPE minmax GRANULARITY 1", "INDEX by_id id TYPE bloom_filter(0.01) GRANULARITY 1",
	},
}

// prepare creates what is missing: the database, its tables, and the columns that this build has added.
func (w *Warehouse) prepare(ctx context.Context) error {
	if w.prepared.Load() {
		return nil
	}
	var owner string
	if err := w.run(ctx, fmt.Sprintf("CREATE DATABASE IF NOT EXISTS %q COMMENT %s", w.database, literal(w.owner))); err != nil {
		return err
	} else if err := w.run(ctx, "SELECT comment FROM system.databases WHERE name = "+literal(w.database), &owner); err != nil {
		return err
	} else if owner != w.owner {
		return fmt.Errorf("the ClickHouse database %s was not made by this cluster; drop or rename it, or choose another namespace", w.database)
	}
	for _, table := range tables {
		if err := w.prepareTable(ctx, table); err != nil {
			return err
		}
	}
	if err := w.prepareRollups(ctx); err != nil {
		return err
	}
	w.prepared.Store(true)
	return nil
}

func (w *Warehouse) prepareTable(ctx context.Context, table warehouse.Block) error {
	var name string
	var present, missing []string
	err := w.each(ctx, fmt.Sprintf("SELECT name FROM system.columns WHERE database = %s AND table = %s", literal(w.database), literal(table.Table)),
		[]any{&name}, func() error { present = append(present, name); return nil })
	for _, column := range table.Columns {
		if !slices.Contains(present, column.Name) {
			missing = append(missing, fmt.Sprintf("%q %s", column.Name, storedType(column)))
		}
	}
	switch {
	case err != nil || missing == nil:
		return err
	case present == nil:
		return w.run(ctx, fmt.Sprintf(createTable, w.path(table.Table), strings.Join(append(missing, indexes[table.Table]...), ", ")))
	}
	const add = " ADD COLUMN IF NOT EXISTS "
	return w.run(ctx, "ALTER TABLE "+w.path(table.Table)+add+strings.Join(missing, ","+add))
}

func (w *Warehouse) path(table string) string { return fmt.Sprintf("%q.%q", w.database, table) }

func storedType(column warehouse.ColumnData) string {
	if column.IsInt {
		return "Int64"
	}
	return "String"
}
