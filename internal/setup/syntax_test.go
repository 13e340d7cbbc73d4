package setup

import (
	"strings"
	"testing"

	"github.com/permille/permille/internal/catalog"
)

func TestASlipOfPastingIsNamed(t *testing.T) {
	for file, want := range map[string]string{
		"```yaml\ncurrency: USD\n```":         "line 1 is a Markdown fence",
		"advertisers:\n\t- id: a":             "line 2 is indented with a tab",
		"currency:\u00A0USD\ntimezone: UTC\n": "line 1 has a no-break space",
	} {
		if _, err := Read(catalog.New(), "s.yaml", []byte(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", file, err)
		}
	}
}
