package warehouse

import (
	"bytes"
	"context"
	"encoding/binary"
	"slices"

	"github.com/permille/permille/internal/wire"
)

// Block is some of a table's rows, column by column. It names its columns, so another build can read it.
// A column that it lacks holds zeros or empty texts.
type Block struct {
	Table   string
	Rows    int
	Columns []ColumnData
}

// ColumnData is a column's values: integers as 8 little-endian bytes, and texts after their length as a varint.
type ColumnData struct {
	Name          string
	IsInt, Varied bool
	Data          []byte
}

// Blocks holds rows of any tables on their way from the stages to a Sink.
type Blocks []Block

// NewBlocks returns an empty block for each table.
func NewBlocks() Blocks {
	return Blocks{emptyBlock(Facts), emptyBlock(Journal), emptyBlock(Rejects), emptyBlock(Changes)}
}

func emptyBlock[Row any](table Table[Row]) Block {
	block := Block{Table: table.Name}
	for _, column := range table.Columns {
		block.Columns = append(block.Columns, ColumnData{Name: column.Name, IsInt: column.Int != nil, Varied: column.Varied})
	}
	return block
}

// Add adds rows to what NewBlocks returned.
func (b Blocks) Add(rows Rows) {
	addRows(&b[0], Facts, rows.Facts)
	addRows(&b[0], Facts, rows.Corrections)
	addRows(&b[1], Journal, rows.Postings)
	addRows(&b[2], Rejects, rows.Rejects)
	addRows(&b[3], Changes, rows.Changes)
}

func addRows[Row any](block *Block, table Table[Row], rows []Row) {
	block.Rows += len(rows)
	for part := range slices.Chunk(rows, 64) { // few enough to stay in the CPU's cache
		for c, column := range table.Columns {
			data := block.Columns[c].Data
			if column.Int != nil {
				for i := range part {
					data = binary.LittleEndian.AppendUint64(data, uint64(column.Int(&part[i])))
				}
			} else {
				for i := range part {
					data = wire.AppendString(data, column.Text(&part[i]))
				}
			}
			block.Columns[c].Data = data
		}
	}
}

// Bytes is the size of the values.
func (b Blocks) Bytes() (size int) {
	for _, block := range b {
		for i := 0; i < len(block.Columns) && block.Rows > 0; i++ {
			size += len(block.Columns[i].Data)
		}
	}
	return size
}

// Drain encodes the rows, and empties the blocks. It leaves out each column that holds only zeros or empty texts, as about half do.
func (b Blocks) Drain(buf []byte) []byte {
	for i := range b {
		block := &b[i]
		if block.Rows == 0 {
			continue
		}
		used := slices.DeleteFunc(slices.Clone(block.Columns), func(c ColumnData) bool { return bytes.Count(c.Data, []byte{0}) == len(c.Data) })
		buf = wire.AppendInt(wire.AppendInt(wire.AppendString(buf, block.Table), block.Rows), len(used))
		for _, column := range used {
			buf = wire.AppendBytes(wire.AppendString(buf, column.Name), column.Data)
		}
		for c := range block.Columns {
			block.Columns[c].Data = block.Columns[c].Data[:0]
		}
		block.Rows = 0
	}
	return buf
}

// ReadBlocks decodes what Drain wrote. The blocks point into data.
func ReadBlocks(data []byte) (blocks Blocks, err error) {
	r := wire.NewSharingReader(data)
	for len(r.Rest()) > 0 {
		block := Block{Table: r.Text(), Rows: int(r.Int()), Columns: make([]ColumnData, r.Count())}
		for c := range block.Columns {
			block.Columns[c] = ColumnData{Name: r.Text(), Data: r.Bytes()}
		}
		blocks = append(blocks, block)
	}
	return blocks, r.Err()
}

// Parcel is the rows at one offset of a lane. A lane is a log of parcels: every reader finds the same ones, in one order.
type Parcel struct {
	Offset int64
	Time   int64 // when it was logged
	Blocks Blocks
}

// Sink is a warehouse outside the process, which is filled from lanes. It is safe for concurrent use.
type Sink interface {
	// Load durably stores a run of a lane's parcels, all before which must be stored. Each row is stored
	// once, however many writers load it, whenever they do, and wherever they cut their runs.
	Load(ctx context.Context, lane int, parcels []Parcel) error
	// Next returns the offset after the last parcel of a lane from which a table has rows.
	Next(ctx context.Context, lane int, table string) (int64, error)
	// ViewBefore returns the rows that lie before an offset in each of the first lanes, and all rows of the others.
	ViewBefore(offsets []int64) View
	// RollUp is a Warehouse's. Any number of nodes may call it at once.
	RollUp(ctx context.Context, atLeast int64) (int64, error)
}
