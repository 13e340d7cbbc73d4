package node_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/node"
	"github.com/permille/permille/internal/testmail"
)

// hook is a webhook that keeps what it is sent.
type hook struct {
	url    string
	mu     sync.Mutex
	calls  []hookCall
	status func() int
}

type hookCall struct {
	ID, Report, From string
	Rows             json.RawMessage
}

func startHook(t *testing.T) *hook {
	h := &hook{}
	h.answer(func() int { return http.StatusOK })
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h.mu.Lock()
		defer h.mu.Unlock()
		var call hookCall
		if err := json.NewDecoder(r.Body).Decode(&call); err != nil {
			t.Error(err)
		}
		h.calls = append(h.calls, call)
		w.WriteHeader(h.status())
		fmt.Fprint(w, `{"errcode":0}`)
	}))
	t.Cleanup(server.Close)
	h.url = server.URL + "/send?key=hush"
	return h
}

func (h *hook) as(kind string) []client.Destination {
	return []client.Destination{{Kind: kind, Address: h.url}}
}

func (h *hook) answer(status func() int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.status = status
}

func (h *hook) take() (calls []hookCall) {
	h.mu.Lock()
	defer h.mu.Unlock()
	calls, h.calls = h.calls, nil
	return calls
}

func emails(addresses ...string) (to []client.Destination) {
	for _, address := range addresses {
		to = append(to, client.Destination{Kind: "email", Address: address})
	}
	return to
}

func (s *shop) save(request client.SaveRequest) *client.SavedReport {
	s.t.Helper()
	saved, err := s.SaveReport(s.t.Context(), request)
	s.check(err)
	return saved
}

func (s *shop) deliverAt(now string) {
	s.t.Helper()
	s.setClock(now)
	s.check(s.node.DeliverDue(s.t.Context()))
}

func (s *shop) deliveries() (lines []string) {
	s.t.Helper()
	for d, err := range s.Deliveries(s.t.Context(), "", "") {
		s.check(err)
		lines = append(lines, fmt.Sprint(d.Due.Format("02T15 "), d.To.Kind, " ", d.Try, " ", d.Outcome))
	}
	return lines
}

func TestASavedReportGoesOutOnceWhenDueAndOnceAfterAnOutage(t *testing.T) {
	mail, hook := testmail.Start(t, "none", nil), startHook(t)
	s := open(t, node.Config{Getenv: mail.Getenv}, "timezone: Asia/Tokyo")
	s.apply(twoShops)
	s.send(click("c1", "desks", "2027-05-09T16:00:00Z"), click("c2", "lamps", "2027-05-10T16:00:00Z"))
	s.setClock("2027-05-10T12:00:00Z")
	s.save(client.SaveRequest{ID: "daily", Period: "yesterday", Schedule: "daily 08:00", To: append(hook.as("webhook"), emails("ops@shop.example")...),
		Report: client.ReportRequest{By: []string{"campaign"}, Metrics: []string{"clicks", "spend"}}})
	s.deliverAt("2027-05-10T22:59:59Z")
	equal(t, "early calls", len(hook.take()), 0)

	// A late delivery is still for the day of its due time.
	for range 2 {
		s.restart()
		s.deliverAt("2027-05-11T16:00:00Z")
	}
	calls, letters := hook.take(), mail.Take()
	equal(t, "calls and letters", fmt.Sprint(len(calls), len(letters)), "1 1")
	equal(t, "the figures", calls[0].From+string(calls[0].Rows), `2027-05-10[{"campaign":"desks","clicks":1,"spend":"1.00"}]`)
	equal(t, "a workbook", strings.HasPrefix(letters[0].Parts["daily-2027-05-10.xlsx"], "PK"), true)

	s.deliverAt("2027-05-20T23:30:00Z")
	rows(t, s.deliveries(), "10T23 webhook 1 sent", "10T23 email 1 sent", "11T23 webhook 0 skipped", "11T23 email 0 skipped", "20T23 webhook 1 sent", "20T23 email 1 sent")

	_, err := s.DeleteSavedReport(t.Context(), client.SavedName{ID: "daily"})
	s.check(err)
	s.restart()
	s.deliverAt("2027-05-22T00:00:00Z")
	equal(t, "calls since the outage", len(hook.take()), 1)
}

