package node_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/node"
)

// join starts a node of a cluster on an empty disk.
func join(t *testing.T, cluster node.Cluster, setup string) *shop {
	t.Helper()
	s := open(t, node.Config{Cluster: &cluster}, setup)
	s.setClock("2027-05-10T12:00:00Z")
	return s
}

// eventually waits for what another process does in its own time. Only the test's own deadline ends the wait.
func eventually(t *testing.T, holds func() bool) {
	t.Helper()
	for tick := time.Tick(50 * time.Millisecond); !holds(); {
		<-tick
	}
}

func (s *shop) kafka() (*kgo.Client, *kadm.Client) {
	s.t.Helper()
	kafka := s.kafkaWith()
	return kafka, kadm.NewClient(kafka)
}

func (s *shop) kafkaWith(settings ...kgo.Opt) *kgo.Client {
	s.t.Helper()
	kafka, err := kgo.NewClient(append(settings, kgo.SeedBrokers(s.config.Cluster.Kafka.Addresses...))...)
	s.check(err)
	s.t.Cleanup(kafka.Close)
	return kafka
}

// sharers counts the nodes that run the ledger's partitions, once all are running.
func (s *shop) sharers() int {
	status, err := s.Status(s.t.Context())
	s.check(err)
	nodes := map[string]bool{}
	for _, p := range status.Partitions {
		if p.State != "running" {
			return 0
		} else if p.Stage == "ledger" {
			nodes[p.Node] = true
		}
	}
	return len(nodes)
}

func TestNodesAreOnePlatform(t *testing.T) {
	t.Parallel()
	cluster := *newCluster(t)
	a := join(t, cluster, market)
	b := join(t, cluster, "advertisers: [{id: ann, campaigns: [{id: boots, total_budget: 1, frequency_cap: {impressions: 2, per: 1h}}]}]")
	eventually(t, func() bool { return a.sharers() == 2 && b.sharers() == 2 })

	// A key works, and stops working, on the other node at once.
	key, err := a.CreateKey(t.Context(), client.KeyRequest{Role: "finance"})
	a.check(err)
	equal(t, "a new key", b.call(key.Secret, "GET", "/v1/accounts", nil).Code, 200)
	_, err = b.RevokeKey(t.Context(), key.ID)
	b.check(err)
	equal(t, "a revoked key", a.call(key.Secret, "GET", "/v1/accounts", nil).Code, 401)

	// Changes made at once through both all take effect.
	var both errgroup.Group
	for i := range 10 {
		both.Go(func() error {
			_, err := []*shop{a, b}[i%2].Apply(t.Context(), "s", fmt.Appendf(nil, "advertisers: [{id: n%d, opening_balance: {cash: 7}}]", i), false)
			return err
		})
	}
	a.check(both.Wait())
	for i := range 10 {
		equal(t, "an opening balance", a.balance(fmt.Sprint("n", i)), "7.00")
	}

	// One's token is good on the other, and a cap and a budget hold on both.
	b.track(client.Tracked{Impressions: b.touch(a.token("u1"), "u1")})
	a.track(client.Tracked{Impressions: a.touch(b.token("u1"), "u1")})
	b.settle()
	for _, s := range []*shop{a, b} {
		equal(t, "capped", s.outcomes(search("trail", "u1")), "boots frequency_cap")
	}
	for _, visitor := range []string{"u2", "u3", "u4"} {
		e := click(visitor, "boots", "2027-05-10T11:00:00Z")
		e.Price = "0.40"
		b.send(e)
	}
	equal(t, "the balance", a.balance("ann"), "99.00")
	equal(t, "spent", a.outcomes(search("trail", "")), "boots total_budget")

	// An account moves to another tree, and so to any partition, only while nothing is kept for it.
	for i := range 4 {
		a.apply(fmt.Sprintf("advertisers: [{id: free, parent: n%d, campaigns: [{id: kites, pricing: cpc, bid: 1}]}]", i))
	}
	b.apply("advertisers: [{id: free, spends_parent_funds: true}]")
	a.send(click("k", "kites", "2027-05-10T11:00:00Z"))
	equal(t, "its parent", b.balance("n3"), "6.00")
	if _, err := b.Apply(t.Context(), "s", []byte("advertisers: [{id: free, parent: n0}]"), false); err == nil {
		t.Fatal("it moved after its money did")
	}
	b.verify()
}

