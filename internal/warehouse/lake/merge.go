package lake

import (
	"errors"
	"log/slog"
	"maps"
	"math/bits"
	"slices"

	"github.com/parquet-go/parquet-go"
)

// Every report seals a file, so there are many small ones. Eight of about the same size are merged
// into one, until a file has about a row group. A row is rewritten at most four times on the way.
const (
	mergeWidth   = 8
	settledBytes = rowGroupBytes / mergeWidth // so a merge holds no more in memory than a writer does
)

// mergeable returns files to merge, or nil. The caller holds mu.
func (l *Lake) mergeable() []File {
	type tier struct {
		table  string
		size   int
		rolled bool
	}
	tiers := map[tier][]File{}
	for _, file := range l.live {
		if file.Rows < rowGroupRows && file.Text < settledBytes && !l.busy[file.Number] && !file.isPart() {
			t := tier{file.Table, (bits.Len64(uint64(file.Rows>>8)) + 2) / 3, file.Rolled}
			if tiers[t] = append(tiers[t], file); len(tiers[t]) == mergeWidth {
				return tiers[t]
			}
		}
	}
	return nil
}

func (l *Lake) mergeAll() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for files := l.mergeable(); files != nil; files = l.mergeable() {
		l.setBusy(files, true)
		l.mu.Unlock()
		merged, err := l.merge(files)
		l.mu.Lock()
		if l.setBusy(files, false); err != nil {
			slog.Error("small files could not be merged; they stay as they are", "error", err)
			break
		}
		l.replace(files, []File{merged})
	}
	l.merging = false
}

func (l *Lake) merge(files []File) (File, error) {
	out, err := l.create(files[0].Table)
	if err != nil {
		return File{}, err
	}
	out.Rolled = files[0].Rolled
	format := l.formats[out.Table]
	writer := parquet.NewGenericWriter[any](out, append([]parquet.WriterOption{parquet.MaxRowsPerRowGroup(rowGroupRows)}, format.options...)...)
	for _, file := range files {
		out.Rows, out.Text = out.Rows+file.Rows, out.Text+file.Text
	}
	if err = errors.Join(l.copyRows(writer, files, format.splits), out.finish(writer)); err != nil {
		return File{}, errors.Join(err, l.fs.Remove(l.Path(out.File)))
	}
	return out.File, nil
}

// copyRows joins the files' row groups that have the same value in a column.
func (l *Lake) copyRows(writer *parquet.GenericWriter[any], files []File, splits string) error {
	kinds := map[string][]parquet.RowGroup{}
	for _, file := range files {
		if err := l.check(file); err != nil { // or damage would get a fresh checksum
			return err
		}
		handle, err := l.fs.Open(l.Path(file))
		if err != nil {
			return err
		}
		defer handle.Close()
		opened, err := parquet.OpenFile(handle, file.Bytes, parquet.SkipPageIndex(true))
		if err != nil {
			return err
		}
		for i, group := range opened.RowGroups() {
			var kind string
			if leaf, found := opened.Schema().Lookup(splits); found {
				kind = string(opened.Metadata().RowGroups[i].Columns[leaf.ColumnIndex].MetaData.Statistics.MinValue)
			}
			kinds[kind] = append(kinds[kind], group)
		}
	}
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		rows := parquet.MultiRowGroup(kinds[kind]...).Rows()
		_, err := parquet.CopyRows(writer, rows)
		if err = errors.Join(err, rows.Close(), writer.Flush()); err != nil {
			return err
		}
	}
	return nil
}
