package node_test

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"database/sql"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/node"
)

func (s *shop) importAs(source, name string, file io.Reader) *client.Import {
	s.t.Helper()
	result, err := s.Import(s.t.Context(), name, file, source)
	s.check(err)
	return result
}

func (s *shop) qualityOf(source string) client.SourceQuality {
	s.t.Helper()
	all, err := s.Sources(s.t.Context(), client.Span{})
	s.check(err)
	for _, q := range all.Items {
		if q.Source == source {
			return q
		}
	}
	s.t.Fatalf("no source %s in %+v", source, all.Items)
	return client.SourceQuality{}
}

func TestDatasetsLoadThroughTheExampleSources(t *testing.T) {
	dataset(t, "README.md")
	folder := os.Getenv("PERMILLE_DATASETS")
	s := open(t, node.Config{MemoryBytes: 256 << 20}, string(must(os.ReadFile("../../examples/public-logs.yaml"))))
	var damaged []string
	for _, set := range [][2]string{
		{"ipinyou-impressions", "ipinyou/imp.*"}, {"ipinyou-clicks", "ipinyou/clk.*"}, {"ipinyou-conversions", "ipinyou/conv.*"},
		{"ipinyou-replay-impressions", "ipinyou-replay/test.*"}, {"ipinyou-replay-clicks", "ipinyou-replay/test.*"},
		{"talkingdata-clicks", "talkingdata/*.gz"}, {"talkingdata-installs", "talkingdata/*.gz"},
		{"open-bandit-impressions", "open-bandit/*/*/*.gz"}, {"open-bandit-clicks", "open-bandit/*/*/*.gz"},
		{"avazu-impressions", "avazu/X_*"}, {"weblog", "weblog/*.gz"},
	} {
		for _, path := range must(filepath.Glob(filepath.Join(folder, set[1]))) {
			for _, r := range s.importAs(set[0], filepath.Base(path), bytes.NewReader(must(os.ReadFile(path)))).Rejected {
				damaged = append(damaged, fmt.Sprintf("%s:%d: %s", filepath.Base(path), r.Line, r.Error))
			}
		}
	}
	var pasted strings.Builder
	labels := strings.Fields(string(must(io.ReadAll(dataset(t, "avazu/y_test_xsmall.csv")))))
	for i, row := range strings.Fields(string(must(io.ReadAll(dataset(t, "avazu/X_test_xsmall.csv.gz"))))) {
		fmt.Fprintf(&pasted, "%s,%s\n", row, labels[i])
	}
	s.importAs("avazu-clicks", "stdin", strings.NewReader(pasted.String()))

	rows(t, damaged, "conv.20130606.txt:15: the line has 23 columns, not 24", "apache_logs.gz:8899: a quote is never closed, so the line was cut short")
	rows(t, s.csv("source", "events duplicates"),
		"avazu-clicks,2559,0", "avazu-impressions,15000,0",
		"ipinyou-clicks,9978,1047", // 1,140 repeat a bid id, but the others have another user
		"ipinyou-conversions,493,76", "ipinyou-impressions,42000,0",
		"ipinyou-replay-clicks,530,0", "ipinyou-replay-impressions,156063,0",
		"open-bandit-clicks,207,0", "open-bandit-impressions,40000,0",
		"talkingdata-clicks,100000,1", "talkingdata-installs,227,0", "weblog,9999,19")
	rows(t, s.csv("day", "events", "source=talkingdata-clicks"), "2017-11-06,5011", "2017-11-07,32393", "2017-11-08,34035", "2017-11-09,28561")
	rows(t, s.csv("day", "events", "source=weblog"), "2015-05-17,1632", "2015-05-18,2893", "2015-05-19,2896", "2015-05-20,2578")
	rows(t, s.csv("placement", "events", "source=open-bandit-clicks"), "1,72", "2,75", "3,60")
	rows(t, s.csv("", "new_users", "channel=213"), "72")
}

const sourcesShop = "advertisers: [{id: oak, opening_balance: {cash: 100}, campaigns: [{id: desks, pricing: cpc, bid: 1}]}]\n"

