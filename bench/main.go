// Bench times a built permille beside its peers, prints each figure beside its target,
// and fails if one falls short. Run it with `make bench`, or `make bench ONLY=hot`.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"text/tabwriter"
)

type benchmark struct {
	name string
	run  func(*suite, context.Context) error
}

var benchmarks = []benchmark{
	{"mixed", (*suite).mixed},
	{"hot", (*suite).hot},
	{"accounts", (*suite).accounts},
	{"http", (*suite).http},
	{"report", (*suite).report},
	{"fresh", (*suite).fresh},
	{"month", (*suite).month},
	{"replay", (*suite).replay},
	{"auction", (*suite).auction},
	{"first-seen", (*suite).firstSeen},
	{"cluster", (*suite).cluster},
	{"formats", (*suite).formats}, // last, since Linux counts the memory that it takes in the peak of every later child
	{"closing", (*suite).closing}, // likewise; it reports no peak
}

// suite is one run. Benchmarks share its inputs and measurements, so each is made once.
type suite struct {
	binary, work string
	searchData   string
	seed         int
	workloads    map[string]*workload
	figures      []figure
}

type figure struct {
	name, value, target string
	met                 bool
}

func main() {
	log.SetFlags(log.Ltime)
	s := &suite{workloads: map[string]*workload{}}
	flag.StringVar(&s.binary, "binary", "bin/permille", "the permille to time")
	flag.IntVar(&s.seed, "seed", 1, "the seed of the inputs")
	flag.StringVar(&s.searchData, "search", "../shared/data/search", "the folder of queries and titles that the auction's ads are made from")
	empty := flag.Bool("empty", false, "only serve an empty handler, for the auction to be timed beside")
	if flag.Parse(); *empty {
		log.Fatal(serveNothing())
	}
	if err := s.run(flag.Args()); err != nil {
		log.Fatal(err)
	}
}

func (s *suite) run(only []string) (err error) {
	var names []string
	for _, b := range benchmarks {
		names = append(names, b.name)
	}
	for _, name := range only {
		if !slices.Contains(names, name) {
			return fmt.Errorf("there is no benchmark %q; they are %s", name, strings.Join(names, ", "))
		}
	}
	if s.binary, err = filepath.Abs(s.binary); err != nil {
		return err
	}
	// Not the temporary folder, which may be in memory, where a sync costs nothing.
	if s.work, err = os.MkdirTemp(filepath.Dir(s.binary), "bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(s.work)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	for _, b := range benchmarks {
		if err == nil && (len(only) == 0 || slices.Contains(only, b.name)) {
			if err = b.run(s, ctx); err != nil {
				err = fmt.Errorf("%s: %w", b.name, err)
			}
		}
	}
	return errors.Join(err, s.print())
}

// note records a figure that has no target.
func (s *suite) note(name, format string, args ...any) {
	s.figures = append(s.figures, figure{name: name, value: fmt.Sprintf(format, args...), met: true})
}

func (s *suite) atLeast(name string, value, target float64, format string) {
	s.figures = append(s.figures, figure{name, fmt.Sprintf(format, value), "at least " + fmt.Sprintf(format, target), value >= target})
}

func (s *suite) under(name string, value, target float64, format string) {
	s.figures = append(s.figures, figure{name, fmt.Sprintf(format, value), "under " + fmt.Sprintf(format, target), value < target})
}

func (s *suite) print() error {
	out, short := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0), 0
	fmt.Fprintf(out, "\nOn %d cores, seed %d\tMeasured\tTarget\t\n", runtime.NumCPU(), s.seed)
	for _, f := range s.figures {
		verdict := ""
		if !f.met {
			verdict, short = "FALLS SHORT", short+1
		} else if f.target != "" {
			verdict = "ok"
		}
		fmt.Fprintf(out, "%s\t%s\t%s\t%s\n", f.name, f.value, f.target, verdict)
	}
	if err := out.Flush(); err != nil || short == 0 {
		return err
	}
	return fmt.Errorf("%d of the figures fell short", short)
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
