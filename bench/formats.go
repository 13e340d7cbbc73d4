package main

import (
	"bufio"
	"bytes"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go"
	"github.com/xuri/excelize/v2"
	"golang.org/x/text/encoding/simplifiedchinese"
)

const (
	formatEvents = 1_000_000
	packetLines  = 100
	keyVariable  = "BENCH_KEY"
)

// row is an event of the mixed workload.
type row struct {
	ID        string    `json:"id" parquet:"id"`
	Type      string    `json:"type" parquet:"type,dict"`
	Time      time.Time `json:"time" parquet:"time,timestamp(millisecond)"`
	User      string    `json:"user" parquet:"user"`
	Campaign  string    `json:"campaign" parquet:"campaign,dict"`
	Item      string    `json:"item" parquet:"item"`
	Request   string    `json:"request" parquet:"request"`
	Placement string    `json:"placement" parquet:"placement,dict"`
	Channel   string    `json:"channel" parquet:"channel,dict"`
	Price     string    `json:"price" parquet:"price"`
	IP        string    `json:"ip" parquet:"ip"`
	UserAgent string    `json:"user_agent" parquet:"user_agent,dict"`
}

const ownColumns = "id type time user campaign item request placement channel price ip user_agent"

func (r *row) cells(timeLayout, price string) []any {
	return []any{r.ID, r.Type, r.Time.Format(timeLayout), r.User, r.Campaign, r.Item, r.Request, r.Placement, r.Channel, price, r.IP, r.UserAgent}
}

func (r *row) ownCells() []any { return r.cells(time.RFC3339Nano, r.Price) }

func (r *row) mappedCells() []any {
	return r.cells("02/01/2006 15:04:05.000", strings.TrimLeft(strings.Replace(r.Price, ".", "", 1), "0"))
}

// sample is the events that every form is written from.
type sample struct {
	rows []row
	own  []byte // as JSON Lines
}

// form is one way to write them.
type form struct {
	name, file string
	source     string // its keys, as YAML; or "" to need none
	write      func(*sample, io.Writer) error
}

const mappedValues = `time_format: "%d/%m/%Y %H:%M:%S.%L", price_scale: 0.01`

// judgedForms have a target, as a share of the first one's rate.
var judgedForms = []form{
	{"own JSON Lines", "own.jsonl", "", writeOwn},
	{
		"mapped nested JSON", "nested.jsonl",
		"fields: {id: key, type: action, time: at, user: who.id, campaign: ad.campaign, item: ad.sku, request: ad.auction, " +
			"placement: page.slot, channel: page.via, price: cents, ip: net.address, user_agent: net.agent}, " + mappedValues,
		lines("", `{"key":"%s","action":"%s","at":"%s","who":{"id":"%s"},"ad":{"campaign":"%s","sku":"%s","auction":"%s"},`+
			`"page":{"slot":"%s","via":"%s"},"cents":%s,"net":{"address":"%s","agent":"%s"}}`, (*row).mappedCells),
	},
	{
		"mapped CSV", "mapped.csv",
		"fields: {id: key, type: action, time: at, user: who, campaign: plan, item: sku, request: auction, " +
			"placement: slot, channel: via, price: cents, ip: address, user_agent: agent}, " + mappedValues,
		lines("key,action,at,who,plan,sku,auction,slot,via,cents,address,agent\n", strings.Repeat("%s,", 11)+`"%s"`, (*row).mappedCells),
	},
}

