package catalog

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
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

// NetworkSet holds networks in order, none of them within another.
type NetworkSet []Network

// NewNetworkSet returns the set that covers some networks.
func NewNetworkSet(networks []Network) (set NetworkSet) {
	for _, next := range slices.SortedFunc(slices.Values(networks), func(a, b Network) int { return cmp.Or(a.Addr().Compare(b.Addr()), a.Bits()-b.Bits()) }) {
		if set == nil || !set[len(set)-1].Contains(next.Addr()) {
			set = append(set, next)
		}
	}
	return set
}

// Holds reports whether an address is in the set.
func (set NetworkSet) Holds(address netip.Addr) bool {
	after, exact := slices.BinarySearchFunc(set, address, func(n Network, a netip.Addr) int { return n.Addr().Compare(a) })
	return exact || after > 0 && set[after-1].Contains(address)
}

// AddressList is a named set of networks, such as a data centre's.
type AddressList struct {
	ID       string     `json:"id"`
	Action   string     `json:"action,omitempty"`
	Networks NetworkSet `json:"networks,omitempty"`
	Deleted  bool       `json:"deleted,omitempty"` // in a Change, which then removes it
}

// What a list does to the events from its addresses.
const (
	ListBlocks  = "block"
	ListAllows  = "allow"
	ListShadows = "shadow"
)

func (l *AddressList) removed() bool { return l.Deleted }
