package clickhouse

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/permille/permille/internal/warehouse"
)

// Each part of a rollup is a partition of one table, and counts for nothing until an edition lists it. An edition is
// whole in itself and is one row, so nodes that race or die need no agreement: whichever edition is the latest is right.
const (
	createParts = `CREATE TABLE IF NOT EXISTS %s (part Int64, %s) ENGINE = MergeTree PARTITION BY part ORDER BY (advertiser, time)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, index_granularity = 2048`
	createEditions = `CREATE TABLE IF NOT EXISTS %s (number Int64, written Int64 DEFAULT toUnixTimestamp(now()), lease Int64, content String,
	CONSTRAINT leased CHECK lease > toUnixTimestamp(nowInBlock()))
ENGINE = MergeTree ORDER BY number SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1`

	partsTable, editionsTable = "rollup_parts", "rollup_editions"

	// rollSeconds is how long a batch may take. A part that no edition has listed for keepSeconds is removed:
	// by then no batch that builds on it can end, and no query reads it.
	rollSeconds = 15 * 60
	keepSeconds = 4 * rollSeconds
)

// edition says what the rollups are.
type edition struct {
	Number int64            `json:"number"`
	Ends   []int64          `json:"ends"` // in each lane, the offset before which the facts are rolled up
	Parts  []warehouse.Part `json:"parts"`
}

func (w *Warehouse) prepareRollups(ctx context.Context) error {
	var columns []string
	for _, column := range tables[0].Columns {
		if slices.Contains(warehouse.RollupSums, column.Name) {
			columns = append(columns, column.Name+" Int128")
		} else if slices.ContainsFunc(warehouse.Rollups, func(r warehouse.Rollup) bool { return slices.Contains(r.Columns(), column.Name) }) {
			columns = append(columns, column.Name+" "+storedType(column))
		}
	}
	if err := w.run(ctx, fmt.Sprintf(createParts, w.path(partsTable), strings.Join(columns, ", "))); err != nil {
		return err
	}
	return w.run(ctx, fmt.Sprintf(createEditions, w.path(editionsTable)))
}

func (w *Warehouse) latestEdition(ctx context.Context) (*edition, error) {
	var latest edition
	var content string
	return &latest, w.each(ctx, fmt.Sprintf("SELECT content FROM %s WHERE number = (SELECT max(number) FROM %[1]s) ORDER BY content LIMIT 1", w.path(editionsTable)),
		[]any{&content}, func() error { return json.Unmarshal([]byte(content), &latest) })
}

// from is the condition that a row lies at or after some offsets, in a form that the primary key serves.
func from(offsets []int64) string {
	condition := fmt.Sprintf("(lane >= %d", len(offsets))
	for lane, offset := range offsets {
		condition += fmt.Sprintf(" OR lane = %d AND lane_offset >= %d", lane, offset)
	}
	return condition + ")"
}

// RollUp implements warehouse.Sink.
func (w *Warehouse) RollUp(ctx context.Context, atLeast int64) (int64, error) {
	var now int64
	if err := w.prepare(ctx); err != nil {
		return 0, err
	} else if err := w.run(ctx, "SELECT toUnixTimestamp(now())", &now); err != nil {
		return 0, err
	}
	old, err := w.latestEdition(ctx)
	if err != nil {
		return 0, err
	}
	next := edition{Number: old.Number + 1}
	var waiting, facts int64
	if err := w.run(ctx, fmt.Sprintf("SELECT count() FROM %s WHERE %s", w.path(warehouse.Facts.Name), from(old.Ends)), &waiting); err != nil || waiting < max(atLeast, 1) {
		return 0, err
	} else if next.Ends, facts, err = w.nextBatch(ctx, old.Ends); err != nil {
		return 0, err
	}
	source := fmt.Sprintf("(SELECT * FROM %s WHERE %s AND NOT %s)", w.path(warehouse.Facts.Name), from(old.Ends), from(next.Ends))
	if next.Parts, err = warehouse.Roll(ctx, shelf{w, now}, source, old.Parts); err != nil {
		return 0, fmt.Errorf("rolling up facts: %w", err)
	}
	content, _ := json.Marshal(next)
	if err := w.run(ctx, fmt.Sprintf("INSERT INTO %s (number, lease, content) SETTINGS async_insert = 0 VALUES (%d, %d, %s)",
		w.path(editionsTable), next.Number, now+rollSeconds, literal(string(content)))); err != nil {
		return 0, err
	}
	return facts, w.sweep(ctx, now-keepSeconds)
}

