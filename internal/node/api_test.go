package node_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/node"
)

const twoShops = `{advertisers: [
	{id: oak, opening_balance: {cash: 10}, campaigns: [{id: desks, pricing: cpc, bid: 1}]},
	{id: sapling, parent: oak}, {id: elm, opening_balance: {cash: 10}, campaigns: [{id: lamps, pricing: cpc, bid: 2}]}]}`

func codeOf(t *testing.T, reply *httptest.ResponseRecorder) string {
	t.Helper()
	var body client.ErrorBody
	if err := json.Unmarshal(reply.Body.Bytes(), &body); err != nil || body.Error.Message == "" {
		t.Fatalf("%d %s is not in the shape of an error", reply.Code, reply.Body)
	}
	return fmt.Sprint(reply.Code, " ", body.Error.Code)
}

func TestEveryRouteNeedsAKeyWithTheRightRole(t *testing.T) {
	allowed := map[string]string{
		"send-events": "events public", "import": "events", "list-rejects": "", "seed": "", "try-links": "", "explain": "finance",
		"report": "finance advertiser", "export-report": "finance advertiser", "figure-events": "finance advertiser", "dictionary": "finance advertiser",
		"list-saved-reports": "finance advertiser", "get-saved-report": "finance advertiser", "run-saved-report": "finance advertiser", "list-deliveries": "finance advertiser",
		"save-report": "advertiser", "delete-saved-report": "advertiser", "send-saved-report": "advertiser",
		"list-accounts": "finance advertiser", "get-account": "finance advertiser", "list-postings": "finance advertiser",
		"top-up": "finance", "withdraw": "finance", "transfer": "finance", "refund": "finance", "verify": "finance",
		"get-statement": "finance advertiser", "export-statement": "finance advertiser", "list-charges": "finance advertiser", "get-bridge": "finance advertiser",
		"list-invoices": "finance advertiser", "get-invoice": "finance advertiser", "export-invoice": "finance advertiser", "refund-charges": "finance",
		"close-days": "finance", "list-closed-days": "finance", "close-month": "finance", "list-closed-months": "finance",
		"get-finance": "finance", "export-books": "finance", "settle": "finance", "list-settlements": "finance",
		"preview": "events", "retry-rejects": "", "list-sources": "", "audit": "", "list-findings": "", "finding-events": "", "decide": "", "block": "",
		"load-addresses": "", "list-address-lists": "", "remove-addresses": "", "replay": "", "list-runs": "", "rollback": "", "check": "",
		"apply": "", "create-key": "", "list-keys": "", "revoke-key": "", "status": "",
		"run-auctions": "events public", "track": "events public", "link-users": "events", "rotate-token-key": "",
		"list-campaigns": "finance advertiser", "get-campaign": "finance advertiser", "download-campaigns": "finance advertiser", "list-changes": "finance advertiser",
		"create-campaign": "advertiser", "update-campaign": "advertiser", "upload-campaigns": "advertiser",
		"list-creatives": "advertiser", "get-creative": "advertiser", "create-creative": "advertiser", "update-creative": "advertiser", "review-creative": "",
		"list-products": "events advertiser", "get-product": "events advertiser", "upload-products": "events",
		"adjust": "finance", "charge-back": "finance", "close-account": "finance", "reopen-account": "finance", "update-terms": "finance",
		"get-terms": "finance advertiser", "list-budgets": "finance advertiser", "get-calendar": "finance advertiser",
		"book": "finance advertiser", "list-bookings": "finance advertiser", "cancel-booking": "finance advertiser",
		"set-webhook": "advertiser", "delete-webhook": "advertiser", "list-webhooks": "finance advertiser",
		"list-placements": "advertiser", "get-serving": "advertiser", "stop": "", "resume": "", "stop-placement": "", "resume-placement": "",
	}
	s := open(t, node.Config{}, twoShops)
	keys := map[string]string{"advertiser": s.key("advertiser", "oak")}
	for _, role := range []string{"admin", "finance", "events", "public", "exchange"} {
		keys[role] = s.key(role, "")
	}
	revoked, err := s.CreateKey(t.Context(), client.KeyRequest{Role: "admin"})
	s.check(err)
	_, err = s.RevokeKey(t.Context(), revoked.ID)
	s.check(err)
	s.restart()

	var spec struct {
		Paths map[string]map[string]struct{ OperationID string }
	}
	s.check(json.Unmarshal(s.call(keys["exchange"], "GET", "/v1/openapi.json", nil).Body.Bytes(), &spec))
	seen := 0
	for path, operations := range spec.Paths {
		for method, operation := range operations {
			roles, listed := allowed[operation.OperationID]
			equal(t, operation.OperationID+" is in this test", listed, true)
			method, target := strings.ToUpper(method), strings.ReplaceAll(path, "{id}", "oak")
			for _, key := range []string{"", "wrong", revoked.Secret} {
				equal(t, method+target, s.call(key, method, target, nil).Code, 401)
			}
			for role, key := range keys {
				forbidden := role != "admin" && !slices.Contains(strings.Fields(roles), role)
				equal(t, role+" is refused "+method+target, s.call(key, method, target, nil).Code == 403, forbidden)
			}
			seen++
		}
	}
	equal(t, "routes", seen, len(allowed))
	for _, target := range []string{"/", "/v1/docs", "/v1/openapi.json", "/v1/../healthz/x", "//v1/accounts"} {
		equal(t, target, codeOf(t, s.call("", "GET", target, nil)), "401 unauthorized")
	}
	equal(t, "health", s.call("", "GET", "/healthz", nil).Code, 200)
}