func TestAChangeOrAQueryNeedNotFitInARecord(t *testing.T) {
	t.Parallel()
	cluster := *newCluster(t)
	cluster.Partitions = 1
	var setup strings.Builder
	setup.WriteString("advertisers:\n")
	noise := func() (text string) { // which does not compress
		for range 7 {
			text += rand.Text()
		}
		return text
	}
	for range 4000 {
		fmt.Fprintf(&setup, "- {id: a%s, opening_balance: {cash: 1}, campaigns: [{id: c%s, pricing: cpc, bid: 1}]}\n", noise(), noise())
	}
	a := join(t, cluster, setup.String())
	cluster.OnlyServe = true
	b := join(t, cluster, "")
	result, err := b.Verify(t.Context())
	if a.check(err); !result.OK || result.Accounts != 4000 {
		t.Fatalf("verify: %+v", result)
	}
}

func TestStateOutlivesItsDiskAndTheTrimmingOfEveryLog(t *testing.T) {
	t.Parallel()
	cluster := *newCluster(t)
	cluster.Upkeep, cluster.SweepBytes, cluster.Partitions = time.Millisecond, 1000, 1
	s := join(t, cluster, oak("10000", "pricing: cpc, bid: 1"))
	_, admin := s.kafka()
	var sent []client.Event
	eventually(t, func() bool {
		batch := series(100, click(fmt.Sprint("c", len(sent), "-"), "desks", "2027-05-10T11:00:00Z"))
		s.send(batch...)
		sent = append(sent, batch...)
		var topics []string
		for _, name := range []string{"events.1", "accounts.1", "rows", "visitor-state.1", "ledger-state.1"} {
			topics = append(topics, cluster.Namespace+"."+name)
		}
		starts, err := admin.ListStartOffsets(t.Context(), topics...)
		s.check(err)
		trimmed := 0
		starts.Each(func(o kadm.ListedOffset) { trimmed += int(min(max(o.Offset, 0), 1)) })
		return trimmed == len(topics) && len(sent) >= 500
	})
	_, err := s.TopUp(t.Context(), "oak", client.TopUp{Amount: "5"}, "")
	s.check(err)
	s.stop()

	// Kafka forgets the offsets of a group that has been empty for a week.
	for _, group := range []string{"visitor", "ledger", "warehouse"} {
		_, err := admin.DeleteGroup(t.Context(), cluster.Namespace+"."+group)
		s.check(err)
	}
	s = join(t, cluster, "")
	s.send(sent...)
	rows(t, s.csv("status", "events"), fmt.Sprint("billed,", len(sent)), fmt.Sprint("duplicate,", len(sent)))
	_, err = s.Refund(t.Context(), client.RefundRequest{Click: sent[0].ID})
	s.check(err)
	equal(t, "the balance", s.balance("oak"), fmt.Sprint(10000+5+1-len(sent), ".00"))
	s.verify()
}

func TestAnAbortedTransactionLeavesNothingInTheState(t *testing.T) {
	t.Parallel()
	cluster := *newCluster(t)
	cluster.Partitions = 1
	s := join(t, cluster, oak("100", "pricing: cpc, bid: 1"))
	s.send(click("first", "desks", "2027-05-10T11:00:00Z"))
	status, err := s.Status(t.Context())
	s.check(err)
	for i, stage := range []string{"visitor", "ledger"} {
		// The stage finds that it has lost its transactional id only once it has run the next click.
		_, _, err := s.kafkaWith(kgo.TransactionalID(cluster.Namespace + "." + stage + "." + status.Nodes[0].Name)).ProducerID(t.Context())
		s.check(err)
		s.send(click(stage, "desks", "2027-05-10T11:00:00Z"))
		rows(t, s.csv("status", "events spend"), fmt.Sprintf("billed,%d,%[1]d.00", i+2))
		equal(t, "the balance", s.balance("oak"), fmt.Sprint(98-i, ".00"))
	}
	s.verify()
}

