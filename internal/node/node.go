// Package node wires one Permille together: the runtime, the warehouse, the operations and the API.
// The server, a command that runs on its own, and the tests all use it.
package node

import (
	"cmp"
	"crypto/rand"
	"errors"
	"net/http"
	"path/filepath"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/api"
	"github.com/permille/permille/internal/notify"
	"github.com/permille/permille/internal/platform"
	"github.com/permille/permille/internal/stream"
	"github.com/permille/permille/internal/stream/local"
	"github.com/permille/permille/internal/warehouse"
	"github.com/permille/permille/internal/warehouse/duck"
)

// The memory setting covers state, queues and queries.
const (
	DefaultMemoryBytes = 1 << 30
	MinMemoryBytes     = 256 << 20
)

// Config says how to run. Only Dir is required.
type Config struct {
	Dir         string // an absolute path that the caller holds
	MemoryBytes int64
	Inbox       string              // holds the folders that sources name
	Cluster     *Cluster            // or nil on one machine
	Getenv      func(string) string // gives the variables that name a mail server

	// Tests replace these.
	FS              vfs.FS
	Now             func() time.Time
	CheckpointBytes int64
}

// Node is a running Permille.
type Node struct {
	Handler  http.Handler
	LocalKey string // an admin key that lasts as long as the node

	platform     *platform.Platform
	runtime      stream.Runtime
	warehouse    warehouse.Warehouse
	cluster      *Cluster
	closeStorage func() error
}

// Open starts a node, recovering from a crash if there was one.
func Open(config Config) (*Node, error) {
	if err := checkFolder(config); err != nil {
		return nil, err
	}
	config = config.withDefaults()
	mail, err := notify.MailServerFrom(config.Getenv)
	if err != nil {
		return nil, err
	}
	n := &Node{LocalKey: rand.Text(), cluster: config.Cluster}
	openStorage := n.runAlone
	if config.Cluster != nil {
		openStorage = n.joinCluster
	}
	if n.warehouse, err = openStorage(config); err != nil {
		return nil, err
	}
	n.platform = platform.New(n.runtime, n.warehouse, notify.New(mail, config.Now), cmp.Or(config.Inbox, filepath.Join(config.Dir, "inbox")), config.Now)
	n.Handler = api.New(n.platform, n.LocalKey)
	if config.Cluster != nil && config.Cluster.OnlyProcess {
		n.Handler = n.keepPrivate(n.Handler)
	}
	return n, nil
}

func (c Config) withDefaults() Config {
	if c.MemoryBytes = cmp.Or(c.MemoryBytes, DefaultMemoryBytes); c.Now == nil {
		c.Now = time.Now
	}
	if c.Getenv == nil {
		c.Getenv = func(string) string { return "" }
	}
	return c
}

func (c Config) openLocal() (*local.Runtime, *duck.Warehouse, error) {
	runtime, err := local.Open(local.Options{
		FS: cmp.Or(c.FS, vfs.Default), Dir: c.Dir, Now: c.Now, MemoryBytes: c.MemoryBytes / 2,
		CheckpointBytes: cmp.Or(c.CheckpointBytes, 128<<20),
	})
	if err != nil {
		return nil, nil, err
	}
	return runtime, duck.New(runtime.Lake(), max(c.MemoryBytes/4, 128<<20)), nil
}

func (n *Node) runAlone(config Config) (warehouse.Warehouse, error) {
	runtime, tables, err := config.openLocal()
	if err != nil {
		return nil, err
	}
	n.runtime, n.closeStorage = runtime, func() error { return errors.Join(tables.Close(), runtime.Close()) }
	return tables, nil
}

// Client returns an admin's client that calls the node directly, with no socket.
func (n *Node) Client() *client.Client {
	c := client.New("http://permille", n.LocalKey)
	c.HTTP = &http.Client{Transport: direct{n.Handler}}
	return c
}

// CountAds returns how many ads the catalog has.
func (n *Node) CountAds() (count int) {
	for _, campaign := range n.runtime.Catalog().Campaigns {
		for g := range campaign.Groups {
			count += len(campaign.Groups[g].Ads)
		}
	}
	return count
}

// Close finishes what was acknowledged and saves a checkpoint.
func (n *Node) Close() error {
	return errors.Join(n.platform.Close(), n.closeStorage())
}