func TestTheDocsOpenInABrowserAndItsPasswordOpensNothingElse(t *testing.T) {
	s := open(t, node.Config{}, "")
	password := "Basic " + base64.StdEncoding.EncodeToString([]byte("me:"+s.node.LocalKey))
	page := s.call("", "GET", "/v1/docs", nil, "Authorization", password).Body.String()
	for _, text := range []string{"POST /v1/accounts/{id}/topups", "Idempotency-Key", `<section id="Event">`, `<section id="Refusal">`, "</html>"} {
		equal(t, "the page has "+text, strings.Contains(page, text), true)
	}
	equal(t, "outside links", regexp.MustCompile(`(src|href)="(https?:)?//`).MatchString(page), false)
	equal(t, "keys", s.call("", "GET", "/v1/keys", nil, "Authorization", password).Code, 401)
}

func TestAnAdvertiserSeesOnlyItsOwnTree(t *testing.T) {
	s := open(t, node.Config{}, twoShops)
	s.send(click("c1", "desks", "2027-05-10T12:00:00Z"), click("c2", "lamps", "2027-05-10T12:00:00Z"))
	key := s.key("advertiser", "oak")
	for target, own := range map[string]string{
		"/v1/accounts": "sapling", "/v1/accounts?stale=true": "sapling", "/v1/journal": "desks", "/v1/report?by=campaign": "desks",
		"/v1/report/export?by=campaign&where=advertiser=elm&where=advertiser=oak": "desks",
		"/v1/report?by=campaign&where=advertiser=elm":                             `"items":[]`,
		"/v1/accounts/em": "not_found",
	} {
		if body := s.call(key, "GET", target, nil).Body.String(); !strings.Contains(body, own) || strings.Contains(body, "elm") || strings.Contains(body, "lamps") {
			t.Errorf("%s gave %s", target, body)
		}
	}
	equal(t, "account", codeOf(t, s.call(key, "GET", "/v1/accounts/elm", nil)), "404 not_found")
	equal(t, "journal", codeOf(t, s.call(key, "GET", "/v1/journal?advertiser=elm", nil)), "404 not_found")
}

