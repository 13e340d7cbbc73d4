package notify

import (
	"errors"
	"net/netip"
	"slices"
	"syscall"
)

var errNotPublic = errors.New("an advertiser's webhook must be on a public address")

// reserved ranges pass for global unicast, but lead inside a network or nowhere.
var reserved = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"),
	netip.MustParsePrefix("100.64.0.0/10"),    // carriers' NAT, VPNs and some clouds' metadata
	netip.MustParsePrefix("168.63.129.16/32"), // Azure's host
	netip.MustParsePrefix("192.0.0.0/24"),
	netip.MustParsePrefix("192.0.2.0/24"),
	netip.MustParsePrefix("198.18.0.0/15"),
	netip.MustParsePrefix("198.51.100.0/24"),
	netip.MustParsePrefix("203.0.113.0/24"),
	netip.MustParsePrefix("240.0.0.0/4"),
	netip.MustParsePrefix("2001::/23"), // Teredo, which like 6to4 wraps any IPv4 address
	netip.MustParsePrefix("2001:db8::/32"),
	netip.MustParsePrefix("2002::/16"),
}

var globalIPv6 = netip.MustParsePrefix("2000::/3")

func isPublic(address netip.Addr) bool {
	address = address.Unmap()
	return address.IsGlobalUnicast() && !address.IsPrivate() && (address.Is4() || globalIPv6.Contains(address)) &&
		!slices.ContainsFunc(reserved, func(prefix netip.Prefix) bool { return prefix.Contains(address) })
}

// dialOnlyPublic sees the very address that is about to be dialled, so a name that changes its answer gains nothing.
func dialOnlyPublic(_, address string, _ syscall.RawConn) error {
	if target, err := netip.ParseAddrPort(address); err != nil || !isPublic(target.Addr()) {
		return errNotPublic
	}
	return nil
}
