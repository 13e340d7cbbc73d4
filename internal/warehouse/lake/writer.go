package lake

import (
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"unsafe"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/klauspost/compress/s2"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress/snappy"

	"github.com/permille/permille/internal/disk"
	"github.com/permille/permille/internal/warehouse"
)

// A row group is what DuckDB gives to one thread, and what a writer holds in memory.
const (
	rowGroupRows  = 1 << 17
	rowGroupBytes = 64 << 20
)

// partRows are turned into columns at a time: few enough to stay in the CPU's cache.
const partRows = 100

// fastSnappy writes the same format as parquet-go's Snappy, a little larger, in half the time.
type fastSnappy struct{ snappy.Codec }

func (*fastSnappy) Encode(dst, src []byte) ([]byte, error) {
	return s2.EncodeSnappy(dst[:cap(dst)], src), nil
}

// output is a Parquet file being written.
type output struct {
	File
	handle vfs.File
}

func (l *Lake) create(table string) (*output, error) {
	out := &output{File: File{Table: table, Number: l.lastNumber.Add(1)}}
	var err error
	out.handle, err = disk.Create(l.fs, l.Path(out.File))
	return out, err
}

func (o *output) Write(data []byte) (int, error) {
	o.CRC = crc32.Update(o.CRC, castagnoli, data)
	o.Bytes += int64(len(data))
	return o.handle.Write(data)
}

// finish writes the footer, and syncs and closes the file.
func (o *output) finish(writer *parquet.GenericWriter[any]) error {
	return errors.Join(writer.Close(), o.handle.Sync(), o.handle.Close())
}

// anyWriter is a tableWriter of any kind of row.
type anyWriter interface {
	finish() ([]File, error)
	abandon()
}

// tableWriter writes one table's rows, a column at a time.
type tableWriter[Row any] struct {
	lake    *Lake
	table   warehouse.Table[Row]
	options []parquet.WriterOption
	indexes []int // of each column in the file

	out        *output
	writer     *parquet.GenericWriter[any]
	values     [][partRows]parquet.Value
	touched    byte // reading a text early brings it into the CPU's cache
	groupRows  int
	groupStart int64 // the file's Text when the row group began
}

func newWriter[Row any](l *Lake, table warehouse.Table[Row]) *tableWriter[Row] {
	w := &tableWriter[Row]{lake: l, table: table, values: make([][partRows]parquet.Value, len(table.Columns))}
	group := parquet.Group{}
	for _, column := range table.Columns {
		switch {
		case column.Int != nil && column.Varied:
			group[column.Name] = parquet.Compressed(parquet.Int(64), &parquet.Uncompressed)
		case column.Int != nil:
			group[column.Name] = parquet.Encoded(parquet.Int(64), &parquet.DeltaBinaryPacked)
		case column.Varied:
			group[column.Name] = parquet.String()
			w.options = append(w.options, parquet.SkipPageBounds(column.Name))
		default:
			group[column.Name] = parquet.Encoded(parquet.String(), &parquet.RLEDictionary)
			w.options = append(w.options, parquet.SkipPageBounds(column.Name))
		}
	}
	schema := parquet.NewSchema(table.Name, group)
	w.options = append(w.options, schema, parquet.Compression(&fastSnappy{}), parquet.DataPageStatistics(false))
	for _, column := range table.Columns {
		leaf, _ := schema.Lookup(column.Name)
		w.indexes = append(w.indexes, leaf.ColumnIndex)
	}
	l.tables, l.options[table.Name] = append(l.tables, w), w.options
	return w
}

func (w *tableWriter[Row]) write(rows []Row) (err error) {
	if len(rows) == 0 {
		return nil
	}
	if w.out == nil {
		out, err := w.lake.create(w.table.Name)
		if err != nil {
			return err
		}
		if w.out = out; w.writer == nil {
			w.writer = parquet.NewGenericWriter[any](out, w.options...)
		} else {
			w.writer.Reset(out)
		}
	}
	for part := range slices.Chunk(rows, partRows) {
		if err := w.writeColumns(part); err != nil {
			return err
		}
	}
	w.out.Rows += int64(len(rows))
	if w.groupRows += len(rows); w.groupRows >= rowGroupRows || w.out.Text-w.groupStart >= rowGroupBytes {
		w.groupRows, w.groupStart = 0, w.out.Text
		return w.writer.Flush()
	}
	return nil
}

// writeColumns reads the rows in the order they lie in memory, and only then goes column by column.
func (w *tableWriter[Row]) writeColumns(rows []Row) error {
	for i := range rows {
		for c := range w.table.Columns {
			if column := &w.table.Columns[c]; column.Int != nil {
				w.values[c][i] = parquet.Int64Value(column.Int(&rows[i]))
			} else {
				text := column.Text(&rows[i])
				if w.out.Text += int64(len(text)); text != "" {
					w.touched += text[0]
				}
				w.values[c][i] = parquet.ByteArrayValue(unsafe.Slice(unsafe.StringData(text), len(text))) // the writer copies it
			}
		}
	}
	for c, index := range w.indexes {
		if _, err := w.writer.ColumnWriters()[index].WriteRowValues(w.values[c][:len(rows)]); err != nil {
			return err
		}
	}
	return nil
}

// finish completes the open file, if there is one.
func (w *tableWriter[Row]) finish() ([]File, error) {
	out := w.out
	if out == nil {
		return nil, nil
	}
	w.out, w.groupRows, w.groupStart = nil, 0, 0
	if err := out.finish(w.writer); err != nil {
		return nil, fmt.Errorf("writing %s: %w", w.lake.Path(out.File), err)
	}
	return []File{out.File}, nil
}

func (w *tableWriter[Row]) abandon() {
	if w.out != nil {
		_ = w.out.handle.Close()
		w.out = nil
	}
}
