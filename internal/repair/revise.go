// Package repair judges stored events again, and changes their outcomes.
//
// It writes nothing itself. Each change goes through the live stages as an event.Revision, which does nothing
// if the event has changed since it was read. So traffic may flow meanwhile, and any step is safe to repeat.
package repair

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/stream"
	"github.com/permille/permille/internal/warehouse"
)

// Change is a new verdict for an event that has had so many revisions.
type Change struct {
	Seq       int64
	Rule      string
	Revisions int32
	Reason    event.Reason
	Marks     event.Marks
	turn      turn
}

// turn orders a run's changes. Money is given back before any is charged, so that there is room for it.
type turn uint8

const (
	reminding turn = iota
	keeping        // its validity stays, and an order line is credited again
	losing
	gaining
)

// ChangeOf returns the change that gives an event a verdict.
func ChangeOf(e *warehouse.Stored, reason event.Reason, marks event.Marks, rule string) Change {
	c := Change{Seq: e.Seq, Revisions: int32(e.Revisions), Reason: reason, Marks: marks, Rule: rule, turn: keeping}
	if was, is := e.Status.Valid(), reason.Status().Valid(); was && !is {
		c.turn = losing
	} else if is && !was {
		c.turn = gaining
	}
	return c
}

// Reviser sends changes through a runtime.
type Reviser struct {
	Runtime   stream.Runtime
	Warehouse warehouse.Warehouse
	Now       func() int64
}

// inView runs a function on the warehouse once that holds all that was sent, however long it takes.
func (r Reviser) inView(ctx context.Context, run func(warehouse.View) error) error {
	if err := r.Runtime.Barrier(ctx); err != nil {
		return err
	}
	view := r.Warehouse.View()
	defer view.Close()
	return run(view)
}

// Apply makes some changes in the name of a run, and returns once they are in the reports.
// With no run, each is in the name of its rule.
func (r Reviser) Apply(ctx context.Context, run string, changes []Change) error {
	return r.inTurns(ctx, event.Revision{Run: run}, changes, reminding, keeping, losing, gaining)
}

// Undo gives each event that a run changed its outcome of before, unless it has changed again since. It returns how many those are.
func (r Reviser) Undo(ctx context.Context, run string) (undone, left int, err error) {
	var changes []Change
	var begun bool
	restore := event.Revision{Run: run, Kind: event.Restore}
	err = r.inView(ctx, func(view warehouse.View) error {
		seqs, err := warehouse.Numbers(ctx, view, "SELECT DISTINCT seq FROM facts WHERE run = ? ORDER BY seq", run)
		for part := range slices.Chunk(seqs, atOnce) {
			var traces map[int64]*trace
			if err == nil {
				traces, err = tracesOf(ctx, view, restore, part)
			}
			err = cmp.Or(err, eachOf(ctx, view, part, func(e *warehouse.Stored) {
				switch t := traces[e.Seq]; {
				case t == nil || t.undone:
					begun = true
				case e.Run == run, strings.HasSuffix(e.Run, event.UndoneLabel) && e.Reason == t.after.Reason && e.Text[event.Rule] == t.after.Rule:
					changes = append(changes, ChangeOf(e, t.before.Reason, 0, ""))
				default:
					left++
				}
			}))
		}
		return err
	})
	if err != nil || changes == nil && !begun {
		return 0, left, err
	}
	return len(changes), left, r.inTurns(ctx, restore, changes, losing, gaining, keeping)
}

// atOnce is how many events are read back by one query, and sent as one batch.
const atOnce = event.MaxBatch

func eachOf(ctx context.Context, view warehouse.View, seqs []int64, visit func(*warehouse.Stored)) error {
	return warehouse.EachStored(ctx, view, warehouse.Selection{Events: warehouse.Among("seq", seqs), Fields: event.AllFields},
		func(e *warehouse.Stored) error { visit(e); return nil })
}

// Each visits the events with some seqs, as they stand.
func Each(ctx context.Context, view warehouse.View, seqs []int64, visit func(*warehouse.Stored)) (err error) {
	for part := range slices.Chunk(slices.Sorted(slices.Values(seqs)), atOnce) {
		if err := eachOf(ctx, view, part, visit); err != nil {
			return err
		}
	}
	return nil
}

// trace is what a run has done to an event.
type trace struct {
	before, after event.Outcome
	undone        bool
}

