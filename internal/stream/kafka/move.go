package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/ledger"
	"github.com/permille/permille/internal/person"
	"github.com/permille/permille/internal/state"
	"github.com/permille/permille/internal/visitor"
	"github.com/permille/permille/internal/warehouse"
)

// Both kinds of move start with an entry in the catalog's log that keeps nodes out, and take effect with another.
// One that is interrupted between the two is simply run again.

// Deployment is one that has stopped, with nothing left in its log.
type Deployment struct {
	Catalog   *catalog.Catalog
	ScanState func(visit func(state.Key, []byte) bool) error
	Rows      warehouse.View
}

// MoveIn makes a new cluster out of a deployment. Its rows reach the warehouse once a node runs.
func MoveIn(ctx context.Context, options Options, from Deployment) (err error) {
	r, err := connect(ctx, options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.Close()) }()
	old := r.catalog.latest().layout
	if old.Partitions > 0 {
		return fmt.Errorf("the namespace %s already holds a cluster; choose another", options.Namespace)
	}
	moving := layout{ID: newID(), Moving: true}
	if err := r.catalog.propose(ctx, entry{Layout: &moving, Replaces: old.ID}); err != nil {
		return err
	}
	r.topics.layout = layout{ID: newID(), Cluster: newID(), Partitions: options.Partitions}
	if err := r.createEmpty(ctx, r.topics.all()); err != nil {
		return err
	}
	if err := r.copyState(ctx, from); err != nil {
		return err
	}
	parcels := 0
	err = warehouse.Export(ctx, from.Rows, 2*cutBytes, func(blocks []byte) error {
		parcels++
		return r.produce(message{rowsKind, 0, blocks}.fragments(r.topics.rows(), int32(parcels%r.topics.lanes())), nil)(ctx)
	})
	if err != nil {
		return err
	}
	return r.catalog.propose(ctx, entry{Layout: &r.topics.layout, Replaces: moving.ID, Seed: from.Catalog.Whole()})
}

func (r *Runtime) copyState(ctx context.Context, from Deployment) error {
	start := mark{Version: from.Catalog.Version}
	visitors, books := r.newFiller(visitorStage), r.newFiller(ledgerStage)
	var failure error
	err := from.ScanState(func(key state.Key, value []byte) bool {
		switch table := state.Table(key[0]); {
		case slices.Contains(visitor.Tables, table) || slices.Contains(person.Tables, table):
			failure = visitors.put(ctx, start, key, value)
		case slices.Contains(ledger.Tables, table):
			failure = books.put(ctx, start, key, value)
		default:
			failure = fmt.Errorf("no stage lists the table %d as its own", table)
		}
		return failure == nil
	})
	err = errors.Join(err, failure)
	for _, partition := range visitors.changelog.allPartitions() {
		if err == nil {
			err = errors.Join(visitors.flush(ctx, start, partition), books.flush(ctx, start, partition))
		}
	}
	return err
}

// Grow gives a cluster more partitions. No node may be running.
func Grow(ctx context.Context, options Options) (err error) {
	if err := finishWork(ctx, options); err != nil {
		return err
	}
	r, err := connect(ctx, options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.Close()) }()
	old := topics{options.Namespace, r.catalog.latest().layout}
	r.topics.layout = layout{ID: newID(), Cluster: old.Cluster, Partitions: options.Partitions}
	if err := errors.Join(r.createEmpty(ctx, r.topics.replaceable()), r.createTopics(ctx, r.topics.rows())); err != nil {
		return err
	}
	for _, stage := range []string{visitorStage, ledgerStage} {
		if err := r.divide(ctx, old.changelog(stage), r.newFiller(stage)); err != nil {
			return err
		}
	}
	if err := r.catalog.propose(ctx, entry{Layout: &r.topics.layout, Replaces: old.ID}); err != nil {
		return err
	}
	deleted, err := r.admin.DeleteTopics(ctx, names(old.replaceable())...)
	if err = errors.Join(err, deleted.Error()); err != nil {
		return fmt.Errorf("the cluster has its new partitions, but the old topics %v are left for you to delete: %w", names(old.replaceable()), err)
	}
	return nil
}

