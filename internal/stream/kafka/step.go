package kafka

import (
	"encoding/json"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/ledger"
	"github.com/permille/permille/internal/person"
	"github.com/permille/permille/internal/visitor"
	"github.com/permille/permille/internal/warehouse"
	"github.com/permille/permille/internal/wire"
)

// stage is how a task drives the visitor stage or the ledger.
type stage interface {
	adopt(cat *catalog.Catalog, r revision)
	process(cat *catalog.Catalog, facts []event.Fact)
	answer(cat *catalog.Catalog, r request)
}

func (t *task) newStage() stage {
	if t.w.stage == visitorStage {
		return &visitorTask{t, visitor.New(t), person.New(t)}
	}
	return &ledgerTask{t, ledger.New(t)}
}

// A sequence number is a count and then the partition, so no two tasks give the same one. The count keeps up
// with the clock, so the numbers of different tasks, and those of a deployment that was moved in, sort by time.
const (
	seqStride      = maxPartitions
	countsPerMilli = 1 << 13
)

// step returns the next step, at a time of receipt. Its user adds the numbers that it took to the count.
func (t *task) step(cat *catalog.Catalog, received int64) ledger.Step {
	t.mark.Count = max(t.mark.Count, t.w.now()*countsPerMilli)
	return ledger.Step{Catalog: cat, Seq: t.mark.Count*seqStride + int64(t.partition), Stride: seqStride, Time: received}
}

// run takes some records through the stage, and leaves all that comes of them in the outbox.
func (t *task) run(records []*kgo.Record) error {
	t.uncommitted, t.acted, t.last = true, false, nil
	out := t.out
	var messages []message
	version := int64(0)
	for _, record := range records {
		if record.Offset >= t.mark.Next {
			m, err := open(record.Value)
			if err != nil {
				return err
			}
			messages, version, t.mark.Next = append(messages, m), max(version, m.version), record.Offset+1
		}
	}
	if t.meter.waited(records[len(records)-1].Timestamp); t.meter.delay > behindTime {
		t.w.lastBehind.Store(time.Now().UnixMilli())
	}
	edition, err := t.w.catalog.awaitVersion(t.w.life, version)
	if err != nil {
		return err
	}
	cat := edition.catalog
	out.version = cat.Version
	for _, r := range edition.since(t.mark.Version) {
		t.stage.adopt(cat, r)
		t.acted = true
	}
	t.mark.Version, t.mark.CatalogOffset, t.nudged = cat.Version, edition.offset, time.Time{}
	if err := t.deliver(cat, messages); err != nil {
		return err
	}
	if books, votes := t.stage.(*ledgerTask); votes && t.owes(edition) {
		books.vote(cat, edition.pending)
	} else if !t.acted { // it only answered questions, which it may as well do twice
		return t.db.Err()
	}
	logged, err := t.logChanges()
	out.records = append(out.records, logged...)
	return errors.Join(err, t.db.Err())
}

// deliver hands messages to the stage in order, joining short runs of facts into one step.
func (t *task) deliver(cat *catalog.Catalog, messages []message) (err error) {
	facts := t.out.facts[:0]
	for i, m := range messages {
		var r request
		switch m.kind {
		case factsKind:
			facts, err = readFacts(facts, m.body)
			if last := i+1 == len(messages) || messages[i+1].kind != factsKind; err == nil && (last || len(facts) >= stepFacts[t.w.stage]) {
				t.meter.count(len(facts))
				t.stage.process(cat, facts)
				t.out.facts, t.out.busy, facts = facts, true, facts[:0]
			}
		case rejectsKind:
			err = t.keepRejects(cat, m.body)
		case notesKind:
			err = t.stage.(*visitorTask).takeNotes(cat, m.body)
		case requestKind:
			if err = json.Unmarshal(m.body, &r); err == nil && r.ID != "" {
				t.stage.answer(cat, r)
			}
		default:
			err = m.unknown()
		}
		if t.acted = t.acted || m.kind != requestKind || r.Command != nil; err != nil {
			return err
		}
	}
	return nil
}

// stepFacts is about how many facts make one step. The visitor stage's stay in the CPU's cache.
// The ledger writes an entry for each step and campaign, so its steps are long.
var stepFacts = map[string]int{visitorStage: 384, ledgerStage: 8192}

func (t *task) keepRejects(cat *catalog.Catalog, body []byte) error {
	var batch event.Batch
	r := wire.NewReader(body)
	batch.Read(r)
	step := t.step(cat, 0)
	for i := range batch.Rejects {
		batch.Rejects[i].Seq = step.SeqOf(i)
	}
	t.mark.Count += int64(len(batch.Rejects))
	t.out.store(cat, warehouse.Rows{Rejects: batch.Rejects})
	return r.Err()
}

// owes reports whether a task of the ledger has yet to act on an edition: to pay in opening balances, or to vote.
func (t *task) owes(e *edition) bool {
	return t.w.stage == ledgerStage && (t.mark.Version < e.catalog.Version || e.pending != nil && !t.awaits(e))
}

// awaits reports whether the task has voted on a change that is not yet decided. No money may move meanwhile.
func (t *task) awaits(e *edition) bool { return e.pending != nil && e.pending.ID == t.mark.Voted }
