package main

import (
	"context"
	"log"
	"slices"
	"time"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/testcluster"
)

const (
	delayTime     = 20 * time.Second
	probeInterval = 50 * time.Millisecond
)

func (b *clusterBench) delay(ctx context.Context, rate float64) error {
	log.Printf("timing clicks at %.0f events/s", rate)
	var delays []float64
	err := b.withCluster(ctx, func(_ *testcluster.Namespace, n *node) error {
		return underLoad(ctx, n.server, b.w, b.ends, rate, func(p *prober) (err error) {
			length := min(delayTime, time.Duration(0.9*float64(b.w.expected.Events)/rate*float64(time.Second)))
			delays, err = p.delays(ctx, byBalance, length, probeInterval)
			return err
		})
	})
	if err == nil {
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
		return underLoad(ctx, n.server, b.w, b.ends, rate, func(p *prober) error {
			for range runs {
				victim, err := b.startNode(ctx, namespace)
				if err == nil {
					err = awaitSharers(ctx, n.Client, 3)
					victim.discard()
				}
				killed := time.Now()
				if err == nil {
					_, err = p.probe(ctx, byBalance)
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