// finishWork keeps nodes out, and runs the stages itself until their input is empty.
func finishWork(ctx context.Context, options Options) (err error) {
	r, err := connect(ctx, options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.Close()) }()
	current := r.catalog.latest().layout
	if current.Partitions == 0 {
		return fmt.Errorf("there is no cluster in the namespace %s", options.Namespace)
	} else if options.Partitions <= current.Partitions {
		return fmt.Errorf("the cluster has %d partitions already, and can only get more", current.Partitions)
	}
	if err := r.listen(ctx, current); err != nil {
		return err
	}
	if pause(ctx, 4*beatInterval); r.peers.anyHeard() {
		return errors.New("some nodes are running; stop them all first")
	}
	current.Moving = true
	if err := r.catalog.propose(ctx, entry{Layout: &current, Replaces: current.ID}); err != nil {
		return err
	}
	pause(ctx, time.Second) // for a node that has just started to see that, and halt
	r.running.Go(r.beat)
	r.running.Go(func() { r.watchOver(current) })
	if err := r.runStages(); err != nil {
		return err
	} else if _, err := r.catalog.await(ctx, func(e *edition) bool { return e.pending == nil }); err != nil {
		return err
	}
	if err := r.drainStages(ctx); err != nil {
		return err
	}
	_, err = r.drain(ctx, ledgerStage) // again, since the ledger may pass records on to itself
	return err
}

// divide deals each partition of a changelog out to those that take over its shards.
func (r *Runtime) divide(ctx context.Context, old topic, to *filler) error {
	starts, ends, err := r.extent(ctx, old)
	for parent := int32(0); int(parent) < old.partitions && err == nil; parent++ {
		var heirs []int32
		for heir := int(parent); heir < r.topics.Partitions; heir += old.partitions {
			heirs = append(heirs, int32(heir))
		}
		var latest mark
		err = r.options.readRange(ctx, old.name, parent, starts[parent], ends[parent], func(record *kgo.Record) error {
			m, err := open(record.Value)
			if err != nil {
				return err
			}
			var failure error
			err = readChanges(m, &latest, func(key state.Key, value []byte) {
				if failure == nil {
					failure = to.put(ctx, latest, key, value)
				}
			}, func(discarded state.Range) {
				for _, heir := range heirs {
					to.changes[heir].discard(discarded)
				}
			})
			return errors.Join(err, failure)
		})
		latest.Next = 0 // its input is a new topic
		for i := 0; i < len(heirs) && err == nil; i++ {
			err = to.flush(ctx, latest, heirs[i])
		}
	}
	return err
}

// createEmpty creates topics, or deletes what an earlier try left in them.
func (r *Runtime) createEmpty(ctx context.Context, wanted []topic) error {
	if err := r.createTopics(ctx, wanted...); err != nil {
		return err
	}
	ends, err := r.admin.ListEndOffsets(ctx, names(wanted)...)
	if err = errors.Join(err, ends.Error()); err != nil {
		return err
	}
	deleted, err := r.admin.DeleteRecords(ctx, ends.Offsets())
	return errors.Join(err, deleted.Error())
}

// filler writes the first records of a stage's changelog.
type filler struct {
	r         *Runtime
	changelog topic
	changes   []changes // by partition
}

func (r *Runtime) newFiller(stage string) *filler {
	return &filler{r, r.topics.changelog(stage), make([]changes, r.topics.Partitions)}
}

func (f *filler) put(ctx context.Context, m mark, key state.Key, value []byte) error {
	partition := f.r.topics.partitionOf(key.Shard())
	if f.changes[partition].put(key, value); f.changes[partition].runs == nil {
		return nil
	}
	return f.flush(ctx, m, partition)
}

func (f *filler) flush(ctx context.Context, m mark, partition int32) error {
	return f.r.produce(f.changes[partition].drain(m, f.changelog, partition), nil)(ctx)
}
