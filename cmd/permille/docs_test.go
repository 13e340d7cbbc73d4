package main

import (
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
	script.WriteString("env GORACE=atexit_sleep_ms=0\n")
	for _, command := range regexp.MustCompile(`(?m)^bin/(permille [^&\n]*)$`).FindAllStringSubmatch(read(t, "README.md"), -1) {
		script.WriteString("exec " + command[1] + "\n")
	}
	script.WriteString("exec permille report --format csv\nstdout '^7,1,2,2,2,1.354$'\nexec permille apply --data other page.yaml\n")
	for name, text := range map[string]string{
		"examples/setup.yaml": read(t, "examples/setup.yaml"), "examples/events.jsonl": read(t, "examples/events.jsonl"),
		"page.yaml": regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(read(t, "docs/setup.md"))[1],
	} {
		script.WriteString("-- " + name + " --\n" + text)
	}
	path := filepath.Join(t.TempDir(), "readme.txtar")
	if err := os.WriteFile(path, []byte(script.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{Files: []string{path}})
}
