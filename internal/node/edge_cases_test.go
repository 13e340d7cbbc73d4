package node_test

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/node"
)

func TestOneRefundTakesBackOneOfTheClicksThatShareItsID(t *testing.T) {
	for order, want := range map[string]string{"rab": "0.90", "arb": "0.90", "bra": "0.30", "bar": "0.00", "rabr": "0.90", "arbR": "0.00"} {
		s := open(t, node.Config{}, oak("10", "pricing: cpc, bid: 1"))
		for i, step := range order {
			e := click("c", "desks", "2027-05-10T12:00:00Z")
			e.User, e.Price = string(step), map[rune]string{'a': "0.30", 'b': "0.90"}[step]
			if step == 'r' || step == 'R' {
				e.ID, e.Type, e.Ref, e.User = fmt.Sprint("r", i), "refund", "c", map[rune]string{'R': "b"}[step]
			}
			s.send(e)
		}
		equal(t, order, s.csv("", "spend")[0], want)
		s.verify()
	}
}

func TestARefundOfAnUnknownCampaignDoesNotUseUpItsID(t *testing.T) {
	s := open(t, node.Config{}, "")
	refund := client.Event{ID: "r", Type: "refund", Time: at("2027-05-10T12:00:00Z"), Campaign: "desks", Ref: "c"}
	receipt, err := s.SendEvents(t.Context(), []client.Event{refund})
	s.check(err)
	equal(t, "rejected", len(receipt.Rejected), 1)
	s.apply(oak("10", "pricing: cpc, bid: 1"))
	s.send(refund, click("c", "desks", "2027-05-10T12:00:00Z"))
	rows(t, s.csv("reason", "events spend", "type=click"), "refunded,1,0.00")
}

func TestAPublicKeyCannotSpoilWhatTheShopSends(t *testing.T) {
	s := open(t, node.Config{}, oak("10", "pricing: cpc, bid: 1")+"\nrules: {impressions_per_day: 1}")
	s.setClock("2027-05-10T12:00:00Z")
	const lines = `{"id":"c","type":"click","time":"2027-05-10T12:00:00Z","user":"u"CAMPAIGN}
		{"id":"v","type":"impression","time":"2027-05-10T12:00:00Z","user":"u"CAMPAIGN}`
	equal(t, "status", s.call(s.key("public", ""), "POST", "/v1/events", strings.NewReader(strings.ReplaceAll(lines, "CAMPAIGN", ""))).Code, 200)
	send := func() {
		_, err := s.SendLines(t.Context(), []byte(strings.ReplaceAll(lines, "CAMPAIGN", `,"campaign":"desks"`)), "")
		s.check(err)
	}
	s.setClock("2027-06-01T00:00:00Z")
	s.check(s.node.Housekeep(t.Context()))
	send()
	rows(t, s.csv("source", "clicks impressions spend"), ",1,1,1.00", "public-key,1,1,0.00")
}

func TestARepeatAcrossMidnightIsNotBilledOnceItsDayIsForgotten(t *testing.T) {
	s := open(t, node.Config{}, oak("10", "pricing: cpm, bid: 1000"))
	s.setClock("2027-05-11T00:00:00Z")
	view := client.Event{ID: "v", Type: "impression", Time: at("2027-05-10T23:59:00Z"), Campaign: "desks"}
	s.send(view)
	s.setClock("2027-05-20T00:00:00Z")
	s.check(s.node.Housekeep(t.Context()))
	view.Time = at("2027-05-11T00:01:00Z")
	receipt, err := s.SendEvents(t.Context(), []client.Event{view})
	s.check(err)
	equal(t, "accepted", receipt.Accepted, 0)
}

func TestAFoldersNameIsNotAPattern(t *testing.T) {
	parent := t.TempDir()
	for count, name := range []string{"d1", "d[1]", "d?"} {
		dir := filepath.Join(parent, name)
		if err := os.Mkdir(dir, 0o700); err != nil {
			t.Fatal(err)
		}
		s := open(t, node.Config{Dir: dir}, "")
		s.send(series(count+1, click("c", "", "2027-05-10T12:00:00Z"))...)
		rows(t, s.csv("", "events"), fmt.Sprint(count+1))
	}
}

func TestStalledUploadsDoNotStopOthers(t *testing.T) {
	s := open(t, node.Config{}, "")
	for range 20 {
		body, sender := io.Pipe()
		done := make(chan int)
		go func() { done <- s.call(s.node.LocalKey, "POST", "/v1/events", body).Code }()
		_, _ = sender.Write([]byte("\n")) // returns once the server is reading
		defer func() { _ = sender.Close(); <-done }()
	}
	equal(t, "status", s.call(s.node.LocalKey, "POST", "/v1/events", io.MultiReader(strings.NewReader("\n"))).Code, 200)
}

func TestAQueryThatWouldBeHalfReadIsRefused(t *testing.T) {
	s := open(t, node.Config{}, "")
	for _, query := range []string{"where=keyword=50%", "by=campaign&by=day", "where=item=%ff"} {
		equal(t, query, codeOf(t, s.call(s.node.LocalKey, "GET", "/v1/report?"+query, nil)), "400 invalid_request")
	}
}
