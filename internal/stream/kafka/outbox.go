package kafka

import (
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/ledger"
	"github.com/permille/permille/internal/person"
	"github.com/permille/permille/internal/warehouse"
)

// outbox gathers what a worker's tasks make in one transaction, into as few records as will hold it.
type outbox struct {
	topics                       topics
	events, accounts, rows, feed topic

	version int64 // of the newest catalog that was used
	busy    bool  // there were events, and not only requests
	records []*kgo.Record

	bills  []factRun          // by partition
	notes  [][]byte           // by partition
	blocks []warehouse.Blocks // by lane
	news   []news             // by lane

	facts   []event.Fact // room for a step
	scratch []byte
}

func newOutbox(t topics) *outbox {
	out := &outbox{
		topics: t, events: t.input(visitorStage), accounts: t.input(ledgerStage), rows: t.rows(), feed: t.feed(),
		bills: make([]factRun, t.Partitions), notes: make([][]byte, t.Partitions), news: make([]news, t.lanes()),
	}
	for range t.lanes() {
		out.blocks = append(out.blocks, warehouse.NewBlocks())
	}
	return out
}

// forward sends some facts to the partitions of the ledger that keep their advertisers, and returns the others.
func (o *outbox) forward(cat *catalog.Catalog, facts []event.Fact, goes func(*event.Fact) bool) []event.Fact {
	kept := 0
	for i := range facts {
		if f := &facts[i]; goes(f) {
			partition := o.topics.partitionOf(ledger.Shard(cat, f.Text[event.Advertiser]))
			o.bills[partition].add(f)
			o.cutBills(partition, cutBytes)
			continue
		} else if kept < i {
			facts[kept] = *f
		}
		kept++
	}
	return facts[:kept]
}

// send puts notes into the logs of the partitions that hold their shards.
func (o *outbox) send(notes []person.Note) {
	for i := range notes {
		partition := o.topics.partitionOf(notes[i].Shard())
		o.notes[partition] = notes[i].Append(o.notes[partition])
		o.cutNotes(partition, cutBytes)
	}
}

// store sends a step's rows to the warehouse, in one message, and tells the watchers of the facts that auctions learn from.
func (o *outbox) store(partition int32, cat *catalog.Catalog, rows warehouse.Rows) {
	lane := o.topics.laneOf(partition)
	o.blocks[lane].Add(rows)
	o.cutRows(lane, 2*cutBytes)
	for i := range rows.Facts {
		if f := &rows.Facts[i]; watched(cat, f) {
			o.news[lane].facts.add(f)
			o.cutNews(lane, cutBytes)
		}
	}
}

func watched(cat *catalog.Catalog, f *event.Fact) bool {
	switch {
	case f.Type == event.Person || cat.JoinsAudiences(&f.Event):
		return true
	case f.Type != event.Click && f.Type != event.Impression:
		return false
	case f.Served != 0:
		return true
	}
	campaign := cat.Campaigns[f.Text[event.Campaign]]
	return campaign != nil && campaign.FrequencyCap != catalog.FrequencyCap{}
}

// announce tells the watchers of levels.
func (o *outbox) announce(partition int32, levels []ledger.Level) {
	lane := o.topics.laneOf(partition)
	for i := range levels {
		o.news[lane].addLevel(&levels[i])
		o.cutNews(lane, cutBytes)
	}
}

// reply puts a reply behind the news that came before it.
func (o *outbox) reply(r reply) {
	lane := o.topics.laneOf(r.Partition)
	o.cutNews(lane, 1)
	o.records = append(o.records, jsonMessage(replyKind, 0, r).fragments(o.feed, lane)...)
}

func (o *outbox) cutBills(partition int32, atBytes int) {
	if run := &o.bills[partition]; len(run.data) >= atBytes {
		o.records = append(o.records, message{factsKind, o.version, run.drain()}.record(o.accounts, partition))
	}
}

func (o *outbox) cutNotes(partition int32, atBytes int) {
	if run := o.notes[partition]; len(run) >= atBytes {
		o.records, o.notes[partition] = append(o.records, message{notesKind, o.version, run}.record(o.events, partition)), run[:0]
	}
}

func (o *outbox) cutRows(lane int32, atBytes int) {
	if o.blocks[lane].Bytes() >= atBytes {
		o.scratch = o.blocks[lane].Drain(o.scratch[:0])
		o.records = append(o.records, message{rowsKind, 0, o.scratch}.fragments(o.rows, lane)...)
	}
}

func (o *outbox) cutNews(lane int32, atBytes int) {
	if o.news[lane].bytes() >= atBytes {
		o.scratch = o.news[lane].drain(o.scratch[:0])
		o.records = append(o.records, message{newsKind, o.version, o.scratch}.fragments(o.feed, lane)...)
	}
}

// drain returns all the records, and empties the outbox.
func (o *outbox) drain() []*kgo.Record {
	for partition := range o.bills {
		o.cutBills(int32(partition), 1)
		o.cutNotes(int32(partition), 1)
	}
	for lane := range o.blocks {
		o.cutRows(int32(lane), 1)
		o.cutNews(int32(lane), 1)
	}
	records := o.records
	o.records = nil
	return records
}
