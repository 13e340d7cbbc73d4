package wal

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
)

// frame is a record on disk:
//
//	magic (4) | payload length (4) | number (8) | write (8) | payload CRC (4) | header CRC (4) | payload
type frame struct {
	number  int64
	write   int64 // the first record of the same Append: all before it were durable by then
	payload []byte
}

const headerBytes = 32

var (
	magic      = []byte{0xF5, 'P', 'M', 'L'}
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	order      = binary.LittleEndian
)

func (f frame) header() []byte {
	header := append(make([]byte, 0, headerBytes), magic...)
	header = order.AppendUint32(header, uint32(len(f.payload)))
	header = order.AppendUint64(header, uint64(f.number))
	header = order.AppendUint64(header, uint64(f.write))
	header = order.AppendUint32(header, crc32.Checksum(f.payload, castagnoli))
	return order.AppendUint32(header, crc32.Checksum(header, castagnoli))
}

// readFrame reads the frame at the start of data, if it is whole and unaltered.
func readFrame(data []byte) (frame, bool) {
	if len(data) < headerBytes || !bytes.HasPrefix(data, magic) || crc32.Checksum(data[:28], castagnoli) != order.Uint32(data[28:]) {
		return frame{}, false
	}
	end := headerBytes + int(order.Uint32(data[4:]))
	if end > len(data) || crc32.Checksum(data[headerBytes:end], castagnoli) != order.Uint32(data[24:]) {
		return frame{}, false
	}
	return frame{number: int64(order.Uint64(data[8:])), write: int64(order.Uint64(data[16:])), payload: data[headerBytes:end]}, true
}

// holdsLaterWrite reports whether data has a frame that was written after a record was synced.
// If so, that record was acknowledged, and is unreadable by damage and not by a crash.
func holdsLaterWrite(data []byte, number int64) bool {
	for {
		at := bytes.Index(data, magic)
		if at < 0 {
			return false
		}
		if f, ok := readFrame(data[at:]); ok && f.write > number {
			return true
		}
		data = data[at+len(magic):]
	}
}
