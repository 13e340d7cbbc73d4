package source

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"encoding/base64"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go"
	"github.com/xuri/excelize/v2"
	"golang.org/x/text/encoding/simplifiedchinese"
	"pgregory.net/rapid"

	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/seeded"
)

type names = map[string]string

const testKey = "0123456789abcdef"

func setKeys(t *testing.T) {
	t.Setenv("KEY", base64.StdEncoding.EncodeToString([]byte(testKey)))
	t.Setenv("OTHER", strings.Repeat("ab", 32))
}

var zstdWriter, _ = zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))

// packed is what some decoders read as a text.
func packed(text string, decoders ...string) string {
	data := []byte(text)
	block, _ := aes.NewCipher([]byte(testKey))
	for _, name := range slices.Backward(decoders) {
		switch name {
		case base64Step:
			data = base64.StdEncoding.AppendEncode(nil, data)
		case Gzip:
			var out bytes.Buffer
			w, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed)
			_, _ = w.Write(data)
			_ = w.Close()
			data = out.Bytes()
		case Zstd:
			data = zstdWriter.EncodeAll(data, nil)
		case "aes-gcm:KEY":
			sealer, _ := cipher.NewGCM(block)
			data = sealer.Seal([]byte(testKey[:12]), []byte(testKey[:12]), data, nil)
		case "aes-cbc:KEY":
			padding := aes.BlockSize - len(data)%aes.BlockSize
			data = slices.Concat([]byte(testKey), data, bytes.Repeat([]byte{byte(padding)}, padding))
			cipher.NewCBCEncrypter(block, []byte(testKey)).CryptBlocks(data[aes.BlockSize:], data[aes.BlockSize:])
		}
	}
	return string(data)
}

func workbookOf(rows ...[]any) string {
	book := excelize.NewFile()
	defer book.Close()
	for i, row := range rows {
		_ = book.SetSheetRow("Sheet1", fmt.Sprint("A", i+1), &row)
	}
	file, _ := book.WriteToBuffer()
	return file.String()
}

func parquetOf[Row any](rows ...Row) string {
	var file bytes.Buffer
	_ = parquet.Write(&file, rows)
	return file.String()
}

func gbk(text string) string {
	text, _ = simplifiedchinese.GBK.NewEncoder().String(text)
	return text
}

func TestTheSameEventsReadAlikeInEveryForm(t *testing.T) {
	setKeys(t)
	type ad struct {
		Cents []int64 `parquet:"cents,list" json:"cents"`
	}
	type row struct {
		ID    string    `parquet:"id" json:"id"`
		Time  time.Time `parquet:"time,timestamp(microsecond)" json:"time"`
		Agent string    `parquet:"user_agent" json:"user_agent"`
		Ad    ad        `parquet:"ad" json:"ad"`
	}
	word := rapid.Map(rapid.StringOf(rapid.SampledFrom([]rune(`"\,;| {}[]:.-a1鞋運`))), func(s string) string { return "a" + s + "z" })
	decoders := rapid.SliceOfN(rapid.SampledFrom([]string{base64Step, Gzip, Zstd, "aes-gcm:KEY", "aes-cbc:KEY"}), 0, 3)
	seeded.Check(t, func(t *rapid.T) {
		var rows []row
		var want []string
		var jsonl, access, table strings.Builder
		cells := [][]any{{"Clicks"}, {}, {"ID", "Time", "User agent", "ad.cents.1"}}
		writer := csv.NewWriter(&table)
		writer.Comma = rapid.SampledFrom([]rune(",;\t| \x01")).Draw(t, "separator")
		_ = writer.Write([]string{"ID", "Time", "User agent", "ad.cents.1"})
		for range rapid.IntRange(1, 4).Draw(t, "events") {
			at, cents := time.Unix(rapid.Int64Range(1e9, 4e9).Draw(t, "time"), 0).UTC(), rapid.Int64Range(1, 1e9).Draw(t, "cents")
			r := row{rapid.StringMatching(`\d{1,22}`).Draw(t, "id"), at, word.Draw(t, "agent"), ad{[]int64{7, cents}}}
			rows, cells = append(rows, r), append(cells, []any{r.ID, at, r.Agent, cents})
			want = append(want, fmt.Sprintf("%s click %s %s %d.%02d", r.ID, at.Format(time.DateTime), r.Agent, cents/100, cents%100))
			_ = json.NewEncoder(&jsonl).Encode(r)
			_ = writer.Write([]string{r.ID, at.Format(time.DateTime), r.Agent, fmt.Sprint(cents)})
			fmt.Fprintf(&access, "192.0.2.1 - %s [%s] \"GET /?c=%d HTTP/1.1\" 200 5 \"-\" %q\n", r.ID, at.Format("02/Jan/2006:15:04:05 -0700"), cents, r.Agent)
		}
		writer.Flush()

		files := names{JSONLines: jsonl.String(), CSV: table.String(), AccessLog: access.String(), Excel: workbookOf(cells...), Parquet: parquetOf(rows...)}
		for _, format := range slices.Sorted(maps.Keys(files)) {
			text := files[format]
			layout := catalog.Source{Format: format, Separator: string(writer.Comma), Constants: names{"type": "click"}, Decode: decoders.Draw(t, "decoders")}
			if layout.Compute = (names{"price": `number(column("ad.cents.1")) / 100`}); format == AccessLog {
				layout.Fields, layout.Compute = names{"id": "remote_user"}, names{"price": `number(param(column("url"), "c")) / 100`}
			}
			if format == Excel || format == Parquet {
				layout.Decode = slices.DeleteFunc(layout.Decode, func(name string) bool { return name == base64Step })
			} else if rapid.Bool().Draw(t, "gbk") {
				layout.Encoding, text = "gbk", gbk(text)
			}
			file := packed(text, layout.Decode...)
			if hasPackets(&layout) && rapid.Bool().Draw(t, "a packet a line") {
				file = ""
				for line := range strings.Lines(text) {
					file += packed(line, layout.Decode...) + "\r\n"
				}
			}
			batch, err := readAll("log", file, layout)
			if err = errors.Join(err, Check(&layout)); err != nil || summary(batch) != strings.Join(want, "\n") {
				t.Fatalf("%s: %v\n%s\nwant:\n%s", format, err, summary(batch), strings.Join(want, "\n"))
			}
		}
	})
}

