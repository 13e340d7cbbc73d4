package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/testcluster"
)

const partitions = 8 // the default

// cluster times a node on Kafka and ClickHouse. They, the node and the senders all share this machine.
func (s *suite) cluster(ctx context.Context) (err error) {
	w, err := s.workload(ctx, "mixed")
	if err != nil {
		return err
	}
	ends, err := batchEnds(w.events())
	if err != nil {
		return err
	}
	services, err := s.startServices(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, services.stop()) }()
	b := &clusterBench{suite: s, services: services, w: w, ends: ends}

	source := services.namespace()
	if err := services.createTopic(ctx, source); err != nil {
		return err
	} else if err := services.fill(ctx, topicOf(source), w.events()); err != nil {
		return err
	}
	var copied, drained []float64
	for range runs { // in turns, since the machine's speed varies
		plain, err := services.plainCopy(ctx, w, source)
		if err != nil {
			return err
		}
		fromTopic, err := b.backlog(ctx)
		if err != nil {
			return err
		}
		copied, drained = append(copied, plain), append(drained, fromTopic)
		log.Printf("mixed was copied in %.2f s, and a cluster took it from its topic in %.2f s", plain, fromTopic)
	}
	posted, err := b.fullLoad(ctx)
	if err = errors.Join(err, source.Remove(ctx)); err != nil {
		return err
	}
	copySeconds := median(copied)
	s.noteTime(w, "transactional copy, topic to topic", copySeconds)
	s.noteTime(w, "cluster, from topic to reports", median(drained))
	s.atLeast("mixed: cluster from topic, against the copy", 100*copySeconds/median(drained), 100.0/3, "%.1f%%")
	s.noteTime(w, "cluster, from POST to reports", posted)
	s.note("mixed: cluster from POST, against the copy", "%.1f%%", 100*copySeconds/posted)
	rate := float64(w.expected.Events) / posted
	if err := b.delay(ctx, rate/2); err != nil {
		return err
	}
	return b.takeover(ctx, rate/10)
}

type clusterBench struct {
	*suite
	*services
	w    *workload
	ends []int64
}

// node is a server in a namespace, whose folder is gone once it has stopped.
type node struct {
	*server
	data string
}

func (b *clusterBench) startNode(ctx context.Context, namespace *testcluster.Namespace, flags ...string) (*node, error) {
	data, err := os.MkdirTemp(b.work, "node-")
	if err != nil {
		return nil, err
	}
	running, err := b.serve(ctx, data, append(flags, "--kafka", b.kafka, "--clickhouse", b.clickHouse, "--namespace", namespace.Name)...)
	return &node{running, data}, err
}

func (n *node) discard() {
	_ = n.cmd.Process.Kill()
	_ = n.cmd.Wait()
	_ = os.RemoveAll(n.data)
}

// withCluster runs a measurement on a new cluster that has the workload's setup.
func (b *clusterBench) withCluster(ctx context.Context, measure func(*testcluster.Namespace, *node) error) (err error) {
	namespace := b.namespace()
	defer func() { err = errors.Join(err, namespace.Remove(ctx)) }()
	first, err := b.startNode(ctx, namespace)
	if err != nil {
		return err
	}
	defer first.discard()
	if _, err := output(b.permille(ctx, first.data, "apply", filepath.Join(b.w.dir, "setup.yaml"))); err != nil {
		return err
	} else if _, err := first.Report(ctx, client.ReportRequest{}, ""); err != nil {
		return err
	}
	return measure(namespace, first)
}

// backlog times the workload from where the copy starts: all of it is in Kafka, and none has been processed.
func (b *clusterBench) backlog(ctx context.Context) (seconds float64, err error) {
	err = b.withCluster(ctx, func(namespace *testcluster.Namespace, first *node) error {
		if err := first.stop(); err != nil {
			return err
		}
		edge, err := b.startNode(ctx, namespace, "--roles", "serve")
		if err != nil {
			return err
		}
		defer edge.discard()
		if err := errors.Join(post(ctx, edge.Client, b.w.events(), b.ends), edge.stop()); err != nil {
			return err
		}
		syscall.Sync()
		n, err := b.startNode(ctx, namespace)
		if err != nil {
			return err
		}
		defer n.discard()
		started := time.Now()
		if err := awaitReports(ctx, n.Client); err != nil {
			return err
		}
		seconds = time.Since(started).Seconds()
		return b.check(ctx, b.w, n.data)
	})
	return seconds, err
}

// fullLoad times the whole workload. It also says what an event costs, and how long its state takes to rebuild.
func (b *clusterBench) fullLoad(ctx context.Context) (seconds float64, err error) {
	err = b.withCluster(ctx, func(namespace *testcluster.Namespace, n *node) error {
		if err := b.w.warm(); err != nil {
			return err
		}
		pids := map[string]int{"node": n.cmd.Process.Pid, "Kafka": b.kafkaPID, "ClickHouse": b.clickHousePID}
		cpu, started := map[string]float64{}, time.Now()
		for name, pid := range pids {
			cpu[name] -= cpuSeconds(pid)
		}
		if err := errors.Join(post(ctx, n.Client, b.w.events(), b.ends), awaitReports(ctx, n.Client)); err != nil {
			return err
		}
		seconds = time.Since(started).Seconds()
		for name, pid := range pids {
			cpu[name] += cpuSeconds(pid)
		}
		if err := b.check(ctx, b.w, n.data); err != nil {
			return err
		}
		b.notePerEvent("CPU", cpu, 1e6, "%s %.2f µs")
		return b.sizes(ctx, namespace, n)
	})
	return seconds, err
}

func (b *clusterBench) notePerEvent(what string, amounts map[string]float64, scale float64, format string) {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(amounts)) {
		parts = append(parts, fmt.Sprintf(format, name, amounts[name]*scale/float64(b.w.expected.Events)))
	}
	b.note("cluster: "+what+" for an event", "%s", strings.Join(parts, ", "))
}

func (b *clusterBench) sizes(ctx context.Context, namespace *testcluster.Namespace, n *node) error {
	topics, err := b.topicBytes(ctx, namespace.Name)
	if err != nil {
		return err
	}
	delete(topics, "catalog")
	b.notePerEvent("bytes in topics", topics, 1, "%s %.0f")
	answer, err := namespace.Query(ctx, "SELECT sum(bytes_on_disk) FROM system.parts WHERE active AND database = '"+namespace.Name+"'")
	if err = errors.Join(err, n.stop()); err != nil {
		return err
	}
	disks := map[string]float64{}
	if disks["ClickHouse"], err = strconv.ParseFloat(strings.TrimSpace(answer), 64); err != nil {
		return err
	} else if disks["node"], err = folderBytes(n.data); err != nil {
		return err
	}
	b.notePerEvent("bytes on disk", disks, 1, "%s %.0f")
	b.note("cluster: node's peak memory", "%.0f MB", peakMB(n.cmd))

	started := time.Now()
	empty, err := b.startNode(ctx, namespace)
	if err != nil {
		return err
	}
	defer empty.discard()
	if _, err := empty.Report(ctx, client.ReportRequest{Metrics: []string{"events"}, From: "2100-01-01"}, ""); err != nil {
		return err
	}
	b.note("cluster: start, and rebuild all state from Kafka", "%.1f s for %.0f MB", time.Since(started).Seconds(), (topics["visitor-state"]+topics["ledger-state"])/1e6)
	return nil
}
