package source

import (
	"bufio"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math"
	"math/big"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
	"unsafe"

	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go"
	schema "github.com/parquet-go/parquet-go/format"
)

// parquetColumn is a leaf of a file's schema. Its name is its path, as a JSON member's would be.
type parquetColumn struct {
	key           string
	before, after string // if it is in a list, the path on each side of an item's place
	listed        bool
	write         func(object, parquet.Value) object
}

func (m *mapping) parquetRows(file io.Reader, out *bufio.Writer, begin func()) error {
	copied, err := os.CreateTemp("", "permille-") // its index is at its end
	if err != nil {
		return err
	}
	defer copied.Close()
	if err := os.Remove(copied.Name()); err != nil {
		return err
	}
	size, err := io.Copy(copied, file)
	if err != nil {
		return err
	}
	opened, err := parquet.OpenFile(copied, size, parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return fmt.Errorf("it cannot be read as Parquet: %w", err)
	}
	var columns []parquetColumn
	var names []string
	for _, path := range opened.Schema().Columns() {
		c, name := describe(opened.Schema(), path)
		columns, names = append(columns, c), append(names, name)
		for column := range m.columns {
			if c.hasLaterItem(column) {
				names = append(names, column)
			}
		}
	}
	if _, err := m.bind(names); err != nil {
		return err
	}
	begin()
	for _, group := range opened.RowGroups() {
		if group.NumRows() == 0 { // it has no pages to seek to
			continue
		} else if err := writeGroup(group, columns, out); err != nil {
			return err
		}
	}
	return nil
}

// hasLaterItem reports whether a folded path is that of an item after the first.
func (c *parquetColumn) hasLaterItem(path string) bool {
	place, starts := strings.CutPrefix(path, fold(c.before))
	place, ends := strings.CutSuffix(place, fold(c.after))
	number, err := strconv.Atoi(place)
	return c.listed && starts && ends && err == nil && number > 0
}

func writeGroup(group parquet.RowGroup, columns []parquetColumn, out *bufio.Writer) error {
	reader, rows := group.Rows(), make([]parquet.Row, 256)
	defer reader.Close()
	var line object
	for left := group.NumRows(); ; {
		count, err := reader.ReadRows(rows)
		left -= int64(count)
		for _, row := range rows[:count] {
			line = line[:0]
			for index, values := range row.Range {
				c := &columns[index]
				for place, value := range values {
					if place == 0 {
						line = line.add(c.key)
					} else {
						line = line.add(string(appendJSONString(nil, c.before+strconv.Itoa(place)+c.after)))
					}
					if value.IsNull() {
						line = append(line, "null"...)
					} else {
						line = c.write(line, value)
					}
				}
			}
			if err := line.writeTo(out); err != nil {
				return err
			}
		}
		if ended := errors.Is(err, io.EOF); ended && left == 0 {
			return nil
		} else if ended {
			return errors.New("it is damaged: a group lacks some of its rows")
		} else if err != nil {
			return err
		}
	}
}

// describe returns a column and its name. That of one in a list is its first item's.
func describe(root parquet.Node, path []string) (c parquetColumn, name string) {
	node, wrapped := root, false
	for _, part := range path {
		fields := node.Fields()
		parent := node
		node = fields[slices.IndexFunc(fields, func(f parquet.Field) bool { return f.Name() == part })]
		_, inList := logicalOf(parent).(*schema.ListType)
		if !inList && !wrapped { // the two levels that hold a list's items have names that mean nothing
			name += "." + part
		}
		if wrapped = inList && len(node.Fields()) == 1; node.Repeated() && !c.listed {
			c.listed, c.before, name = true, name[1:]+".", name+".0"
		}
	}
	name = name[1:]
	c.key, c.after, c.write = string(appendJSONString(nil, name)), strings.TrimPrefix(name, c.before+"0"), valueWriter(node)
	return c, name
}