func TestAPublicKeyCannotSpendOrRefund(t *testing.T) {
	s := open(t, node.Config{}, twoShops)
	s.setClock("2027-05-10T12:00:00Z")
	reply := s.call(s.key("public", ""), "POST", "/v1/events", strings.NewReader(`{"id":"1","type":"click","time":1809950400000,"campaign":"desks"}
		{"id":"2","type":"refund","time":1809950400000,"campaign":"desks","ref":"1"}
		{"id":"3","type":"link","time":1809950400000,"user":"a","to":"b"}
		{"id":"4","type":"activity","time":1809950400000,"app":"shop"}`))
	equal(t, "receipt", reply.Body.String(), `{"accepted":1,"rejected":[{"line":1,"error":"a public key cannot name a campaign or a price"},`+
		`{"line":2,"error":"a public key cannot send a refund"},{"line":3,"error":"a public key cannot send a link"}]}`+"\n")
}

func TestEveryRefusalHasOneShape(t *testing.T) {
	s := open(t, node.Config{}, twoShops)
	for _, c := range [][4]string{
		{"GET", "/v1/nothing", "", "404 not_found"},
		{"PUT", "/v1/events", "", "405 method_not_allowed"},
		{"GET", "/v1/report?limit=0", "", "400 invalid_request"},
		{"GET", "/v1/report?metric=spend", "", "400 invalid_request"},
		{"GET", "/v1/report?by=item&cursor=!", "", "400 invalid_request"},
		{"POST", "/v1/setup?dry-run=true", "currency: EUR", "400 invalid_request"},
		{"POST", "/v1/setup", "currency: [", "422 invalid_setup"},
		{"POST", "/v1/imports?name=a.csv", "a,b", "422 invalid_file"},
		{"POST", "/v1/accounts/oak/topups", `{"amount":`, "400 invalid_request"},
		{"POST", "/v1/accounts/oak/topups", `{"amount":-1}`, "400 invalid_request"},
		{"POST", "/v1/accounts/oak/topups", `{"amount":1,"found":"bonus"}`, "400 invalid_request"},
		{"POST", "/v1/accounts/oak/topups", strings.Repeat(" ", 2<<20), "413 too_large"},
		{"POST", "/v1/accounts/oak/withdrawals", `{"amount":11}`, "422 insufficient_funds"},
		{"POST", "/v1/accounts/oak/transfers", `{"amount":1,"to":"elm"}`, "422 not_allowed"},
	} {
		equal(t, c[0]+" "+c[1], codeOf(t, s.call(s.node.LocalKey, c[0], c[1], strings.NewReader(c[2]))), c[3])
	}
	equal(t, "balance", s.balance("oak"), "10.00")
}

func TestAWrongMoneyRequestIsToldWhatToSend(t *testing.T) {
	s := open(t, node.Config{}, twoShops)
	for _, c := range []struct{ contentType, body, advice string }{
		{"application/x-www-form-urlencoded", `{"amount":1}`, "Content-Type: application/json"},
		{"application/json", `{"amount":null}`, "body.amount: expected an amount"},
		{"application/json", `{"amount":1,"amount":900}`, "is given twice"},
		{"application/json", `{"amount":1,"fund":"cash","\u0041mount":900}`, "is given twice"},
	} {
		reply := s.call(s.node.LocalKey, "POST", "/v1/accounts/oak/topups", strings.NewReader(c.body), "Content-Type", c.contentType)
		if codeOf(t, reply) != "400 invalid_request" || !strings.Contains(reply.Body.String(), c.advice) {
			t.Errorf("%s: %s", c.body, reply.Body)
		}
	}
	equal(t, "balance", s.balance("oak"), "10.00")
}

func TestAnAccountsIDMayLookLikeAPath(t *testing.T) {
	s := open(t, node.Config{}, "")
	server := httptest.NewServer(s.node.Handler)
	defer server.Close()
	for _, id := range []string{"eu/oak", "oak/topups", "/oak/", "a//b", "a/../b", "//", "50%2F?#"} {
		s.apply(fmt.Sprintf("advertisers: [{id: %q}]", id))
		for _, c := range []*client.Client{s.Client, client.New(server.URL, s.node.LocalKey)} {
			_, err := c.TopUp(t.Context(), id, client.TopUp{Amount: "1"}, "")
			s.check(err)
		}
		equal(t, id, s.balance(id), "2.00")
	}
	_, err := s.Apply(t.Context(), "setup.yaml", []byte("advertisers: [{id: /}]"), false)
	equal(t, "an id that no path can hold is refused", strings.Contains(fmt.Sprint(err), `"/" cannot be`), true)
}