func tracesOf(ctx context.Context, view warehouse.View, restore event.Revision, seqs []int64) (map[int64]*trace, error) {
	var f event.Fact
	var outcome event.Outcome
	var sign int64
	var label string
	traces := map[int64]*trace{}
	targets, decode := warehouse.OutcomeTargets(&outcome)
	query := fmt.Sprintf("SELECT %s, seq, sign, run FROM facts WHERE run IN (?, ?) AND %s ORDER BY correction, sign", strings.Join(warehouse.OutcomeColumns, ", "), warehouse.Among("seq", seqs))
	return traces, view.Each(ctx, query, []any{restore.Run, restore.Label()}, append(targets, &f.Seq, &sign, &label), func() error {
		decode()
		f.Take(outcome)
		if t := traces[f.Seq]; t == nil || t.undone && label == restore.Run { // the row that cancels comes first
			traces[f.Seq] = &trace{before: new(f.Cancel()).Outcome()}
		} else if sign > 0 {
			t.after, t.undone = outcome, label != restore.Run
		}
		return nil
	})
}

func (r Reviser) inTurns(ctx context.Context, like event.Revision, changes []Change, turns ...turn) error {
	slices.SortFunc(changes, func(a, b Change) int { return cmp.Compare(a.Seq, b.Seq) })
	for _, now := range turns {
		if due := slices.DeleteFunc(slices.Clone(changes), func(c Change) bool { return c.turn != now }); len(due) > 0 {
			if err := r.inView(ctx, func(view warehouse.View) error { return r.send(ctx, view, like, due) }); err != nil {
				return err
			}
		}
	}
	if like.Run == "" { // the audit refuses no activity
		return r.Runtime.Barrier(ctx)
	}
	// A history holds only a visitor's earliest activity. Where that is no longer valid, it needs the next.
	err := r.inView(ctx, func(view warehouse.View) error {
		bereft := "SELECT visitor_key FROM facts WHERE type = 'activity' AND run = ? AND sign = 1 AND status = 'invalid'"
		seqs, err := warehouse.Numbers(ctx, view, bereft+" LIMIT 1", like.Label())
		if err == nil && seqs != nil {
			seqs, err = warehouse.Numbers(ctx, view, fmt.Sprintf("SELECT arg_min(seq, time) AS first FROM %s WHERE %s AND visitor_key IN (%s) GROUP BY visitor_key, app ORDER BY first",
				warehouse.Standing("type = 'activity'"), warehouse.ValidNow, bereft), like.Label())
		}
		var reminders []Change
		for _, seq := range seqs {
			reminders = append(reminders, Change{Seq: seq, turn: reminding})
		}
		return cmp.Or(err, r.send(ctx, view, like, reminders))
	})
	return cmp.Or(err, r.Runtime.Barrier(ctx))
}

// maxBatchBytes of text end a batch of revisions.
const maxBatchBytes = 2 << 20

// send returns once changes, which are in the order of their seqs, are durable.
func (r Reviser) send(ctx context.Context, view warehouse.View, like event.Revision, changes []Change) error {
	for part := range slices.Chunk(changes, atOnce) {
		seqs, bySeq := make([]int64, len(part)), map[int64]Change{}
		for i, c := range part {
			seqs[i], bySeq[c.Seq] = c.Seq, c
		}
		var traces map[int64]*trace
		var err error
		if like.Kind == event.Restore {
			traces, err = tracesOf(ctx, view, like, seqs)
		}
		batches := []*event.Batch{{}}
		err = cmp.Or(err, eachOf(ctx, view, seqs, func(e *warehouse.Stored) {
			if revision := revisionOf(like, e, bySeq[e.Seq], traces[e.Seq]); revision != nil {
				if batches[len(batches)-1].TextBytes > maxBatchBytes {
					batches = append(batches, &event.Batch{})
				}
				batch, f := batches[len(batches)-1], event.Fact{Event: e.Event}
				f.Revision, f.Origin = revision, &batch.Origin
				batch.Facts = append(batch.Facts, f)
				for _, text := range f.Text {
					batch.TextBytes += len(text)
				}
			}
		}))
		for _, batch := range batches {
			var durable stream.Receipt
			if batch.Origin.Received = r.Now(); err == nil && batch.Facts != nil {
				if durable, err = r.Runtime.Send(ctx, batch); err == nil {
					err = durable(ctx)
				}
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// revisionOf returns nil if the event has changed since the change was decided on.
func revisionOf(r event.Revision, e *warehouse.Stored, c Change, t *trace) *event.Revision {
	r.Run = cmp.Or(r.Run, c.Rule)
	r.Seq, r.Earlier, r.Origin, r.From, r.To = e.Seq, e.Revisions, *e.Origin, e.Outcome(), e.Outcome()
	switch {
	case c.turn == reminding:
		r.Kind = event.Remind
	case int64(c.Revisions) != e.Revisions || e.Reason == event.Refunded && e.Run == "":
		return nil
	case r.Kind == event.Restore && t == nil: // it could not be read
		return nil
	case r.Kind == event.Restore:
		r.To = t.before
	default:
		if r.To.Marks, r.To.Rule = c.Marks, c.Rule; c.turn != keeping || !e.Status.Valid() {
			r.To.Status, r.To.Reason = c.Reason.Status(), c.Reason
		}
	}
	return &r
}
