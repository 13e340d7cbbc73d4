package platform

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/edge"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/person"
	"github.com/permille/permille/internal/setup"
	"github.com/permille/permille/internal/source"
	"github.com/permille/permille/internal/state"
	"github.com/permille/permille/internal/stream"
)

// MaxSeedBytes bounds a file of existing users, also once it is decompressed.
const MaxSeedBytes = 64 << 30

// readSeeds passes on a seed for each id in each row, and stops at the first row that cannot be read.
func readSeeds(upload setup.Upload, app string, take func(*event.Event) error) (counts client.Seeded, err error) {
	layout := source.SheetLayout{Either: len(event.VisitorFields), MaxBytes: MaxSeedBytes, MaxRows: 1 << 30}
	for _, field := range append(slices.Clip(event.VisitorFields), event.App) {
		layout.Columns = append(layout.Columns, source.SheetColumn{Name: field.String(), Kind: source.IDCell})
	}
	var seed event.Event
	unread, readErr := source.ReadSheet(upload.Name, io.NewSectionReader(upload.File, 0, upload.File.Size()), layout, func(row source.Row) bool {
		if row.Fault == nil && slices.ContainsFunc(row.Cells, func(cell source.Cell) bool { return len(cell.Text) > person.MaxTextBytes }) {
			row.Fault = fmt.Errorf("an id or the app is longer than %d bytes", person.MaxTextBytes)
		}
		if row.Fault != nil {
			err = fault.New(fault.InvalidFile, "%s row %d: %v", upload.Name, row.Number, row.Fault)
		}
		before := counts.Visitors
		for _, field := range event.VisitorFields {
			if id := row.Text(field.String()); err == nil && !event.Placeholder(id) {
				seed = event.Event{Type: event.Seed}
				seed.Text[field], seed.Text[event.App] = id, cmp.Or(row.Text("app"), app)
				edge.StampVisitor(&seed)
				counts.Visitors, err = counts.Visitors+1, take(&seed)
			}
		}
		if counts.Visitors == before {
			counts.Skipped++
		}
		return err == nil
	})
	if err = cmp.Or(err, readErr); err == nil && counts.Visitors == 0 {
		err = fault.New(fault.InvalidFile, "%s names no visitor under user, device, device_md5 or device_sha256", upload.Name)
	}
	counts.Unread = append([]string{}, unread...)
	return counts, err
}

// Seed takes a file of existing users, who then never count as new. That cannot be undone, so it first reads the whole file.
func (p *Platform) Seed(ctx context.Context, upload setup.Upload, app string, dryRun bool) (*client.Seeded, error) {
	counts, err := readSeeds(upload, app, func(*event.Event) error { return ctx.Err() })
	if err != nil || dryRun {
		return &counts, err
	}
	in, left := intake{Platform: p}, counts.Visitors
	var batch *event.Batch
	if _, err = readSeeds(upload, app, func(e *event.Event) error {
		if batch == nil {
			batch = &event.Batch{Origin: event.Origin{Received: p.now().UnixMilli()}, Facts: make([]event.Fact, 0, min(left, event.MaxBatch/4))}
		}
		e.Origin = &batch.Origin
		if batch.Facts, left = append(batch.Facts, event.Fact{Event: *e}), left-1; len(batch.Facts) < cap(batch.Facts) {
			return nil
		}
		full := batch
		batch = nil
		return in.queue(ctx, full)
	}); err == nil {
		err = in.await(ctx, 0)
	}
	if err != nil {
		return nil, err
	}
	err = p.runtime.Barrier(ctx)
	if tidier, can := p.runtime.(stream.Tidier); can && err == nil {
		err = tidier.Tidy(ctx, state.Histories)
	}
	return &counts, err
}
