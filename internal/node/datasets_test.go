package node_test

import (
	"compress/gzip"
	"encoding/csv"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/permille/permille/internal/money"
	"github.com/permille/permille/internal/node"
)

// These tests read public data sets, and the figures in their README, from the folder that PERMILLE_DATASETS names.

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func dataset(t *testing.T, name string) io.Reader {
	t.Helper()
	folder := os.Getenv("PERMILLE_DATASETS")
	if folder == "" {
		t.Skip("PERMILLE_DATASETS is not set")
	}
	file := must(os.Open(filepath.Join(folder, name)))
	t.Cleanup(func() { _ = file.Close() })
	if strings.HasSuffix(name, ".gz") {
		return must(gzip.NewReader(file))
	}
	return file
}

// published returns the part of the README under a heading.
func published(t *testing.T, heading string) string {
	_, section, _ := strings.Cut(string(must(io.ReadAll(dataset(t, "README.md")))), "\n## "+heading)
	section, _, _ = strings.Cut(section, "\n## ")
	return section
}

func number(text string) float64 {
	return must(strconv.ParseFloat(strings.ReplaceAll(strings.TrimSpace(text), ",", ""), 64))
}

// Each conversion of a path becomes a visitor who clicks its channels' campaigns in turn, and then orders.
func TestDatasetOfPathsGivesThePublishedShares(t *testing.T) {
	paths := csv.NewReader(dataset(t, "attribution/Data.csv"))
	paths.Comma = ';'
	when := func(step int) string {
		return at("2027-06-01T00:00:00Z").Add(time.Duration(step) * time.Hour).Format("01-02 15:04")
	}
	var lines []string
	touches := map[string]float64{}
	for n, row := range must(paths.ReadAll())[1:] {
		channels, count, value := strings.Split(row[0], " > "), int64(number(row[1])), int64(math.Round(number(row[2])*1e6))
		for i := range count {
			visitor := fmt.Sprint(n, "/", i)
			lines = append(lines, fmt.Sprintf("%s,conversion,%s,%[2]s,,%s", when(len(channels)), visitor, money.Micros((value+i)/count)))
			for step, channel := range channels { // after the order, so that every click moves the credit
				lines = append(lines, fmt.Sprintf("%s,click,%s/%d,%[2]s,%[4]s,", when(step), visitor, step, channel))
				touches[channel]++
			}
		}
	}
	s := open(t, node.Config{MemoryBytes: 256 << 20}, "")
	s.log("type,id,user,campaign,value", lines...)

	table := regexp.MustCompile(`(?m)^\| ([a-z]+)((?: \| [\d,.]+){6})`).FindAllStringSubmatch(published(t, "attribution"), -1)
	equal(t, "channels", len(table), len(touches))
	for column, model := range []string{"first", "last", "linear"} {
		got, worst := s.credited(model), 0.0
		equal(t, "rows", len(got), len(table))
		for i, row := range table {
			cells, want := strings.Split(got[i], ","), strings.Split(row[2], "|")[1:]
			gap := max(math.Abs(number(cells[1])-number(want[column])), math.Abs(number(cells[2])-number(want[3+column])))
			// The table has four decimals. Each linear share is rounded to a millionth.
			allowed := 0.0001
			if model == "linear" {
				allowed += touches[row[1]] / 1e6
			}
			if worst = max(worst, gap); cells[0] != row[1] || gap > allowed {
				t.Errorf("%s: got %s, want %s", model, got[i], row[0])
			}
		}
		t.Logf("%s: the widest gap is %.6f", model, worst)
	}
}

// An install names no channel, so it must find its click. A visitor is an address, a model and a system.
func TestDatasetOfAppClicksGivesThePublishedInstalls(t *testing.T) {
	var lines []string
	clicks, installs := map[string]int{}, map[string]int{}
	for n, row := range must(csv.NewReader(dataset(t, "talkingdata/train_sample.csv.gz")).ReadAll())[1:] {
		visitor, app, channel, clicked, installed := row[0]+"/"+row[2]+"/"+row[3], row[1], row[4], row[5], row[6]
		lines = append(lines, fmt.Sprintf("%s,click,%d,%s,%s,%s", clicked[len("2017-"):], n, visitor, app, channel))
		if clicks[channel]++; installed != "" {
			lines = append(lines, fmt.Sprintf("%s,activity,%d,%s,%s,", installed[len("2017-"):], n, visitor, app))
			installs[channel]++
		}
	}
	s := open(t, node.Config{MemoryBytes: 256 << 20}, "")
	s.log("type,id,device,app,channel", lines...)

	got := s.csv("channel", "clicks new_users")
	equal(t, "channels", len(got), len(clicks))
	for _, row := range got {
		channel, _, _ := strings.Cut(row, ",")
		equal(t, "a channel", row, fmt.Sprintf("%s,%d,%d", channel, clicks[channel], installs[channel]))
	}
	for name, counts := range map[string]map[string]int{"clicks": clicks, "installs": installs} {
		top := regexp.MustCompile(name + ` per channel, top 5 \| (.*) \|`).FindStringSubmatch(published(t, "talkingdata"))
		for entry := range strings.SplitSeq(top[1], "; ") {
			channel, count, _ := strings.Cut(entry, ": ")
			equal(t, name+" of "+channel, float64(counts[channel]), number(count))
		}
	}
}
