package source

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding"

	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/fault"
)

// The decoders other than the compressions. A cipher's name is followed by a colon, and the variable that holds its key.
const (
	base64Step = "base64"
	gcmStep    = "aes-gcm"
	cbcStep    = "aes-cbc"
)

const (
	maxPacketBytes = 16 << 20
	// MaxSealedBytes bounds a file that is encrypted whole, since it is all in memory before any of it can be trusted.
	MaxSealedBytes = 128 << 20
)

var decoderName = regexp.MustCompile(`^(base64|gzip|zstd|aes-(gcm|cbc):[A-Z_][A-Z0-9_]*)$`)

func checkDecoders(names []string) error {
	const most = 8
	if len(names) > most {
		return fmt.Errorf("decode has over %d steps", most)
	}
	for i, name := range names {
		if !decoderName.MatchString(name) { // it is not repeated: it may hold a key by mistake
			return fmt.Errorf("step %d of decode is not base64, gzip, zstd, aes-gcm:VARIABLE or aes-cbc:VARIABLE", i+1)
		}
	}
	return nil
}

// packing undoes a source's chain of decoders. If that starts with base64, each line is a packet; otherwise the whole file is one.
type packing struct {
	byLine   bool
	steps    []step
	encoding encoding.Encoding

	framed  bool // some line has shown that the lines are whole packets
	wrapped bool // the last one shows that they are pieces of one text

	gzip gzip.Reader
	zstd *zstd.Decoder
}

type step struct {
	name   string
	decode func([]byte) ([]byte, error)
}

func hasPackets(layout *catalog.Source) bool {
	return len(layout.Decode) > 0 && layout.Decode[0] == base64Step
}

// newPacking returns nil for a source with no decoders.
func newPacking(layout *catalog.Source, text encoding.Encoding) (*packing, error) {
	if len(layout.Decode) == 0 {
		return nil, nil
	}
	p := &packing{byLine: hasPackets(layout), encoding: text}
	for _, given := range layout.Decode {
		name, variable, _ := strings.Cut(given, ":")
		s := step{name, map[string]func([]byte) ([]byte, error){base64Step: decodeBase64, Gzip: p.gunzip, Zstd: p.unzstd}[name]}
		if s.decode == nil {
			block, err := keyIn(variable)
			if err != nil {
				return nil, err
			}
			s.decode = map[string]func([]byte) ([]byte, error){gcmStep: openGCM(block), cbcStep: openCBC(block)}[name]
		}
		p.steps = append(p.steps, s)
	}
	return p, nil
}

// unpack returns a packet's lines, each with the packet's number; or the packet itself, with its fault.
func (p *packing) unpack(packet line) (inside []line) {
	data := []byte(strings.TrimSpace(packet.text))
	if p.wrapped = false; len(data) == 0 {
		return nil
	}
	for _, s := range p.steps {
		var err error
		if data, err = s.decode(data); err != nil {
			packet.fault = fmt.Errorf("the line cannot be decoded as %s: %w", s.name, err)
			return []line{withWrapHint(packet)}
		}
	}
	if !p.framed && (!isWrapWidth(packet) || bytes.IndexByte(data, '\n') >= 0) {
		p.framed, p.wrapped = true, len(p.steps) == 1 && isWrapWidth(packet) && !bytes.HasSuffix(data, []byte("\n"))
	}
	data, _ = p.encoding.NewDecoder().Bytes(data) // a decoder replaces what it cannot read
	if isBinary(data) {
		packet.fault = errors.New("the line does not decode to text; a step of decode is missing, or a key is wrong")
		return []line{withWrapHint(packet)}
	}
	for text := (lines{rest: string(data), err: io.EOF}); ; {
		l, err := text.cut()
		if l.number = packet.number; err != nil {
			return inside
		}
		inside = append(inside, l)
	}
}

// isBinary tells what is still packed from text that is in another encoding, or has a bad byte.
func isBinary(data []byte) bool {
	if utf8.Valid(data) && !bytes.Contains(data, []byte("\uFFFD")) {
		return false
	}
	return slices.ContainsFunc(data, func(c byte) bool { return c < ' ' && strings.IndexByte("\x01\t\n\r", c) < 0 })
}

const wrapHint = "each line must be a whole packet, as base64 -w0 writes one"

var errWrapped = errors.New("its base64 is wrapped; " + wrapHint)

