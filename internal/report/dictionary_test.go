package report

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the dictionary in the docs")

func TestTheDocsListTheDictionary(t *testing.T) {
	const path, mark = "../../docs/reports.md", "-update -->\n"
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	prose, listed, _ := strings.Cut(string(page), mark)
	var want strings.Builder
	want.WriteString("\n## Dimensions\n\n| Dimension | Meaning |\n|---|---|\n")
	for _, dimension := range Dimensions {
		fmt.Fprintf(&want, "| `%s` | %s |\n", dimension.Name, dimension.Meaning)
	}
	want.WriteString("\n## Metrics\n\n| Metric | Meaning |\n|---|---|\n")
	for _, metric := range Metrics {
		fmt.Fprintf(&want, "| `%s` | %s |\n", metric.Name, metric.Meaning)
	}
	if *update {
		err = os.WriteFile(path, []byte(prose+mark+want.String()), 0o600)
	} else if listed != want.String() {
		t.Error("the page is out of date: run go test ./internal/report -update")
	}
	if err != nil {
		t.Fatal(err)
	}
}
