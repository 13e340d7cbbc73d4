package kafka

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/bits"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
)

// commitInterval is the least time from one transaction to the next. It lets records gather, since each transaction
// costs the brokers a marker in every partition that it wrote to.
const commitInterval = 50 * time.Millisecond

// memoryQuarters divides the memory for state. The ledger remembers only what was charged, and the visitor stage every event.
var memoryQuarters = map[string]int64{visitorStage: 3, ledgerStage: 1}

// worker runs one stage on a node's partitions. It takes what has arrived for them all, runs it through the stage,
// and commits in one transaction. The state has changed by then, so a task whose transaction fails is thrown away,
// and made again from its last checkpoint and the changelog.
type worker struct {
	*Runtime
	stage   string
	input   topic
	member  *membership
	session *kgo.GroupTransactSession

	producer int64          // of the last transaction
	written  kadm.TopicsSet // by it

	assigned   *assignment
	tasks      map[int32]*task
	taskMemory int64
	restores   sync.WaitGroup
	restored   chan restored
	stop       context.CancelFunc // the restores

	outboxes   map[int32]*outbox // by lane
	busy       bool              // the last transaction had events, and not only requests
	hot        hotKeys
	lastUpkeep time.Time
	lastNote   time.Time
}

type restored struct {
	task *task
	err  error
}

// work runs a stage until something fails or the runtime ends.
func (r *Runtime) work(stage string) (err error) {
	w := &worker{Runtime: r, stage: stage, input: r.topics.input(stage), tasks: map[int32]*task{}, stop: func() {}, outboxes: map[int32]*outbox{}, lastUpkeep: time.Now()}
	var settings []kgo.Opt
	w.member, settings = r.enrol(stage, w.pauseAll, kgo.ConsumeTopics(w.input.name), kgo.TransactionTimeout(transactionTime),
		kgo.FetchMaxPartitionBytes(2<<20), kgo.FetchMaxBytes(16<<20))
	if w.session, err = kgo.NewGroupTransactSession(append(settings, kgo.TransactionalID(w.member.member))...); err != nil {
		return err
	}
	defer func() {
		r.shares.Delete(stage)
		w.stop()
		w.restores.Wait()
		w.member.leave(w.session.Client())
		w.release(func(*task) bool { return true })
	}()
	for err == nil {
		err = w.turn()
	}
	return err
}

func (w *worker) pauseAll(client *kgo.Client) {
	client.PauseFetchPartitions(map[string][]int32{w.input.name: w.input.allPartitions()})
}

func (w *worker) turn() error {
	if assigned := w.member.assigned.Load(); assigned != w.assigned {
		if err := w.take(assigned); err != nil {
			return err
		}
	}
	if err := w.tend(); err != nil {
		return err
	}
	fetches, err := poll(w.life, w.session.Client())
	if err != nil || fetches.NumRecords() == 0 {
		return err
	}
	started, inputs := time.Now(), map[int32][]*kgo.Record{}
	fetches.EachPartition(func(p kgo.FetchTopicPartition) {
		if len(p.Records) > 0 {
			inputs[p.Partition] = append(inputs[p.Partition], p.Records...)
		}
	})
	if committed, err := w.transact(inputs); err != nil {
		return err
	} else if !committed {
		w.assigned = nil // take them up again
	} else if w.busy {
		pause(w.life, commitInterval-time.Since(started))
	}
	return nil
}

// take starts on an assignment. Another node may have worked on any of its partitions, so each must catch up first.
func (w *worker) take(assigned *assignment) error {
	w.stop()
	w.restores.Wait()
	w.pauseAll(w.session.Client())
	if _, err := w.commit(nil, kgo.TryAbort); err != nil { // goes back to the committed offsets, and forgets the rebalance
		return err
	}
	if w.assigned = assigned; len(assigned.partitions) > 0 {
		memory := w.options.MemoryBytes / 4 * memoryQuarters[w.stage] >> bits.Len(uint(len(assigned.partitions)-1))
		w.release(func(t *task) bool {
			return memory != w.taskMemory || !slices.Contains(assigned.partitions, t.partition)
		})
		w.taskMemory = memory
		if err := w.abortOrphans(w.life, w.member); err != nil {
			slog.Warn("open transactions could not be checked, so a takeover may be slow", "error", err)
		}
	}
	w.release(func(t *task) bool { return t.uncommitted })
	for _, t := range w.tasks {
		t.ready, t.fetching = false, false
	}

	ctx, stop := context.WithCancel(w.life)
	results := make(chan restored, len(assigned.partitions))
	w.stop, w.restored = stop, results
	for _, partition := range assigned.partitions {
		if w.tasks[partition] == nil {
			w.tasks[partition] = w.newTask(partition)
		}
		t := w.tasks[partition]
		w.restores.Go(func() { results <- restored{t, t.restore(ctx)} })
	}
	return nil
}

// release closes some of the tasks. None may be restoring.
func (w *worker) release(unwanted func(*task) bool) {
	var closing sync.WaitGroup
	for partition, t := range w.tasks {
		if unwanted(t) {
			closing.Go(t.close)
			delete(w.tasks, partition)
		}
	}
	closing.Wait()
}