func TestAFileThatIsCutShortNeverPassesForWhole(t *testing.T) {
	setKeys(t)
	type row struct{ ID, Type, Time string }
	const text = "id,type,time,price\n1,click,2025-05-03,12\n2,click,2025-05-03,34\n"
	check := func(file string, step int, layout catalog.Source) {
		for size := 1; size < len(strings.TrimRight(file, "=")); size += step {
			batch, err := readAll("log", file[:size], layout)
			if err == nil && len(batch.Rejects) == 0 || len(batch.Facts) > 0 && batch.Facts[0].Price.String() != "12.00" {
				t.Errorf("%s %v, cut at %d of %d: %s", layout.Format, layout.Decode, size, len(file), summary(batch))
			}
		}
	}
	for _, decoders := range [][]string{{Gzip}, {Zstd}, {"aes-gcm:KEY"}, {"aes-cbc:KEY"}, {base64Step, Gzip}, {base64Step, Zstd}} {
		check(packed(text, decoders...), 1, catalog.Source{Decode: decoders})
	}
	check(parquetOf(row{"1", "click", "2025-05-03"}), 31, catalog.Source{Format: Parquet})
	check(workbookOf([]any{"id", "type", "time"}), 301, catalog.Source{Format: Excel})
}

func TestASourceReadsAnOddFileRightOrSaysWhyNot(t *testing.T) {
	setKeys(t)
	type float struct {
		ID         float64
		Type, Time string
	}
	type small struct {
		ID         int32
		Type, Time string
		Price      int32 `parquet:"price,decimal(2:4)"`
	}
	const header, click = "id,type,time,price\n", `{"id":1,"type":"click","time":"2025-05-03"}`
	wrapped := packed(header+"12345678901234567890,click,2025-05-03,1234\n", base64Step)
	day := time.Date(2025, 5, 3, 14, 0, 0, 0, time.UTC)
	packets := func(decoders ...string) catalog.Source {
		return catalog.Source{Format: JSONLines, Decode: append([]string{base64Step}, decoders...)}
	}
	for _, c := range []struct {
		name, text string
		layout     catalog.Source
		want       string
	}{
		{"a.parquet", parquetOf(float{1234567890123456789, "click", "2025-05-03"}), catalog.Source{}, "lost digits"},
		{"a.parquet", parquetOf(float{12345678901234, "click", "2025-05-03"}), catalog.Source{}, "12345678901234 click"},
		{"a.parquet", parquetOf(small{-2, "click", "2025-05-03", 0}), catalog.Source{}, "-2 click"},
		{"a.parquet", parquetOf(small{1, "click", "2025-05-03", -150}), catalog.Source{}, `"-1.50" is negative`},
		{"a.csv", header + "1.234567890123457e+18,click,2025-05-03,1", catalog.Source{}, "lost digits"},
		{"a.csv", "id,type,time,url\n1,click,2025-05-03,/?q=50%;a+b", catalog.Source{Compute: names{"user_agent": `param(column("url"), "q")`}}, "50%;a+b"},
		{"a.csv", wrapped[:76] + "\n" + wrapped[76:], catalog.Source{Decode: []string{base64Step}}, "base64 is wrapped"},
		{"a.xlsx", workbookOf([]any{"id", "type", "a", "b"}, []any{1, "click", nil, day}), catalog.Source{Compute: names{"time": `column("a") + column("b")`}}, "1 click 2025-05-03 14:00:00"},
		{"a.csv", "Clicks\nday;hour\n2025-05-03;14", catalog.Source{
			Constants: names{"type": "click"}, Compute: names{"id": `"x" + column("@digest")[:2]`, "time": `column("day") + " " + column("hour") + ":00"`},
		}, "click 2025-05-03 14:00:00"},
		{"a.csv", header + "1,click,2025-05-03,", catalog.Source{Compute: names{"price": "price * 2"}}, " " + event.NoPrice.String()},
		{"a.csv", header + "1,click,2025-05-03,", catalog.Source{Compute: names{"price": `price > 0 ? string(price) : "3"`}}, " 3.00"},
		{"a.csv", header + "1,click,30.02.2025,1\n2,click,31.04.2025,1", catalog.Source{TimeFormat: "%d.%m.%Y"}, "time_format\n3: time"},
		{"a", packed(click, base64Step, "aes-gcm:KEY"), packets("aes-gcm:OTHER"), "the key is wrong"},
		{"a", packed(click, base64Step, "aes-cbc:KEY"), packets("aes-cbc:UNSET"), "variable UNSET must hold"},
		{"a", packed(click, base64Step, Gzip), packets(), "a step of decode is missing"},
		{"a", packed(click+click, base64Step, Gzip)[:76], packets(Gzip), "base64 -w0"},
		{"a", packed(strings.Repeat("\n", 1<<20), base64Step, Zstd), packets(Zstd), "grows over 500 times"},
		{"a", packed(click, base64Step), catalog.Source{Decode: []string{base64Step}, Fields: names{"id": "@row"}}, "use @digest"},
	} {
		batch, err := readAll(c.name, c.text, c.layout)
		if got := fmt.Sprint(err, summary(batch)); !strings.Contains(got, c.want) {
			t.Errorf("%+v: %s", c.layout, got)
		}
	}
}

