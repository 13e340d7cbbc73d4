package kafka

import (
	"context"
	"maps"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/permille/permille/internal/ledger"
	"github.com/permille/permille/internal/person"
	"github.com/permille/permille/internal/state"
	"github.com/permille/permille/internal/warehouse"
)

// request goes into one partition, behind all that is there. An empty one asks only for a reply.
type request struct {
	ID      string          `json:"id,omitempty"` // or empty if it wants no reply
	Command *ledger.Command `json:"command,omitempty"`
	Query   *ledger.Query   `json:"query,omitempty"`
	All     bool            `json:"all,omitempty"` // the query is for all that the partition keeps
}

// reply comes through the feed. It is committed with all that the records before its request led to.
type reply struct {
	ID        string           `json:"id"`
	Partition int32            `json:"partition"`
	Answer    *ledger.Answer   `json:"answer,omitempty"`
	Standing  *ledger.Standing `json:"standing,omitempty"`
	Notes     int64            `json:"notes,omitempty"`  // how many the partition has ever sent
	Loaded    int64            `json:"loaded,omitempty"` // the warehouse has the lane's rows before this offset
}

// inbox takes one reply from each partition. A loader that takes over a lane may answer what the last one had answered.
type inbox struct {
	arrivals chan reply
	heard    map[int32]bool // the feed's reader owns it
}

func newInbox(partitions int) *inbox { return &inbox{make(chan reply, partitions), map[int32]bool{}} }

func (in *inbox) put(arrived reply) {
	if !in.heard[arrived.Partition] && len(in.heard) < cap(in.arrivals) {
		in.heard[arrived.Partition] = true
		in.arrivals <- arrived
	}
}

// ask sends a request to each of some partitions of a group, and returns their replies.
func (r *Runtime) ask(ctx context.Context, group string, requests map[int32]*request) (replies []reply, err error) {
	id, in := newID(), newInbox(len(requests))
	r.replies.Store(id, in)
	defer r.replies.Delete(id)
	var records []*kgo.Record
	for partition, request := range requests {
		request.ID = id
		records = append(records, jsonMessage(requestKind, r.Catalog().Version, request).record(r.topics.input(group), partition))
	}
	if err := r.produce(records, nil)(ctx); err != nil {
		return nil, err
	}
	asked, check := time.Now(), time.NewTicker(time.Second)
	defer check.Stop()
	for awaited := maps.Clone(requests); len(replies) < len(requests); {
		select {
		case arrived := <-in.arrivals:
			delete(awaited, arrived.Partition)
			replies = append(replies, arrived)
		case <-check.C:
			if err := r.peers.hopeless(group, slices.Sorted(maps.Keys(awaited)), asked); err != nil {
				return nil, err
			}
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-r.life.Done():
			return nil, errStopping
		}
	}
	return replies, nil
}

// drain returns once all that was acknowledged has passed through some groups, with the last one's replies.
func (r *Runtime) drain(ctx context.Context, groups ...string) (replies []reply, err error) {
	for i := 0; i < len(groups) && err == nil; i++ {
		requests := map[int32]*request{}
		for _, partition := range r.topics.input(groups[i]).allPartitions() {
			requests[partition] = &request{}
		}
		replies, err = r.ask(ctx, groups[i], requests)
	}
	return replies, err
}

// drainNotes drains a stage, and reports whether it may have sent notes that were not yet in their logs when it
// was asked. It has not if it has sent no more than it was known to have.
func (r *Runtime) drainNotes(ctx context.Context, stage string, known int64, latest *atomic.Int64) (more bool, err error) {
	replies, err := r.drain(ctx, stage)
	sent := int64(0)
	for _, part := range replies {
		sent += part.Notes
	}
	if err == nil {
		latest.Store(sent)
	}
	return err == nil && sent != known, err
}

// drainVisitors returns once the visitor stage has taken all that is in its logs, and the notes that follow from it.
func (r *Runtime) drainVisitors(ctx context.Context) (err error) {
	for hops, more := 0, true; more && hops <= person.MaxHops; hops++ {
		more, err = r.drainNotes(ctx, visitorStage, r.visitorNotes.Load(), &r.visitorNotes)
	}
	return err
}

// drainStages returns once all that was acknowledged, and all that follows from it, has passed through both stages.
// Where there are no new notes, that takes one round of each.
func (r *Runtime) drainStages(ctx context.Context) error {
	known := r.ledgerNotes.Load()
	if err := r.drainVisitors(ctx); err != nil {
		return err
	} else if more, err := r.drainNotes(ctx, ledgerStage, known, &r.ledgerNotes); !more {
		return err
	} else if err := r.drainVisitors(ctx); err != nil { // a refunded click may take a commission with it
		return err
	}
	_, err := r.drain(ctx, ledgerStage)
	return err
}

