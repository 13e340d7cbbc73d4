package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/permille/permille/client"
)

const (
	batchLines  = 1000
	connections = 4
)

// http sends the mixed events to POST /v1/events, from this process, on the same cores as the server.
func (s *suite) http(ctx context.Context) error {
	w, err := s.imported(ctx, "mixed")
	if err != nil {
		return err
	}
	ends, err := batchEnds(w.events())
	if err != nil {
		return err
	}
	var times []float64
	var peak float64
	for range runs {
		data, err := s.freshData(ctx, w, "posted")
		if err != nil {
			return err
		}
		running, err := s.serve(ctx, data)
		if err != nil {
			return err
		}
		started := time.Now()
		err = errors.Join(post(ctx, running.Client, w.events(), ends), awaitReports(ctx, running.Client))
		times = append(times, time.Since(started).Seconds())
		if err := errors.Join(err, running.stop(), s.check(ctx, w, data)); err != nil {
			return err
		}
		peak = max(peak, peakMB(running.cmd))
		log.Printf("posted mixed in %.2f s", times[len(times)-1])
	}
	s.noteTime(w, "POST /v1/events", median(times))
	s.atLeast("mixed: POST against import", 100*w.importSeconds()/median(times), 70, "%.0f%%")
	s.under("mixed: server's peak memory", peak, memoryTarget, "%.0f MB")
	return nil
}

// batchEnds returns the offset after each batch of a file's lines.
func batchEnds(path string) (ends []int64, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	scanner := bufio.NewScanner(bufio.NewReaderSize(file, 1<<20))
	for lines, offset := 0, int64(0); scanner.Scan(); lines++ {
		if offset += int64(len(scanner.Bytes())) + 1; lines%batchLines == 0 {
			ends = append(ends, 0)
		}
		ends[len(ends)-1] = offset
	}
	return ends, scanner.Err()
}

// post returns once all the batches are acknowledged.
func post(ctx context.Context, server *client.Client, path string, ends []int64) error {
	server.HTTP = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: connections}}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	batches := make(chan *io.SectionReader, len(ends))
	for i, start := 0, int64(0); i < len(ends); i, start = i+1, ends[i] {
		batches <- io.NewSectionReader(file, start, ends[i]-start)
	}
	close(batches)
	var senders errgroup.Group
	for range connections {
		senders.Go(func() error {
			buffer := make([]byte, 4<<20)
			for batch := range batches {
				lines := buffer[:batch.Size()]
				if _, err := io.ReadFull(batch, lines); err != nil {
					return err
				} else if _, err := server.SendLines(ctx, lines, ""); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return senders.Wait()
}

// awaitReports returns once all that was acknowledged is billed and in the reports.
func awaitReports(ctx context.Context, server *client.Client) error {
	_, err := server.Report(ctx, client.ReportRequest{Metrics: []string{"events"}}, "")
	return err
}

// report times a report by campaign, with the default metrics, over the mixed events on a running server.
func (s *suite) report(ctx context.Context) (err error) {
	w, err := s.imported(ctx, "mixed")
	if err != nil {
		return err
	}
	running, err := s.serve(ctx, w.imported)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, running.stop()) }()
	raw, err := timeReport(ctx, running.Client)
	if err != nil {
		return err
	}
	s.note("report by campaign: first after start", "%.0f ms", raw[0])
	s.note("report by campaign: before any rollup", "%.0f ms", median(raw))
	awaitRest(running.cmd.Process.Pid)
	rolled, err := timeReport(ctx, running.Client)
	if err == nil {
		s.under("report by campaign: on a server at rest", median(rolled), 300, "%.0f ms")
	}
	return err
}

func timeReport(ctx context.Context, server *client.Client) (milliseconds []float64, err error) {
	for range 11 {
		started := time.Now()
		report, err := server.Report(ctx, client.ReportRequest{By: []string{"campaign"}}, "")
		if err != nil {
			return nil, err
		} else if report.Next != "" || len(report.Items) < 9000 {
			return nil, fmt.Errorf("the report has %d rows, and not one for nearly every campaign", len(report.Items))
		}
		milliseconds = append(milliseconds, 1000*time.Since(started).Seconds())
	}
	return milliseconds, nil
}
