// Package testmail runs a real SMTP server on loopback, for tests.
package testmail

import (
	"cmp"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"io"
	"log"
	"mime"
	"mime/multipart"
	"net"
	"net/mail"
	"strings"
	"sync"
	"testing"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"
)

// Password is the one that the server asks for.
const Password = "s3cret-of-the-mail-server"

// Letter is a mail that the server took.
type Letter struct {
	To     []string // of the envelope
	Header mail.Header
	Parts  map[string]string // decoded, by file name or else by media type
	Secure bool
}

// Server refuses for good to mail nobody@…, and for now to mail busy@….
type Server struct {
	Env map[string]string // the variables that name it

	mu      sync.Mutex
	letters []Letter
}

// Start runs a server until the test ends. With a certificate, security is starttls or tls.
func Start(t *testing.T, security string, certificate *tls.Config) *Server {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	s := &Server{Env: map[string]string{
		"PERMILLE_SMTP_SERVER": listener.Addr().String(), "PERMILLE_SMTP_TLS": security, "PERMILLE_SMTP_FROM": "Ads <ads@shop.example>",
		"PERMILLE_SMTP_USER": "ads", "PERMILLE_SMTP_PASSWORD": Password,
	}}
	server := smtp.NewServer(smtp.BackendFunc(func(c *smtp.Conn) (smtp.Session, error) { return &session{server: s, conn: c}, nil }))
	server.TLSConfig, server.AllowInsecureAuth, server.ErrorLog = certificate, true, log.New(io.Discard, "", 0)
	if security == "tls" {
		listener = tls.NewListener(listener, certificate)
	}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _, _ = server.Close(), listener.Close() })
	return s
}

// Getenv reads Env.
func (s *Server) Getenv(name string) string { return s.Env[name] }

// Take returns the letters since the last call.
func (s *Server) Take() (letters []Letter) {
	s.mu.Lock()
	defer s.mu.Unlock()
	letters, s.letters = s.letters, nil
	return letters
}

type session struct {
	server *Server
	conn   *smtp.Conn
	known  bool
	to     []string
}

func (*session) AuthMechanisms() []string { return []string{sasl.Plain} }
func (*session) Logout() error            { return nil }
func (s *session) Reset()                 { s.to = nil }

func (s *session) Auth(string) (sasl.Server, error) {
	return sasl.NewPlainServer(func(_, _, password string) error {
		if s.known = password == Password; !s.known {
			return &smtp.SMTPError{Code: 535, Message: password + " is wrong"}
		}
		return nil
	}), nil
}

func (s *session) Mail(string, *smtp.MailOptions) error {
	if !s.known {
		return smtp.ErrAuthRequired
	}
	return nil
}

func (s *session) Rcpt(to string, _ *smtp.RcptOptions) error {
	name, _, _ := strings.Cut(to, "@")
	if code := map[string]int{"nobody": 550, "busy": 451}[name]; code != 0 {
		return &smtp.SMTPError{Code: code, EnhancedCode: smtp.EnhancedCode{code / 100, 1, 1}, Message: "says relay.internal"}
	}
	s.to = append(s.to, to)
	return nil
}

func (s *session) Data(data io.Reader) error {
	message, err := mail.ReadMessage(data)
	if err != nil {
		return err
	}
	letter := Letter{To: s.to, Header: message.Header, Parts: map[string]string{}}
	_, letter.Secure = s.conn.TLSConnectionState()
	if err := letter.read(message.Header.Get, "", message.Body); err != nil {
		return err
	}
	s.server.mu.Lock()
	defer s.server.mu.Unlock()
	s.server.letters = append(s.server.letters, letter)
	return nil
}

func (l *Letter) read(header func(string) string, name string, body io.Reader) error {
	kind, parameters, err := mime.ParseMediaType(header("Content-Type"))
	if err != nil {
		return err
	}
	if boundary := parameters["boundary"]; boundary != "" {
		for parts := multipart.NewReader(body, boundary); err == nil; {
			var part *multipart.Part
			if part, err = parts.NextPart(); errors.Is(err, io.EOF) {
				return nil
			} else if err == nil {
				err = l.read(part.Header.Get, part.FileName(), part)
			}
		}
		return err
	}
	if header("Content-Transfer-Encoding") == "base64" {
		body = base64.NewDecoder(base64.StdEncoding, body)
	}
	if name, err = new(mime.WordDecoder).DecodeHeader(cmp.Or(name, kind)); err != nil {
		return err
	}
	content, err := io.ReadAll(body)
	l.Parts[name] = string(content)
	return err
}
