package source

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/fault"
)

// The compressions, spelled as in Content-Encoding.
const (
	Gzip = "gzip"
	Zstd = "zstd"
)

// A file may be of any size, but may not decompress to more than the allowance plus maxRatio times its
// own size so far. Real logs shrink to between a fifth and a fiftieth.
const (
	allowanceBytes = 64 << 20
	maxRatio       = 500
	maxZstdWindow  = 128 << 20
)

var (
	compressions = map[string]string{".gz": Gzip, ".gzip": Gzip, ".zst": Zstd, ".zstd": Zstd}
	formats      = map[string]string{
		".jsonl": JSONLines, ".ndjson": JSONLines, ".json": JSONLines, ".csv": CSV, ".tsv": TSV, ".tab": TSV,
		".xlsx": Excel, ".parquet": Parquet,
	}
)

// ReadFile reads events from a file. Its name gives its compression and, unless the layout does, its format.
func ReadFile(name string, file io.Reader, layout *catalog.Source, zone calendar.Zone) (*Reader, error) {
	m, err := newMapping(layout, zone)
	if err != nil {
		return nil, err
	}
	compression, ending := endings(name)
	return m.open(bufio.NewReaderSize(file, 128<<10), compression, formats[ending])
}

// endings returns a file's compression, and the ending that its name has under that.
func endings(name string) (compression, ending string) {
	name = strings.ToLower(name)
	if compression = compressions[path.Ext(name)]; compression != "" {
		name = strings.TrimSuffix(name, path.Ext(name))
	}
	return compression, path.Ext(name)
}

func (m *mapping) open(file io.Reader, compression, hint string) (*Reader, error) {
	packing, err := newPacking(m.layout, m.encoding)
	if err != nil {
		return nil, err
	}
	if packing == nil || compression != m.layout.Decode[0] { // or the source's own first step does it
		if file, err = Decompress(file, compression); err != nil {
			return nil, err
		}
	}
	if packing != nil && !packing.byLine {
		if file, err = packing.unpackFile(file); err != nil {
			return nil, err
		}
		packing = nil
	}
	switch cmp.Or(m.layout.Format, hint) {
	case Excel:
		return m.openRows(file, m.workbookRows)
	case Parquet:
		return m.openRows(file, m.parquetRows)
	}
	text := linesOf(file, m.encoding)
	if packing != nil {
		text = linesOf(file, encoding.Nop)
		text.packing = packing
	}
	return newReader(text, m, hint)
}

func linesOf(file io.Reader, of encoding.Encoding) *lines {
	return &lines{from: transform.NewReader(file, unicode.BOMOverride(of.NewDecoder()))}
}

// Decompress returns the plain form of a stream. It fails with fault.TooLarge if that grows out of proportion.
func Decompress(compressed io.Reader, compression string) (io.Reader, error) {
	guard := &ratioGuard{compressed: counter{Reader: compressed}}
	var err error
	switch compression {
	case "":
		return compressed, nil
	case Gzip:
		guard.plain.Reader, err = gzip.NewReader(&guard.compressed)
	case Zstd: // with a concurrency of 1 the decoder starts no goroutine, and needs no Close
		guard.plain.Reader, err = zstd.NewReader(&guard.compressed, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
	default:
		return nil, fmt.Errorf("the compression %s is not %s or %s", fault.Quote(compression), Gzip, Zstd)
	}
	if err != nil {
		return nil, fmt.Errorf("it is not a %s file: %w", compression, err)
	}
	return guard, nil
}

type counter struct {
	io.Reader
	bytes int64
}

func (c *counter) Read(buf []byte) (int, error) {
	n, err := c.Reader.Read(buf)
	c.bytes += int64(n)
	return n, err
}

type ratioGuard struct{ compressed, plain counter }

func (g *ratioGuard) Read(buf []byte) (int, error) {
	if g.plain.bytes > allowanceBytes+maxRatio*g.compressed.bytes {
		return 0, fault.New(fault.TooLarge, "it decompresses to over %d times its size; if that is right, decompress it first", maxRatio)
	}
	return g.plain.Read(buf)
}
