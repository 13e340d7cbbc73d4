package kafka

import (
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/ledger"
	"github.com/permille/permille/internal/person"
	"github.com/permille/permille/internal/warehouse"
)

// outbox gathers what a lane's tasks make in one transaction, into as few records as will hold it.
type outbox struct {
	topics                       topics
	events, accounts, rows, feed topic
	lane                         int32

	version int64 // of the newest catalog that was used
	busy    bool  // there were events, and not only requests
	records []*kgo.Record

	bills  []factRun // by partition
	notes  [][]byte  // by partition
	blocks warehouse.Blocks
	news   news

	capped   map[string]bool // the campaigns with a frequency cap
	cappedIn *catalog.Catalog

	facts   []event.Fact // room for a step
	scratch []byte
}

func newOutbox(t topics, lane int32) *outbox {
	return &outbox{
		topics: t, events: t.input(visitorStage), accounts: t.input(ledgerStage), rows: t.rows(), feed: t.feed(), lane: lane,
		bills: make([]factRun, t.Partitions), notes: make([][]byte, t.Partitions), blocks: warehouse.NewBlocks(),
	}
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
func (o *outbox) store(cat *catalog.Catalog, rows warehouse.Rows) {
	rows.Facts, rows.Corrections = event.Stored(rows.Facts, rows.Corrections)
	o.blocks.Add(rows)
	o.cutRows(2 * cutBytes)
	for i := range rows.Facts {
		if f := &rows.Facts[i]; o.watched(cat, f) {
			o.news.facts.add(f)
			o.cutNews(cutBytes)
		}
	}
}

func (o *outbox) watched(cat *catalog.Catalog, f *event.Fact) bool {
	switch {
	case f.Type == event.Person || cat.JoinsAudiences(&f.Event):
		return true
	case f.Type != event.Click && f.Type != event.Impression:
		return false
	case o.cappedIn != cat:
		o.capped, o.cappedIn = map[string]bool{}, cat
		for id, c := range cat.Campaigns {
			if c.FrequencyCap != (catalog.FrequencyCap{}) {
				o.capped[id] = true
			}
		}
	}
	return f.Served != 0 || o.capped[f.Text[event.Campaign]]
}

// announce tells the watchers of levels.
func (o *outbox) announce(levels []ledger.Level) {
	for i := range levels {
		o.news.addLevel(&levels[i])
		o.cutNews(cutBytes)
	}
}

// reply puts a reply behind the news that came before it.
func (o *outbox) reply(r reply) {
	o.cutNews(1)
	o.records = append(o.records, jsonMessage(replyKind, 0, r).fragments(o.feed, o.lane)...)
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

func (o *outbox) cutRows(atBytes int) {
	if o.blocks.Bytes() >= atBytes {
		o.scratch = o.blocks.Drain(o.scratch[:0])
		o.records = append(o.records, message{rowsKind, 0, o.scratch}.fragments(o.rows, o.lane)...)
	}
}

func (o *outbox) cutNews(atBytes int) {
	if o.news.bytes() >= atBytes {
		o.scratch = o.news.drain(o.scratch[:0])
		o.records = append(o.records, message{newsKind, o.version, o.scratch}.fragments(o.feed, o.lane)...)
	}
}

// drain returns all the records, and empties the outbox.
func (o *outbox) drain() []*kgo.Record {
	for partition := range o.bills {
		o.cutBills(int32(partition), 1)
		o.cutNotes(int32(partition), 1)
	}
	o.cutRows(1)
	o.cutNews(1)
	records := o.records
	o.records = nil
	return records
}
