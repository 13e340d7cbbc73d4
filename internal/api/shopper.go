package api

import (
	"net/http"
	"slices"
	"strings"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/platform"
)

// shopperOf returns who is shopping: the sender itself if it has a public key, else whoever the shop's server says.
func (s *server) shopperOf(r *http.Request, caller platform.Caller) (client.Shopper, error) {
	if caller.Role == catalog.RolePublic {
		return s.sender(r), nil
	}
	shopper := client.Shopper{UserAgent: headerText(r.Header.Get(client.ShopperAgentHeader))}
	if given := r.Header.Get(client.ShopperIPHeader); given != "" {
		address, ok := catalog.ParseAddress(given)
		if shopper.IP = address.String(); !ok {
			return shopper, fault.New(fault.InvalidRequest, "%s is %s, which is not one IP address", client.ShopperIPHeader, fault.Quote(given))
		}
	}
	return shopper, nil
}

// sender returns the browser that made a request. Anyone can write X-Forwarded-For, so it is read from
// the right, and only as far as trusted proxies vouch for it.
func (s *server) sender(r *http.Request) client.Shopper {
	shopper, proxies := client.Shopper{UserAgent: headerText(r.UserAgent())}, s.platform.TrustedProxies()
	hops := strings.Split(strings.Join(append(r.Header.Values("X-Forwarded-For"), r.RemoteAddr), ","), ",")
	for _, hop := range slices.Backward(hops) {
		address, ok := catalog.ParseAddress(hop)
		if !ok {
			break
		}
		if shopper.IP = address.String(); !slices.ContainsFunc(proxies, func(n catalog.Network) bool { return n.Contains(address) }) {
			break
		}
	}
	return shopper
}

// headerText makes a header fit to store: it may be long, and hold any bytes.
func headerText(value string) string {
	const most = 1024
	return strings.ToValidUTF8(value[:min(len(value), most)], "\uFFFD")
}
