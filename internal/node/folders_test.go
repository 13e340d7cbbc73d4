package node_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/node"
)

// put writes a file of the inbox, as of the shop's clock.
func (s *shop) put(name, text string) {
	s.t.Helper()
	path := filepath.Join(s.config.Dir, "inbox", name)
	s.check(os.MkdirAll(filepath.Dir(path), 0o700))
	s.check(os.WriteFile(path, []byte(text), 0o600))
	s.check(os.Chtimes(path, s.config.Now(), s.config.Now()))
}

func (s *shop) look(times int) {
	s.t.Helper()
	s.settle() // a node of a cluster leads once it has its partitions
	for range times {
		s.check(s.node.ReadFolders(s.t.Context()))
	}
}

func TestAFolderGivesEachLineOnce(t *testing.T) {
	s := open(t, node.Config{}, oak("100", "pricing: cpc")+"\nsources: [{id: drop, folder: drop}]")
	const header, first = "id,type,time,user,campaign,price\n", "1,click,2027-03-10,u,desks,1\n1,click,2027-03-10,u,desks,1\nbroken\n"
	totals := func(want string) {
		t.Helper()
		rejects := 0
		for range s.Rejects(t.Context(), client.RejectFilter{}) {
			rejects++
		}
		equal(t, "events, duplicates, spend and rejects", fmt.Sprint(s.csv("", "events duplicates spend")[0], ",", rejects), want)
	}
	s.put("drop/day/a.csv", header+first)
	s.put("drop/b.csv.part", header+"9,click,2027-03-10,w,desks,5\n")
	s.check(os.Symlink(filepath.Join(s.config.Dir, "FORMAT"), filepath.Join(s.config.Dir, "inbox/drop/link.csv")))
	s.look(1)
	totals("0,0,0.00,0")
	s.look(1)
	totals("2,1,1.00,1")

	s.restart()
	s.put("drop/renamed.csv", header+first)
	s.put("drop/day/a.csv", header+first+"2,click,2027-03-10,v,desks,1") // its writer is in the middle of a price
	s.look(3)
	totals("2,1,1.00,1")
	s.put("drop/day/a.csv", header+first+"2,click,2027-03-10,v,desks,12\n")
	s.look(3)
	totals("3,1,13.00,1")
	s.put("drop/day/a.csv", header+first+"2,click,2027-03-10,v,desks,12\n4,request,2027-03-10,v,,\n")
	rotated := filepath.Join(s.config.Dir, "inbox/drop/day/a.csv")
	s.check(os.Rename(rotated, rotated+".1"))
	s.restart()
	s.look(2)
	totals("4,1,13.00,1")

	// A file that cannot be read waits for its source to be mended.
	s.put("drop/other.csv", "key,type,time\n3,click,2027-03-10\n")
	s.look(1)
	if err := s.node.ReadFolders(t.Context()); !strings.Contains(fmt.Sprint(err), "drop/other.csv: line 1") {
		t.Fatal(err)
	}
	s.look(2)
	s.apply("sources: [{id: drop, fields: {id: key}}]")
	s.look(2)
	totals("5,1,13.00,1")
	if _, err := s.Apply(t.Context(), "setup.yaml", []byte("sources: [{id: drop, folder: ../..}]"), false); !strings.Contains(fmt.Sprint(err), "inside the server's --inbox") {
		t.Fatal(err)
	}
}

func TestAnOutageFilledFromFilesGivesTheFiguresOfAnUnbrokenRun(t *testing.T) {
	var lines []string
	for i, line := range busyDays(6) { // squeezed into three hours, each line in its hour
		lines = append(lines, fmt.Sprintf("2027-03-10T%02d:%02d:%02dZ,%s", 9+i/300, i%300/5, i%5*12, strings.SplitN(line, ",", 2)[1]))
		if i%50 == 0 {
			lines = append(lines, lines[len(lines)-1])
		}
	}
	hour := func(h int) []string {
		return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return !strings.Contains(line, fmt.Sprintf("T%02d:", h)) })
	}
	text := func(lines []string) string { return "time," + trafficHeader + "\n" + strings.Join(lines, "\n") + "\n" }
	run := func(outage bool) *shop {
		s := open(t, node.Config{}, repairShops+"sources: [{id: web, format: csv, archive: copies}]")
		s.apply("rules: {click_flood_clicks: 3000, double_click_window: 0s, impressions_per_day: 2000}\nadvertisers: [{id: c}]")
		for h := 9; h < 12; h++ {
			s.setClock(fmt.Sprintf("2027-03-10T%02d:59:59Z", h))
			sent := hour(h)
			if s.put(fmt.Sprint("copies/", h, ".csv"), text(sent)); outage && h == 10 {
				sent = sent[:1] // with the first of two copies of a line
			}
			_, err := s.SendLines(t.Context(), []byte(text(sent)), "web")
			s.check(err)
		}
		for _, now := range []string{"12:01", "12:02", "13:01"} {
			s.setClock("2027-03-10T" + now + ":00Z")
			s.settle()
			s.check(s.node.CheckClosedHours(t.Context()))
		}
		return s
	}
	summaries := func(s *shop) (all []string) {
		for run, err := range s.Runs(t.Context()) {
			s.check(err)
			all = append(all, run.State+": "+strings.Split(run.Summary, ";")[0])
		}
		return all
	}
	unbroken, filled := run(false), run(true)
	rows(t, summaries(unbroken))
	rows(t, summaries(filled), fmt.Sprintf("filled: %d events were filled in from archives", len(hour(10))-1))
	// Which fund pays depends on the order of the charges, to a millionth of each.
	const figures = "events duplicates invalid requests bids impressions clicks spend conversions sales returned_sales new_users"
	rows(t, filled.csv("hour campaign channel status reason", figures), unbroken.csv("hour campaign channel status reason", figures)...)
	equal(t, "balance", filled.balance("a"), unbroken.balance("a"))
	filled.verify()

	filled.put("copies/more.csv", "id,type,time\n1,click,yesterday\n")
	filled.apply("rules: {blocked_visitors: [u7]}")
	checked, err := filled.Check(t.Context(), client.Span{})
	filled.check(err)
	equal(t, "after a change of rules", checked.Changed > 0 && checked.Filled == 0 && checked.Rejected == 1 && strings.HasPrefix(summaries(filled)[1], "differs"), true)
}
