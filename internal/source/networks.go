package source

import (
	"errors"
	"fmt"
	"io"
	"net/netip"
	"regexp"
	"strings"

	"go4.org/netipx"
	"golang.org/x/text/encoding"

	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/fault"
)

// The limits of a list of addresses.
const (
	MaxNetworksBytes = 64 << 20
	maxNetworks      = 500_000
)

var (
	listComment = regexp.MustCompile(`(^|\s)(#|//|;).*`)
	rangeMark   = regexp.MustCompile(`\s*[-–]\s*`)
	jsonText    = regexp.MustCompile(`"[0-9a-fA-F.:]+(\\?/\d+)?"`)
	// addressLike is what was surely meant as one.
	addressLike = regexp.MustCompile(`^(\d+\.\d+\.[\d.*/-]*|[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F:]*/\d+)$`)
)

// ReadNetworks reads a list of addresses as they are published: one address, range or first-last pair a line, with comments;
// in any column of a table; or anywhere in JSON.
func ReadNetworks(name string, file io.Reader) (networks []catalog.Network, err error) {
	compression, _ := endings(name)
	plain, err := Decompress(file, compression)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(linesOf(&bounded{counter{Reader: plain}, MaxNetworksBytes}, encoding.Nop).from)
	text := strings.TrimSpace(string(data))
	if err != nil {
		return nil, err
	} else if strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[") {
		for _, quoted := range jsonText.FindAllString(text, maxNetworks+1) {
			networks = append(networks, networksIn(strings.Trim(strings.ReplaceAll(quoted, `\`, ""), `"`))...)
		}
	} else if networks, err = readNetworkLines(string(data)); err != nil {
		return nil, err
	}
	if len(networks) > maxNetworks {
		return nil, fault.New(fault.TooLarge, "it has over %d networks; split it", maxNetworks)
	} else if networks == nil {
		return nil, errors.New("it has no address, and no range such as 192.0.2.0/24")
	}
	return networks, nil
}

func readNetworkLines(text string) (networks []catalog.Network, err error) {
	paired := false // a header has said that a row's two addresses are the ends of a range
	err = eachLine(&lines{rest: text, err: io.EOF}, func(l line) error {
		content := strings.TrimSpace(rangeMark.ReplaceAllString(listComment.ReplaceAllString(l.text, ""), "-"))
		cells := strings.FieldsFunc(content, func(c rune) bool { return strings.ContainsRune(",;|\t \"'", c) })
		var found []catalog.Network
		for _, cell := range cells {
			more := networksIn(cell)
			if found = append(found, more...); more == nil && addressLike.MatchString(cell) && found == nil {
				return fmt.Errorf("line %d: %s is not an address or a range such as 192.0.2.0/24", l.number, fault.Quote(cell))
			}
		}
		switch isPair := len(found) == 2 && found[0].IsSingleIP() && found[1].IsSingleIP() && len(networksIn(cells[0])) < 2; {
		case found == nil && networks == nil: // a title or a header
			paired = paired || rangeHeader.MatchString(content)
		case found == nil && content != "":
			return fmt.Errorf("line %d: %s has no address; start a comment with #", l.number, fault.Quote(content))
		case isPair && paired:
			if found = networksIn(found[0].Addr().String() + "-" + found[1].Addr().String()); found == nil {
				return fmt.Errorf("line %d: its range ends before it starts", l.number)
			}
		case isPair:
			return fmt.Errorf("line %d has two addresses, which may be the ends of a range; write first-last, one a line, or name the columns start and end", l.number)
		}
		if networks = append(networks, found...); len(networks) > maxNetworks {
			return errEnough
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		err = nil
	}
	return networks, err
}

var rangeHeader = regexp.MustCompile(`(?i)(start|first|from|min).*(end|last|to|max)`)

// networksIn reads an address, a range with a prefix, or first-last.
func networksIn(text string) (networks []catalog.Network) {
	var network catalog.Network
	if network.UnmarshalText([]byte(text)) == nil {
		return []catalog.Network{network}
	}
	ends, _ := netipx.ParseIPRange(text)
	for _, prefix := range ends.AppendPrefixes([]netip.Prefix(nil)) {
		networks = append(networks, catalog.Network{Prefix: prefix})
	}
	return networks
}