func TestAParquetFileOfAnotherWriterIsBilledExactly(t *testing.T) {
	path := filepath.Join(t.TempDir(), "clicks.parquet")
	db := must(sql.Open("duckdb", ""))
	defer db.Close()
	must(db.ExecContext(t.Context(), `COPY (SELECT 18446744073709551613::UBIGINT + n::UBIGINT AS id, 'click' AS type,
		TIMESTAMP '2027-11-30 08:30:00' AS wall, TIMESTAMPTZ '2027-11-30 08:30:00+00' AS instant, uuid() AS "user",
		{campaign: 'desks', cost: (0.125 * n)::DECIMAL(30, 9)} AS ad, [{sku: 'a'}, {sku: 'b' || n}][:n] AS items
		FROM range(1, 3) AS r(n)) TO '`+path+`'`))
	s := open(t, node.Config{}, sourcesShop+`sources:
  - {id: wall, timezone: Asia/Shanghai, fields: {time: wall, campaign: ad.campaign, price: ad.cost, item: items.1.sku}}
  - {id: instant, timezone: Asia/Shanghai, time_format: "%s", fields: {time: instant, item: items.0.sku}, constants: {type: bid}}`)
	for _, source := range []string{"wall", "instant"} {
		equal(t, source, s.importAs(source, "clicks.parquet", bytes.NewReader(must(os.ReadFile(path)))).Accepted, 2)
	}
	must(db.ExecContext(t.Context(), `COPY (SELECT 1 AS id, 'click' AS type, DATE '2027-11-30' AS time, -5 AS price) TO '`+path+`'`))
	equal(t, "a negative price", fmt.Sprint(s.importAs("", "a.parquet", bytes.NewReader(must(os.ReadFile(path)))).Rejected), `[{1 price "-5" is negative}]`)
	rows(t, s.csv("hour item", "events spend"), "2027-11-30T00:00Z,,1,0.125", "2027-11-30T00:00Z,b2,1,0.25", "2027-11-30T08:00Z,a,2,0.00")
}

// The keys are set for all tests, since one that runs in parallel may not set its own.
func init() {
	if err := errors.Join(os.Setenv("RIGHT", strings.Repeat("00", 16)), os.Setenv("WRONG", strings.Repeat("11", 16))); err != nil {
		panic(err)
	}
}

func TestARejectIsRetriedOnceAndBilledOnce(t *testing.T) {
	line := func(id, kind string) string {
		return fmt.Sprintf(`{"id":%q,"type":%q,"time":"2027-11-30","user":%[1]q,"campaign":"desks"}`+"\n", id, kind)
	}
	sealer := must(cipher.NewGCMWithRandomNonce(must(aes.NewCipher(make([]byte, 16)))))
	packet := base64.StdEncoding.EncodeToString(sealer.Seal(nil, nil, []byte(line("1", "click")+line("2", "tap")+line("3", "click")), nil))
	s := open(t, node.Config{}, sourcesShop+"sources: [{id: app, format: jsonl, decode: [base64, 'aes-gcm:WRONG']}, {id: shop}]")
	s.importAs("app", "app.log", strings.NewReader("\n"+packet))
	s.importAs("shop", "shop.csv", strings.NewReader("id,type,time,campaign,item\n4,click,2027-11-30,desks,\xd7\xc0\xd7\xd3\n5,click"))
	retry := func(want string) {
		t.Helper()
		result, err := s.RetryRejects(t.Context(), client.RejectFilter{})
		s.check(err)
		got := fmt.Sprintf("%d mended, %d events, %d left:", result.Mended, result.Accepted, result.Left)
		for r, err := range s.Rejects(t.Context(), client.RejectFilter{}) {
			s.check(err)
			got += fmt.Sprintf(" %s:%d", r.File, r.Line)
		}
		equal(t, "the retry", got, want)
	}
	retry("0 mended, 0 events, 3 left: app.log:2 shop.csv:2 shop.csv:3")
	s.apply("sources: [{id: app, format: jsonl, decode: [base64, 'aes-gcm:RIGHT']}, {id: shop, encoding: gbk}]")
	retry("2 mended, 3 events, 1 left: shop.csv:3 app.log:2")
	retry("0 mended, 0 events, 2 left: shop.csv:3 app.log:2")
	s.apply("sources: [{id: app, format: jsonl, decode: [base64, 'aes-gcm:RIGHT'], values: {type: {tap: click}}}]")
	retry("1 mended, 1 events, 1 left: shop.csv:3")
	s.restart()
	retry("0 mended, 0 events, 1 left: shop.csv:3")
	rows(t, s.csv("source item", "events spend"), "app,,3,3.00", "shop,桌子,1,1.00")
	equal(t, "the share rejected", s.qualityOf("shop").RejectedShare, 0.5)
	s.verify()
}

