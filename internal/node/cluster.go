package node

import (
	"cmp"
	"context"
	"crypto/subtle"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/permille/permille/internal/api"
	"github.com/permille/permille/internal/stream"
	"github.com/permille/permille/internal/stream/kafka"
	"github.com/permille/permille/internal/warehouse"
	"github.com/permille/permille/internal/warehouse/clickhouse"
)

// The defaults of a Cluster.
const (
	DefaultNamespace  = "permille"
	DefaultPartitions = 8
)

// Cluster says which cluster a node is part of, and what it does there. Kafka and ClickHouse are required.
type Cluster struct {
	Kafka      kafka.Brokers
	ClickHouse *url.URL
	Namespace  string
	Partitions int // if the cluster does not exist yet

	OnlyServe, OnlyProcess bool
	Address                string // where the node listens, for status

	// Tests replace these.
	Upkeep     time.Duration
	SweepBytes int64
}

// Where a data folder keeps its state says what it is.
const (
	localFolder = "state"
	cacheFolder = "cluster"
)

func holds(dir, name string) bool {
	_, err := os.Stat(filepath.Join(dir, name))
	return err == nil
}

// IsUnused reports whether a data folder is neither a one-machine deployment nor a node's.
func IsUnused(dir string) bool { return !holds(dir, localFolder) && !holds(dir, cacheFolder) }

// checkFolder keeps the two kinds of deployment apart. Either would look empty to the other, and take money.
func checkFolder(config Config) error {
	switch isNode := holds(config.Dir, cacheFolder); {
	case config.Cluster == nil && isNode:
		return fmt.Errorf("%s belongs to a node of a cluster; start it with `permille serve --kafka …`, or reach another with --url", config.Dir)
	case config.Cluster != nil && !isNode && holds(config.Dir, localFolder):
		return fmt.Errorf("%s holds a one-machine deployment; use another --data, or `permille cluster move`", config.Dir)
	}
	return nil
}

func (c Config) kafkaOptions() kafka.Options {
	cluster := c.Cluster
	host, _ := os.Hostname()
	namespace := cmp.Or(cluster.Namespace, DefaultNamespace)
	return kafka.Options{
		Brokers: cluster.Kafka, Namespace: namespace, Partitions: cmp.Or(cluster.Partitions, DefaultPartitions),
		Sink:      func(id string) warehouse.Sink { return clickhouse.New(cluster.ClickHouse, namespace, id) },
		Processes: !cluster.OnlyServe, Description: host + " " + cluster.Address,
		Dir: filepath.Join(c.Dir, cacheFolder), MemoryBytes: c.MemoryBytes / 2, Now: c.Now,
		Upkeep: cmp.Or(cluster.Upkeep, time.Minute), SweepBytes: cmp.Or(cluster.SweepBytes, 256<<20),
	}
}

func (n *Node) joinCluster(config Config) (warehouse.Warehouse, error) {
	options := config.kafkaOptions()
	if err := os.MkdirAll(options.Dir, 0o700); err != nil {
		return nil, err
	}
	runtime, err := kafka.Open(context.Background(), options)
	if err != nil {
		return nil, err
	}
	n.runtime, n.closeStorage = runtime, runtime.Close
	return runtime, nil
}

func (n *Node) startRoles(ctx context.Context, background *sync.WaitGroup) {
	if !n.cluster.OnlyServe {
		background.Go(func() { n.platform.ReadTopics(ctx, n.runtime.(stream.Cluster)) })
	}
	if !n.cluster.OnlyProcess {
		n.startAuctions(ctx, background)
	}
}

// startAuctions needs the ledger, which may be on nodes that are not up yet. Events must not wait long for that.
func (n *Node) startAuctions(ctx context.Context, background *sync.WaitGroup) {
	waited, done := context.WithTimeout(ctx, 15*time.Second)
	background.Go(func() {
		defer done()
		for ctx.Err() == nil {
			_, err := n.platform.Serving(ctx)
			if err == nil || ctx.Err() != nil {
				return
			}
			slog.Warn("auctions cannot start yet", "error", err)
			select {
			case <-time.After(time.Second):
			case <-ctx.Done():
			}
		}
	})
	<-waited.Done()
}

// keepPrivate leaves a node that only processes its health check, and the commands of its folder's owner.
func (n *Node) keepPrivate(handler http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/healthz" || subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+n.LocalKey)) == 1 {
			handler.ServeHTTP(w, r)
		} else {
			api.Decline(w, r, "this node only processes; send requests to one with the serve role")
		}
	})
}
