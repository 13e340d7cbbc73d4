package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/folder"
	"github.com/permille/permille/internal/money"
	"github.com/permille/permille/internal/testcluster"
)

// TestAClusterUnderLoadOutlivesEveryFault runs three nodes on a broker and a ClickHouse of their own, since it kills those too.
func TestAClusterUnderLoadOutlivesEveryFault(t *testing.T) {
	if _, err := testcluster.New(); err != nil {
		t.Skip(err)
	}
	input := t.TempDir()
	check(t, exec.CommandContext(t.Context(), "go", "run", "../../bench/workload", "-out", input, "-events", "60000").Run())
	clickHouse := startClickHouse(t)
	kafka, certificate := startSecureKafka(t)
	c := &cluster{t: t}
	for _, mechanism := range []string{"plain", "scram-sha-256", "scram-sha-512"} {
		node := newProcess(t)
		node.args = []string{"permille", "serve", "--data", node.dir, "--listen", "127.0.0.1:" + node.port, "--memory", "256MiB", "--partitions", "4",
			"--kafka", "127.0.0.1:" + kafka.port, "--clickhouse", "http://127.0.0.1:" + clickHouse.port,
			"--kafka-ca", certificate, "--kafka-cert", certificate, "--kafka-sasl", mechanism, "--kafka-user", mechanism}
		node.env = []string{"PERMILLE_KAFKA_PASSWORD=" + kafkaPassword}
		node.start()
		c.nodes = append(c.nodes, node)
	}
	c.setUp(input)
	stranger := exec.CommandContext(t.Context(), "permille", append(slices.Clone(c.nodes[0].args[1:]), "--data", t.TempDir(), "--kafka-password", "wrong")...)
	if said, err := stranger.CombinedOutput(); err == nil || !bytes.Contains(said, []byte("SASL_AUTHENTICATION_FAILED")) {
		t.Fatalf("with a wrong password: %v: %s", err, said)
	}
	finish := c.startLoad(input)

	c.settle("three nodes start", 0, 3)
	c.nodes[0].kill()
	c.settle("a node is killed", 1, 2)
	c.nodes[0].start()
	c.settle("it comes back with its disk", 0, 3)

	c.nodes[1].kill()
	check(t, os.RemoveAll(c.nodes[1].dir))
	c.nodes[1].start()
	c.settle("a node is killed, and comes back with no disk", 1, 3)

	check(t, c.nodes[2].cmd.Process.Signal(syscall.SIGSTOP))
	c.settle("a node freezes", 0, 2)
	check(t, c.nodes[2].cmd.Process.Signal(syscall.SIGCONT))
	c.settle("it wakes", 2, 3)

	clickHouse.kill()
	c.bill(0, "without-clickhouse")
	c.awaitAuctions(0, true)
	_, err := c.clients[0].Report(t.Context(), client.ReportRequest{}, "")
	c.wantUnavailable(err, "ClickHouse")
	clickHouse.start()

	kafka.kill()
	_, err = c.clients[1].SendLines(t.Context(), []byte(`{"id":"lost","type":"click","time":0}`), "")
	c.wantUnavailable(err, "Kafka")
	// That was refused before it was read. Tracking does not ask Kafka for the catalog, so it gets as far as the write.
	touch := client.Touch{Entity: &client.Entity{ID: "kite", Type: "product"}}
	touch.Occurrence = client.Occurrence{ID: "lost", OccurredAt: "2020-01-01T00:00:00Z", OpaqueUserID: "lost"}
	c.wantUnavailable(c.clients[1].Track(t.Context(), client.Shopper{}, client.Tracked{Clicks: []client.Touch{touch}}), "Kafka has not acknowledged")
	c.awaitAuctions(1, false)
	kafka.start()
	c.settle("the broker is killed, and restarts", 1, 3)
	c.awaitAuctions(1, true)

	finish()
	c.checkTotals(input)
}