func TestAWrongClockIsCorrectedAndOneWildLineMovesNothing(t *testing.T) {
	s := open(t, node.Config{}, sourcesShop+"sources: [{id: set, clock_offset: -90m}, {id: found, sent_at: sent}]")
	send := func(source, id, happened, sent string) {
		t.Helper()
		receipt, err := s.SendLines(t.Context(), fmt.Appendf(nil, `{"id":%q,"item":%[1]q,"type":"click","time":%q,"sent":%q,"campaign":"desks"}`, id, happened, sent), source)
		s.check(err)
		equal(t, "accepted", receipt.Accepted, 1)
	}
	s.setClock("2027-12-01T12:10:00Z")
	send("set", "a", "2027-12-01 10:35", "")
	send("found", "b", "2027-12-01 14:50", "2027-12-01 15:10")
	send("found", "c", "2027-12-01 14:50", "2037-12-01 15:10")
	send("found", "d", "2027-12-01 14:50", "")
	s.setClock("2027-12-01T12:11:00Z")
	send("found", "e", "2027-12-01 14:50", "2037-12-01 15:11")
	send("found", "f", "2027-12-01 14:50", "2027-12-01 15:11")
	rows(t, s.csv("source hour", "clicks late"), "found,2027-12-01T11:00Z,5,0", "set,2027-12-01T12:00Z,1,0")
	equal(t, "the estimate", s.qualityOf("found").Skew, 3*3600)

	s.restart() // the estimate starts again, and differs
	send("found", "b", "2027-12-01 14:50", "2027-12-01 13:11")
	rows(t, s.csv("", "duplicates spend"), "1,6.00")
}

func TestALateEventCountsInItsOwnHourAndASilentSourceHoldsReportsBack(t *testing.T) {
	s := open(t, node.Config{}, sourcesShop+"sources: [{id: quick, lateness: 5m, values: {os: {iphone: ios, '*': other}}}, {id: slow, lateness: 2h}, {id: unused}]")
	completeUntil := func(want string) {
		t.Helper()
		report, err := s.Report(t.Context(), client.ReportRequest{}, "")
		s.check(err)
		equal(t, "complete until", report.CompleteUntil.UTC().Format(time.DateTime), want)
	}
	const header = "id,type,time,user,campaign,os\n"
	s.setClock("2027-12-01T12:00:00Z")
	s.importAs("quick", "a.csv", strings.NewReader(header+"1,click,2027-12-01 11:59,ann,desks,iPhone\n2,click,2027-12-01 10:59,null,chairs,BeOS"))
	completeUntil("2027-12-01 11:55:00")
	s.importAs("slow", "b.csv", strings.NewReader(header+"3,click,2027-12-01 10:59,bo,desks,"))
	completeUntil("2027-12-01 10:00:00")
	rows(t, s.csv("source hour os", "clicks late"), "quick,2027-12-01T10:00Z,other,1,1", "quick,2027-12-01T11:00Z,ios,1,0", "slow,2027-12-01T10:00Z,,1,0")
	got := s.qualityOf("quick")
	got.Watermark = got.Watermark.UTC()
	equal(t, "quality", got, client.SourceQuality{
		Source: "quick", Events: 2, NoVisitor: 0.5, UnknownCampaign: 0.5, UnknownValue: 0.5, Late: 0.5, MeanDelay: 1860, MaxDelay: 3660, Watermark: at("2027-12-01T11:55:00Z"),
	})
	equal(t, "a silent source", s.qualityOf("unused"), client.SourceQuality{Source: "unused"})
	s.setClock("2027-12-04T12:00:00Z")
	completeUntil("2027-12-01 10:59:00")
}
