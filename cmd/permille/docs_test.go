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
	for _, command := range regexp.MustCompile(`(?m)^bin/(permille [^&\n]*)$`).FindAllStringSubmatch(read(t, "README.md"), -1) {
		script.WriteString("exec " + command[1] + "\n")
	}
	script.WriteString("exec permille report --format csv\nstdout '^7,1,2,2,2,1.354$'\nexec permille apply --data other page.yaml\n")
	for name, text := range map[string]string{
		"examples/setup.yaml": read(t, "examples/setup.yaml"), "examples/events.jsonl": read(t, "examples/events.jsonl"),
		"page.yaml": firstBlock(read(t, "docs/setup.md"), "yaml"),
	} {
		script.WriteString("-- " + name + " --\n" + text)
	}
	run(t, script.String())
}

// TestTheCampaignPagesExamplesWork runs that page's first commands, and uploads its sheet.
func TestTheCampaignPagesExamplesWork(t *testing.T) {
	page := read(t, "docs/campaigns.md")
	commands := regexp.MustCompile(`(?m)^permille`).ReplaceAllString(firstBlock(page, "sh"), "exec permille")
	run(t, "exec permille apply setup.yaml\n"+commands+"stdout 'status: active → paused'\nexec permille campaign upload sheet.csv\nstdout sandals\n"+
		"-- setup.yaml --\nadvertisers: [{id: acme}]\n-- sheet.csv --\n"+firstBlock(page, "csv"))
}

func run(t *testing.T, script string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "readme.txtar")
	if err := os.WriteFile(path, []byte("env GORACE=atexit_sleep_ms=0\n"+script), 0o600); err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{Files: []string{path}})
}

func firstBlock(page, language string) string {
	return regexp.MustCompile("(?s)```" + language + "\n(.*?)```").FindStringSubmatch(page)[1]
}
