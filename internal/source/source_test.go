package source

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/seeded"
)

func readAll(name, text string, layout catalog.Source) (all event.Batch, err error) {
	reader, err := ReadFile(name, iotest.HalfReader(strings.NewReader(text)), &layout, calendar.UTC)
	for err == nil {
		var batch event.Batch
		err = reader.Fill(&batch, func(*event.Event) error { return nil })
		all.Facts, all.Rejects = append(all.Facts, batch.Facts...), append(all.Rejects, batch.Rejects...)
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return all, err
}

func summary(batch event.Batch) string {
	var lines []string
	for _, f := range batch.Facts {
		lines = append(lines, fmt.Sprint(f.Text[event.ID], " ", f.Type, " ", time.UnixMilli(f.Time).UTC().Format(time.DateTime), " ", f.Text[event.UserAgent], " ", f.Price))
	}
	for _, reject := range batch.Rejects {
		lines = append(lines, fmt.Sprint(reject.FileLine, ": ", reject.Cause))
	}
	return strings.Join(lines, "\n")
}

func TestAFileAsPeopleSaveItReadsLikeACleanOne(t *testing.T) {
	const clean = "id,type,time,user_agent,price\n007,click,2025-05-03T14:00:00Z,café,1234.5\n"
	const jsonl = `{"id":"007","type":"click","time":1746280800000,"user_agent":"caf\u00e9","price":1234.50}`
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, ",", "\t"))
	compressor, _ := zstd.NewWriter(nil)
	for name, text := range map[string]string{
		"clean.csv":     clean,
		"windows.CSV":   "\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"mac.csv":       strings.ReplaceAll(clean, "\n", "\r"),
		"unicode.txt":   utf16,
		"packed.zst":    string(compressor.EncodeAll([]byte(clean), nil)),
		"german.csv":    "sep=;\nID;Type;Time;User Agent;Price;;\n;;;;;;\n007;CLICK;2025-05-03 16:00+02;café;1.234,50;;\n",
		"titled.csv":    "Clicks, May\n\nid , type,time,user-agent,price\n\n 007, Click ,2025/5/3 2:00:00 PM, \"café\" ,\"1,234.50\"",
		"joined.csv":    "id,type,time,user_agent,price\n\uFEFF" + clean,
		"events.jsonl":  "\uFEFF\n " + jsonl + " \r\n\n",
		"stdin":         jsonl,
		"spaced.ndjson": `{ "ID" : "007" , "Type":"Click", "time":"2025-05-03 14:00:00.000 UTC", "User-Agent":"café", "price":"1.2345e3", "user":null }`,
	} {
		if batch, err := readAll(name, text, catalog.Source{}); err != nil || summary(batch) != "007 click 2025-05-03 14:00:00 café 1234.50" {
			t.Errorf("%s: %v\n%s", name, err, summary(batch))
		}
	}
}

func TestALineThatIsWrongOrAmbiguousGetsItsCause(t *testing.T) {
	for line, cause := range map[string]string{
		"1,click,01/02/2025,1":                  "set time_format",
		"1,click,1746280800,1":                  "is not Unix milliseconds",
		"1,click,20250503140000,1":              "is not Unix milliseconds",
		"1,click,45780.58,1":                    "is not Unix milliseconds",
		"1,click,2025-02-30T00:00:00Z,1":        "is not a time",
		"1,click,2025-05-03 14:00 CST,1":        "is not a time",
		"1,click,0001-01-01T00:00:00Z,1":        "between the years",
		`1,click,2025-05-03,"1,234"`:            "decimal comma or a thousands separator",
		"1,click,2025-05-03,€1":                 `price "€1" is not a number`,
		"1,click,2025-05-03,-5":                 "is negative",
		"1,click,2025-05-03,0,40":               "5 columns, not 4",
		"1.23457E+15,click,2025-05-03,1":        "lost digits",
		"#N/A,click,2025-05-03,1":               "a spreadsheet's error",
		"caf\xe9,click,2025-05-03,1":            "not UTF-8",
		",click,2025-05-03,1":                   "id is missing",
		"1,clik,2025-05-03,1":                   `the nearest is "click"`,
		"1,refund,2025-05-03,1":                 "a refund needs ref",
		strings.Repeat("x", 3<<20):              "longer than the limit",
		`{"id":"1","type":"click","time":"2025`: "not valid JSON",
		"{":                                     "put one event on each line",
		`{"id":"1","id":"2"}`:                   "id is given twice",
		`{"id":["1"]}`:                          "must be a string or a number",
		`{"x":` + strings.Repeat("[", 100_000):  "not valid JSON",
	} {
		name, text := "a.csv", "id,type,time,price\n"+line+"\ngood,click,2025-05-03,1"
		if line[0] == '{' {
			name, text = "a.jsonl", "\n"+line+"\n"+`{"id":"good","type":"click","time":"2025-05-03"}`
		}
		batch, err := readAll(name, text, catalog.Source{})
		if err != nil || len(batch.Facts) != 1 || batch.Facts[0].FileLine != 3 || len(batch.Rejects) != 1 ||
			batch.Rejects[0].FileLine != 2 || !strings.Contains(batch.Rejects[0].Cause, cause) || !utf8.ValidString(batch.Rejects[0].Text) {
			t.Errorf("%.50s: %v\n%.300s", line, err, summary(batch))
		}
	}
}