func TestADeadNodesOpenTransactionIsNotWaitedFor(t *testing.T) {
	t.Parallel()
	cluster := *newCluster(t)
	cluster.Partitions = 1
	s := join(t, cluster, oak("100", "pricing: cpc, bid: 1"))
	s.stop()
	dead := s.kafkaWith(kgo.TransactionalID(cluster.Namespace+".ledger.dead"), kgo.TransactionTimeout(15*time.Minute))
	s.check(dead.BeginTransaction())
	s.check(dead.ProduceSync(t.Context(), &kgo.Record{Topic: cluster.Namespace + ".ledger-state.1", Value: []byte("uncommitted")}).FirstErr())
	s.start()
	equal(t, "the balance", s.balance("oak"), "100.00")
}

func TestADeletedTopicIsNotMadeAgain(t *testing.T) {
	t.Parallel()
	cluster := *newCluster(t)
	cluster.Partitions = 1
	s := join(t, cluster, oak("100", "pricing: cpc, bid: 1"))
	s.send(click("k", "desks", "2027-05-10T11:00:00Z"))
	_, admin := s.kafka()
	remove := func(name string) {
		s.stop()
		_, err := admin.DeleteTopic(t.Context(), cluster.Namespace+"."+name)
		s.check(err)
		eventually(t, func() bool {
			topics, err := admin.ListTopics(t.Context())
			s.check(err)
			return !topics.Has(cluster.Namespace + "." + name)
		})
	}
	remove("feed.1") // which holds nothing that lasts
	s.start()
	equal(t, "the balance", s.balance("oak"), "99.00")
	remove("ledger-state.1")
	var err error
	if s.node, err = node.Open(s.config); err == nil {
		t.Fatal("it started, with a balance of ", func() string { s.Client = s.node.Client(); return s.balance("oak") }())
	} else if !strings.Contains(err.Error(), "ledger-state.1 has been deleted") {
		t.Fatal(err)
	}
}

func TestADeploymentMovesIntoAClusterAndThatToMorePartitions(t *testing.T) {
	t.Parallel()
	cluster := *newCluster(t)
	setup := "advertisers:\n"
	var sent []client.Event
	for i := range 12 {
		setup += fmt.Sprintf("- {id: a%d, opening_balance: {cash: 100}, campaigns: [{id: c%[1]d, pricing: cpc, bid: 1, daily_budget: 11}]}\n", i)
		e := click(fmt.Sprint("e", i, "-"), fmt.Sprint("c", i), "2027-05-10T11:00:00Z")
		sent = append(sent, series(10, e)...)
		e.Type = "impression"
		sent = append(sent, series(10, e)...)
	}
	s := open(t, node.Config{}, setup)
	s.send(sent...)
	key := s.key("finance", "")
	topUp := func() *client.Movement {
		moved, err := s.TopUp(t.Context(), "a0", client.TopUp{Amount: "50"}, "once")
		s.check(err)
		return moved
	}
	first := topUp()

	for round, move := range []func(context.Context, node.Config) error{node.MoveToCluster, node.GrowCluster} {
		before := s.csv("campaign type status", "events spend refunds")
		cluster.Partitions = []int{2, 8}[round]
		config := s.config
		config.Cluster = new(cluster)
		if elsewhere := (node.Config{Dir: t.TempDir(), Cluster: config.Cluster}); round == 1 && move(t.Context(), elsewhere) == nil {
			t.Fatal("it grew while a node ran")
		} else if _, err := s.SendEvents(t.Context(), sent[:round]); round == 1 { // this one may be left in the log
			s.check(err)
			before = nil
		}
		s.stop()
		s.check(move(t.Context(), config))
		if move(t.Context(), config) == nil {
			t.Fatal("it moved twice")
		} else if _, err := node.Open(node.Config{Dir: config.Dir}); err == nil {
			t.Fatal("its folder still runs as one machine")
		}
		s.config = config
		s.start()

		if before != nil {
			rows(t, s.csv("campaign type status", "events spend refunds"), before...)
		}
		equal(t, "the key", s.call(key, "GET", "/v1/accounts", nil).Code, 200)
		again := topUp()
		equal(t, "the top-up", fmt.Sprint(again.Repeated, again.Entry), fmt.Sprint(true, first.Entry))
		s.send(sent...)
		var refunds, later []client.Event // a refund frees 1 of the budget, and of three new clicks only those that fit are billed
		for i := range 12 {
			e := click(fmt.Sprint("new", round, "-", i, "-"), fmt.Sprint("c", i), "2027-05-10T11:00:00Z")
			later = append(later, series(3, e)...)
			e.Type, e.User, e.Ref = "refund", "", fmt.Sprint("e", i, "-", round)
			refunds = append(refunds, e)
		}
		s.send(refunds...)
		s.send(later...)
		rows(t, s.csv("", "duplicates spend refunds"), []string{"240,132.00,12.00", "481,132.00,24.00"}[round])
		equal(t, "a balance", s.balance("a0"), "139.00")
		s.verify()
	}
	status, err := s.Status(t.Context())
	s.check(err)
	equal(t, "partitions of the stages and the warehouse", len(status.Partitions), 8+8+2)
}

