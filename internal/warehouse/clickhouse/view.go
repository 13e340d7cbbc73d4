package clickhouse

import (
	"context"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/permille/permille/internal/warehouse"
)

// ViewBefore implements warehouse.Sink.
func (w *Warehouse) ViewBefore(offsets []int64) warehouse.View {
	var ends strings.Builder
	for _, offset := range offsets {
		fmt.Fprintf(&ends, "%d, ", offset)
	}
	return &view{Warehouse: w, condition: fmt.Sprintf("lane_offset < [%s%d][least(lane, %d) + 1]", &ends, int64(math.MaxInt64), len(offsets))}
}

type view struct {
	*Warehouse
	condition string
	rollups   *edition // once a query has needed them
}

// standardSQL makes ClickHouse read a query as DuckDB does.
const standardSQL = "SETTINGS prefer_column_name_to_alias = 1, join_use_nulls = 1, max_ast_elements = 10000000, max_expanded_ast_elements = 10000000"

func (v *view) Each(ctx context.Context, query string, args, targets []any, visit func() error) error {
	query, err := translate(query, args)
	if err != nil {
		return err
	} else if err := v.prepare(ctx); err != nil {
		return err
	}
	var definitions []string
	define := func(name, table, condition string) {
		definitions = append(definitions, fmt.Sprintf("%s AS (SELECT * EXCEPT (lane, lane_offset, logged, lease) FROM %s WHERE %s)", name, v.path(table), condition))
	}
	for _, table := range tables {
		define(table.Table, table.Table, v.condition)
	}
	if strings.Contains(query, warehouse.RolledFacts) { // whatever reads a rollup names these too, or UnrolledFacts
		if v.rollups == nil {
			latest, err := v.latestEdition(ctx)
			if err != nil {
				return err
			}
			v.rollups = latest
		}
		define(warehouse.RolledFacts, warehouse.Facts.Name, "NOT "+from(v.rollups.Ends))
		define(warehouse.UnrolledFacts, warehouse.Facts.Name, from(v.rollups.Ends)+" AND "+v.condition)
		for _, rollup := range warehouse.Rollups {
			if strings.Contains(query, rollup.Name) {
				definitions = append(definitions, rollup.Name+" AS "+v.Source(warehouse.PartsOf(rollup, v.rollups.Parts)))
			}
		}
	}
	return v.each(ctx, "WITH "+strings.Join(definitions, ", ")+" "+query+" "+standardSQL, targets, visit)
}

// Check has ClickHouse compare each part with its checksums.
func (v *view) Check(ctx context.Context) (damage []string, err error) {
	err = v.prepare(ctx)
	for i := 0; i < len(tables) && err == nil; i++ {
		var part, message string
		var passed bool
		err = v.each(ctx, "CHECK TABLE "+v.path(tables[i].Table)+" SETTINGS check_query_single_value_result = 0", []any{&part, &passed, &message}, func() error {
			if !passed {
				damage = append(damage, fmt.Sprintf("the part %s of %s is damaged: %s", part, tables[i].Table, message))
			}
			return nil
		})
	}
	return damage, err
}

// AsOf is 0 if ClickHouse cannot say. A query will then fail, with the cause.
func (v *view) AsOf() (latest int64) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	var times []string
	for _, table := range tables {
		times = append(times, "(SELECT max(logged) FROM "+v.path(table.Table)+")")
	}
	_ = v.run(ctx, "SELECT greatest("+strings.Join(times, ", ")+")", &latest)
	return latest
}

func (v *view) Close() {}
