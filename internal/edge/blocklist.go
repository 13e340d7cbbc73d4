package edge

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/event"
)

// blockList answers in a time that does not grow with the lists.
type blockList struct {
	networks             map[netip.Prefix]bool
	lengths              []int // of the networks' prefixes
	visitors, placements map[string]bool
}

func newBlockList(rules *catalog.Rules) blockList {
	list := blockList{networks: map[netip.Prefix]bool{}, visitors: setOf(rules.BlockedVisitors), placements: setOf(rules.BlockedPlacements)}
	for _, network := range rules.BlockedIPs {
		if list.networks[network.Prefix] = true; !slices.Contains(list.lengths, network.Bits()) {
			list.lengths = append(list.lengths, network.Bits())
		}
	}
	return list
}

func setOf(names []string) map[string]bool {
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[name] = name != ""
	}
	return set
}

func (b *blockList) holds(e *event.Event) bool {
	if len(b.visitors) > 0 && slices.ContainsFunc(event.VisitorFields, func(f event.Field) bool { return b.visitors[e.Text[f]] }) {
		return true
	}
	return b.placements[e.Text[event.Placement]] || len(b.lengths) > 0 && b.holdsAddress(e.Text[event.IP])
}

// holdsAddress takes an address as servers log it: alone, with a port, or in a list of proxies.
func (b *blockList) holdsAddress(text string) bool {
	for part := range strings.SplitSeq(text, ",") {
		address, ok := catalog.ParseAddress(part)
		if !ok {
			continue
		}
		for _, length := range b.lengths {
			if network, err := address.Prefix(length); err == nil && b.networks[network] {
				return true
			}
		}
	}
	return false
}