func TestPagesHoldEachItemOnce(t *testing.T) {
	s := open(t, node.Config{}, twoShops)
	events := series(7, click("c", "desks", "2027-05-10T12:00:00Z"))
	for i := range events {
		events[i].ID, events[i].Item = "shared", []string{"", "a'b", "é"}[i%3]
		events[i].Time = events[i].Time.Add(time.Duration(i%2) * time.Hour)
	}
	s.send(events...)
	s.key("admin", "")
	s.key("admin", "")
	s.key("admin", "")
	_, err := s.SendLines(t.Context(), []byte("x\ny\nz"), "")
	s.check(err)
	for _, target := range []string{"/v1/accounts?", "/v1/journal?", "/v1/keys?", "/v1/rejects?", "/v1/explain?id=shared&", "/v1/report?by=item,hour,day&"} {
		read := func(limit int) (items []string, pages int) {
			for cursor := ""; pages == 0 || cursor != ""; pages++ {
				var page client.Page[json.RawMessage]
				s.check(json.Unmarshal(s.call(s.node.LocalKey, "GET", fmt.Sprint(target, "limit=", limit, "&cursor=", cursor), nil).Body.Bytes(), &page))
				for _, item := range page.Items {
					items = append(items, string(item))
				}
				cursor = page.Next
			}
			return items, pages
		}
		whole, _ := read(100)
		paged, pages := read(2)
		rows(t, paged, whole...)
		equal(t, target+" pages", pages, max((len(whole)+1)/2, 2))
	}
}

func gzipped(text string, times int) *bytes.Buffer {
	var one, all bytes.Buffer
	writer := gzip.NewWriter(&one)
	_, _ = io.WriteString(writer, text)
	_ = writer.Close()
	all.Write(bytes.Repeat(one.Bytes(), times))
	return &all
}

func TestLimitsRefuseWithoutTakingAnything(t *testing.T) {
	s := open(t, node.Config{}, twoShops)
	const line = `{"id":"c1","type":"click","time":1809950400000,"campaign":"desks"}` + "\n"
	post := func(body io.Reader, headers ...string) *httptest.ResponseRecorder {
		return s.call(s.node.LocalKey, "POST", "/v1/events", body, headers...)
	}
	huge := line + strings.Repeat(" ", 16<<20)
	equal(t, "a long body", codeOf(t, post(strings.NewReader(huge))), "413 too_large")
	equal(t, "one of no stated length", codeOf(t, post(io.MultiReader(strings.NewReader(huge)))), "413 too_large")
	equal(t, "too many lines", codeOf(t, post(strings.NewReader(strings.Repeat(line, 100_001)))), "413 too_large")
	megabyte := strings.Repeat(" ", 1<<20)
	equal(t, "a bomb", codeOf(t, post(gzipped(megabyte, 5000), "Content-Encoding", "gzip")), "413 too_large")
	bomb := gzipped(megabyte, 100_000)
	equal(t, "a bomb of a file", codeOf(t, s.call(s.node.LocalKey, "POST", "/v1/imports?name=a.jsonl.gz", bomb)), "413 too_large")
	equal(t, "it was left unread", bomb.Len() > 90<<20, true)
	rows(t, s.csv("", "events"), "0")

	reply := post(gzipped(`{"id":"`+strings.Repeat("x", 300<<10)+"\"}\n"+line, 1), "Content-Encoding", "gzip")
	equal(t, "a long line", reply.Body.String(), `{"accepted":1,"rejected":[{"line":1,"error":"the line is longer than the limit of 256 KiB"}]}`+"\n")
}

