package node_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/node"
	"github.com/permille/permille/internal/table"
	"github.com/permille/permille/internal/testmail"
)

// clientOf returns a client with a key of an advertiser's, and the key's id.
func (s *shop) clientOf(advertiser string) (*client.Client, string) {
	key, err := s.CreateKey(s.t.Context(), client.KeyRequest{Role: "advertiser", Advertiser: advertiser})
	s.check(err)
	c := client.New("http://permille", key.Secret)
	c.HTTP = s.HTTP
	return c, key.ID
}

func refused(t *testing.T, err error, want string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(err), want) {
		t.Fatalf("got %v, want %s", err, want)
	}
}

// The API would otherwise demand the option, or a saved report lose it.
func TestEveryOptionOfAReportIsOptionalInJSON(t *testing.T) {
	for field := range reflect.TypeFor[client.ReportRequest]().Fields() {
		if !strings.HasSuffix(field.Tag.Get("json"), ",omitempty") {
			t.Errorf("ReportRequest.%s needs a json tag with omitempty", field.Name)
		}
	}
}

func TestAnAdvertisersSavedReportShowsOnlyItsOwnTree(t *testing.T) {
	mail := testmail.Start(t, "none", nil)
	s, ctx := open(t, node.Config{Getenv: mail.Getenv}, strings.Replace(twoShops, "id: oak,", "id: oak, timezone: Asia/Tokyo, emails: [ann@oak.example],", 1)), t.Context()
	s.send(click("c1", "desks", "2027-05-09T16:00:00Z"), click("c2", "lamps", "2027-05-10T12:00:00Z"), click("c3", "desks", "2027-05-10T16:00:00Z"))
	s.setClock("2027-05-10T17:00:00Z") // the 11th in Tokyo
	oak, _ := s.clientOf("oak")
	elm, _ := s.clientOf("elm")
	request := client.SaveRequest{ID: "daily", Period: "yesterday", Attach: "csv", To: emails("ann@oak.example"),
		Report: client.ReportRequest{By: []string{"campaign"}, Metrics: []string{"spend"}, Where: []string{"advertiser=oak", "advertiser=elm"}}}
	s.save(request)
	request.Advertiser = "oak"
	s.save(request) // by an admin, whose own view it must not get
	name := client.SavedName{ID: "daily", Advertiser: "oak"}

	const want = table.ByteOrderMark + "campaign,spend\ndesks,1.00\n"
	for _, asker := range []*client.Client{oak, s.Client} {
		export, err := asker.RunSavedReport(ctx, name, "csv")
		s.check(err)
		text, _ := io.ReadAll(export)
		s.check(export.Close())
		equal(t, "the figures", string(text), want)
		_, err = asker.SendSavedReport(ctx, name)
		s.check(err)
		equal(t, "the attachment", mail.Take()[0].Parts["daily-2027-05-10.csv"], want)
	}
	_, err := s.SendSavedReport(ctx, client.SavedName{ID: "daily"})
	s.check(err)

	_, err = elm.SaveReport(ctx, request)
	refused(t, err, "not_found")
	for _, target := range []string{"GET daily", "GET daily/export", "POST daily/send", "DELETE daily"} {
		method, path, _ := strings.Cut(target, " ")
		for _, query := range []string{"", "?advertiser=oak"} {
			equal(t, target+query, codeOf(t, s.call(s.key("advertiser", "elm"), method, "/v1/saved-reports/"+path+query, nil)), "404 not_found")
		}
	}
	for advertiser, want := range map[string]string{"oak": "1 2", "sapling": "0 0", "elm": "0 0"} {
		key := s.key("advertiser", advertiser)
		count := func(path string) int {
			var page client.Page[any]
			s.check(json.Unmarshal(s.call(key, http.MethodGet, path, nil).Body.Bytes(), &page))
			return len(page.Items)
		}
		equal(t, advertiser+"'s reports and deliveries", fmt.Sprint(count("/v1/saved-reports"), count("/v1/deliveries")), want)
	}
}

func TestAnAdvertiserSendsOnlyWhereAndAsOftenAsItMay(t *testing.T) {
	mail, hook := testmail.Start(t, "none", nil), startHook(t)
	s, ctx := open(t, node.Config{Getenv: mail.Getenv}, twoShops), t.Context()
	var staff []string
	for i := range 20 {
		staff = append(staff, fmt.Sprintf("a%d@oak.example", i))
	}
	s.apply("advertisers: [{id: oak, emails: [" + strings.Join(staff, ", ") + "]}]")
	oak, key := s.clientOf("oak")
	_, err := oak.SaveReport(ctx, client.SaveRequest{ID: "r", To: emails("eve@else.example")})
	refused(t, err, "not among the advertiser's emails")
	_, err = oak.SaveReport(ctx, client.SaveRequest{ID: "r", To: hook.as("slack")})
	refused(t, err, "must be on a public address")

	// A sub-account shares the list and the allowance.
	for _, owner := range []string{"oak", "sapling"} {
		_, err = oak.SaveReport(ctx, client.SaveRequest{ID: "r", Advertiser: owner, To: emails(staff...), Attach: "csv"})
		s.check(err)
	}
	for range 5 {
		_, err = oak.SendSavedReport(ctx, client.SavedName{ID: "r", Advertiser: "sapling"})
		s.check(err)
	}
	s.restart()
	name := client.SavedName{ID: "r", Advertiser: "oak"}
	_, err = s.SendSavedReport(ctx, name)
	refused(t, err, "may send 100 mails")
	equal(t, "mails", len(mail.Take()), 100)

	s.clock.Add(24 * time.Hour.Milliseconds())
	s.apply("advertisers: [{id: oak, emails: [A0@oak.example]}]")
	_, err = s.SendSavedReport(ctx, name)
	s.check(err)
	equal(t, "mails once the others are withdrawn", len(mail.Take()), 1)
	_, err = s.RevokeKey(ctx, key)
	s.check(err)
	deliveries, err := s.SendSavedReport(ctx, name)
	s.check(err)
	equal(t, "the cause", deliveries[0].Cause, "the key that saved this report was revoked; save it again with another")
	equal(t, "mails once the key is revoked", len(mail.Take()), 0)
}