// nextBatch returns where the oldest facts after some offsets end, and how many they are.
func (w *Warehouse) nextBatch(ctx context.Context, starts []int64) (ends []int64, facts int64, err error) {
	ends = slices.Clone(starts)
	var lane int
	var last, count int64
	// A lane's inserts are taken in the order of their offsets, even if its writers' clocks disagree.
	err = w.each(ctx, fmt.Sprintf(`SELECT lane, last, facts FROM (SELECT lane, logged, max(lane_offset) AS last, count() AS facts FROM %s WHERE %s GROUP BY lane, logged)
		ORDER BY max(logged) OVER (PARTITION BY lane ORDER BY last), last`, w.path(warehouse.Facts.Name), from(starts)), []any{&lane, &last, &count}, func() error {
		if facts < warehouse.BatchFacts {
			ends = append(ends, make([]int64, max(lane+1-len(ends), 0))...)
			ends[lane], facts = last+1, facts+count
		}
		return nil
	})
	return ends, facts, err
}

// A part's number starts with the second at which its batch began.
const partsASecond = 1 << 30

// sweep removes the editions that were outdated before a time, and the older parts that none of the others lists.
func (w *Warehouse) sweep(ctx context.Context, before int64) error {
	var oldest, part int64
	var unlisted []string
	if err := w.run(ctx, fmt.Sprintf("SELECT max(number) FROM %s WHERE written < %d", w.path(editionsTable), before), &oldest); err != nil || oldest == 0 {
		return err
	}
	err := w.each(ctx, fmt.Sprintf(`SELECT DISTINCT part FROM %s WHERE part < %d AND part NOT IN (
		SELECT JSONExtractInt(arrayJoin(JSONExtractArrayRaw(content, 'parts')), 'number') FROM %s WHERE number >= %d)`,
		w.path(partsTable), before*partsASecond, w.path(editionsTable), oldest), []any{&part}, func() error {
		unlisted = append(unlisted, fmt.Sprint("DROP PARTITION ", part))
		return nil
	})
	if err != nil || unlisted == nil {
		return err
	}
	if err := w.run(ctx, fmt.Sprintf("ALTER TABLE %s DELETE WHERE number < %d", w.path(editionsTable), oldest)); err != nil {
		return err
	}
	return w.run(ctx, "ALTER TABLE "+w.path(partsTable)+" "+strings.Join(unlisted, ", "))
}

type shelf struct {
	*Warehouse
	began int64
}

func (s shelf) Write(ctx context.Context, rollup warehouse.Rollup, source string) (warehouse.Part, error) {
	part := warehouse.Part{Rollup: rollup.Name, Number: s.began*partsASecond + rand.Int64N(partsASecond)}
	sums, err := translate(rollup.Sums(source), nil)
	if err == nil {
		err = s.run(ctx, fmt.Sprintf("INSERT INTO %s (part, %s) SELECT %d, * FROM (%s) %s", s.path(partsTable), strings.Join(rollup.Columns(), ", "), part.Number, sums, standardSQL))
	}
	if err == nil {
		err = s.run(ctx, "SELECT count() FROM "+s.Source([]warehouse.Part{part}), &part.Rows)
	}
	return part, err
}

// Source implements warehouse.Shelf.
func (w *Warehouse) Source(parts []warehouse.Part) string {
	numbers := "0"
	for _, part := range parts {
		numbers += fmt.Sprint(", ", part.Number)
	}
	return fmt.Sprintf("(SELECT * FROM %s WHERE part IN (%s))", w.path(partsTable), numbers)
}
