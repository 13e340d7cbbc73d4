package notify

import (
	"crypto/x509"
	"fmt"
	"maps"
	"mime"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/table"
	"github.com/permille/permille/internal/testmail"
)

const hostile = "<b>靴</b> <!channel> <@all> ```\r\nBcc: eve@else.example\r\n.\r\n"

func sample() *Message {
	return &Message{ID: "m1", Title: hostile, Columns: append(table.Texts("campaign"), table.Of(table.Count, "clicks")...), Rows: [][]string{{hostile, "3"}}}
}

// outcome spells out a failure, and whether it gets another try.
func outcome(err error) string {
	if IsFinal(err) {
		return "final: " + err.Error()
	}
	return fmt.Sprint(err)
}

func mailTo(t *testing.T, server *testmail.Server, roots *x509.CertPool, address string, message *Message) string {
	t.Helper()
	config, err := MailServerFrom(server.Getenv)
	if err != nil {
		t.Fatal(err)
	}
	config.roots = roots
	return outcome(New(config, time.Now).Send(t.Context(), catalog.Destination{Kind: Email, Address: address}, Anywhere, message))
}

func TestMailArrivesWholeAndTextStaysText(t *testing.T) {
	certified := httptest.NewTLSServer(nil) // for its certificate, which names 127.0.0.1
	certified.Close()
	roots := x509.NewCertPool()
	roots.AddCert(certified.Certificate())
	for _, security := range []string{noTLS, startTLS, implicitTLS} {
		server, message := testmail.Start(t, security, certified.TLS), sample()
		message.Attachment = &Attachment{Name: "../周报 \"1\"\r\n", Format: "xlsx", Content: []byte("\x00\xff\n.\n")}
		if got := mailTo(t, server, x509.NewCertPool(), "busy@oak.example", message); security != noTLS && !strings.Contains(got, "certificate is not trusted") {
			t.Errorf("%s with a stranger's certificate: %s", security, got)
		}
		got, letters := mailTo(t, server, roots, "ann@oak.example", message), server.Take()
		if got != "<nil>" || len(letters) != 1 {
			t.Fatalf("%s: %s, %d letters", security, got, len(letters))
		}
		letter := letters[0]
		subject, _ := new(mime.WordDecoder).DecodeHeader(letter.Header.Get("Subject"))
		for what, holds := range map[string]bool{
			"security":   letter.Secure == (security != noTLS),
			"recipient":  fmt.Sprint(letter.To) == "[ann@oak.example]" && letter.Header.Get("Bcc") == "",
			"subject":    subject == table.Printable(hostile),
			"id":         letter.Header.Get("Message-ID") == "<m1@shop.example>",
			"page":       strings.Contains(letter.Parts["text/html"], "&lt;b&gt;靴") && !strings.Contains(letter.Parts["text/html"], "<b>"),
			"text":       strings.Contains(letter.Parts["text/plain"], "clicks"),
			"attachment": letter.Parts["周报-1.xlsx"] == "\x00\xff\n.\n",
		} {
			if !holds {
				t.Errorf("%s: wrong %s in %+v", security, what, letter)
			}
		}
	}
}

func TestARefusedMailNamesItsCauseAndNoSecret(t *testing.T) {
	for _, c := range [][4]string{
		{"busy@oak.example", "", "", "the mail server answered 451 4.1.1 while sending SMTP RCPT TO command"},
		{"nobody@oak.example", "", "", "final: the mail server answered 550 5.1.1 while sending SMTP RCPT TO command"},
		{"ann@oak.example", "PASSWORD", "mistyped", "the mail server refused the connection or the login with 535"},
		{"ann@oak.example", "TLS", startTLS, "the mail server: it does not offer the TLS or the login that is set up"},
		{"ann@oak.example, eve@else.example", "", "", `final: "ann@oak.example, eve@else.example" is not one plain email address, such as ann@example.com`},
		{"eve%else.example@oak.example", "", "", `final: "eve%else.example@oak.example" is not one plain email address, such as ann@example.com`},
	} {
		server := testmail.Start(t, noTLS, nil)
		server.Env["PERMILLE_SMTP_"+c[1]] = c[2]
		if got := mailTo(t, server, nil, c[0], sample()); got != c[3] || server.Take() != nil {
			t.Errorf("%q: got %s", c, got)
		}
	}
}

func TestAMailServerElsewhereGetsTLSUnlessToldOtherwise(t *testing.T) {
	type variables = map[string]string
	for want, given := range map[string]variables{
		startTLS: {}, implicitTLS: {"SERVER": "mail.example:465"}, noTLS: {"SERVER": "127.0.0.1:25"},
		"_SERVER is not": {"SERVER": "ads:hush@mail.example:587"}, "_FROM is not": {"FROM": ""}, "set both": {"PASSWORD": "hush"}, "_TLS is not": {"TLS": "yes"},
	} {
		all := variables{"SERVER": "mail.example:587", "FROM": "ads@shop.example"}
		maps.Copy(all, given)
		server, err := MailServerFrom(func(name string) string { return all[strings.TrimPrefix(name, "PERMILLE_SMTP_")] })
		if err == nil && server.security != want || err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush")) {
			t.Errorf("%v: got %+v, %v", given, server, err)
		}
	}
}
