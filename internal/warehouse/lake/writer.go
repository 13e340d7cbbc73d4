package lake

import (
	"cmp"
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

// A row group is what DuckDB gives to one thread, or skips. A writer holds the open ones in memory.
const (
	rowGroupRows  = 1 << 17
	rowGroupBytes = 64 << 20
	pageBytes     = 64 << 10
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
	format  format
	indexes []int // of each column in the file
	kindOf  func(*Row) string

	out      *output
	writer   *parquet.GenericWriter[any]
	groups   []*rowGroup[Row]
	openText int64 // in all the groups
	values   [][partRows]parquet.Value
	touched  byte // reading a text early brings it into the CPU's cache
}

// format is how a table's files are written.
type format struct {
	options []parquet.WriterOption
	splits  string // the column, if any, that has one value in each row group
}

// rowGroup gathers the rows of one kind.
type rowGroup[Row any] struct {
	*parquet.ConcurrentRowGroupWriter
	kind    string
	waiting []*Row
	rows    int
	text    int64
}

func newWriter[Row any](l *Lake, table warehouse.Table[Row]) *tableWriter[Row] {
	w := &tableWriter[Row]{lake: l, table: table, values: make([][partRows]parquet.Value, len(table.Columns)), kindOf: func(*Row) string { return "" }}
	options := []parquet.WriterOption{parquet.Compression(&fastSnappy{}), parquet.DataPageStatistics(false), parquet.PageBufferSize(pageBytes)}
	group := parquet.Group{}
	for _, column := range table.Columns {
		switch {
		case column.Int != nil && column.Varied:
			group[column.Name] = parquet.Compressed(parquet.Int(64), &parquet.Uncompressed)
		case column.Int != nil:
			group[column.Name] = parquet.Encoded(parquet.Int(64), &parquet.DeltaBinaryPacked)
		case column.Varied:
			group[column.Name] = parquet.String()
		default:
			group[column.Name] = parquet.Encoded(parquet.String(), &parquet.RLEDictionary)
		}
		if column.Splits {
			w.kindOf, w.format.splits = column.Text, column.Name
		} else if column.Text != nil {
			options = append(options, parquet.SkipPageBounds(column.Name))
		}
	}
	schema := parquet.NewSchema(table.Name, group)
	options = append(options, schema)
	w.format.options = options
	for _, column := range table.Columns {
		leaf, _ := schema.Lookup(column.Name)
		w.indexes = append(w.indexes, leaf.ColumnIndex)
	}
	l.tables, l.formats[table.Name] = append(l.tables, w), w.format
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
			w.writer = parquet.NewGenericWriter[any](out, w.format.options...)
		} else {
			w.writer.Reset(out)
		}
	}
	for i := range rows {
		g := w.groupOf(&rows[i])
		if g.waiting = append(g.waiting, &rows[i]); len(g.waiting) == partRows {
			err = errors.Join(err, w.writeColumns(g))
		}
	}
	w.out.Rows += int64(len(rows))
	for _, g := range w.groups {
		if err = errors.Join(err, w.writeColumns(g)); g.rows >= rowGroupRows {
			err = errors.Join(err, w.commit(g))
		}
	}
	if w.openText >= rowGroupBytes {
		err = errors.Join(err, w.commit(slices.MaxFunc(w.groups, func(a, b *rowGroup[Row]) int { return cmp.Compare(a.text, b.text) })))
	}
	return err
}

func (w *tableWriter[Row]) groupOf(row *Row) *rowGroup[Row] {
	kind := w.kindOf(row)
	for _, g := range w.groups {
		if g.kind == kind {
			return g
		}
	}
	w.groups = append(w.groups, &rowGroup[Row]{ConcurrentRowGroupWriter: w.writer.BeginRowGroup(), kind: kind})
	return w.groups[len(w.groups)-1]
}

// writeColumns reads the waiting rows in the order they lie in memory, and only then goes column by column.
func (w *tableWriter[Row]) writeColumns(g *rowGroup[Row]) (err error) {
	var size int64
	for i, row := range g.waiting {
		for c := range w.table.Columns {
			if column := &w.table.Columns[c]; column.Int != nil {
				w.values[c][i] = parquet.Int64Value(column.Int(row))
			} else {
				text := column.Text(row)
				if size += int64(len(text)); text != "" {
					w.touched += text[0]
				}
				w.values[c][i] = parquet.ByteArrayValue(unsafe.Slice(unsafe.StringData(text), len(text))) // the writer copies it
			}
		}
	}
	for c := 0; c < len(w.indexes) && len(g.waiting) > 0 && err == nil; c++ {
		_, err = g.ColumnWriters()[w.indexes[c]].WriteRowValues(w.values[c][:len(g.waiting)])
	}
	g.rows, g.text, g.waiting = g.rows+len(g.waiting), g.text+size, g.waiting[:0]
	w.openText, w.out.Text = w.openText+size, w.out.Text+size
	return err
}

func (w *tableWriter[Row]) commit(g *rowGroup[Row]) error {
	w.openText, g.rows, g.text = w.openText-g.text, 0, 0
	_, err := g.Commit()
	return err
}

// finish completes the open file, if there is one.
func (w *tableWriter[Row]) finish() (_ []File, err error) {
	out := w.out
	if out == nil {
		return nil, nil
	}
	for _, g := range w.groups {
		err = errors.Join(err, w.commit(g))
	}
	w.out = nil
	if err = errors.Join(err, out.finish(w.writer)); err != nil {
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
