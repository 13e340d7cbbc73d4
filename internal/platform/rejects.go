package platform

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/edge"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/source"
)

// unmended is the condition that a row of rejects is a line that no retry has read.
const unmended = "mends = 0 AND seq NOT IN (SELECT mends FROM rejects WHERE mends <> 0)"

// rejectsIn lists the rejects that a filter picks into a reject.
func rejectsIn(filter client.RejectFilter, r *event.Reject) listing {
	r.Origin = &event.Origin{}
	return listing{
		columns: `received, "import", source, file, file_line, cause, text, form, header, seq AS place`,
		targets: []any{&r.Origin.Received, &r.Origin.Import, &r.Origin.Source, &r.Origin.File, &r.FileLine, &r.Cause, &r.Text, &r.Form, &r.Header, &r.Seq},
		table:   "rejects", where: unmended + ` AND ? IN ('', "import") AND ? IN ('', source)`, args: []any{filter.Import, filter.Source},
	}
}

func showReject(r event.Reject) client.Reject {
	o := r.Origin
	return client.Reject{Received: instant(o.Received), Import: o.Import, Source: o.Source, File: o.File, Line: r.FileLine, Error: r.Cause, Text: r.Text}
}

// Rejects lists rejected lines.
func (p *Platform) Rejects(ctx context.Context, filter client.RejectFilter, paging Paging) (*client.Page[client.Reject], error) {
	var r event.Reject
	return list(ctx, p, rejectsIn(filter, &r), paging, func() client.Reject { return showReject(r) })
}

// RetryRejects reads rejected lines again. Their events keep their source, import, file and line.
func (p *Platform) RetryRejects(ctx context.Context, filter client.RejectFilter) (*client.Retried, error) {
	p.repairing.Lock()
	defer p.repairing.Unlock()
	view, err := p.view(ctx)
	if err != nil {
		return nil, err
	}
	defer view.Close()
	t := retry{intake: intake{Platform: p}, cat: p.runtime.Catalog(), readers: map[string]source.Rereader{}, result: client.Retried{Causes: []client.Reject{}}}
	var r event.Reject
	l := rejectsIn(filter, &r)
	for paging := (Paging{Limit: 1000}); ; {
		page, err := listIn(ctx, view, l, paging, func() event.Reject { kept := r; kept.Origin = new(*r.Origin); return kept })
		if err == nil {
			err = t.take(ctx, page.Items)
		}
		if paging.Cursor = page.Next; err != nil {
			return nil, err
		} else if page.Next == "" {
			defer p.watermarks.Store(nil)
			t.result.Accepted = t.Accepted
			return &t.result, p.runtime.Barrier(ctx)
		}
	}
}

type retry struct {
	intake
	cat     *catalog.Catalog
	stamper edge.Stamper
	readers map[string]source.Rereader
	result  client.Retried
}

// take says that lines are mended only once their events are durable.
func (t *retry) take(ctx context.Context, rejects []event.Reject) error {
	mended, batch := &event.Batch{Origin: event.Origin{Received: t.now().UnixMilli()}}, &event.Batch{}
	flush := func(next event.Origin) (err error) {
		if len(batch.Facts)+len(batch.Rejects) > 0 {
			t.count(batch)
			err = t.queue(ctx, batch)
		}
		batch = &event.Batch{Origin: next}
		return err
	}
	for _, r := range rejects {
		origin := *r.Origin
		origin.Received = mended.Origin.Received
		parts, cause := t.read(r, origin)
		if cause != nil {
			if t.result.Left++; len(t.result.Causes) < listedRejections {
				r.Cause = cause.Error()
				t.result.Causes = append(t.result.Causes, showReject(r))
			}
			continue
		}
		for _, part := range parts {
			if origin != batch.Origin || len(batch.Facts)+len(batch.Rejects)+len(part.Facts)+len(part.Rejects) > event.MaxBatch || batch.TextBytes > 1<<20 {
				if err := flush(origin); err != nil {
					return err
				}
			}
			for _, f := range part.Facts {
				f.Origin = &batch.Origin
				batch.Facts = append(batch.Facts, f)
			}
			batch.Rejects, batch.TextBytes = append(batch.Rejects, part.Rejects...), batch.TextBytes+part.TextBytes
		}
		t.result.Mended++
		mended.Rejects = append(mended.Rejects, event.Reject{Origin: &mended.Origin, Mends: r.Seq})
	}
	if err := errors.Join(flush(event.Origin{}), t.await(ctx, 0)); err != nil || mended.Rejects == nil {
		return err
	}
	return errors.Join(t.queue(ctx, mended), t.await(ctx, 0))
}

// read returns what a reject holds, or why it stays one. A packet that can now be unpacked may hold new rejects.
func (t *retry) read(r event.Reject, origin event.Origin) (parts []*event.Batch, err error) {
	if origin.Source == publicSource {
		return nil, fmt.Errorf("%s (what a public key sent is never tried again)", r.Cause)
	}
	again, known := t.readers[origin.Source]
	if !known {
		layout, err := layoutOf(t.cat, origin.Source)
		if err != nil {
			return nil, err
		} else if again, err = source.NewRereader(layout, t.cat.Settings.Timezone); err != nil {
			return nil, err
		}
		t.readers[origin.Source] = again
	}
	reader, err := again.Open(r)
	if err != nil {
		return nil, err
	}
	reader.Clock = t.clockOf(origin.Source, false)
	for err == nil {
		parts = append(parts, &event.Batch{Origin: origin})
		err = reader.Fill(parts[len(parts)-1], func(e *event.Event) error { return t.stamper.Stamp(t.cat, e) })
	}
	if first := parts[0]; !errors.Is(err, io.EOF) {
		return nil, err
	} else if len(first.Facts) == 0 && len(first.Rejects) == 1 {
		return nil, errors.New(first.Rejects[0].Cause)
	}
	return parts, nil
}