// isWrapWidth reports whether a line is as long as the base64 and openssl commands make theirs.
func isWrapWidth(packet line) bool {
	return (len(packet.text) == 76 || len(packet.text) == 64) && !strings.HasSuffix(packet.text, "=")
}

func withWrapHint(packet line) line {
	if isWrapWidth(packet) {
		packet.fault = fmt.Errorf("%w (%s)", packet.fault, wrapHint)
	}
	return packet
}

func (p *packing) unpackFile(file io.Reader) (_ io.Reader, err error) {
	for _, s := range p.steps {
		if s.name == Gzip || s.name == Zstd {
			if file, err = Decompress(file, s.name); err != nil {
				return nil, err
			}
			continue
		}
		data, err := io.ReadAll(&bounded{counter{Reader: file}, MaxSealedBytes})
		if err != nil {
			return nil, err
		} else if data, err = s.decode(data); err != nil {
			return nil, fmt.Errorf("it cannot be decoded as %s: %w", s.name, err)
		}
		file = bytes.NewReader(data)
	}
	return file, nil
}

// decodeBase64 takes either alphabet, with or without padding.
func decodeBase64(text []byte) ([]byte, error) {
	alphabet := base64.RawStdEncoding
	if bytes.IndexByte(text, '-') >= 0 || bytes.IndexByte(text, '_') >= 0 {
		alphabet = base64.RawURLEncoding
	}
	return alphabet.AppendDecode(nil, bytes.TrimRight(text, "=\r\n "))
}

func (p *packing) gunzip(data []byte) ([]byte, error) {
	if err := p.gzip.Reset(bytes.NewReader(data)); err != nil {
		return nil, err
	}
	return inflated(&p.gzip, len(data))
}

func (p *packing) unzstd(data []byte) (_ []byte, err error) {
	if p.zstd == nil {
		if p.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxPacketBytes)); err != nil {
			return nil, err
		}
	}
	if err := p.zstd.Reset(bytes.NewReader(data)); err != nil {
		return nil, err
	}
	return inflated(p.zstd, len(data))
}

func inflated(from io.Reader, packedBytes int) ([]byte, error) {
	limit := min(maxRatio*packedBytes, maxPacketBytes)
	plain := bytes.NewBuffer(make([]byte, 0, min(6*packedBytes, limit)+bytes.MinRead))
	if _, err := plain.ReadFrom(io.LimitReader(from, int64(limit)+1)); err != nil || plain.Len() <= limit {
		return plain.Bytes(), err
	}
	return nil, fmt.Errorf("it grows over %d times, or past %d MiB", maxRatio, maxPacketBytes>>20)
}

func keyIn(variable string) (cipher.Block, error) {
	text := strings.TrimSpace(os.Getenv(variable))
	key, err := hex.DecodeString(text)
	if err != nil {
		key, err = decodeBase64([]byte(text))
	}
	block, wrongSize := aes.NewCipher(key)
	if err != nil || wrongSize != nil {
		return nil, fault.New(fault.Unavailable, "the server's variable %s must hold the source's key: 16, 24 or 32 bytes, in hex or base64", variable)
	}
	return block, nil
}

var errSealed = errors.New("the key is wrong, or the data is damaged")

// openGCM reads a nonce of 12 bytes, the text and its tag.
func openGCM(block cipher.Block) func([]byte) ([]byte, error) {
	sealer, _ := cipher.NewGCMWithRandomNonce(block) // it fails only for a cipher that is not AES
	return func(data []byte) ([]byte, error) {
		plain, err := sealer.Open(data[:0], nil, data, nil)
		if err != nil {
			return nil, errSealed
		}
		return plain, nil
	}
}

// openCBC reads an initial vector, and the text with PKCS #7 padding.
func openCBC(block cipher.Block) func([]byte) ([]byte, error) {
	return func(data []byte) ([]byte, error) {
		if len(data) < 2*aes.BlockSize || len(data)%aes.BlockSize != 0 {
			return nil, errSealed
		}
		plain := data[aes.BlockSize:]
		cipher.NewCBCDecrypter(block, data[:aes.BlockSize]).CryptBlocks(plain, plain)
		padding := int(plain[len(plain)-1])
		if padding == 0 || padding > aes.BlockSize || !bytes.HasSuffix(plain, bytes.Repeat(plain[len(plain)-1:], padding)) {
			return nil, errSealed
		}
		return plain[:len(plain)-padding], nil
	}
}
