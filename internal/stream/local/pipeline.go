package local

import (
	"fmt"
	"time"

	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/ledger"
	"github.com/permille/permille/internal/warehouse"
)

// appendRecords logs whatever is waiting with one sync, and acknowledges the batches among it.
func (r *Runtime) appendRecords() {
	defer close(r.toStages)
	for first := range r.toLog {
		jobs := []*job{first}
		for range len(r.toLog) {
			jobs = append(jobs, <-r.toLog)
		}
		var payloads [][]byte
		for _, j := range jobs {
			if j.record != nil {
				payloads, j.payload = append(payloads, j.payload), nil
			}
		}
		number, err := int64(0), r.Err()
		if err == nil && payloads != nil {
			number, err = r.log.Append(payloads)
		}
		for _, j := range jobs {
			switch {
			case j.record == nil:
			case err != nil:
				r.queued.Release(j.weight)
				j.finish(unavailable(err))
				continue
			default:
				j.number = number
				number++
			}
			// Queue it first: whatever the sender asks next is then behind it.
			durableIsEnough := j.record != nil && (j.record.batch != nil || j.record.Answer != nil)
			if r.toStages <- j; durableIsEnough {
				j.finish(nil)
			}
		}
	}
}

// checkpointInterval bounds how long a quiet server leaves records out of its checkpoint and stale reports.
const checkpointInterval = time.Minute

func (r *Runtime) runStages() {
	defer close(r.toLake)
	ticker := time.NewTicker(checkpointInterval)
	defer ticker.Stop()
	for {
		select {
		case j, open := <-r.toStages:
			if !open {
				return
			}
			if r.Err() == nil {
				r.run(j)
			}
			r.toLake <- j
		case <-ticker.C:
			if r.checkpoints.unsavedBytes > 0 && r.Err() == nil {
				r.toLake <- &job{checkpoint: r.beginCheckpoint()}
			}
		}
	}
}

func (r *Runtime) run(j *job) {
	answered := j.query != nil
	if j.query != nil {
		j.standing = r.stages.ledger.Read(r.Catalog(), r.stages.next*seqsPerRecord, *j.query)
		r.tell(nil, j.standing.Levels)
	} else if j.record != nil {
		r.apply(j)
		answered = j.record.Change != nil || j.record.Command != nil
	}
	if err := r.state.Err(); err != nil {
		r.halt(err)
		return
	}
	if answered {
		j.finish(nil)
	}
	r.checkpoints.unsavedBytes += j.size
	if j.save || r.checkpoints.unsavedBytes >= r.options.CheckpointBytes || r.state.Pressing() {
		j.checkpoint = r.beginCheckpoint()
	}
}

// apply runs a record through the stages.
func (r *Runtime) apply(j *job) {
	rec, cat := j.record, r.Catalog()
	step := ledger.Step{Catalog: cat, Seq: j.number * seqsPerRecord, Time: rec.Time}
	p := pass{r, step, &j.rows}
	switch {
	case rec.batch != nil:
		j.rows = warehouse.Rows{Facts: rec.batch.Facts, Rejects: rec.batch.Rejects}
		for i := range j.rows.Facts {
			j.rows.Facts[i].Seq = step.Seq + int64(i)
		}
		for i := range j.rows.Rejects {
			j.rows.Rejects[i].Seq = step.Seq + int64(i)
		}
		p.takeFacts(j.rows.Facts)
		j.rows.Facts, j.rows.Corrections = event.Stored(j.rows.Facts, j.rows.Corrections)
	case rec.Change != nil:
		if j.answer.Refusal = r.stages.ledger.Object(cat, rec.Change); j.answer.Refusal != nil {
			break
		}
		step.Catalog = cat.With(rec.Change)
		effects := rec.Change.Effects(cat.Advertisers)
		r.stages.visitor.Adopt(effects)
		p.keep(nil, r.stages.ledger.Adopt(step, effects))
		r.checkpoints.changes = append(r.checkpoints.changes, rec.Change)
		r.catalog.Store(step.Catalog)
		j.rows.Changes = warehouse.History(rec.Change, step.Seq, rec.Time)
	case rec.Command != nil:
		var output ledger.Output
		j.answer, output = r.stages.ledger.Execute(step, rec.Command, j.given)
		p.keep(nil, output)
	}
	p.finish()
	r.stages.next = j.number + 1
}

func (r *Runtime) tell(facts []event.Fact, levels []ledger.Level) {
	if watcher := r.watcher.Load(); watcher != nil && r.state.Err() == nil {
		(*watcher)(facts, levels)
	}
}

// writeRows writes Parquet, and seals it for barriers and checkpoints.
func (r *Runtime) writeRows() {
	for j := range r.toLake {
		if r.Err() == nil {
			r.check("writing the warehouse", r.lake.Write(j.rows))
		}
		if r.queued.Release(j.weight); j.record != nil && j.record.batch != nil && j.record.batch.Release != nil {
			j.record.batch.Release()
		}
		if r.Err() == nil && (j.barrier || j.checkpoint != nil) {
			r.check("writing the warehouse", r.lake.Seal(r.now()))
		}
		if j.checkpoint != nil {
			r.saveCheckpoint(j.checkpoint)
		}
		if j.barrier && r.Err() == nil { // otherwise its caller hears of the halt
			j.finish(nil)
		}
	}
}

// check halts the runtime on an error. The log still holds every record, so a restart loses nothing.
func (r *Runtime) check(doing string, err error) {
	if err != nil {
		r.halt(fmt.Errorf("%s: %w", doing, err))
	}
}
