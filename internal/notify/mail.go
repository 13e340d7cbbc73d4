package notify

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/textproto"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/wneessen/go-mail"
	"github.com/wneessen/go-mail/smtp"

	"github.com/permille/permille/internal/table"
)

const (
	mailTime           = time.Minute
	maxAttachmentBytes = 10 << 20
)

func (s *Sender) sendMail(ctx context.Context, to string, message *Message) error {
	if s.mail == nil {
		return errors.New("no mail server is set up; the operator names one in PERMILLE_SMTP_SERVER")
	}
	letter, err := s.mail.compose(to, message)
	if err != nil {
		return Final(err)
	}
	if s.connections.Acquire(ctx, 1) != nil {
		return errors.New("the mail server was busy with other mail")
	}
	defer s.connections.Release(1)
	ctx, cancel := context.WithTimeout(ctx, mailTime)
	defer cancel()
	if err = s.mail.hand(ctx, letter); letter.IsDelivered() { // a failed goodbye must not cause a second mail
		return nil
	}
	return judgeMail(ctx, err)
}

// judgeMail gives the codes of a refusal but not its words, which may hold the login or name private hosts.
func judgeMail(ctx context.Context, err error) error {
	if reply, ok := errors.AsType[*textproto.Error](err); ok {
		return fmt.Errorf("the mail server refused the connection or the login with %d", reply.Code)
	}
	refusal, refused := errors.AsType[*mail.SendError](err)
	if !refused {
		return fmt.Errorf("the mail server: %s", cmp.Or(networkCause(ctx, err), "it does not offer the TLS or the login that is set up"))
	} else if refusal.ErrorCode() == 0 {
		return fmt.Errorf("the mail server: the connection failed while %s", refusal.Reason)
	}
	codes := strings.TrimSpace(fmt.Sprint(refusal.ErrorCode(), " ", refusal.EnhancedStatusCode()))
	if err = fmt.Errorf("the mail server answered %s while %s", codes, refusal.Reason); refusal.IsTemp() {
		return err
	}
	return Final(err)
}

func (s *MailServer) compose(to string, message *Message) (*mail.Msg, error) {
	letter := mail.NewMsg(mail.WithNoDefaultUserAgent())
	letter.FromMailAddress(s.from)
	// A reader would decode =?…?= in a subject, whoever wrote it.
	letter.Subject(strings.ReplaceAll(table.Printable(message.Title), "=?", "= ?"))
	letter.SetMessageIDWithValue(message.ID + s.from.Address[strings.LastIndex(s.from.Address, "@"):])
	letter.SetGenHeader("Auto-Submitted", "auto-generated")
	html, err := message.html()
	letter.SetBodyString(mail.TypeTextPlain, message.text(shownRows))
	letter.AddAlternativeString(mail.TypeTextHTML, html)
	if file := message.Attachment; file != nil && err == nil {
		if len(file.Content) > maxAttachmentBytes {
			return nil, fmt.Errorf("the attachment is over the limit of %d MiB", maxAttachmentBytes>>20)
		}
		words := strings.FieldsFunc(file.Name, func(c rune) bool { return !unicode.IsLetter(c) && !unicode.IsDigit(c) })
		err = letter.AttachReader(strings.Join(words, "-")+"."+file.Format, bytes.NewReader(file.Content),
			mail.WithFileContentType(mail.ContentType(table.ContentTypes[file.Format])))
	}
	return letter, cmp.Or(err, letter.To(to))
}

// hand gives a letter to the server. The connection closes when ctx ends, which the library alone would not see to.
func (s *MailServer) hand(ctx context.Context, letter *mail.Msg) error {
	secure := &tls.Config{ServerName: s.host, RootCAs: s.roots, MinVersion: tls.VersionTLS12}
	dial := func(context.Context, string, string) (net.Conn, error) {
		connection, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(s.host, s.port))
		if err != nil {
			return nil, err
		}
		context.AfterFunc(ctx, func() { _ = connection.Close() })
		if s.security == implicitTLS {
			return tls.Client(connection, secure), nil
		}
		return connection, nil
	}
	options := []mail.Option{mail.WithDialContextFunc(dial), mail.WithTimeout(mailTime), mail.WithTLSConfig(secure), mail.WithTLSPolicy(mail.TLSMandatory)}
	if s.security != startTLS {
		options = append(options, mail.WithTLSPolicy(mail.NoTLS))
	}
	if s.user != "" {
		options = append(options, mail.WithSMTPAuthCustom(&login{server: s}))
	}
	client, err := mail.NewClient(s.host, options...)
	if err != nil {
		return err
	}
	return client.DialAndSendWithContext(ctx, letter)
}

// login uses PLAIN or LOGIN, whichever is offered. By then the connection is as protected as the operator asked.
type login struct {
	smtp.Auth
	server *MailServer
}

func (l *login) Start(offer *smtp.ServerInfo) (string, []byte, error) {
	if l.Auth = smtp.LoginAuth(l.server.user, l.server.password, offer.Name, true); slices.Contains(offer.Auth, "PLAIN") {
		l.Auth = smtp.PlainAuth("", l.server.user, l.server.password, offer.Name, true)
	}
	return l.Auth.Start(offer)
}
