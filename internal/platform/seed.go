package platform

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/edge"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/person"
	"github.com/permille/permille/internal/setup"
	"github.com/permille/permille/internal/source"
)

// MaxSeedBytes bounds a file of existing users, also once it is decompressed.
const MaxSeedBytes = 64 << 30

var seedFields = append(slices.Clip(event.VisitorFields), event.App)

// readSeeds passes on each row that names a visitor, and stops at the first that cannot be read.
func readSeeds(upload setup.Upload, app string, take func(*event.Event) error) (counts client.Seeded, err error) {
	layout := source.SheetLayout{Either: len(event.VisitorFields), MaxBytes: MaxSeedBytes, MaxRows: 1 << 30}
	for _, field := range seedFields {
		layout.Columns = append(layout.Columns, source.SheetColumn{Name: field.String(), Kind: source.IDCell})
	}
	var e event.Event
	_, readErr := source.ReadSheet(upload.Name, io.NewSectionReader(upload.File, 0, upload.File.Size()), layout, func(row source.Row) bool {
		e = event.Event{Type: event.Seed}
		for _, field := range seedFields {
			e.Text[field] = row.Text(field.String())
		}
		e.Text[event.App] = cmp.Or(e.Text[event.App], app)
		if edge.StampVisitor(&e); row.Fault == nil && max(len(e.Visitor()), len(e.Text[event.App])) > person.MaxTextBytes {
			row.Fault = errors.New("its visitor or app is longer than 512 bytes")
		}
		if row.Fault != nil {
			err = fault.New(fault.InvalidFile, "%s row %d: %v", upload.Name, row.Number, row.Fault)
			return false
		} else if e.Visitor() == "" {
			counts.Skipped++
			return true
		}
		// Other ids of the row would be logged for nothing.
		seed := [event.FieldCount]string{event.App: e.Text[event.App]}
		seed[e.VisitorField] = e.Visitor()
		e.Text, counts.Visitors = seed, counts.Visitors+1
		err = take(&e)
		return err == nil
	})
	if err = cmp.Or(err, readErr); err == nil && counts.Visitors == 0 {
		err = fault.New(fault.InvalidFile, "%s names no visitor under user, device, device_md5 or device_sha256", upload.Name)
	}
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
	return &counts, p.runtime.Barrier(ctx)
}
