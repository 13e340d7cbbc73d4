// Package kafka runs the stages on any number of nodes, with Kafka for their logs, their state and their ownership.
//
//	Send ─► events ─► visitor stage ─► accounts ─► ledger stage ─► rows ─► loader ─► warehouse
//	                        └────────────────────────────┴─► feed ─► every node
//
// Each stage is a consumer group. A node's share of it commits outputs, changes of state and offsets in one
// transaction, and keeps the state on its disk only as a cache. The catalog is a log that every node follows.
package kafka

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/semaphore"

	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/stream"
	"github.com/permille/permille/internal/warehouse"
)

// Options say where and how a node works. None of them changes an answer.
type Options struct {
	Brokers
	Namespace  string // starts the name of each topic, group and transaction
	Partitions int    // of a cluster that does not exist yet

	// Sink returns the warehouse, given an id that no other cluster has.
	Sink func(cluster string) warehouse.Sink

	Processes   bool   // the node takes a share of the stages and of loading
	Description string // tells an operator which node this is
	Dir         string // for the state's cache; used by no other process
	MemoryBytes int64  // for state
	Now         func() time.Time

	// Upkeep is how often state is saved and logs are trimmed, and SweepBytes the least changelog worth rewriting.
	Upkeep     time.Duration
	SweepBytes int64
}

// Runtime is a stream.Cluster, and the warehouse.Warehouse that it fills.
type Runtime struct {
	options Options
	name    string // of this run of this node
	client  *kgo.Client
	admin   *kadm.Client
	brokers int // how many there were at the start
	catalog *catalogLog
	topics  topics
	sink    warehouse.Sink

	unsent     *semaphore.Weighted
	watcher    atomic.Pointer[stream.Watcher]
	replies    sync.Map // an inbox for each awaited reply's id
	peers      peers
	changed    chan struct{} // asks for a beat at once
	shares     sync.Map      // the latest share of each of this node's groups
	lastBehind atomic.Int64  // when a stage last had a backlog, in Unix milliseconds

	visitorNotes, ledgerNotes atomic.Int64 // how many each stage had sent when it last said

	life    context.Context // ends when the runtime closes or halts
	end     context.CancelFunc
	halted  context.Context
	halt    context.CancelCauseFunc
	running sync.WaitGroup
}

var (
	_ stream.Cluster      = (*Runtime)(nil)
	_ warehouse.Warehouse = (*Runtime)(nil)
)

// Open joins a cluster, and creates it if this is its first node. It returns once the node has the catalog.
func Open(ctx context.Context, options Options) (*Runtime, error) {
	r, err := connect(ctx, options)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	if err := r.join(ctx); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

// connect returns a runtime that follows the catalog, and does nothing else yet.
func connect(ctx context.Context, options Options) (_ *Runtime, err error) {
	if err := CheckNamespace(options.Namespace); err != nil {
		return nil, err
	}
	r := &Runtime{options: options, name: newID(), topics: topics{namespace: options.Namespace}, unsent: semaphore.NewWeighted(maxUnsentBytes)}
	r.changed = make(chan struct{}, 1)
	r.halted, r.halt = context.WithCancelCause(context.Background())
	r.life, r.end = context.WithCancel(r.halted)
	if r.client, err = options.newClient(); err != nil {
		return nil, err
	}
	r.admin = kadm.NewClient(r.client)
	r.catalog = newCatalogLog(r)
	if err = r.reach(ctx); err == nil {
		err = r.createTopics(ctx, r.topics.catalog())
	}
	if err == nil {
		err = r.catalog.follow(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

func (r *Runtime) reach(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	cluster, err := r.admin.BrokerMetadata(ctx)
	if err != nil {
		return fmt.Errorf("no Kafka broker answers at %s: %w", strings.Join(r.options.Addresses, ", "), err)
	}
	r.brokers = len(cluster.Brokers)
	return nil
}

func (r *Runtime) join(ctx context.Context) error {
	if r.catalog.latest().layout.ID == "" { // of several first nodes, the log picks one
		first := layout{ID: newID(), Cluster: newID(), Partitions: r.options.Partitions}
		if err := CheckPartitions(first.Partitions); err != nil {
			return err
		} else if err := r.catalog.propose(ctx, entry{Layout: &first}); err != nil && fault.CodeOf(err) != fault.Conflict {
			return err
		}
		if r.brokers < 3 {
			slog.Warn("with fewer than three brokers, the loss of one can stop the cluster or lose its data", "brokers", r.brokers)
		}
	}
	current := r.catalog.latest().layout
	if current.Moving {
		return fmt.Errorf("`permille cluster move` or `grow` has not finished with the namespace %s; wait for it, or run it again", r.options.Namespace)
	}
	if err := r.listen(ctx, current); err != nil {
		return err
	}
	r.running.Go(r.beat)
	r.running.Go(func() { r.watchOver(current) })
	if !r.options.Processes {
		return nil
	}
	r.keepRunning(loading, r.load)
	return r.runStages()
}

// listen takes on a layout, and follows its feed.
func (r *Runtime) listen(ctx context.Context, l layout) error {
	r.topics.layout, r.sink = l, r.options.Sink(l.Cluster)
	r.peers.start(l)
	if err := r.checkNoneLost(ctx); err != nil {
		return err
	} else if err := r.createTopics(ctx, r.topics.all()...); err != nil {
		return err
	}
	return r.followFeed(ctx)
}

func (r *Runtime) runStages() error {
	if err := removeOtherCaches(r.options.Dir, r.topics.ID); err != nil {
		return err
	}
	r.running.Go(r.keepMending)
	r.keepRunning(visitorStage, func() error { return r.work(visitorStage) })
	r.keepRunning(ledgerStage, func() error { return r.work(ledgerStage) })
	return nil
}

// keepRunning starts a job afresh whenever it fails. All that it needs to go on is in Kafka.
func (r *Runtime) keepRunning(name string, job func() error) {
	r.running.Go(func() {
		for ok := true; ok; ok = pause(r.life, time.Second) {
			if err := job(); r.life.Err() == nil {
				slog.Warn("starting again", "job", name, "error", err)
			}
		}
	})
}

// Watch implements stream.Runtime.
func (r *Runtime) Watch(watcher stream.Watcher) { r.watcher.Store(&watcher) }

// Halted implements stream.Runtime.
func (r *Runtime) Halted() <-chan struct{} { return r.halted.Done() }

// Err implements stream.Runtime.
func (r *Runtime) Err() error { return context.Cause(r.halted) }

// leaveTime bounds each step of closing that needs Kafka.
const leaveTime = 3 * time.Second

// Close hands the node's partitions over to the others.
func (r *Runtime) Close() error {
	r.end()
	r.running.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), leaveTime)
	defer cancel()
	_ = r.client.Flush(ctx) // none of it was acknowledged
	r.client.Close()
	return r.Err()
}

func (r *Runtime) now() int64 { return r.options.Now().UnixMilli() }

func newID() string { return strings.ToLower(rand.Text()[:12]) }

// pause waits, and reports whether ctx is still going.
func pause(ctx context.Context, length time.Duration) bool {
	select {
	case <-time.After(length):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
