package notify

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/seeded"
)

// answering starts a webhook that always gives one answer, and counts its calls.
func answering(t *testing.T, kind string, status int, body string) (catalog.Destination, *atomic.Int32) {
	var calls atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		calls.Add(1)
		if status == 0 {
			panic(http.ErrAbortHandler)
		}
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}))
	t.Cleanup(server.Close)
	return catalog.Destination{Kind: kind, Address: server.URL + "/send?key=hush"}, &calls
}

func TestOnlyAWebhooksYesCountsAsSent(t *testing.T) {
	for _, c := range []struct {
		kind       string
		status     int
		body, want string
	}{
		{Webhook, 204, "", "<nil>"},
		{Webhook, 0, "", "the webhook: the connection failed"},
		{Webhook, 503, "key=hush", "the webhook answered 503 Service Unavailable"},
		{Webhook, 307, "", "final: the webhook answered 307 Temporary Redirect, and redirects are not followed"},
		{Slack, 429, "", "the webhook answered 429 Too Many Requests"},
		{Slack, 404, "no_service", "final: the webhook answered 404 Not Found"},
		{WeCom, 200, `{"errcode":0,"errmsg":"ok"}`, "<nil>"},
		{WeCom, 200, `{"errcode":45009,"errmsg":"key=hush"}`, "WeCom answered errcode 45009"},
		{WeCom, 200, `{}`, "the webhook did not answer as WeCom does"},
	} {
		to, calls := answering(t, c.kind, c.status, c.body)
		if got := outcome(New(nil, time.Now).Send(t.Context(), to, Anywhere, sample())); got != c.want || calls.Load() != 1 {
			t.Errorf("%+v: got %s after %d calls", c, got, calls.Load())
		}
	}
}

func TestAPrivateAddressIsRefusedAsItIsDialled(t *testing.T) {
	to, calls := answering(t, Webhook, 200, "")
	// This leaves out the check of the URL, as a name that leads to the address would.
	if got := outcome(callWebhook(t.Context(), to, PublicOnly, sample())); !strings.Contains(got, "public address") || calls.Load() != 0 {
		t.Errorf("got %s after %d calls", got, calls.Load())
	}
}

func TestWhichAddressesArePublic(t *testing.T) {
	for want, addresses := range map[bool]string{
		true: "8.8.8.8 172.32.0.1 100.128.0.1 ::ffff:8.8.8.8 2606:4700::1",
		false: `127.0.0.1 127.9.9.9 0.0.0.0 0.1.2.3 10.0.0.1 172.16.0.1 192.168.1.1 169.254.169.254 100.100.100.200 168.63.129.16 198.18.0.1 224.0.0.1
			255.255.255.255 :: ::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::a00:1 2002:a00:1:: 2001::1 fd00:ec2::254 fe80::1 fec0::1 ff02::1`,
	} {
		for text := range strings.FieldsSeq(addresses) {
			host := netip.AddrPortFrom(netip.MustParseAddr(text), 443).String()
			if (dialOnlyPublic("tcp", host, nil) == nil) != want || (checkURL("https://"+host, PublicOnly) == nil) != want {
				t.Errorf("%s should be public: %t", text, want)
			}
		}
	}
	for _, address := range []string{"http://hooks.example/hush", "file:///hush", "https:///hush", "https://hooks.example/hush\n"} {
		if err := checkURL(address, PublicOnly); err == nil || strings.Contains(err.Error(), "hush") {
			t.Errorf("%q: %v", address, err)
		}
	}
}

func TestAWebhooksNameHoldsNoSecret(t *testing.T) {
	for address, want := range map[string]string{
		"https://hooks.slack.com/services/hush": "slack.com#", "https://me:hush@hush.hooks.example.com:8443/?key=hush": "example.com#", "https://hush.herokuapp.com": "herokuapp.com#",
	} {
		name := Name(catalog.Destination{Kind: Webhook, Address: address})
		if !strings.HasPrefix(name, want) || strings.Contains(name, "hush") || name == Name(catalog.Destination{Kind: Webhook, Address: address + "/2"}) {
			t.Errorf("%s is shown as %s", address, name)
		}
	}
}

func TestAChatMessageFitsAndMentionsNobody(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		text := rapid.OneOf(rapid.Just(hostile), rapid.StringN(0, 200, -1), rapid.Just(strings.Repeat("靴&", 600)))
		message := sample()
		message.Title = text.Draw(t, "title")
		for range rapid.IntRange(0, 60).Draw(t, "rows") {
			message.Rows = append(message.Rows, []string{text.Draw(t, "cell"), "1"})
		}
		weCom := weComPayload(message)["text"].(object)["content"].(string)
		if len(weCom) > 2048 || weCom == "" || !utf8.ValidString(weCom) || strings.ContainsAny(weCom, "<@") {
			t.Fatalf("WeCom gets %q", weCom)
		}
		slack := slackPayload(message)["blocks"].([]object)[0]["text"].(object)["text"].(string)
		if len(slack) > 3000 || strings.Contains(slack, "<") || strings.Count(slack, "`") != 6 {
			t.Fatalf("Slack gets %q", slack)
		}
	})
}

func TestALongTableSaysThatItWasCut(t *testing.T) {
	message := sample()
	for range 20_000 {
		message.Rows = append(message.Rows, message.Rows[0])
	}
	plain := plainPayload(message)
	if body, _ := json.Marshal(plain); len(body) > 1<<20 || plain["truncated"] != true || plain["total_rows"] != 20_001 {
		t.Errorf("a webhook gets %d bytes, truncated: %v", len(body), plain["truncated"])
	}
	if text := message.textWithin(weComTextBytes, weComEscape); !strings.HasSuffix(text, " of 20001 rows.") {
		t.Errorf("WeCom gets %s", text)
	}
}