type cluster struct {
	t       *testing.T
	nodes   []*process
	clients []*client.Client

	probes, topUps int64        // acknowledged, each of 1.00
	resent         atomic.Int64 // lines whose request failed, and which may have been taken all the same
}

const probeSetup = `advertisers:
- {id: probe, opening_balance: {cash: 1000}, campaigns: [{id: probe, pricing: cpc, bid: 1, ads: [{item: kite, categories: [toys]}]}]}
- {id: saver}`

func (c *cluster) setUp(input string) {
	var key *client.Key
	until(c.t, "a node serves", func(ctx context.Context) error {
		server, err := folder.FindServer(c.nodes[0].dir)
		if server == nil {
			return errors.Join(err, errors.New("it has not said where"))
		}
		key, err = client.New(server.URL, server.Key).CreateKey(ctx, client.KeyRequest{Role: "admin"})
		return err
	})
	for _, node := range c.nodes {
		c.clients = append(c.clients, client.New("http://127.0.0.1:"+node.port, key.Secret))
	}
	setup, err := os.ReadFile(filepath.Join(input, "setup.yaml"))
	check(c.t, err)
	for i, file := range [][]byte{setup, []byte(probeSetup)} {
		until(c.t, "the setup is applied", func(ctx context.Context) error {
			_, err := c.clients[i].Apply(ctx, "setup.yaml", file, false)
			return err
		})
	}
}

// insist sends a request to one node after another, until one acknowledges it. It returns how often it failed.
func (c *cluster) insist(first int, send func(context.Context, *client.Client) error) (failures int) {
	for tick := time.Tick(100 * time.Millisecond); c.t.Context().Err() == nil; <-tick {
		ctx, cancel := context.WithTimeout(c.t.Context(), 3*time.Second)
		err := send(ctx, c.clients[(first+failures)%len(c.clients)])
		if cancel(); err == nil {
			break
		}
		failures++
	}
	return failures
}

// startLoad sends events and top-ups at a steady pace. finish sends the rest of the events at once.
func (c *cluster) startLoad(input string) (finish func()) {
	events, err := os.ReadFile(filepath.Join(input, "events.jsonl"))
	check(c.t, err)
	lines := slices.Collect(bytes.Lines(events))
	paced, hurry := context.WithCancel(c.t.Context())
	var senders sync.WaitGroup
	var sent atomic.Int64
	for sender := range c.nodes {
		senders.Go(func() {
			for tick := time.Tick(200 * time.Millisecond); c.t.Context().Err() == nil; {
				size := int64(1000)
				select {
				case <-tick:
					size = 25
				case <-paced.Done():
				}
				end := sent.Add(size)
				if end-size >= int64(len(lines)) {
					return
				}
				batch := bytes.Join(lines[end-size:min(end, int64(len(lines)))], nil)
				c.resent.Add(size * int64(c.insist(sender, func(ctx context.Context, node *client.Client) error {
					_, err := node.SendLines(ctx, batch, "")
					return err
				})))
			}
		})
	}
	senders.Go(func() {
		for tick := time.Tick(500 * time.Millisecond); paced.Err() == nil; <-tick {
			c.topUps++
			c.insist(int(c.topUps), func(ctx context.Context, node *client.Client) error {
				_, err := node.TopUp(ctx, "saver", client.TopUp{Amount: "1"}, fmt.Sprint(c.topUps))
				return err
			})
		}
	})
	finish = func() { hurry(); senders.Wait() }
	c.t.Cleanup(finish)
	return finish
}