func notedForms(key cipher.Block) []form {
	var zipped bytes.Buffer
	zipper, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // the level is a valid one
	sealer, _ := cipher.NewGCMWithRandomNonce(key)        // the cipher is AES
	gbk := func(s *sample, to io.Writer) error {
		return lines(strings.ReplaceAll(ownColumns, " ", ",")+",标题\n", strings.Repeat("%s,", 11)+`"%s",轻便透气运动鞋`, (*row).ownCells)(s, simplifiedchinese.GBK.NewEncoder().Writer(to))
	}
	return []form{
		{"TSV", "own.tsv", "", lines(strings.ReplaceAll(ownColumns, " ", "\t")+"\n", strings.Repeat("%s\t", 11)+"%s", (*row).ownCells)},
		{"CSV in GBK", "gbk.csv", "encoding: gbk", gbk},
		{"Parquet", "own.parquet", "", func(s *sample, to io.Writer) error {
			return parquet.Write(to, s.rows, parquet.Compression(&parquet.Snappy), parquet.MaxRowsPerRowGroup(100_000))
		}},
		{
			"access log, with 5 computed fields", "access.log",
			`format: access, fields: {user: remote_user}, compute: {id: 'param(column("url"), "id")', type: 'param(column("url"), "t")', ` +
				`campaign: 'param(column("url"), "c")', item: 'param(column("url"), "i")', price: 'param(column("url"), "p")'}`,
			lines("", `%[11]s - %[4]s [%[3]s] "GET /e?id=%[1]s&t=%[2]s&c=%[5]s&i=%[6]s&p=%[10]s HTTP/1.1" 204 0 "-" "%[12]s"`,
				func(r *row) []any { return r.cells("02/Jan/2006:15:04:05 -0700", r.Price) }),
		},
		{"gzip", "own.jsonl.gz", "", func(s *sample, to io.Writer) error {
			zipper.Reset(to)
			return errors.Join(writeOwn(s, zipper), zipper.Close())
		}},
		{"zstd", "own.jsonl.zst", "", func(s *sample, to io.Writer) error {
			w, err := zstd.NewWriter(to)
			if err != nil {
				return err
			}
			return errors.Join(writeOwn(s, w), w.Close())
		}},
		{"base64, a line each", "base64.jsonl", "decode: [base64]", packets(1, func(text []byte) []byte { return text })},
		{"base64 and gzip, 100 lines each", "zipped.jsonl", "decode: [base64, gzip]", packets(packetLines, func(text []byte) []byte {
			zipped.Reset()
			zipper.Reset(&zipped)
			_, _ = zipper.Write(text) // to memory
			_ = zipper.Close()
			return zipped.Bytes()
		})},
		{"base64 and AES-GCM, a line each", "gcm.jsonl", "decode: [base64, 'aes-gcm:" + keyVariable + "']", packets(1, func(text []byte) []byte {
			return sealer.Seal(nil, nil, text, nil)
		})},
		{"base64 and AES-CBC, a line each", "cbc.jsonl", "decode: [base64, 'aes-cbc:" + keyVariable + "']", packets(1, func(text []byte) []byte {
			padding := aes.BlockSize - len(text)%aes.BlockSize
			data := slices.Concat([]byte(rand.Text()[:aes.BlockSize]), text, bytes.Repeat([]byte{byte(padding)}, padding))
			cipher.NewCBCEncrypter(key, data[:aes.BlockSize]).CryptBlocks(data[aes.BlockSize:], data[aes.BlockSize:])
			return data
		})},
		{"a filter and a computed field", "shaped.jsonl", `filter: 'channel != "test" && price < 100', compute: {placement: 'channel + "/" + placement'}`, writeOwn},
	}
}

// formats times the import of the same events in each format and through each decoder. Every one must give the right totals.
func (s *suite) formats(ctx context.Context) error {
	secret := []byte(rand.Text()[:16])
	key, err := aes.NewCipher(secret)
	if err := errors.Join(err, os.Setenv(keyVariable, hex.EncodeToString(secret))); err != nil {
		return err
	}
	w, events, err := s.sample(ctx, formatEvents)
	if err != nil {
		return err
	}
	defer os.RemoveAll(w.dir)
	times, err := s.timeForms(ctx, w, events, runs, judgedForms...)
	if err != nil {
		return err
	}
	for i, f := range judgedForms {
		if s.noteTime(w, f.name, times[i]); i > 0 {
			s.atLeast("formats: "+f.name+" against own", 100*times[0]/times[i], 70, "%.0f%%")
		}
	}
	once := func(f form) error {
		times, err := s.timeForms(ctx, w, events, 1, f)
		if err == nil {
			s.noteTime(w, f.name, times[0])
		}
		return err
	}
	for _, f := range notedForms(key) {
		if err := once(f); err != nil {
			return err
		}
	}
	if w, events, err = s.sample(ctx, formatEvents/10); err != nil {
		return err
	}
	return once(form{"Excel, a tenth as many", "own.xlsx", "", writeWorkbook})
}

