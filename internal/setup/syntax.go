package setup

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"

	"github.com/permille/permille/internal/fault"
)

// slips come with pasted text. The YAML parser stops at them without naming them, often on another line.
var slips = []struct {
	pattern *regexp.Regexp
	advice  string
}{
	{regexp.MustCompile("(?m)^\uFEFF?```"), "is a Markdown fence; remove it"},
	{regexp.MustCompile(`(?m)^ *\t`), "is indented with a tab; use spaces"},
	{regexp.MustCompile(`(?m)(^[ -]*|:)\x{A0}`), "has a no-break space; use a plain one"},
}

// syntaxError gives the parser's error, and a slip that may have caused it.
func syntaxError(name string, data []byte, err error) error {
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	for _, slip := range slips {
		if at := slip.pattern.FindIndex(data); at != nil {
			message += fmt.Sprintf(" (line %d %s)", 1+bytes.Count(data[:at[0]], []byte("\n")), slip.advice)
			break
		}
	}
	return fault.New(fault.InvalidSetup, "%s: %s", name, message)
}