func TestACutFileKeepsItsWholeLinesAndSaysWhereItEnds(t *testing.T) {
	s := open(t, node.Config{}, twoShops)
	file := io.MultiReader(strings.NewReader("id,type,time,campaign,price\n1,click,1809950400000,desks,0.75\n2,click,1809950400000,desks,0.7"),
		iotest.ErrReader(io.ErrUnexpectedEOF))
	_, err := s.Import(t.Context(), "day.csv", file, "")
	if err == nil || !strings.Contains(err.Error(), "day.csv:3: the file cannot be read from here on: unexpected EOF") {
		t.Fatal(err)
	}
	rows(t, s.csv("", "events spend"), "1,0.75")
}

func TestAFullQueueAnswers429AndTakesNothing(t *testing.T) {
	fs, stalled := memoryDisk(t), make(chan struct{})
	open(t, node.Config{FS: fs, Dir: memoryDir}, twoShops).stop()
	s := open(t, node.Config{Dir: memoryDir, FS: onWrite(fs, func(op errorfs.Op) error {
		if strings.HasSuffix(op.Path, ".parquet") {
			<-stalled
		}
		return nil
	})}, "")
	resume := sync.OnceFunc(func() { close(stalled) })
	defer resume()
	body := strings.Repeat(`{"id":"1","type":"activity","time":1809950400000,"query":"`+strings.Repeat("q", 100_000)+"\"}\n", 15)
	accepted := 0
	for {
		reply := s.call(s.node.LocalKey, "POST", "/v1/events", strings.NewReader(body))
		if reply.Code != 200 {
			equal(t, "the refusal", codeOf(t, reply)+" "+reply.Header().Get("Retry-After"), "429 busy 1")
			break
		}
		if accepted += 15; accepted*100_000 > 100<<20 {
			t.Fatal("the queue took 100 MiB")
		}
	}
	resume()
	s.stop()
	rows(t, openCopy(t, fs).csv("", "events"), fmt.Sprint(accepted))
}

func TestAServerThatIsToldToStopFinishesItsRequests(t *testing.T) {
	s := open(t, node.Config{}, twoShops)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	s.check(err)
	ctx, stop := context.WithCancel(t.Context())
	served := make(chan error)
	go func() { served <- s.node.Serve(ctx, listener) }()

	body, sender := io.Pipe()
	go func() {
		// More than the sockets hold, so the request is being handled by the time that this returns.
		_, _ = io.WriteString(sender, "id,type,time,campaign\n"+strings.Repeat(strings.Repeat(" ", 1<<10)+"\n", 32<<10))
		stop()
		_, _ = io.WriteString(sender, "1,click,1809950400000,desks\n")
		_ = sender.Close()
	}()
	result, err := client.New("http://"+listener.Addr().String(), s.node.LocalKey).Import(t.Context(), "a.csv", body, "")
	s.check(errors.Join(err, <-served))
	equal(t, "accepted", result.Accepted, 1)
}

func TestADownloadedCSVOpensInASpreadsheetAndInOurOwnReader(t *testing.T) {
	s := open(t, node.Config{}, `advertisers: [{id: oak, opening_balance: {cash: 10}, campaigns: [{id: 春季促销 café, pricing: cpc, bid: 1}]}]
sources: [{id: download, fields: {id: campaign, campaign: campaign, time: day}, constants: {type: activity}}]`)
	s.send(click("c1", "春季促销 café", "2027-05-10T12:00:00Z"))
	file := s.call(s.node.LocalKey, "GET", "/v1/report/export?by=day,campaign&metrics=spend", nil).Body
	equal(t, "the file", file.String(), "\xEF\xBB\xBFday,campaign,spend\n2027-05-10,春季促销 café,1.00\n")
	_, err := s.Import(t.Context(), "report.csv", file, "download")
	s.check(err)
	rows(t, s.csv("day campaign advertiser", "events", "source=download"), "2027-05-10,春季促销 café,oak,1")
}