// serve runs a node as a server does, with its background work.
func (s *shop) serve() {
	listener, err := new(net.ListenConfig).Listen(s.t.Context(), "tcp", "127.0.0.1:0")
	s.check(err)
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := s.node.Serve(s.t.Context(), listener); err != nil {
			s.t.Error(err)
		}
	})
	s.t.Cleanup(serving.Wait)
}

func TestOneNodeServesAndAnotherProcessesAUsersTopic(t *testing.T) {
	t.Parallel()
	serves := *newCluster(t)
	processes := serves
	serves.OnlyServe, processes.OnlyProcess = true, true
	back, front := join(t, processes, ""), join(t, serves, oak("1000", "pricing: cpc, bid: 1"))
	back.serve()
	key := front.key("admin", "")
	equal(t, "a request to the one that processes", back.call(key, "GET", "/v1/accounts", nil).Code, http.StatusNotFound)
	equal(t, "its health", back.call("", "GET", "/healthz", nil).Code, http.StatusOK)

	kafka, admin := front.kafka()
	topic := serves.Namespace + "-shop"
	_, err := admin.CreateTopic(t.Context(), 2, 1, nil, topic)
	front.check(err)
	records := []*kgo.Record{{Topic: topic, Value: []byte("not a click")}}
	for partition := range int32(2) { // a CR in the first record does not become the end of every line
		stray := &kgo.Record{Topic: topic, Partition: partition, Value: []byte("stray\rtext")}
		front.check(front.kafkaWith(kgo.RecordPartitioner(kgo.ManualPartitioner())).ProduceSync(t.Context(), stray).FirstErr())
	}
	for i := range 200 {
		visitor := map[bool]string{true: "eager", false: fmt.Sprint("u", i)}[i%2 == 0]
		records = append(records, &kgo.Record{Topic: topic, Value: fmt.Appendf(nil, "k%d,2027-05-10T11:00:00Z,%s", i, visitor)})
	}
	front.check(kafka.ProduceSync(t.Context(), records...).FirstErr())
	front.apply("sources: [{id: shop, topic: " + topic + ", format: csv, columns: [id, time, user], constants: {type: click, campaign: desks}}]")
	eventually(t, func() bool { return front.csv("", "events")[0] == "200" })
	rows(t, front.csv("source reason", "events spend"), "shop,,101,101.00", "shop,double_click,99,0.00")
	eventually(t, func() bool {
		return strings.Contains(front.call(key, "GET", "/v1/rejects", nil).Body.String(), "not a click")
	})

	var status *client.Status
	eventually(t, func() bool {
		status, err = front.Status(t.Context())
		front.check(err)
		return len(status.HotAccounts) > 0 && len(status.HotVisitors) > 0 && status.HotVisitors[0].ID == "eager" || front.heat()
	})
	equal(t, "the hottest account", status.HotAccounts[0].ID, "oak")
	equal(t, "nodes", len(status.Nodes), 2)
	equal(t, "nodes that process", front.sharers(), 1)
}

// heat keeps a visitor hot, since rates fade, and returns false.
func (s *shop) heat() bool {
	e := click(rand.Text(), "desks", "2027-05-10T11:00:00Z")
	e.User, e.Item = "eager", e.ID
	s.send(e)
	return false
}