func TestAFailedDeliveryIsTriedAgainAloneAndShowsNoSecret(t *testing.T) {
	var logged bytes.Buffer
	defer log.SetOutput(log.Writer())
	log.SetOutput(&logged)
	mail, hook := testmail.Start(t, "none", nil), startHook(t)
	hook.answer(func() int { return http.StatusBadGateway })
	s := open(t, node.Config{Getenv: mail.Getenv}, twoShops)
	saved := s.save(client.SaveRequest{ID: "r", Schedule: "daily 01:00", Attach: "csv", To: append(hook.as("webhook"), emails("ops@shop.example", "nobody@shop.example")...)})
	for _, step := range []string{"01:00:00 1", "01:00:59 0", "01:01:00 1", "01:05:59 0", "01:06:00 1", "01:36:00 1", "03:36:00 1", "09:36:00 1", "23:59:00 0"} {
		clock, calls, _ := strings.Cut(step, " ")
		s.deliverAt("2027-12-01T" + clock + "Z")
		equal(t, "calls at "+clock, fmt.Sprint(len(hook.take())), calls)
		s.save(saved.SaveRequest) // as it was shown, which loses neither the URL nor the tries to come
	}
	rows(t, s.deliveries(), "01T01 webhook 1 retrying", "01T01 email 1 sent", "01T01 email 1 failed",
		"01T01 webhook 2 retrying", "01T01 webhook 3 retrying", "01T01 webhook 4 retrying", "01T01 webhook 5 retrying", "01T01 webhook 6 failed")
	equal(t, "letters", len(mail.Take()), 1)

	shown := map[string]string{}
	for _, path := range []string{"/v1/saved-reports", "/v1/saved-reports/r", "/v1/deliveries", "/v1/history"} {
		shown[path] = s.call(s.node.LocalKey, http.MethodGet, path, nil).Body.String()
		equal(t, path+" names the webhook", strings.Contains(shown[path], saved.To[0].Address), true)
	}
	equal(t, "deliveries in the history", strings.Contains(shown["/v1/history"], "retrying"), false)
	s.stop()
	shown["the log"] = logged.String()
	equal(t, "failures in the log", strings.Count(shown["the log"], "502 Bad Gateway"), 6)
	for where, text := range shown {
		equal(t, "a secret in "+where, strings.Contains(text, "hush") || strings.Contains(text, testmail.Password), false)
	}
}

func TestAPowerCutDuringADeliveryLosesNothing(t *testing.T) {
	fs, hook := memoryDisk(t), startHook(t)
	s := open(t, node.Config{FS: fs, Dir: memoryDir}, "")
	s.save(client.SaveRequest{ID: "r", Schedule: "daily 01:00", To: hook.as("webhook")})
	left := fs
	hook.answer(func() int { left = powerCut(fs, 0, 1); return http.StatusOK })
	s.deliverAt("2027-12-01T01:00:00Z")
	cut := hook.take()
	hook.answer(func() int { return http.StatusOK })

	s = openCopy(t, left)
	s.deliverAt("2027-12-01T01:09:00Z")
	equal(t, "calls while the claim stands", len(hook.take()), 0)
	s.deliverAt("2027-12-01T01:10:00Z")
	equal(t, "the repeat's id", hook.take()[0].ID, cut[0].ID)
	rows(t, s.deliveries(), "01T01 webhook 2 sent")
}

func TestAWeComRobotGetsTwentyMessagesAMinuteAndThenTheRest(t *testing.T) {
	hook, s := startHook(t), open(t, node.Config{}, "")
	for i := range 23 {
		s.save(client.SaveRequest{ID: fmt.Sprint(i), Schedule: "daily 01:00", To: hook.as("wecom")})
	}
	s.deliverAt("2027-12-01T01:00:00Z")
	equal(t, "the first minute", len(hook.take()), 20)
	s.deliverAt("2027-12-01T01:01:00Z")
	equal(t, "the second", len(hook.take()), 3)
	equal(t, "sent at the first try", strings.Count(fmt.Sprint(s.deliveries()), "1 sent"), 23)
}

func TestAServerSendsWhatIsDue(t *testing.T) {
	hook, s := startHook(t), open(t, node.Config{}, "")
	s.save(client.SaveRequest{ID: "r", Schedule: "hourly", To: hook.as("slack")})
	s.clock.Add(time.Hour.Milliseconds())
	ctx, stop := context.WithCancel(t.Context())
	hook.answer(func() int { stop(); return http.StatusOK }) // a delivery under way outlasts the signal to stop
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	s.check(err)
	s.check(s.node.Serve(ctx, listener))
	rows(t, s.deliveries(), "01T01 slack 1 sent")
}

func TestOneNodeSendsEachDelivery(t *testing.T) {
	t.Parallel()
	cluster, hook := *newCluster(t), startHook(t)
	nodes := []*shop{join(t, cluster, ""), join(t, cluster, "")}
	const reports = 20
	for i := range reports {
		nodes[i%2].save(client.SaveRequest{ID: fmt.Sprint(i), Schedule: "hourly", To: hook.as("webhook")})
	}
	var racing errgroup.Group
	for _, s := range nodes {
		s.setClock("2027-05-10T13:00:00Z")
		racing.Go(func() error { return s.node.DeliverDue(t.Context()) })
	}
	nodes[0].check(racing.Wait())
	for _, s := range nodes {
		s.deliverAt("2027-05-10T13:59:00Z") // when any claim has run out
	}
	calls, sent := hook.take(), map[string]bool{}
	for _, call := range calls {
		sent[call.Report] = true
	}
	equal(t, "calls, reports and records", fmt.Sprint(len(calls), len(sent), len(nodes[1].deliveries())), fmt.Sprint(reports, reports, reports))
}
