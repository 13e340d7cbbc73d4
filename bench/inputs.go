package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/permille/permille/internal/money"
)

var shapeEvents = map[string]int{"mixed": 5_000_000, "hot": 2_000_000}

// workload is a generated input, its right totals, and what has been measured on it.
type workload struct {
	shape, dir string
	expected   totals

	importTimes  []float64
	importPeakMB float64
	imported     string // a data folder that holds it
}

type totals struct {
	Events      int64        `json:"events"`
	Impressions int64        `json:"impressions"`
	Clicks      int64        `json:"clicks"`
	Duplicates  int64        `json:"duplicates"`
	Invalid     int64        `json:"invalid"`
	Spend       money.Micros `json:"spend"`
}

func (w *workload) events() string { return filepath.Join(w.dir, "events.jsonl") }

func (w *workload) importSeconds() float64 { return median(w.importTimes) }

func (s *suite) workload(ctx context.Context, shape string) (*workload, error) {
	if w := s.workloads[shape]; w != nil {
		return w, nil
	}
	log.Printf("writing the %s input", shape)
	w := &workload{shape: shape, dir: filepath.Join(s.work, shape)}
	_, err := output(command(ctx, "go", "run", "./bench/workload", "-out", w.dir, "-shape", shape,
		"-events", strconv.Itoa(shapeEvents[shape]), "-seed", strconv.Itoa(s.seed)))
	if err != nil {
		return nil, err
	}
	expected, err := os.ReadFile(filepath.Join(w.dir, "expected.json"))
	if err != nil {
		return nil, err
	}
	s.workloads[shape] = w
	return w, json.Unmarshal(expected, &w.expected)
}

// warm gives every contestant the same start: its input in the system's cache, and no writes pending.
func (w *workload) warm() error {
	syscall.Sync()
	file, err := os.Open(w.events())
	if err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, file)
	return errors.Join(err, file.Close())
}

// freshData returns a data folder that holds the workload's setup and nothing else.
func (s *suite) freshData(ctx context.Context, w *workload, name string) (string, error) {
	data := filepath.Join(w.dir, name)
	if err := os.RemoveAll(data); err != nil {
		return "", err
	}
	_, err := output(s.permille(ctx, data, "apply", filepath.Join(w.dir, "setup.yaml")))
	return data, errors.Join(err, w.warm())
}

// check compares what a data folder reports with the workload's right totals.
func (s *suite) check(ctx context.Context, w *workload, data string) error {
	printed, err := output(s.permille(ctx, data, "report", "--format", "json",
		"--metrics", "events,impressions,clicks,duplicates,invalid,spend,bonus_spend"))
	if err != nil {
		return err
	}
	var rows [1]struct {
		totals
		Bonus money.Micros `json:"bonus_spend"`
	}
	if err := json.Unmarshal(printed, &rows); err != nil {
		return err
	}
	got := rows[0]
	if got.totals != w.expected {
		return fmt.Errorf("the totals are %+v, not %+v", got.totals, w.expected)
	}
	// Each charge rounds its bonus share down, by less than a millionth.
	if gap := got.Spend/4 - got.Bonus; max(gap, -gap) > money.Micros(got.Events) {
		return fmt.Errorf("%s of the spend of %s came from bonus, which is not a quarter", got.Bonus, got.Spend)
	}
	_, err = output(s.permille(ctx, data, "verify"))
	return err
}
