package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/permille/permille/internal/disk"
	"github.com/permille/permille/internal/stream/kafka"
)

// MoveToCluster copies the one-machine deployment in a folder into a new cluster, and makes the folder a node's.
func MoveToCluster(ctx context.Context, config Config) (err error) {
	if holds(config.Dir, cacheFolder) || !holds(config.Dir, localFolder) {
		return fmt.Errorf("%s holds no one-machine deployment, or it has been moved already", config.Dir)
	}
	config = config.withDefaults()
	runtime, tables, err := config.openLocal()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, tables.Close(), runtime.Close()) }()
	rows := tables.View()
	defer rows.Close()
	if err := kafka.MoveIn(ctx, config.kafkaOptions(), kafka.Deployment{Catalog: runtime.Catalog(), ScanState: runtime.ScanState, Rows: rows}); err != nil {
		return err
	}
	return disk.MakeDir(vfs.Default, filepath.Join(config.Dir, cacheFolder))
}

// GrowCluster gives a stopped cluster more partitions. The folder may be any node's, or a new one.
func GrowCluster(ctx context.Context, config Config) error {
	if err := checkFolder(config); err != nil {
		return err
	}
	options := config.withDefaults().kafkaOptions()
	if err := os.MkdirAll(options.Dir, 0o700); err != nil {
		return err
	}
	return kafka.Grow(ctx, options)
}