func TestASourceSaysHowItsValuesAreSpelled(t *testing.T) {
	layout := catalog.Source{TimeFormat: "%d.%m.%Y %H%M%S%L", DecimalComma: new(true), Fields: map[string]string{"price": "cost"}}
	batch, err := readAll("a.csv", "id;type;time;cost\n1;click;03.05.2025 140000250;1.234\n2;click;30.02.2025 140000000;1", layout)
	if err != nil || len(batch.Facts) != 1 || batch.Facts[0].Time != 1746280800250 || batch.Facts[0].Price.String() != "1234.00" {
		t.Errorf("%v\n%s", err, summary(batch))
	}
	if _, err := readAll("a.csv", "id,type,time,costs\n", layout); err == nil || !strings.Contains(err.Error(), `unknown column "cost"`) {
		t.Errorf("a header without the price column: %v", err)
	}
}

var anyText = rapid.OneOf(rapid.String(), rapid.StringOf(rapid.SampledFrom([]rune("\"\\,;\n {}[]:aé"))))

func TestJSONIsReadAsEncodingJSONReadsIt(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		query, other := anyText.Draw(t, "query"), map[string]any{anyText.Draw(t, "name"): []any{anyText.Draw(t, "value"), 1.5, nil, true}}
		line, _ := json.Marshal(map[string]any{"id": "1", "type": "bid", "time": "2025-05-03", "query": query, "other": other})
		extra, _ := json.Marshal(map[string]any{"other": other})
		batch, err := readAll("a.jsonl", string(line), catalog.Source{})
		if err != nil || len(batch.Facts) != 1 || batch.Facts[0].Text[event.Query] != query || batch.Facts[0].Text[event.Extra] != string(extra) {
			t.Fatalf("%s: %v\n%s", line, err, summary(batch))
		}

		// Whatever is done to one byte, only valid JSON is accepted, also where a path leads into it.
		layout := catalog.Source{Fields: rapid.SampledFrom([]names{nil, {"item": "other.a.0"}, {"item": "other..1"}}).Draw(t, "fields")}
		for at := range line {
			damaged := bytes.Clone(line)
			damaged[at] = `"\,:{}[] x1`[(at+len(query))%11]
			reader, _ := ReadText(string(damaged), &layout, calendar.UTC)
			var batch event.Batch
			if _ = reader.Fill(&batch, func(*event.Event) error { return nil }); len(batch.Facts) > 0 && !json.Valid(damaged) {
				t.Fatalf("accepted %s", damaged)
			}
		}
	})
}

func TestWhatEncodingCSVWritesIsReadBack(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		var text strings.Builder
		writer := csv.NewWriter(&text)
		writer.Comma, writer.UseCRLF = rapid.SampledFrom([]rune(",;\t|")).Draw(t, "separator"), rapid.Bool().Draw(t, "crlf")
		records := [][]string{{"query", "id", "type", "time", "keyword"}}
		cell := rapid.Map(anyText, func(s string) string { return strings.NewReplacer("\r", "", "\uFEFF", "").Replace(s) })
		for range rapid.IntRange(1, 5).Draw(t, "rows") {
			records = append(records, []string{cell.Draw(t, "query"), "1", "bid", "2025-05-03", cell.Draw(t, "keyword")})
		}
		_ = writer.WriteAll(records)
		batch, err := readAll("a.csv", text.String(), catalog.Source{})
		if err != nil || len(batch.Facts) != len(records)-1 {
			t.Fatalf("%q: %v\n%s", text.String(), err, summary(batch))
		}
		for i, f := range batch.Facts {
			if f.Text[event.Query] != strings.TrimSpace(records[i+1][0]) || f.Text[event.Keyword] != strings.TrimSpace(records[i+1][4]) {
				t.Fatalf("%q came back as %q and %q", records[i+1], f.Text[event.Query], f.Text[event.Keyword])
			}
		}
	})
}

