package main

import (
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("../..", path))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// TestTheDocsExamplesWork runs the README's commands, and applies the setup page's file.
func TestTheDocsExamplesWork(t *testing.T) {
	var script strings.Builder
	for _, command := range regexp.MustCompile(`(?m)^bin/(permille [^&\n]*)$`).FindAllStringSubmatch(read(t, "README.md"), -1) {
		script.WriteString("exec " + command[1] + "\n")
	}
	script.WriteString("exec permille report --format csv\nstdout '^7,1,2,2,2,1.354$'\nexec permille apply --data other page.yaml\n")
	script.WriteString("exec permille apply --data other audiences.yaml\nexec permille import --data other sale.csv\n" +
		"exec permille report --data other --by campaign --metrics sales --model linear --format csv\nstdout '^again,40.00\\nspring,40.00$'\n")
	script.WriteString("exec permille apply --data booked bookings.yaml\n")
	runScript(t, script.String(), map[string]string{
		"bookings.yaml":       blocks(t, "docs/bookings.md", "yaml")[0],
		"examples/setup.yaml": read(t, "examples/setup.yaml"), "examples/events.jsonl": read(t, "examples/events.jsonl"),
		"page.yaml":      blocks(t, "docs/setup.md", "yaml")[0],
		"audiences.yaml": blocks(t, "docs/attribution.md", "yaml")[0], "sale.csv": blocks(t, "docs/attribution.md", "csv")[0],
	})
}

func TestTheGuideBillsAClick(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	address := listener.Addr().String()
	_ = listener.Close()
	steps := strings.NewReplacer("make build", "", "bin/permille", "permille", "127.0.0.1:8420", address).Replace(strings.Join(blocks(t, "docs/guide.md", "sh"), ""))
	runScript(t, "env GORACE=atexit_sleep_ms=0 PERMILLE_LISTEN="+address+`
exec bash -e guide.sh
stdout 'won +acme +acme-boots +boot-1 [ -]+0.80 +0.020* +0.51'
stdout 'acme-boots +2 +1 +1 +0.51'
stdout '^acme .* 99.49'
`, map[string]string{"guide.sh": "trap 'kill $! && wait' EXIT\n" + steps, "examples/shop.yaml": read(t, "examples/shop.yaml")})
}

// blocks returns a page's code in one language.
func blocks(t *testing.T, page, language string) (code []string) {
	for _, block := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(read(t, page), -1) {
		code = append(code, block[1])
	}
	return code
}

func runScript(t *testing.T, script string, files map[string]string) {
	for name, text := range files {
		script += "-- " + name + " --\n" + text
	}
	path := filepath.Join(t.TempDir(), "docs.txtar")
	if err := os.WriteFile(path, []byte(script), 0o600); err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{Files: []string{path}})
}
