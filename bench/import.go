package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"math"
	"time"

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

func (s *suite) againstFlink(ctx context.Context, shape string) error {
	w, err := s.imported(ctx, shape)
	if err != nil {
		return err
	}
	s.noteTime(w, "permille import", w.importSeconds)
	fastest := math.Inf(1)
	for _, backend := range []string{"hashmap", "rocksdb"} {
		log.Printf("timing Flink with %s on %s", backend, shape)
		var flink struct {
			Seconds float64      `json:"seconds"`
			Spend   money.Micros `json:"spend"`
		}
		if err := w.warm(); err != nil {
			return err
		} else if err := peer(ctx, &flink, "bench/flink/run", w.dir, backend); err != nil {
			return err
		} else if flink.Spend != w.expected.Spend {
			return fmt.Errorf("with %s, Flink billed %s, not %s", backend, flink.Spend, w.expected.Spend)
		}
		s.noteTime(w, "Flink, "+backend, flink.Seconds)
		fastest = min(fastest, flink.Seconds)
	}
	s.atLeast(shape+": import against Flink's best", fastest/w.importSeconds, 2, "%.2f times")
	s.under(shape+": import's peak memory", w.importPeakMB, memoryTarget, "%.0f MB")
	return nil
}

func (s *suite) noteTime(w *workload, what string, seconds float64) {
	s.note(w.shape+": "+what, "%.2f s, %.0f events/s", seconds, float64(w.expected.Events)/seconds)
}

// imported returns a workload once `permille import` has been timed on it, as a whole process.
func (s *suite) imported(ctx context.Context, shape string) (*workload, error) {
	w, err := s.workload(ctx, shape)
	if err != nil || w.imported != "" {
		return w, err
	}
	var times []float64
	for range runs {
		if w.imported, err = s.freshData(ctx, w, "imported"); err != nil {
			return nil, err
		}
		cmd, started := s.permille(ctx, w.imported, "import", w.events()), time.Now()
		if _, err := output(cmd); err != nil {
			return nil, err
		}
		times, w.importPeakMB = append(times, time.Since(started).Seconds()), max(w.importPeakMB, peakMB(cmd))
		log.Printf("imported %s in %.2f s", shape, times[len(times)-1])
		if err := s.check(ctx, w, w.imported); err != nil {
			return nil, err
		}
	}
	w.importSeconds = median(times)
	return w, nil
}
