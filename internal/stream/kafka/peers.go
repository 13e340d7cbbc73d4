package kafka

import (
	"context"
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/stream"
)

const (
	beatInterval = 500 * time.Millisecond
	// informedTime is how long a node serves ads without word from some partition of a stage.
	informedTime = 5 * time.Second
	// silenceTime is how long a request waits for a partition that no node claims. A takeover takes far less.
	silenceTime = 20 * time.Second
	// troubleTime is how long it waits for one whose node says that it cannot go on.
	troubleTime = 3 * time.Second
)

// beat is what a node tells the others about itself. Nothing that is billed depends on it.
type beat struct {
	Node        string   `json:"node"`
	Description string   `json:"description"`
	Shares      []*share `json:"shares,omitempty"`
}

// share is a node's part in one group.
type share struct {
	Group      string          `json:"group"`
	Partitions []claim         `json:"partitions"`
	Hottest    []stream.HotKey `json:"hottest,omitempty"`
	Trouble    string          `json:"trouble,omitempty"`

	noted time.Time
}

// claim is a partition that a node holds.
type claim struct {
	Partition int32   `json:"partition"`
	Restoring bool    `json:"restoring,omitempty"`
	Next      int64   `json:"next,omitempty"`  // the offset that it has come to, if known
	Delay     int64   `json:"delay,omitempty"` // how many milliseconds its latest record had waited
	Rate      float64 `json:"rate,omitempty"`
}

// note gives the next beats a share to tell of.
func (r *Runtime) note(s *share) {
	s.noted = time.Now()
	r.shares.Store(s.Group, s)
}

// beat writes to every lane of the feed, so that each reader knows which of them are flowing.
func (r *Runtime) beat() {
	for r.life.Err() == nil {
		next := beat{Node: r.name, Description: r.options.Description}
		for _, s := range r.shares.Range {
			// A stage that is stuck falls silent. The loader may well wait for a slow insert.
			if s := s.(*share); time.Since(s.noted) < informedTime || s.Group == loading {
				next.Shares = append(next.Shares, s)
			}
		}
		var records []*kgo.Record
		for _, lane := range r.topics.feed().allPartitions() {
			records = append(records, jsonMessage(beatKind, 0, next).record(r.topics.feed(), lane))
		}
		_ = r.produce(records, nil)(r.life) // the silence tells of a failure
		select {
		case <-time.After(beatInterval):
		case <-r.changed:
		case <-r.life.Done():
		}
	}
}

func (r *Runtime) beatNow() {
	select {
	case r.changed <- struct{}{}:
	default:
	}
}

// watchOver does what must happen when nothing does.
func (r *Runtime) watchOver(joined layout) {
	var pending *proposal
	var since time.Time
	for pause(r.life, 100*time.Millisecond) {
		r.peers.review(r.topics.layout)
		switch latest := r.catalog.latest(); {
		case latest.layout != joined:
			r.halt(errors.New("the cluster is being given more partitions; start this node again afterwards"))
		case latest.pending != pending:
			pending, since = latest.pending, time.Now()
		case pending != nil && time.Since(since) > voteTime:
			r.overrule(pending)
			since = time.Now()
		}
	}
	r.peers.informed.Store(false)
}

// Informed implements stream.Runtime.
func (r *Runtime) Informed() bool { return r.peers.informed.Load() }

// Settle implements stream.Runtime. A watcher hears of an event two transactions later, which is not quick.
func (r *Runtime) Settle(context.Context) {}

// peers is what a node has heard of all the nodes, itself too.
type peers struct {
	informed atomic.Bool

	mu     sync.Mutex
	nodes  map[string]heardBeat
	claims map[place]heardClaim
	loaded []int64 // by lane; 0 until it is known
}

type place struct {
	group     string
	partition int32
}

type heardBeat struct {
	*beat
	at time.Time
}

type heardClaim struct {
	claim
	node, trouble string
	at, working   time.Time // when it was last claimed, and last not restoring
}

func (p *peers) start(l layout) {
	p.nodes, p.claims, p.loaded = map[string]heardBeat{}, map[place]heardClaim{}, make([]int64, l.lanes())
}

func (p *peers) hear(l layout, lane int32, b *beat) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	p.nodes[b.Node] = heardBeat{b, now}
	for name, node := range p.nodes {
		if now.Sub(node.at) > informedTime {
			delete(p.nodes, name)
		}
	}
	for _, s := range b.Shares {
		for _, c := range s.Partitions {
			if l.laneOf(c.Partition) != lane { // its news comes by another lane, which may be held up
				continue
			}
			heard := heardClaim{c, b.Node, s.Trouble, now, now}
			if c.Restoring {
				heard.working = p.claims[place{s.Group, c.Partition}].working
			}
			if p.claims[place{s.Group, c.Partition}] = heard; s.Group == loading {
				p.loaded[lane] = max(p.loaded[lane], c.Next)
			}
		}
	}
}

func (p *peers) anyHeard() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.nodes) > 0
}

func (p *peers) noteLoaded(lane int32, offset int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.loaded[lane] = max(p.loaded[lane], offset)
}

// loadedLanes sets no bound on a lane of which nothing is known.
func (p *peers) loadedLanes() (offsets []int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, offset := range p.loaded {
		if offset == 0 {
			offset = math.MaxInt64
		}
		offsets = append(offsets, offset)
	}
	return offsets
}

// review notes whether each partition of the ledger was lately said to be running.
func (p *peers) review(l layout) {
	p.mu.Lock()
	defer p.mu.Unlock()
	informed := true
	for partition := range int32(l.Partitions) {
		for _, stage := range []string{visitorStage, ledgerStage} { // a click passes both before it shows in the money left
			informed = informed && time.Since(p.claims[place{stage, partition}].working) < informedTime
		}
	}
	p.informed.Store(informed)
}

// hopeless says why a reply from one of some partitions is not to be expected, if it is not.
func (p *peers) hopeless(group string, partitions []int32, asked time.Time) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, partition := range partitions {
		switch c := p.claims[place{group, partition}]; {
		case c.trouble != "" && c.at.Sub(asked) > troubleTime:
			return fault.New(fault.Unavailable, "%s", c.trouble)
		case time.Since(asked) > silenceTime && time.Since(c.at) > silenceTime:
			return fault.New(fault.Unavailable, "no node is at work on the %s's partition %d; is Kafka up, and a node with the process role?", group, partition)
		}
	}
	return nil
}