func TestWhatPackageTimeWritesIsReadBack(t *testing.T) {
	layouts := []string{time.RFC3339Nano, "2006-01-02 15:04:05.000 -0700", "2006/1/2 3:04:05,000 PM Z07:00", "2006-01-02T15:04:05.000000"}
	seeded.Check(t, func(t *rapid.T) {
		zone := time.FixedZone("", 900*rapid.IntRange(-48, 56).Draw(t, "quarters"))
		want := time.UnixMilli(rapid.Int64Range(0, 5e12).Draw(t, "millis")).In(zone)
		text := want.Format(rapid.SampledFrom(layouts).Draw(t, "layout"))
		if got, err := parseStandardTime(text, zone); err != nil || !got.Equal(want) {
			t.Fatalf("%s: %s, %v", text, got, err)
		}
	})
}

func TestLinesThatCrossChunksKeepTheirTextAndNumber(t *testing.T) {
	var text strings.Builder
	for i := 1; text.Len() < 3*chunkBytes; i++ {
		fmt.Fprintf(&text, `{"id":%d,"type":"bid","time":"2025-05-03","query":"%s"}`+"\r\n", i, strings.Repeat("q", i%301))
	}
	batch, err := readAll("a.jsonl", text.String(), catalog.Source{})
	if err != nil || len(batch.Facts) != strings.Count(text.String(), "\n") {
		t.Fatal(err, len(batch.Facts), batch.Rejects)
	}
	for i, f := range batch.Facts {
		if f.FileLine != int64(i+1) || f.Text[event.ID] != fmt.Sprint(i+1) || len(f.Text[event.Query]) != (i+1)%301 {
			t.Fatalf("line %d: %+v", i+1, f)
		}
	}
}

func TestBlankLinesCountTowardABatch(t *testing.T) {
	piece := `{"id":1,"type":"bid","time":"2025-05-03"}` + strings.Repeat("\n", chunkBytes)
	reader, _ := ReadText(strings.Repeat(piece, 5), &catalog.Source{}, calendar.UTC)
	var batch event.Batch
	if err := reader.Fill(&batch, func(*event.Event) error { return nil }); err != nil || len(batch.Facts) != 2 || batch.TextBytes != maxBatchBytes {
		t.Errorf("%d events hold %d bytes: %v", len(batch.Facts), batch.TextBytes, err)
	}
}

func TestAPriceOrCampaignIsNeverLostByMistake(t *testing.T) {
	const click, sale = `{"id":"1","type":"click","time":"2025-05-03",`, `{"id":"1","type":"conversion","time":"2025-05-03",`
	const header, row = "id,type,time,", "\n1,click,2025-05-03,a,1"
	type fields = map[string]string
	for _, c := range []struct {
		text   string
		fields fields
		cause  string
	}{
		{click + `"campaign":"a"}`, fields{"price": "cents"}, `price is missing (from "cents"`},
		{click + `"campaign":"a","ad":{"price":1}}`, fields{"price": "ad.price"}, ""},
		{click + `"campaign":"a","ad":{"cost":1}}`, fields{"price": "ad.price"}, `price is missing (from "ad.price"`},
		{click + `"campaign":"a","ad":null}`, fields{"price": "ad.price"}, ""},
		{click + `"ad":{"campaign":"a"}}`, fields{"campaign": "ad.campaign"}, ""},
		{click + `"ads":{"campaign":"a"}}`, fields{"campaign": "ad.campaign"}, `campaign is missing (from "ad.campaign"`},
		{click + `"campaign":"a","cents":null}`, fields{"price": "cents"}, ""},
		{click + `"campaign":"a","cents":""}`, fields{"price": "cents"}, ""},
		{sale + `"campaign":"a"}`, fields{"price": "cents"}, ""},
		{click + `"campaign":"a","prce":1}`, nil, `the member "prce" is not read`},
		{click + `"campaignId":"a"}`, nil, `the member "campaignId" is not read`},
		{click + `"campaignId":"a"}`, fields{"campaign": ""}, ""},
		{click + `"campaign_name":"A","campaign":"a","prime":true,"colour":"red"}`, nil, ""},
		{click + `"utm_campaign":"a"}`, nil, ""},
		{sale + `"campaign":"a","unit_price":1}`, nil, ""},
		{header + "campaign,Price (USD)" + row, nil, `the column "Price (USD)" is not read`},
		{header + "campaign,pirce" + row, nil, "rename it to price"},
		{header + "Campaign ID,price" + row, nil, "rename it to campaign"},
		{header + "campagn,price" + row, nil, "rename it to campaign"},
		{header + "campaign,prce" + row, fields{"price": ""}, ""},
		{header + "campaign,campaign_name" + row, nil, ""},
		{header + "campaign,unit_price" + row, nil, ""},
		{header + "campaign,price\n" + header + "campaign,prce" + row, nil, "its header cannot be used"},
	} {
		batch, err := readAll("stdin", c.text, catalog.Source{Fields: c.fields})
		if got := fmt.Sprint(err, summary(batch)); !strings.Contains(got, c.cause) || (len(batch.Facts) == 1) != (c.cause == "") {
			t.Errorf("%s with %v: %s", c.text, c.fields, got)
		}
	}
}

