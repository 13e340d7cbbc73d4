package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
)

// replay times a replay and an audit of the main job's events, and then a replay that changes a fiftieth of them.
func (s *suite) replay(ctx context.Context) error {
	w, err := s.workload(ctx, "mixed")
	if err != nil {
		return err
	} else if err := s.timeImport(ctx, w); err != nil {
		return err
	}
	imported := w.importTimes[len(w.importTimes)-1]
	days := []string{"replay", "--from", "2026-03-02", "--to", "2026-03-03", "--format", "csv"}
	rules := filepath.Join(w.dir, "rules.yaml")
	if err := os.WriteFile(rules, []byte("rules: {blocked_placements: [p7]}"), 0o600); err != nil {
		return err
	}
	for _, step := range []struct {
		name string
		args []string
	}{{"replay", days}, {"audit", []string{"audit"}}, {"replay that refuses a fiftieth, applied", append(days, "--rules", rules, "--apply")}} {
		log.Print("timing the ", step.name)
		seconds, peak, err := s.timed(ctx, w.imported, step.args...)
		if err != nil {
			return err
		}
		if s.note("mixed: "+step.name, "%.2f s, %.0f MB", seconds, peak); step.name == "replay" {
			s.atLeast("mixed: replay, against the import before it", 100*imported/seconds, 50, "%.0f%%")
		}
	}
	listed, err := output(s.permille(ctx, w.imported, "runs", "--format", "csv"))
	if err != nil {
		return err
	}
	lines := strings.Split(string(listed), "\n")
	if len(lines) < 3 {
		return fmt.Errorf("no run was recorded: %s", listed)
	}
	run, _, _ := strings.Cut(lines[1], ",")
	seconds, peak, err := s.timed(ctx, w.imported, "rollback", run)
	if s.note("mixed: its rollback", "%.2f s, %.0f MB", seconds, peak); err != nil {
		return err
	}
	return s.check(ctx, w, w.imported)
}
