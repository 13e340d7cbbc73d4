// Package notify sends a message by mail or to a webhook, once. Its caller keeps the record and tries again.
//
// Users' text stays text in every form that a message takes. No error or name from this package holds a webhook's URL.
package notify

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"strings"
	"syscall"
	"time"

	"golang.org/x/net/publicsuffix"
	"golang.org/x/sync/semaphore"

	"github.com/permille/permille/internal/catalog"
)

// The kinds of destination.
const (
	Email   = "email"
	Webhook = "webhook"
	Slack   = "slack"
	WeCom   = "wecom"
)

// Reach is which addresses a webhook may have.
type Reach int

// An advertiser's webhooks are PublicOnly, and the operator's Anywhere.
const (
	PublicOnly Reach = iota
	Anywhere
)

// Sender is safe for concurrent use.
type Sender struct {
	mail        *MailServer
	connections *semaphore.Weighted // to the mail server, which may allow only a few
	robots      pace
	now         func() time.Time
}

// New returns a sender. Without a mail server it can still call webhooks.
func New(mail *MailServer, now func() time.Time) *Sender {
	return &Sender{mail: mail, connections: semaphore.NewWeighted(2), robots: pace{calls: map[string][]time.Time{}}, now: now}
}

// Send returns once the receiver has taken the message. Its error is safe to show to the destination's owner.
// After an error the message may still have arrived.
func (s *Sender) Send(ctx context.Context, to catalog.Destination, reach Reach, message *Message) error {
	if err := Check(to, reach); err != nil {
		return Final(err)
	} else if to.Kind == Email {
		return s.sendMail(ctx, to.Address, message)
	} else if to.Kind == WeCom && !s.robots.admit(to.Address, s.now()) {
		return ErrTooSoon
	}
	return callWebhook(ctx, to, reach, message)
}

// Check says what is wrong with a destination, as far as can be told without calling it.
func Check(to catalog.Destination, reach Reach) error {
	if to.Kind == Email {
		return new(catalog.Mailbox).UnmarshalText([]byte(to.Address))
	} else if payloads[to.Kind] == nil {
		return fmt.Errorf("the kind of a destination is %s, %s, %s or %s", Email, Webhook, Slack, WeCom)
	}
	return checkURL(to.Address, reach)
}

// Name shows a destination. Even the start of a webhook's host may be its secret, so it is
// shown as its domain and a mark that tells it from others there.
func Name(to catalog.Destination) string {
	if to.Kind == Email {
		return to.Address
	}
	var host string
	if u, err := url.Parse(to.Address); err == nil {
		host = u.Hostname()
	}
	if net.ParseIP(host) == nil {
		// Some hosts give each customer a name directly under a listed suffix.
		if suffix, icann := publicsuffix.PublicSuffix(host); !icann && strings.Contains(suffix, ".") {
			host = suffix
		} else if domain, err := publicsuffix.EffectiveTLDPlusOne(host); err == nil {
			host = domain
		}
	}
	mark := sha256.Sum256([]byte(to.Address))
	return fmt.Sprintf("%s#%x", host, mark[:3])
}

type finalError struct{ error }

// Final marks a failure that another try would only repeat.
func Final(err error) error { return finalError{err} }

// IsFinal reports whether a failure is so marked.
func IsFinal(err error) bool { return errors.As(err, new(finalError)) }

// networkCause words a failure of the network without the names and addresses in it. It is empty for other failures.
func networkCause(ctx context.Context, err error) string {
	timeout, _ := errors.AsType[net.Error](err)
	switch {
	case errors.Is(ctx.Err(), context.Canceled):
		return "the call was interrupted"
	case errors.As(err, new(*net.DNSError)):
		return "its name could not be looked up"
	case ctx.Err() != nil || timeout != nil && timeout.Timeout():
		return "it did not answer in time"
	case errors.Is(err, syscall.ECONNREFUSED):
		return "it refused the connection"
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return "its TLS certificate is not trusted, has expired, or is for another name"
	case errors.As(err, new(net.Error)) || errors.Is(err, io.EOF):
		return "the connection failed"
	}
	return ""
}