func TestARetryReadsWhatANewImportWould(t *testing.T) {
	setKeys(t)
	const click = `{"id":1,"type":"click","time":"2025-05-03","price":2}`
	type source = catalog.Source
	type row struct{ ID, Type, Time, Cost string }
	day := time.Date(2025, 5, 3, 14, 0, 0, 0, time.UTC)
	taps, columns := map[string]names{"type": {"tap": "click"}}, []string{"id", "type", "time", "price", "value"}
	for _, c := range []struct {
		name, text    string
		before, after source
	}{
		{"plain.tsv", "Title\nprice\tid\ttype\ttime\n2\t\"a\nb\"\ttap\t2025-05-03", source{}, source{Values: taps}},
		{"cr.csv", "id,type,time,user_agent\n1,tap,2025-05-03,a\rb", source{}, source{Values: taps}},
		{"own-header.csv", "id,type,time,value,price\n1,tap,2025-05-03,1,2", source{Columns: columns}, source{Columns: columns, Values: taps}},
		{"gbk.csv", gbk("id,type,time,user_agent\n1,click,2025-05-03,运动鞋\\x41"), source{}, source{Encoding: "gbk"}},
		{"gbk-header.csv", gbk("id,type,time,价格,user_agent\n1,tap,2025-05-03,2,\\x41"), source{}, source{Encoding: "gbk", Values: taps, Fields: names{"price": "价格"}}},
		{"no-decoders.jsonl", packed(click, base64Step, Gzip), source{}, source{Decode: []string{base64Step, Gzip}}},
		{"a-step-short.jsonl", packed(click, base64Step, Gzip), source{Decode: []string{base64Step}}, source{Decode: []string{base64Step, Gzip}}},
		{"wrong-key.jsonl", packed(click, base64Step, "aes-cbc:KEY"), source{Decode: []string{base64Step, "aes-cbc:OTHER"}}, source{Decode: []string{base64Step, "aes-cbc:KEY"}}},
		{"not-packed.jsonl", click, source{Decode: []string{base64Step}}, source{}},
		{"in-a-packet.jsonl", packed(strings.Replace(click, "click", "tap", 1), base64Step), source{Decode: []string{base64Step}}, source{Decode: []string{base64Step}, Values: taps}},
		{"a.parquet", parquetOf(row{"1", "tap", "2025-05-03", "2"}), source{}, source{Values: taps, Fields: names{"price": "cost"}}},
		{"a.xlsx", workbookOf([]any{"id", "type", "time", "at", "campaign", "cost"}, []any{1, "click", "noon", day, "a"}), source{}, source{Fields: names{"time": "at", "price": "cost"}}},
		{"access.log", `192.0.2.1 - - [2025-05-03] "GET / HTTP/1.1" 200 5`, source{Format: AccessLog}, source{Format: AccessLog, TimeFormat: "%F"}},
	} {
		first, err := readAll(c.name, c.text, c.before)
		want, _ := readAll(c.name, c.text, c.after)
		if err != nil || len(first.Rejects) != 1 || len(want.Facts) != 1 {
			t.Errorf("%s: %v\n%s\n%s", c.name, err, summary(first), summary(want))
			continue
		}
		for layout, want := range map[*source]event.Batch{&c.before: first, &c.after: want} {
			var got event.Batch
			again, _ := NewRereader(layout, calendar.UTC)
			reader, err := again.Open(first.Rejects[0])
			if err == nil {
				err = reader.Fill(&got, func(*event.Event) error { return nil })
			}
			if !errors.Is(err, io.EOF) || summary(got) != summary(want) {
				t.Errorf("%s: %v\n%s\nwant:\n%s", c.name, err, summary(got), summary(want))
			}
		}
	}
}
