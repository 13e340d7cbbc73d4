package notify

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/mail"
	"slices"
	"strconv"
	"strings"
)

// MailServer is the SMTP server that mail is handed to.
type MailServer struct {
	host, port     string
	security       string
	user, password string
	from           *mail.Address
	roots          *x509.CertPool // tests replace the system's
}

// How a connection to a mail server is protected.
const (
	startTLS    = "starttls"
	implicitTLS = "tls"
	noTLS       = "none"
)

// MailServerFrom reads the variables PERMILLE_SMTP_…. It returns nil if they name no server.
func MailServerFrom(getenv func(string) string) (_ *MailServer, err error) {
	variable := func(name string) string { return getenv("PERMILLE_SMTP_" + name) }
	if variable("SERVER") == "" {
		return nil, nil
	}
	s := &MailServer{security: variable("TLS"), user: variable("USER"), password: variable("PASSWORD")}
	s.host, s.port, _ = net.SplitHostPort(variable("SERVER"))
	if port, err := strconv.ParseUint(s.port, 10, 16); err != nil || port == 0 || s.host == "" || strings.ContainsAny(s.host, "@/") {
		return nil, errors.New("PERMILLE_SMTP_SERVER is not a host and a port, such as mail.example.com:587")
	} else if s.from, err = mail.ParseAddress(variable("FROM")); err != nil {
		return nil, errors.New("PERMILLE_SMTP_FROM is not an address, such as Ads <ads@example.com>")
	} else if (s.user == "") != (s.password == "") {
		return nil, errors.New("set both PERMILLE_SMTP_USER and PERMILLE_SMTP_PASSWORD, or neither")
	}
	switch {
	case slices.Contains([]string{startTLS, implicitTLS, noTLS}, s.security):
	case s.security != "":
		return nil, fmt.Errorf("PERMILLE_SMTP_TLS is not %s, %s or %s", startTLS, implicitTLS, noTLS)
	case s.port == "465":
		s.security = implicitTLS
	case s.host == "localhost" || net.ParseIP(s.host).IsLoopback():
		s.security = noTLS
	default:
		s.security = startTLS
	}
	return s, nil
}
