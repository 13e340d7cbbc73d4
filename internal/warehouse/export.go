package warehouse

import (
	"context"
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/permille/permille/internal/wire"
)

// Export passes all the rows of a view to visit, as encoded Blocks of about some size. visit must not keep them.
func Export(ctx context.Context, view View, size int, visit func(blocks []byte) error) error {
	var encoded []byte
	blocks := NewBlocks()
	for t := range blocks {
		block := &blocks[t]
		var names []string
		ints, texts, targets := make([]int64, len(block.Columns)), make([]string, len(block.Columns)), make([]any, len(block.Columns))
		for c, column := range block.Columns {
			if names, targets[c] = append(names, fmt.Sprintf("%q", column.Name)), &texts[c]; column.IsInt {
				targets[c] = &ints[c]
			}
		}
		err := view.Each(ctx, "SELECT "+strings.Join(names, ", ")+" FROM "+block.Table, nil, targets, func() error {
			for c := range block.Columns {
				if column := &block.Columns[c]; column.IsInt {
					column.Data = binary.LittleEndian.AppendUint64(column.Data, uint64(ints[c]))
				} else {
					column.Data = wire.AppendString(column.Data, texts[c])
				}
			}
			if block.Rows++; blocks.Bytes() < size {
				return nil
			}
			encoded = blocks.Drain(encoded[:0])
			return visit(encoded)
		})
		if err != nil {
			return err
		}
	}
	return visit(blocks.Drain(encoded[:0]))
}