func TestEachValueStaysInItsRowAndField(t *testing.T) {
	const day = `"type":"bid","time":"2025-05-03"`
	for _, c := range []struct {
		text   string
		layout catalog.Source
		want   string
	}{
		{text: "id\ttype\ttime\tcampaign\n1\tbid\t2025-05-03\t\"big tv\n2\tbid\t2025-05-03\tb\n3\tbid\t2025-05-03\ttv 55\"", want: `1/"big tv 2/b 3/tv 55"`},
		{text: "id,type,time,campaign\n1,bid,2025-05-03,\"a\n2,bid,2025-05-03,b\"", want: `2/b" a quote is never closed`},
		{text: "id,type,time,campaign\n1,bid,2025-05-03,\"a\nb,c,d,e\"", want: "1/a\nb,c,d,e"},
		{text: "id,type,time,campaign\n1,bid,2025-05-03,a\nCampaign,Type,Time,ID,geo\nb,bid,2025-05-03,2,ID", want: "1/a 2/b"},
		{",type,time,\n1,bid,2025-05-03,a\n,type,time,", catalog.Source{Fields: map[string]string{"id": "column_1", "campaign": "column_4"}}, "1/a"},
		{"a,b", catalog.Source{ID: "s"}, `line 1: the header "a,b" has no column for id, type, time; check the fields of the source "s", or give it columns if the file has no header`},
		{text: "id,type,time,campaign\n0,bid,2025-05-03,NULL\n-1,bid,2025-05-03,\\N\nundefined,bid,2025-05-03,a", want: "0/ -1/ id is missing"},
		{`{"id":1,` + day + `,"price":1.234}` + "\n" + `{"id":2,` + day + `,"price":"1.234"}`, catalog.Source{DecimalComma: new(true)}, "1/ 1.234 2/ 1234.00"},
		{text: `{"id":1,` + day + `,"campaign":" a "}`, want: "1/a"},
		{"id;type;time;price\n1;bid;2025-05-03;1.234", catalog.Source{DecimalComma: new(false)}, "1/ 1.234"},
		{text: "id;type;time;price\n1;bid;2025-05-03;0.234\n2;bid;2025-05-03;1.234", want: `1/ 0.234 price "1.234" ` + errPointInDoubt.Error()},
	} {
		var got []string
		batch, err := readAll("stdin", c.text, c.layout)
		for _, f := range batch.Facts {
			if got = append(got, f.Text[event.ID]+"/"+f.Text[event.Campaign]); f.Price != event.NoPrice {
				got = append(got, f.Price.String())
			}
		}
		for _, reject := range batch.Rejects {
			got = append(got, reject.Cause)
		}
		if err != nil {
			got = append(got, err.Error())
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%q: %q", c.text, got)
		}
	}
}

func TestATimeFormatGivesEachPartOnce(t *testing.T) {
	for format, want := range map[string]bool{
		"%Y-%m-%d %H:%m:%S": false, "%F %I:%M": false, "%F %H:%M %p": false, "%F %H:%M:%s": false, "%F %T %M": false,
		"%F %I:%M %p": true, "%F %r": true, "%s": true, "%s.%L": true, "%d/%b/%Y:%T %z": true, "%F %%m": true,
	} {
		if err := Check(&catalog.Source{TimeFormat: format}); (err == nil) != want {
			t.Errorf("%s: %v", format, err)
		}
	}
}

func TestALineDoesNotWaitForTheNext(t *testing.T) {
	for _, pieces := range [][]string{
		{`{"id":0,"type":"bid","time":"2025-05-03"}` + "\n", `{"id":1,"type":"bid","time":"2025-05-03"}` + "\n"},
		{"id,type,time\n0,bid,2025-05-03\n1,b", "id,2025-05-03\n"},
	} {
		synctest.Test(t, func(t *testing.T) {
			pipe, sender := io.Pipe()
			defer sender.Close()
			var reader *Reader
			for i, piece := range pieces {
				go func() { _, _ = io.WriteString(sender, piece) }()
				if reader == nil {
					reader, _ = ReadFile("stdin", pipe, &catalog.Source{}, calendar.UTC)
				}
				var batch event.Batch
				err := reader.Fill(&batch, func(*event.Event) error { return nil })
				if err != nil || len(batch.Facts) != 1 || cap(batch.Facts) > 2 || batch.Facts[0].Text[event.ID] != fmt.Sprint(i) {
					t.Fatalf("%q: %v\n%s", piece, err, summary(batch))
				}
			}
		})
	}
}
