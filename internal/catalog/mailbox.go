package catalog

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/permille/permille/internal/fault"
)

// Mailbox is one email address.
type Mailbox string

// plainAddress leaves out quotes, routes and address literals, with which one address could stand for others.
var plainAddress = regexp.MustCompile(`^[\w+'=&#-]+(\.[\w+'=&#-]+)*@[a-zA-Z0-9-]+(\.[a-zA-Z0-9-]+)+$`)

// UnmarshalText reads an address.
func (m *Mailbox) UnmarshalText(text []byte) error {
	if slices.Contains(text, '/') { // perhaps a webhook's URL, which must not be repeated
		return errors.New("an email address has no slash")
	} else if len(text) > 254 || !plainAddress.Match(text) {
		return fmt.Errorf("%s is not one plain email address, such as ann@example.com", fault.Quote(string(text)))
	}
	*m = Mailbox(text)
	return nil
}

// ListsEmail reports whether an address is among the emails of an advertiser, or of an account above it.
func (c *Catalog) ListsEmail(id, address string) bool {
	for advertiser := range c.Lineage(id) {
		if slices.ContainsFunc(advertiser.Emails, func(m Mailbox) bool { return strings.EqualFold(string(m), address) }) {
			return true
		}
	}
	return false
}