// askLedger asks once all the events that were acknowledged are ahead of the requests.
func (r *Runtime) askLedger(ctx context.Context, requests map[int32]*request) ([]reply, error) {
	var err error
	if r.Catalog().PaysCommissions {
		err = r.drainStages(ctx)
	} else { // no note can move money
		_, err = r.drain(ctx, visitorStage)
	}
	if err != nil {
		return nil, err
	}
	return r.ask(ctx, ledgerStage, requests)
}

// Execute implements stream.Runtime.
func (r *Runtime) Execute(ctx context.Context, command *ledger.Command) (ledger.Answer, error) {
	partition := r.topics.partitionOf(ledger.Shard(r.Catalog(), command.Account()))
	replies, err := r.askLedger(ctx, map[int32]*request{partition: {Command: command}})
	if err != nil {
		return ledger.Answer{}, err
	}
	return *replies[0].Answer, nil
}

// maxNamed is how many accounts and campaigns a request names. A partition that is asked for more gives all of its own.
const maxNamed = 1500

// Read implements stream.Runtime.
func (r *Runtime) Read(ctx context.Context, query ledger.Query) (ledger.Standing, error) {
	cat, requests := r.Catalog(), map[int32]*request{}
	part := func(shard state.Shard) *ledger.Query {
		partition := r.topics.partitionOf(shard)
		if requests[partition] == nil {
			requests[partition] = &request{Query: &ledger.Query{LevelsAt: query.LevelsAt}}
		}
		return requests[partition].Query
	}
	partOf := func(advertiser string) *ledger.Query { return part(ledger.Shard(cat, advertiser)) }
	for shard, after := range query.NoticesAfter {
		part := part(shard)
		if part.NoticesAfter == nil {
			part.NoticesAfter = map[state.Shard]int64{}
		}
		part.NoticesAfter[shard] = after
	}
	for _, id := range query.Accounts {
		part := partOf(id)
		part.Accounts = append(part.Accounts, id)
	}
	for _, id := range query.Campaigns {
		part := partOf(cat.Campaigns[id].Advertiser)
		part.Campaigns = append(part.Campaigns, id)
	}
	for _, request := range requests {
		if request.All = len(request.Query.Accounts)+len(request.Query.Campaigns) > maxNamed; request.All {
			request.Query.Accounts, request.Query.Campaigns = nil, nil
		}
	}
	standing := ledger.Standing{
		Before:   slices.Repeat([]int64{math.MaxInt64}, r.topics.Partitions),
		Accounts: map[string]ledger.Balance{}, Campaigns: map[string]ledger.Balance{},
	}
	if len(requests) == 0 {
		return standing, nil
	}
	replies, err := r.askLedger(ctx, requests)
	for _, part := range replies {
		standing.Before[part.Partition], standing.Levels = part.Standing.Before[0], append(standing.Levels, part.Standing.Levels...)
		standing.Notices = append(standing.Notices, part.Standing.Notices...)
		maps.Copy(standing.Accounts, part.Standing.Accounts)
		maps.Copy(standing.Campaigns, part.Standing.Campaigns)
	}
	return standing, err
}

// Barrier implements stream.Runtime.
func (r *Runtime) Barrier(ctx context.Context) error {
	if err := r.drainStages(ctx); err != nil {
		return err
	}
	replies, err := r.drain(ctx, loading)
	for _, lane := range replies {
		r.peers.noteLoaded(lane.Partition, lane.Loaded)
	}
	return err
}

// View implements warehouse.Warehouse. It stops where each lane was last said to be loaded, in all the tables.
func (r *Runtime) View() warehouse.View { return r.sink.ViewBefore(r.peers.loadedLanes()) }

// Leads implements stream.Runtime. The node that loads the first lane does.
func (r *Runtime) Leads() bool {
	loads, _ := r.shares.Load(loading)
	s, held := loads.(*share)
	return held && len(s.Partitions) > 0 && s.Partitions[0].Partition == 0
}

// RollUp implements warehouse.Warehouse. It waits while a backlog is being loaded.
func (r *Runtime) RollUp(ctx context.Context, atLeast int64) (int64, error) {
	if !r.Leads() || time.Since(time.UnixMilli(r.lastBehind.Load())) < behindTime {
		return 0, nil
	}
	return r.sink.RollUp(ctx, atLeast)
}