func logicalOf(node parquet.Node) any {
	if logical := node.Type().LogicalType(); logical != nil {
		return logical.Value
	}
	return nil
}

func valueWriter(node parquet.Node) func(object, parquet.Value) object {
	quoted := func(text func(parquet.Value) string) func(object, parquet.Value) object {
		return func(line object, v parquet.Value) object { return appendJSONString(line, text(v)) }
	}
	switch logical := logicalOf(node).(type) {
	case *schema.TimestampType:
		perMilli, zone := int64(time.Millisecond/logical.Unit.Value.Duration()), map[bool]string{true: "Z"}[logical.IsAdjustedToUTC]
		return quoted(func(v parquet.Value) string {
			return time.UnixMilli(v.Int64()/perMilli).UTC().Format(typedLayout) + zone
		})
	case *schema.DateType:
		return quoted(func(v parquet.Value) string {
			return time.Unix(0, 0).UTC().AddDate(0, 0, int(v.Int32())).Format(typedLayout)
		})
	case *schema.UUIDType:
		return quoted(func(v parquet.Value) string { return uuid.UUID(v.ByteArray()).String() })
	case *schema.DecimalType:
		scale := min(max(int(logical.Scale), 0), 76) // the most that any writer allows
		unit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)
		return func(line object, v parquet.Value) object {
			return append(line, new(big.Rat).SetFrac(unscaled(v), unit).FloatString(scale)...)
		}
	case *schema.IntType:
		if !logical.IsSigned {
			return func(line object, v parquet.Value) object {
				return strconv.AppendUint(line, v.Uint64()&(math.MaxUint64>>(64-logical.BitWidth)), 10)
			}
		}
	}
	return appendPlain
}

// signed keeps the sign of a 32-bit number, which Value.Int64 may lose.
func signed(v parquet.Value) int64 {
	if v.Kind() == parquet.Int32 {
		return int64(v.Int32())
	}
	return v.Int64()
}

// unscaled reads a decimal's digits, which are a number or bytes in two's complement.
func unscaled(v parquet.Value) *big.Int {
	if v.Kind() == parquet.Int32 || v.Kind() == parquet.Int64 {
		return big.NewInt(signed(v))
	}
	data := v.ByteArray()
	number := new(big.Int).SetBytes(data)
	if len(data) > 0 && data[0] >= 0x80 {
		number.Sub(number, new(big.Int).Lsh(big.NewInt(1), uint(8*len(data))))
	}
	return number
}

func appendPlain(line object, v parquet.Value) object {
	switch v.Kind() {
	case parquet.Boolean:
		return strconv.AppendBool(line, v.Boolean())
	case parquet.Int32, parquet.Int64:
		return strconv.AppendInt(line, signed(v), 10)
	case parquet.Float:
		return appendFloat(line, float64(v.Float()), 32)
	case parquet.Double:
		return appendFloat(line, v.Double(), 64)
	case parquet.Int96: // a time as Spark and Hive write it: nanoseconds into a Julian day
		const julianEpoch = 2_440_588
		data := v.Bytes()
		at := time.Unix(0, int64(binary.LittleEndian.Uint64(data))).UTC().AddDate(0, 0, int(binary.LittleEndian.Uint32(data[8:]))-julianEpoch)
		return appendJSONString(line, at.Format(typedLayout)+"Z")
	}
	data := v.ByteArray()
	if !utf8.Valid(data) {
		return appendJSONString(line, hex.EncodeToString(data))
	}
	return appendJSONString(line, unsafe.String(unsafe.SliceData(data), len(data)))
}

func appendFloat(line object, number float64, bits int) object {
	if math.IsNaN(number) || math.IsInf(number, 0) { // pandas writes a missing number so
		return append(line, "null"...)
	}
	if bits == 32 && number > 1<<24 || number > 1<<53 { // as an id it has lost digits, and this spelling shows it
		return strconv.AppendFloat(line, number, 'E', -1, bits)
	}
	return strconv.AppendFloat(line, number, 'f', -1, bits)
}
