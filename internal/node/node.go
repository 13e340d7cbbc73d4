// Package node wires one Permille together: the runtime, the warehouse, the operations and the API.
// The server, a command that runs on its own, and the tests all use it.
package node

import (
	"cmp"
	"crypto/rand"
	"errors"
	"net/http"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/api"
	"github.com/permille/permille/internal/platform"
	"github.com/permille/permille/internal/stream/local"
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

	// Tests replace these.
	FS              vfs.FS
	Now             func() time.Time
	CheckpointBytes int64
}

// Node is a running Permille.
type Node struct {
	Handler  http.Handler
	LocalKey string // an admin key that lasts as long as the node

	platform  *platform.Platform
	runtime   *local.Runtime
	warehouse *duck.Warehouse
}

// Open starts a node, recovering from a crash if there was one.
func Open(config Config) (*Node, error) {
	memory := cmp.Or(config.MemoryBytes, DefaultMemoryBytes)
	if config.Now == nil {
		config.Now = time.Now
	}
	runtime, err := local.Open(local.Options{
		FS: cmp.Or(config.FS, vfs.Default), Dir: config.Dir, Now: config.Now, MemoryBytes: memory / 2,
		CheckpointBytes: cmp.Or(config.CheckpointBytes, 128<<20),
	})
	if err != nil {
		return nil, err
	}
	n := &Node{LocalKey: rand.Text(), runtime: runtime, warehouse: duck.New(runtime.Lake(), max(memory/4, 128<<20))}
	n.platform = platform.New(runtime, n.warehouse, config.Now)
	n.Handler = api.New(n.platform, n.LocalKey)
	return n, nil
}

// Client returns an admin's client that calls the node directly, with no socket.
func (n *Node) Client() *client.Client {
	c := client.New("http://permille", n.LocalKey)
	c.HTTP = &http.Client{Transport: direct{n.Handler}}
	return c
}

// Close finishes what was acknowledged and saves a checkpoint.
func (n *Node) Close() error {
	return errors.Join(n.platform.Close(), n.warehouse.Close(), n.runtime.Close())
}
