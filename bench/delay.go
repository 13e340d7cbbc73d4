package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/money"
	"github.com/permille/permille/internal/testcluster"
)

const (
	delayTime     = 20 * time.Second
	probeInterval = 50 * time.Millisecond
	probeFunds    = 1_000_000
)

// underLoad runs a measurement while the workload goes to a node at a steady rate, whether or not it keeps up.
func (b *clusterBench) underLoad(ctx context.Context, n *node, rate float64, measure func(*prober) error) error {
	setup := fmt.Sprintf("advertisers: [{id: probe, opening_balance: {cash: %d}, campaigns: [{id: probe, pricing: cpc, bid: 1}]}]", probeFunds)
	if _, err := n.Apply(ctx, "probe.yaml", []byte(setup), false); err != nil {
		return err
	}
	file, err := os.Open(b.w.events())
	if err != nil {
		return err
	}
	defer file.Close()
	n.HTTP = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256}}
	loading, stop := context.WithCancel(ctx)
	var senders errgroup.Group
	senders.Go(func() error {
		started := time.Now()
		for i, start := 0, int64(0); loading.Err() == nil; i, start = i+1, b.ends[i] {
			if i == len(b.ends) {
				return errors.New("the workload ran out")
			}
			lines := make([]byte, b.ends[i]-start)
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
	err = measure(&prober{node: n})
	stop()
	return errors.Join(err, senders.Wait())
}

type prober struct {
	*node
	sent, acknowledged atomic.Int64
}

// probe sends a click, and returns how long after its acknowledgement the balance is seen to have changed.
func (p *prober) probe(ctx context.Context) (seconds float64, err error) {
	id := fmt.Sprint("probe", p.sent.Add(1))
	if _, err := p.SendEvents(ctx, []client.Event{{ID: id, Type: "click", Time: time.Now(), User: id, Campaign: "probe"}}); err != nil {
		return 0, err
	}
	clicks, acknowledged := p.acknowledged.Add(1), time.Now()
	account, err := p.Account(ctx, "probe")
	if err != nil {
		return 0, err
	}
	if balance, err := money.Parse(account.Balance); err != nil || balance > money.Micros(probeFunds-clicks)*money.Unit {
		return 0, errors.Join(err, fmt.Errorf("after %d clicks the balance is %s", clicks, account.Balance))
	}
	return time.Since(acknowledged).Seconds(), nil
}

func (b *clusterBench) delay(ctx context.Context, rate float64) error {
	log.Printf("timing clicks at %.0f events/s", rate)
	var mu sync.Mutex
	var delays []float64
	err := b.withCluster(ctx, func(_ *testcluster.Namespace, n *node) error {
		return b.underLoad(ctx, n, rate, func(p *prober) error {
			var probes errgroup.Group
			length := min(delayTime, time.Duration(0.9*float64(b.w.expected.Events)/rate*float64(time.Second)))
			for started := time.Now(); time.Since(started) < length; time.Sleep(probeInterval) {
				probes.Go(func() error {
					seconds, err := p.probe(ctx)
					mu.Lock()
					defer mu.Unlock()
					delays = append(delays, 1000*seconds)
					return err
				})
			}
			return probes.Wait()
		})
	})
	if err == nil {
		slices.Sort(delays)
		b.note("cluster: click to balance at half load, median", "%.0f ms, of %d at %.0f events/s", median(delays), len(delays), rate)
		b.under("cluster: click to balance at half load, p99", delays[len(delays)*99/100], 1000, "%.0f ms")
	}
	return err
}

// takeover kills one of three nodes. It includes reading the little state that the cluster has by then.
func (b *clusterBench) takeover(ctx context.Context, rate float64) error {
	log.Print("timing takeovers")
	var times []float64
	err := b.withCluster(ctx, func(namespace *testcluster.Namespace, n *node) error {
		other, err := b.startNode(ctx, namespace)
		if err != nil {
			return err
		}
		defer other.discard()
		return b.underLoad(ctx, n, rate, func(p *prober) error {
			for range runs {
				victim, err := b.startNode(ctx, namespace)
				if err == nil {
					err = awaitSharers(ctx, n.Client, 3)
					victim.discard()
				}
				killed := time.Now()
				if err == nil {
					_, err = p.probe(ctx)
				}
				if err == nil { // the probe's account is in one partition of the ledger, and this reads them all
					_, err = output(b.permille(ctx, n.data, "account", "list"))
				}
				if times = append(times, time.Since(killed).Seconds()); err != nil {
					return err
				}
			}
			return nil
		})
	})
	if err == nil {
		b.under("cluster: billing after a kill, worst of 3", slices.Max(times), 15, "%.1f s")
	}
	return err
}

// awaitSharers waits until every partition is running, and the ledger's are spread over so many nodes.
func awaitSharers(ctx context.Context, server *client.Client, count int) error {
	for ; ; time.Sleep(100 * time.Millisecond) {
		status, err := server.Status(ctx)
		if err != nil {
			return err
		}
		sharers, running := map[string]bool{}, true
		for _, p := range status.Partitions {
			if running = running && p.State == "running"; p.Stage == "ledger" {
				sharers[p.Node] = true
			}
		}
		if running && len(sharers) == count {
			return nil
		}
	}
}