// tend does the work between transactions.
func (w *worker) tend() error {
	finished := len(w.restored)
	for range finished {
		done := <-w.restored
		if done.err != nil {
			return fmt.Errorf("restoring partition %d: %w", done.task.partition, done.err)
		}
		done.task.ready = true
	}
	latest, trimmed := w.catalog.latest(), map[int32]int64{}
	upkeep := time.Since(w.lastUpkeep) >= w.options.Upkeep
	for partition, t := range w.tasks {
		if !t.ready {
			continue
		}
		if !t.fetching && !t.awaits(latest) {
			w.session.Client().ResumeFetchPartitions(map[string][]int32{w.input.name: {partition}})
			t.fetching = true
		}
		if t.fetching && t.owes(latest) && time.Since(t.nudged) > time.Second { // a task acts only on a record
			w.produce([]*kgo.Record{jsonMessage(requestKind, 0, request{}).record(w.input, partition)}, nil)
			t.nudged = time.Now()
		}
		if upkeep && t.unsaved {
			t.checkpoint()
		}
		if upkeep && t.trimmed < t.mark.Next {
			trimmed[partition], t.trimmed = t.mark.Next, t.mark.Next
		}
	}
	if upkeep {
		w.lastUpkeep = time.Now()
		w.trim(w.input, trimmed)
	}
	if finished > 0 || time.Since(w.lastNote) >= beatInterval/2 {
		w.lastNote = time.Now()
		if w.note(w.share()); finished > 0 {
			w.beatNow()
		}
	}
	return nil
}

func (w *worker) share() *share {
	s := &share{Group: w.stage, Hottest: w.hot.top()}
	for _, partition := range w.assigned.partitions {
		c := claim{Partition: partition, Restoring: true}
		if t := w.tasks[partition]; t.ready {
			c = t.meter.claim(partition, t.mark.Next)
		}
		s.Partitions = append(s.Partitions, c)
	}
	return s
}

// transact runs the records of some partitions through the stage, and commits what comes of them.
func (w *worker) transact(inputs map[int32][]*kgo.Record) (committed bool, err error) {
	partitions := slices.Sorted(maps.Keys(inputs))
	if w.member.assigned.Load() != w.assigned || slices.ContainsFunc(partitions, func(p int32) bool { return w.tasks[p] == nil || !w.tasks[p].fetching }) {
		return false, nil
	}
	records, err := w.run(partitions, inputs)
	if err != nil {
		return false, err
	}
	if committed, err = w.commit(records, kgo.TryCommit); !committed {
		return false, err
	}
	for _, partition := range partitions {
		t := w.tasks[partition]
		if t.committed(); t.awaits(w.catalog.latest()) {
			w.session.Client().PauseFetchPartitions(map[string][]int32{w.input.name: {partition}})
			t.fetching = false
		}
	}
	return true, err
}

// run gives each lane a goroutine, so that a node can use its cores.
func (w *worker) run(partitions []int32, inputs map[int32][]*kgo.Record) (records []*kgo.Record, err error) {
	var lanes errgroup.Group
	var mu sync.Mutex
	w.busy = false
	for _, out := range w.outboxes {
		lanes.Go(func() error {
			out.busy = false
			for _, partition := range partitions {
				if t := w.tasks[partition]; t.out != out {
					continue
				} else if err := t.run(inputs[partition]); err != nil {
					return fmt.Errorf("partition %d: %w", partition, err)
				}
			}
			made := out.drain()
			mu.Lock()
			defer mu.Unlock()
			records, w.busy = append(records, made...), w.busy || out.busy
			return nil
		})
	}
	err = lanes.Wait()
	return records, err
}

// commit writes records, and the offsets of all that was polled, in one transaction.
func (w *worker) commit(records []*kgo.Record, try kgo.TransactionEndTry) (committed bool, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), transactionTime)
	defer cancel()
	// A node that is stopping finishes its transaction, which would otherwise hold up the readers.
	defer context.AfterFunc(w.life, func() { time.AfterFunc(leaveTime, cancel) })()
	defer context.AfterFunc(ctx, func() { // a record in flight cannot be cancelled in any other way
		w.member.cancel()
	})()
	if err := w.awaitMarkers(ctx, w.producer, w.written); err != nil {
		return false, err
	} else if err := w.session.Begin(); err != nil {
		return false, err
	} else if w.producer, _, err = w.session.Client().ProducerID(ctx); err != nil {
		return false, err
	}
	w.written = nil
	for _, record := range records {
		w.written.Add(record.Topic, record.Partition)
	}
	produced := make(chan error, 1)
	go func() { produced <- w.session.ProduceSync(ctx, records...).FirstErr() }()
	select {
	case failure := <-produced:
		committed, err = w.session.End(ctx, try && failure == nil)
		return committed, errors.Join(failure, err, ctx.Err())
	case <-ctx.Done(): // even a cancelled client may hold its records until it is closed
		return false, ctx.Err()
	}
}
