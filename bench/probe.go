package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/money"
)

const probeFunds = 1_000_000

// underLoad runs a measurement while the workload goes to a node at a steady rate, whether or not it keeps up.
func underLoad(ctx context.Context, n *server, w *workload, ends []int64, rate float64, measure func(*prober) error) error {
	setup := fmt.Sprintf("advertisers: [{id: probe, opening_balance: {cash: %d}, campaigns: [{id: probe, pricing: cpc, bid: 1}]}]", probeFunds)
	if _, err := n.Apply(ctx, "probe.yaml", []byte(setup), false); err != nil {
		return err
	}
	file, err := os.Open(w.events())
	if err != nil {
		return err
	}
	defer file.Close()
	n.HTTP = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256}}
	loading, stop := context.WithCancel(ctx)
	var senders errgroup.Group
	senders.Go(func() error {
		started := time.Now()
		for i, start := 0, int64(0); loading.Err() == nil; i, start = i+1, ends[i] {
			if i == len(ends) {
				return errors.New("the workload ran out")
			}
			lines := make([]byte, ends[i]-start)
			if _, err := file.ReadAt(lines, start); err != nil {
				return err
			}
			time.Sleep(time.Until(started.Add(time.Duration(float64(i) * batchLines / rate * float64(time.Second)))))
			senders.Go(func() error {
				_, err := n.SendLines(ctx, lines, "")
				return err
			})
		}
		return nil
	})
	err = measure(&prober{server: n})
	stop()
	return errors.Join(err, senders.Wait())
}

type prober struct {
	*server
	sent, acknowledged atomic.Int64
}

// probe sends a click, and returns how long after its acknowledgement a reading of the probes' spend includes it.
func (p *prober) probe(ctx context.Context, spend reading) (seconds float64, err error) {
	id := fmt.Sprint("probe", p.sent.Add(1))
	if _, err := p.SendEvents(ctx, []client.Event{{ID: id, Type: "click", Time: time.Now(), User: id, Campaign: "probe"}}); err != nil {
		return 0, err
	}
	clicks, acknowledged := p.acknowledged.Add(1), time.Now()
	if spent, err := spend(ctx, p.Client); err != nil || spent < money.Micros(clicks)*money.Unit {
		return 0, errors.Join(err, fmt.Errorf("after %d clicks the spend is %s", clicks, spent))
	}
	return time.Since(acknowledged).Seconds(), nil
}

// delays probes at a steady pace for some time, and returns the milliseconds, sorted.
func (p *prober) delays(ctx context.Context, spend reading, length, interval time.Duration) (delays []float64, err error) {
	var mu sync.Mutex
	var probes errgroup.Group
	for started := time.Now(); time.Since(started) < length; time.Sleep(interval) {
		probes.Go(func() error {
			seconds, err := p.probe(ctx, spend)
			mu.Lock()
			defer mu.Unlock()
			delays = append(delays, 1000*seconds)
			return err
		})
	}
	err = probes.Wait()
	slices.Sort(delays)
	return delays, err
}

type reading func(context.Context, *client.Client) (money.Micros, error)

func byBalance(ctx context.Context, server *client.Client) (money.Micros, error) {
	account, err := server.Account(ctx, "probe")
	if err != nil {
		return 0, err
	}
	balance, err := money.Parse(account.Balance)
	return probeFunds*money.Unit - balance, err
}

func byReport(ctx context.Context, server *client.Client) (money.Micros, error) {
	today := time.Now().UTC().Add(-time.Hour).Format(time.DateOnly)
	report, err := server.Report(ctx, client.ReportRequest{Metrics: []string{"spend"}, Where: []string{"advertiser=probe"}, From: today}, "")
	if err != nil {
		return 0, err
	}
	return money.Parse(fmt.Sprint(report.Items[0]["spend"]))
}

const freshRate = 100_000

// fresh times an acknowledged click's way into a report, under load.
func (s *suite) fresh(ctx context.Context) (err error) {
	w, ends, running, err := s.serveFor(ctx, "mixed", "fresh")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, running.stop()) }()
	return underLoad(ctx, running, w, ends, freshRate, func(p *prober) error {
		delays, err := p.delays(ctx, byReport, 40*time.Second, 200*time.Millisecond)
		if err == nil {
			s.note("fresh: click to report, median", "%.0f ms, of %d at %d events/s", median(delays), len(delays), freshRate)
			s.under("fresh: click to report, p99", delays[len(delays)*99/100], 1000, "%.0f ms")
		}
		return err
	})
}

// serveFor starts a server that has a workload's setup and none of its events, and returns where their batches end.
func (s *suite) serveFor(ctx context.Context, shape, folder string) (w *workload, ends []int64, running *server, err error) {
	if w, err = s.workload(ctx, shape); err != nil {
		return nil, nil, nil, err
	} else if ends, err = batchEnds(w.events()); err != nil {
		return nil, nil, nil, err
	}
	data, err := s.freshData(ctx, w, folder)
	if err == nil {
		running, err = s.serve(ctx, data)
	}
	return w, ends, running, err
}
