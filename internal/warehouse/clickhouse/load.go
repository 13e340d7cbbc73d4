package clickhouse

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"net"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/permille/permille/internal/warehouse"
	"github.com/permille/permille/internal/wire"
)

const (
	// leaseSeconds is how long after reading a table's position a writer may insert there. It must be far shorter
	// than the time in which a table takes as many inserts as its deduplication window holds.
	leaseSeconds = 30
	// commitTime is how long an insert whose token is taken is given to show its rows.
	commitTime = 2 * time.Second
)

// piece is one table's part of a parcel.
type piece struct {
	offset, time int64
	warehouse.Block
}

// Load implements warehouse.Sink.
func (w *Warehouse) Load(ctx context.Context, lane int, parcels []warehouse.Parcel) error {
	if err := w.prepare(ctx); err != nil {
		return err
	}
	pieces := map[string][]piece{}
	for _, parcel := range parcels {
		for _, block := range parcel.Blocks {
			if block.Rows > 0 {
				pieces[block.Table] = append(pieces[block.Table], piece{parcel.Offset, parcel.Time, block})
			}
		}
	}
	var loads errgroup.Group
	for name, pieces := range pieces {
		loads.Go(func() error {
			at := slices.IndexFunc(tables, func(table warehouse.Block) bool { return table.Table == name })
			if at < 0 {
				return errNewer("table " + name)
			}
			return w.load(ctx, tables[at], lane, pieces)
		})
	}
	return loads.Wait()
}

func errNewer(what string) error {
	return fmt.Errorf("a newer Permille wrote the %s; upgrade this node", what)
}

// load is a loop of compare and swap. A table's rows say how far it has come in a lane, and an insert's token
// names the parcel that it starts with. So of all the writers that go on from one position, one succeeds, and the
// others read where it got to. A writer that stalls until its token is forgotten has lost its lease by then.
func (w *Warehouse) load(ctx context.Context, table warehouse.Block, lane int, pieces []piece) error {
	for tries := 0; ; tries++ {
		next, now, err := w.position(ctx, table.Table, lane, pieces[0].offset)
		for err == nil && len(pieces) > 0 && pieces[0].offset < next {
			pieces, tries = pieces[1:], 0
		}
		if err != nil || len(pieces) == 0 {
			return err
		}
		// A crash of ClickHouse can keep a token and lose its rows. Every writer then goes through the same spare tokens.
		token := fmt.Sprintf("%d/%d/%d", lane, pieces[0].offset, tries/2)
		if tries%2 == 0 {
			err = w.insert(ctx, table, lane, pieces, token, now+leaseSeconds)
		} else {
			select {
			case <-time.After(commitTime):
			case <-ctx.Done():
				err = ctx.Err()
			}
		}
		if err != nil {
			return err
		}
	}
}

// Next implements warehouse.Sink.
func (w *Warehouse) Next(ctx context.Context, lane int, table string) (int64, error) {
	if err := w.prepare(ctx); err != nil {
		return 0, err
	}
	next, _, err := w.position(ctx, table, lane, 0)
	return next, err
}

// position returns the offset after a table's last parcel of a lane, or 0 if that lies before from; and ClickHouse's time.
func (w *Warehouse) position(ctx context.Context, table string, lane int, from int64) (next, now int64, err error) {
	err = w.run(ctx, fmt.Sprintf("SELECT if(count() = 0, 0, max(lane_offset) + 1), toUnixTimestamp(now()) FROM %s WHERE lane = %d AND lane_offset >= %d",
		w.path(table), lane, from), &next, &now)
	return next, now, err
}

// insert sends pieces as one block in ClickHouse's Native format, whose columns are laid out as ours are.
func (w *Warehouse) insert(ctx context.Context, table warehouse.Block, lane int, pieces []piece, token string, lease int64) error {
	rows := 0
	var offsets []byte
	for _, p := range pieces {
		rows, offsets = rows+p.Rows, append(offsets, repeated(p.offset, p.Rows)...)
		for _, column := range p.Columns {
			if find(table, column.Name) == nil {
				return errNewer("column " + column.Name)
			}
		}
	}
	used := slices.DeleteFunc(slices.Clone(table.Columns), func(column warehouse.ColumnData) bool {
		return !slices.ContainsFunc(pieces, func(p piece) bool { return find(p.Block, column.Name) != nil })
	})
	heading := func(name, kind string) []byte { return wire.AppendString(wire.AppendString(nil, name), kind) }
	body := net.Buffers{
		binary.AppendUvarint(binary.AppendUvarint(nil, uint64(len(used)+4)), uint64(rows)),
		heading("lane", "Int64"), repeated(int64(lane), rows), heading("lane_offset", "Int64"), offsets,
		heading("logged", "Int64"), repeated(pieces[0].time, rows), heading("lease", "Int64"), repeated(lease, rows),
	}
	names := `lane, lane_offset, logged, lease`
	for _, column := range used {
		body, names = append(body, heading(column.Name, storedType(column))), fmt.Sprintf("%s, %q", names, column.Name)
		for _, p := range pieces {
			switch found := find(p.Block, column.Name); {
			case found != nil:
				body = append(body, found.Data)
			case column.IsInt:
				body = append(body, repeated(0, p.Rows))
			default:
				body = append(body, make([]byte, p.Rows))
			}
		}
	}
	size := 0
	for _, part := range body {
		size += len(part)
	}
	answer, err := w.post(ctx, fmt.Sprintf("INSERT INTO %s (%s) SETTINGS async_insert = 0, insert_deduplicate = 1, insert_deduplication_token = '%s' FORMAT Native",
		w.path(table.Table), names, token), &body, size)
	if err != nil {
		return err
	}
	return answer.Close()
}

func find(block warehouse.Block, name string) *warehouse.ColumnData {
	for i := range block.Columns {
		if block.Columns[i].Name == name {
			return &block.Columns[i]
		}
	}
	return nil
}

func repeated(value int64, times int) []byte {
	return bytes.Repeat(binary.LittleEndian.AppendUint64(nil, uint64(value)), times)
}
