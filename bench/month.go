package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/permille/permille/client"
)

const monthEvents = 50_000_000

// question is a report over the whole month.
type question struct{ by, metrics, where, more string }

const (
	usualMetrics = "impressions,clicks,spend,conversions,sales,roas"
	// eastern is an advertiser whose days are not UTC's.
	eastern = "a1"
)

var usualQuestions = []question{
	{by: "day", metrics: usualMetrics},
	{by: "campaign", metrics: usualMetrics},
	{by: "channel", metrics: usualMetrics + ",new_users,invalid_rate,cost_per_new_user"},
	{by: "keyword", metrics: usualMetrics, where: "advertiser=a0"},
	{by: "keyword", metrics: usualMetrics, where: "advertiser=" + eastern},
	{by: "day,campaign", metrics: usualMetrics, where: "advertiser=" + eastern},
}

var otherQuestions = []question{
	{by: "hour,channel", metrics: "new_users,total_users"},
	{by: "minute", metrics: "new_users"},
	{by: "placement", metrics: "requests,bids_per_request,impression_rate,ctr,cvr"},
	{by: "query", metrics: usualMetrics, more: "top"},
	{by: "query,keyword", metrics: usualMetrics, where: "advertiser=a0", more: "top"},
	{by: "item", metrics: usualMetrics, more: "top"},
	{by: "campaign", metrics: usualMetrics, more: "compare"},
	{by: "geo,channel", metrics: usualMetrics},
	{by: "campaign,placement", metrics: usualMetrics, more: "top"},
	{by: "campaign", metrics: "reach,frequency"},
	{by: "day,app", metrics: "active_users"},
	{by: "channel", metrics: "retention_1,retention_7"},
	{by: "item,placement", metrics: usualMetrics, more: "top"},
	{by: "campaign,channel", metrics: usualMetrics},
	{by: "os,app", metrics: usualMetrics + ",reach,active_users,new_users"},
}

func (q question) String() string {
	return strings.Join(strings.Fields(fmt.Sprint(strings.Replace(q.metrics, usualMetrics, "usual", 1), " by ", q.by, " ", q.where, " ", q.more)), " ")
}

func (q question) request() client.ReportRequest {
	r := client.ReportRequest{By: strings.Split(q.by, ","), Metrics: strings.Split(q.metrics, ","), Where: strings.Fields(q.where), From: "2026-03-01", To: "2026-03-30"}
	switch q.more {
	case "top":
		r.Top = 1000
	case "compare":
		r.From, r.Compare = "2026-03-16", true
	}
	return r
}

// month times reports over 30 days of the whole funnel, once a server has rolled them up.
func (s *suite) month(ctx context.Context) (err error) {
	dir := filepath.Join(s.work, "month")
	data := filepath.Join(dir, "data")
	if err := s.importMonth(ctx, dir, data); err != nil {
		return err
	}
	running, err := s.serve(ctx, data)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, running.stop()) }()
	s.note("month: CPU to roll an event up and audit it", "%.2f µs", 1e6*awaitRest(running.cmd.Process.Pid)/monthEvents)
	return s.ask(ctx, running.Client)
}

func (s *suite) importMonth(ctx context.Context, dir, data string) error {
	log.Print("importing a month")
	workload := []string{"run", "./bench/workload", "-out", dir, "-shape", "month", "-seed", strconv.Itoa(s.seed), "-events"}
	if _, err := output(command(ctx, "go", append(workload, "0")...)); err != nil {
		return err
	}
	file := filepath.Join(dir, "setup.yaml")
	setup, err := os.ReadFile(file)
	entry := "id: " + eastern + "\n"
	if err = errors.Join(err, os.WriteFile(file, []byte(strings.Replace(string(setup), entry, entry+"    timezone: Asia/Shanghai\n", 1)), 0o600)); err != nil {
		return err
	} else if _, err := output(s.permille(ctx, data, "apply", file)); err != nil {
		return err
	}
	writer, reader := command(ctx, "go", append(workload, strconv.Itoa(monthEvents))...), s.permille(ctx, data, "import", "-")
	pipe, err := writer.StdoutPipe()
	if err = errors.Join(err, writer.Start()); err != nil {
		return err
	}
	reader.Stdin = pipe
	_, err = output(reader)
	return errors.Join(err, pipe.Close(), writer.Wait())
}

// awaitRest returns a process's CPU time once it has all but stopped using more.
func awaitRest(pid int) float64 {
	for used := -1.0; ; time.Sleep(12 * time.Second) {
		before := used
		if used = cpuSeconds(pid); before >= 0 && used-before < 0.5 {
			return used
		}
	}
}

func (s *suite) ask(ctx context.Context, server *client.Client) error {
	if total, err := server.Report(ctx, client.ReportRequest{Metrics: []string{"events"}}, ""); err != nil {
		return err
	} else if got := fmt.Sprint(total.Items[0]["events"]); got != strconv.Itoa(monthEvents) {
		return fmt.Errorf("the report has %s events", got)
	}
	for _, set := range []struct {
		questions []question
		target    float64
	}{{usualQuestions, 200}, {otherQuestions, 2000}} {
		for _, q := range set.questions {
			var times []float64
			var rows int
			for range 5 {
				started := time.Now()
				export, err := server.ExportReport(ctx, q.request(), "csv")
				if err != nil {
					return fmt.Errorf("%s: %w", q, err)
				}
				text, err := io.ReadAll(export)
				if rows = strings.Count(string(text), "\n") - 1; rows == 0 {
					err = fmt.Errorf("%s has no rows", q)
				}
				if times = append(times, 1000*time.Since(started).Seconds()); errors.Join(err, export.Close()) != nil {
					return err
				}
			}
			s.under(fmt.Sprintf("month: %s (%d rows)", q, rows), median(times), set.target, "%.0f ms")
		}
	}
	return nil
}