// sample makes a mixed workload of its own, so that its right totals are known.
func (s *suite) sample(ctx context.Context, count int) (*workload, *sample, error) {
	w, events := &workload{shape: "formats", dir: filepath.Join(s.work, "formats")}, &sample{rows: make([]row, 0, count)}
	_, err := output(command(ctx, "go", "run", "./bench/workload", "-out", w.dir, "-events", strconv.Itoa(count), "-seed", strconv.Itoa(s.seed)))
	if err != nil {
		return nil, nil, err
	}
	expected, err := os.ReadFile(filepath.Join(w.dir, "expected.json"))
	if err != nil {
		return nil, nil, err
	} else if events.own, err = os.ReadFile(w.events()); err != nil {
		return nil, nil, err
	}
	for line := range bytes.Lines(events.own) {
		var r row
		if err := json.Unmarshal(line, &r); err != nil {
			return nil, nil, err
		}
		events.rows = append(events.rows, r)
	}
	return w, events, json.Unmarshal(expected, &w.expected)
}

// timeForms returns the median seconds of each form. They take turns, so that all meet the same noise.
func (s *suite) timeForms(ctx context.Context, w *workload, events *sample, turns int, forms ...form) (medians []float64, err error) {
	times := make([][]float64, len(forms))
	for turn := range turns {
		for i, f := range forms {
			path := filepath.Join(w.dir, f.file)
			if turn == 0 {
				if err := f.save(events, path); err != nil {
					return nil, err
				}
			}
			seconds, err := s.timeForm(ctx, w, f, path)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", f.name, err)
			}
			log.Printf("imported %s in %.2f s", f.name, seconds)
			if times[i] = append(times[i], seconds); turn == turns-1 {
				medians = append(medians, median(times[i]))
				if err := errors.Join(s.check(ctx, w, w.imported), os.Remove(path)); err != nil {
					return nil, fmt.Errorf("%s: %w", f.name, err)
				}
			}
		}
	}
	return medians, nil
}

func (s *suite) timeForm(ctx context.Context, w *workload, f form, path string) (seconds float64, err error) {
	if w.imported, err = s.freshData(ctx, w, "imported"); err != nil {
		return 0, err
	}
	args := []string{"import", path}
	if f.source != "" {
		setup := filepath.Join(w.dir, "source.yaml")
		if err := os.WriteFile(setup, []byte("sources: [{id: form, "+f.source+"}]"), 0o600); err != nil {
			return 0, err
		} else if _, err := output(s.permille(ctx, w.imported, "apply", setup)); err != nil {
			return 0, err
		}
		args = append(args, "--source", "form")
	}
	seconds, _, err = s.timed(ctx, w.imported, args...)
	return seconds, err
}

func (f form) save(events *sample, path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(file, 1<<20)
	return errors.Join(f.write(events, out), out.Flush(), file.Close())
}

func writeOwn(s *sample, to io.Writer) error {
	_, err := to.Write(s.own)
	return err
}

func lines(header, format string, cells func(*row) []any) func(*sample, io.Writer) error {
	format += "\n"
	return func(s *sample, to io.Writer) error {
		_, err := io.WriteString(to, header)
		for i := 0; i < len(s.rows) && err == nil; i++ {
			_, err = fmt.Fprintf(to, format, cells(&s.rows[i])...)
		}
		return err
	}
}

// packets writes every so many of the JSON lines as one line of base64.
func packets(each int, pack func([]byte) []byte) func(*sample, io.Writer) error {
	return func(s *sample, to io.Writer) (err error) {
		var line []byte
		for rest := s.own; len(rest) > 0 && err == nil; {
			end := 0
			for range each {
				end += bytes.IndexByte(rest[end:], '\n') + 1
			}
			line, rest = base64.StdEncoding.AppendEncode(line[:0], pack(rest[:end])), rest[end:]
			_, err = to.Write(append(line, '\n'))
		}
		return err
	}
}

func writeWorkbook(s *sample, to io.Writer) error {
	book := excelize.NewFile()
	defer book.Close()
	sheet, err := book.NewStreamWriter("Sheet1")
	if err != nil {
		return err
	}
	var header []any
	for name := range strings.FieldsSeq(ownColumns) {
		header = append(header, name)
	}
	err = sheet.SetRow("A1", header)
	for i := 0; i < len(s.rows) && err == nil; i++ {
		err = sheet.SetRow("A"+strconv.Itoa(i+2), s.rows[i].ownCells())
	}
	return errors.Join(err, sheet.Flush(), book.Write(to))
}