// bill sends a click, and waits for a node to show it in the balances of every partition's accounts.
func (c *cluster) bill(node int, id string) {
	c.t.Helper()
	c.probes++
	c.resent.Add(int64(c.insist(node, func(ctx context.Context, node *client.Client) error {
		_, err := node.SendLines(ctx, fmt.Appendf(nil, `{"id":%q,"type":"click","time":"2020-01-01T00:00:00Z","campaign":"probe"}`, id), "")
		return err
	})))
	until(c.t, "balances can be read", func(ctx context.Context) error {
		for _, id := range []string{"a0", "a1", "a2", "a3"} {
			if _, err := c.clients[node].Account(ctx, id); err != nil {
				return err
			}
		}
		account, err := c.clients[node].Account(ctx, "probe")
		if want := fmt.Sprint(1000-c.probes, ".00"); err == nil && account.Balance != want {
			c.t.Fatalf("after %s the balance is %s, not %s", id, account.Balance, want)
		}
		return err
	})
}

// settle waits until billing works through a node, and so many nodes share the stages.
func (c *cluster) settle(after string, node, sharers int) {
	c.t.Helper()
	began := time.Now()
	c.bill(node, after)
	c.t.Logf("%s: billing works after %.1f s", after, time.Since(began).Seconds())
	until(c.t, "the work is shared", func(ctx context.Context) error {
		status, err := c.clients[node].Status(ctx)
		if err != nil {
			return err
		}
		holders := map[[2]string]bool{}
		for _, p := range status.Partitions {
			if p.Stage != "warehouse" {
				holders[[2]string{p.Stage, p.Node}] = true
			}
		}
		if len(holders) != 2*sharers || slices.ContainsFunc(status.Partitions, func(p client.Partition) bool { return p.State != "running" }) {
			return fmt.Errorf("%+v", status)
		}
		return nil
	})
}

func (c *cluster) awaitAuctions(node int, served bool) {
	c.t.Helper()
	until(c.t, fmt.Sprint("whether ads are served is ", served), func(ctx context.Context) error {
		results, err := c.clients[node].RunAuctions(ctx, client.Shopper{}, client.Auction{Type: "listings", Slots: new(1), Category: &client.CategoryRule{ID: "toys"}})
		if err == nil && len(results[0].Winners) > 0 != served {
			err = fmt.Errorf("%+v", results)
		}
		return err
	})
}

func (c *cluster) wantUnavailable(err error, cause string) {
	c.t.Helper()
	if refusal, ok := errors.AsType[*client.Error](err); !ok || refusal.Status != http.StatusServiceUnavailable || !strings.Contains(refusal.Message, cause) {
		c.t.Fatalf("without %s: %v", cause, err)
	}
}

type totals struct {
	Events, Duplicates, Invalid, Impressions, Clicks int64
	Spend                                            money.Micros
}

// checkTotals allows only for the lines that were sent again: each may have added one duplicate.
func (c *cluster) checkTotals(input string) {
	var want totals
	expected, err := os.ReadFile(filepath.Join(input, "expected.json"))
	check(c.t, errors.Join(err, json.Unmarshal(expected, &want)))
	var got [1]totals
	until(c.t, "reports have caught up", func(ctx context.Context) error {
		report, err := c.clients[2].Report(ctx, client.ReportRequest{Where: []string{"type=impression", "type=click"}, From: "2021-01-01"}, "")
		if err != nil {
			return err
		}
		rows, err := json.Marshal(report.Items)
		return errors.Join(err, json.Unmarshal(rows, &got))
	})
	repeats := got[0].Duplicates - want.Duplicates
	c.t.Logf("%d lines were sent again, and %d of them had been taken", c.resent.Load(), repeats)
	if want.Events, want.Duplicates = want.Events+repeats, got[0].Duplicates; got[0] != want || repeats < 0 || repeats > c.resent.Load() {
		c.t.Errorf("the totals are %+v, not %+v", got[0], want)
	}
	saver, err := c.clients[0].Account(c.t.Context(), "saver")
	if check(c.t, err); saver.Balance != fmt.Sprint(c.topUps, ".00") {
		c.t.Errorf("%d top-ups of 1.00 add up to %s", c.topUps, saver.Balance)
	}
	result, err := c.clients[1].Verify(c.t.Context())
	if check(c.t, err); !result.OK {
		c.t.Errorf("verify: %q", result.Differences)
	}
}
