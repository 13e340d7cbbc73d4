package catalog

import (
	"fmt"
	"net/netip"
	"strings"
)

// Network is a range of addresses, written as 192.0.2.0/24 or as one address.
type Network struct{ netip.Prefix }

// UnmarshalText reads a range or an address. IPv4 in IPv6 form becomes plain IPv4.
func (n *Network) UnmarshalText(text []byte) error {
	prefix, err := netip.ParsePrefix(string(text))
	if address, plainErr := netip.ParseAddr(string(text)); plainErr == nil {
		prefix, err = address.Prefix(address.BitLen())
	}
	if err != nil {
		return fmt.Errorf("%.60q is not an address or a range such as 192.0.2.0/24", text)
	}
	if mappedBits := 96; prefix.Addr().Is4In6() && prefix.Bits() >= mappedBits {
		prefix = netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-mappedBits)
	}
	n.Prefix = prefix.Masked()
	return nil
}

// ParseAddress reads an address as servers give it: alone, or with a port.
func ParseAddress(text string) (netip.Addr, bool) {
	text = strings.TrimSpace(text)
	address, err := netip.ParseAddr(text)
	if err != nil {
		withPort, _ := netip.ParseAddrPort(text)
		address = withPort.Addr()
	}
	return address.Unmap().WithZone(""), address.IsValid()
}
