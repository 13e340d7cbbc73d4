package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"slices"

	"github.com/permille/permille/internal/money"
)

const (
	runs         = 3 // of which the median counts
	memoryTarget = 1500
)

func (s *suite) mixed(ctx context.Context) error { return s.againstFlink(ctx, "mixed") }

func (s *suite) hot(ctx context.Context) error {
	if err := s.againstFlink(ctx, "hot"); err != nil {
		return err
	}
	log.Print("timing PostgreSQL")
	var postgres struct {
		Rate float64 `json:"clicks_per_second"`
	}
	err := peer(ctx, &postgres, "bench/postgres/run")
	s.note("hot: PostgreSQL, a transaction a click", "%.0f/s", postgres.Rate)
	return err
}

func peer(ctx context.Context, result any, script string, args ...string) error {
	printed, err := output(command(ctx, script, args...))
	if err != nil {
		return err
	}
	return json.Unmarshal(printed, result)
}

// againstFlink takes turns, so that both meet the same noise. Flink's slower back end gets only the first.
func (s *suite) againstFlink(ctx context.Context, shape string) error {
	w, err := s.workload(ctx, shape)
	if err != nil {
		return err
	}
	backends, times := []string{"hashmap", "rocksdb"}, map[string][]float64{}
	for run := range runs {
		if err := s.timeImport(ctx, w); err != nil {
			return err
		}
		for i, backend := range backends {
			if run == 0 || i == 0 {
				seconds, err := timeFlink(ctx, w, backend)
				if times[backend] = append(times[backend], seconds); err != nil {
					return err
				}
			}
		}
		slices.SortFunc(backends, func(a, b string) int { return cmp.Compare(times[a][0], times[b][0]) })
	}
	s.noteTime(w, "permille import", w.importSeconds())
	for _, backend := range backends {
		s.noteTime(w, "Flink, "+backend, median(times[backend]))
	}
	fastest := min(median(times["hashmap"]), median(times["rocksdb"]))
	s.atLeast(shape+": import against Flink's best", fastest/w.importSeconds(), 2, "%.2f times")
	s.under(shape+": import's peak memory", w.importPeakMB, memoryTarget, "%.0f MB")
	return nil
}

func timeFlink(ctx context.Context, w *workload, backend string) (seconds float64, err error) {
	var flink struct {
		Seconds float64      `json:"seconds"`
		Spend   money.Micros `json:"spend"`
	}
	if err := w.warm(); err != nil {
		return 0, err
	} else if err := peer(ctx, &flink, "bench/flink/run", w.dir, backend); err != nil {
		return 0, err
	} else if flink.Spend != w.expected.Spend {
		return 0, fmt.Errorf("with %s, Flink billed %s, not %s", backend, flink.Spend, w.expected.Spend)
	}
	log.Printf("Flink with %s took %s in %.2f s", backend, w.shape, flink.Seconds)
	return flink.Seconds, nil
}

func (s *suite) noteTime(w *workload, what string, seconds float64) {
	s.note(w.shape+": "+what, "%.2f s, %.0f events/s", seconds, float64(w.expected.Events)/seconds)
}

// imported returns a workload once its import has been timed.
func (s *suite) imported(ctx context.Context, shape string) (*workload, error) {
	w, err := s.workload(ctx, shape)
	for err == nil && len(w.importTimes) < runs {
		err = s.timeImport(ctx, w)
	}
	return w, err
}

// timeImport times `permille import` as a whole process.
func (s *suite) timeImport(ctx context.Context, w *workload) (err error) {
	if w.imported, err = s.freshData(ctx, w, "imported"); err != nil {
		return err
	}
	seconds, peak, err := s.timed(ctx, w.imported, "import", w.events())
	if err != nil {
		return err
	}
	w.importTimes, w.importPeakMB = append(w.importTimes, seconds), max(w.importPeakMB, peak)
	log.Printf("imported %s in %.2f s", w.shape, seconds)
	return s.check(ctx, w, w.imported)
}
