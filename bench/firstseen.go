package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const (
	knownVisitors   = 50_000_000
	activityEvents  = 5_000_000
	memorySettingMB = (1 << 30) / 1e6 // the default
)

// activity is a shape of one day's events. Its visitors are scattered among all the known ones, and a tenth of them are new.
type activity struct {
	name     string
	visitors int
	judged   bool // it has a target
}

var activities = []activity{
	{"five events a visitor, as in mixed", activityEvents / 5, true},
	{"every event another visitor", activityEvents, false},
}

func (s *suite) firstSeen(ctx context.Context) error {
	w, err := s.imported(ctx, "mixed")
	if err != nil {
		return err
	}
	s.noteTime(w, "permille import", w.importSeconds())
	data, file := filepath.Join(s.work, "known"), filepath.Join(s.work, "users.csv")
	log.Print("seeding")
	err = writeFile(file, func(out *bufio.Writer) {
		fmt.Fprintln(out, "user")
		for n := range knownVisitors {
			fmt.Fprintln(out, visitorID(n))
		}
	})
	if err != nil {
		return err
	}
	seconds, peak, err := s.timed(ctx, data, "seed", file)
	if err != nil {
		return err
	}
	s.note("first-seen: seeding 50M visitors", "%.0f s, %.0f MB", seconds, peak)

	file = filepath.Join(s.work, "activity.jsonl")
	for day, shape := range activities {
		var newUsers int
		if err := writeFile(file, func(out *bufio.Writer) { newUsers = shape.write(out, uint64(s.seed), day) }); err != nil {
			return err
		} else if seconds, peak, err = s.timed(ctx, data, "import", file); err != nil {
			return err
		}
		date := firstDay.AddDate(0, 0, day).Format(time.DateOnly)
		printed, err := output(s.permille(ctx, data, "report", "--from", date, "--metrics", "new_users", "--format", "csv"))
		if err != nil {
			return err
		} else if got := strings.Fields(string(printed))[1]; got != fmt.Sprint(newUsers) {
			return fmt.Errorf("%s has %s new users, not %d", date, got, newUsers)
		}
		share := activityEvents / seconds / (float64(w.expected.Events) / w.importSeconds())
		if s.note("first-seen: "+shape.name, "%.2f s, %.0f events/s", seconds, activityEvents/seconds); shape.judged {
			s.atLeast("first-seen:   against the main job's rate", share, 0.5, "%.2f")
		} else {
			s.note("first-seen:   against the main job's rate", "%.2f", share)
		}
		s.under("first-seen:   peak memory", peak, memorySettingMB, "%.0f MB")
	}
	return nil
}

func visitorID(n int) string { return fmt.Sprintf("u%016x", uint64(n+1)*0x9e3779b97f4a7c15) }

var firstDay = time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)

// write returns how many of the day's visitors are new. Each visitor comes equally often, in a random order.
func (a activity) write(out *bufio.Writer, seed uint64, day int) (newUsers int) {
	r := rand.New(rand.NewPCG(seed, uint64(day)))
	stride := knownVisitors / a.visitors
	for i, turn := range r.Perm(activityEvents) {
		v := turn % a.visitors
		n := v*stride + day
		if v%10 == 0 {
			n += knownVisitors
		}
		at := firstDay.AddDate(0, 0, day).Add(time.Duration(i) * (24 * time.Hour / activityEvents))
		fmt.Fprintf(out, `{"id":"%016x%016x","type":"activity","time":%q,"user":%q,"app":"app%d","channel":"ch%d","os":"android","ip":"198.18.%d.%d",`+
			`"user_agent":"Mozilla/5.0 (Linux; Android 10; K) AppleWebKit/537.36 Chrome/13%d.0.0.0 Mobile Safari/537.36"}`+"\n",
			r.Uint64(), r.Uint64(), at.Format("2006-01-02T15:04:05.000Z"), visitorID(n), v%3, v%31, v>>8&255, v&255, v%10)
	}
	return a.visitors / 10
}

func writeFile(path string, fill func(*bufio.Writer)) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(file, 1<<20)
	fill(out)
	return errors.Join(out.Flush(), file.Close())
}
