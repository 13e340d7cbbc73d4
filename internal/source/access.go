package source

import (
	"cmp"
	"errors"
	"maps"
	"strings"

	"github.com/permille/permille/internal/catalog"
)

// accessLog reads the common and combined formats of Apache and nginx, as a table with these columns.
type accessLog struct{ table }

var accessColumns = strings.Fields("host ip remote_user time method url protocol status bytes referrer user_agent rest")

// withAccessDefaults makes each line a request, unless the source says what else.
func withAccessDefaults(layout catalog.Source) *catalog.Source {
	given := func(field string) bool {
		return layout.Fields[field]+layout.Constants[field]+layout.Compute[field] != ""
	}
	fields, constants := map[string]string{}, map[string]string{}
	if !given("id") {
		fields["id"] = digestColumn
	}
	if !given("type") {
		constants["type"] = "request"
	}
	maps.Copy(fields, layout.Fields)
	maps.Copy(constants, layout.Constants)
	layout.Fields, layout.Constants, layout.TimeFormat = fields, constants, cmp.Or(layout.TimeFormat, "%d/%b/%Y:%H:%M:%S %z")
	return &layout
}

func newAccessLog(m *mapping) (*accessLog, error) {
	log := &accessLog{table{mapping: m}}
	return log, log.bind(accessColumns)
}

var (
	errAccessLine = errors.New(`the line does not start as an access log's does: ADDRESS - USER [TIME] "REQUEST" STATUS BYTES`)
	errAccessCut  = errors.New("a quote is never closed, so the line was cut short")
)

func (log *accessLog) read(line string, b *builder) (string, bool, error) {
	who, rest, _ := strings.Cut(line, " [")
	time, rest, _ := strings.Cut(rest, "] ")
	first := strings.Fields(who)
	if len(first) < 3 || !strings.HasPrefix(rest, `"`) {
		return line, false, errAccessLine
	}
	host := ""
	if _, isAddress := catalog.ParseAddress(strings.TrimSuffix(first[0], ",")); !isAddress && len(first) > 3 {
		host, first = first[0], first[1:]
	}
	address := strings.Join(first[:len(first)-2], " ") // it may be a list of proxies
	request, rest, closed := cutEscaped(rest)
	status, rest, _ := strings.Cut(rest, " ")
	size, rest, _ := strings.Cut(rest, " ")
	var referrer, agent string
	for _, cell := range []*string{&referrer, &agent} {
		if closed && strings.HasPrefix(rest, `"`) {
			*cell, rest, closed = cutEscaped(rest)
		}
	}
	if !closed {
		return line, false, errAccessCut
	} else if size == "" {
		return line, false, errAccessLine
	}
	method, url, _ := strings.Cut(request, " ")
	url, protocol, _ := strings.Cut(url, " ")
	log.cells = append(log.cells[:0], host, address, first[len(first)-1], time, method, url, protocol, status, size, referrer, agent, rest)
	for i, cell := range log.cells {
		if cell == "-" {
			log.cells[i] = ""
		}
	}
	log.give(log.cells, b)
	return line, false, nil
}

var accessEscapes = strings.NewReplacer(`\"`, `"`, `\\`, `\`, `\x22`, `"`, `\x5C`, `\`)

// cutEscaped splits text after the quoted cell that it starts with, in which a backslash escapes.
func cutEscaped(text string) (cell, rest string, closed bool) {
	escapes := strings.IndexByte(text, '\\') >= 0
	length := stringLength(text, escapes)
	if length == 0 {
		return "", "", false
	}
	if cell = text[1 : length-1]; escapes {
		cell = accessEscapes.Replace(cell)
	}
	return cell, strings.TrimLeft(text[length:], " "), true
}
