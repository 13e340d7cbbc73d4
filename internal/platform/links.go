package platform

import (
	"context"
	"errors"
	"io"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/edge"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/setup"
	"github.com/permille/permille/internal/source"
	"github.com/permille/permille/internal/trial"
)

// MaxTrialBytes bounds a file of links that is tried.
const MaxTrialBytes = 256 << 20

// TryLinks says what importing a file of links would change.
func (p *Platform) TryLinks(ctx context.Context, upload setup.Upload, sourceID string) (*client.LinkTrial, error) {
	p.tryingLinks.Lock()
	defer p.tryingLinks.Unlock()
	cat := p.runtime.Catalog()
	layout, err := layoutOf(cat, sourceID)
	if err != nil {
		return nil, err
	}
	t := trial.New(cat)
	if err := p.readLinks(cat, layout, upload, t); err != nil {
		return nil, fault.New(codeOfUnreadable(err), "%s: %v", upload.Name, err)
	}
	view, err := p.view(ctx)
	if err != nil {
		return nil, err
	}
	defer view.Close()
	return t.Run(ctx, view)
}

func (p *Platform) readLinks(cat *catalog.Catalog, layout *catalog.Source, upload setup.Upload, t *trial.Trial) error {
	reader, err := source.ReadFile(upload.Name, upload.File, layout, cat.Settings.Timezone)
	if err != nil {
		return err
	}
	defer reader.Close()
	var stamper edge.Stamper
	for err == nil {
		batch := &event.Batch{Origin: event.Origin{Received: p.now().UnixMilli()}}
		err = reader.Fill(batch, func(e *event.Event) error {
			if e.Type != event.Link && e.Type != event.Unlink {
				return errors.New("only links and unlinks are tried")
			}
			return stamper.Stamp(cat, e)
		})
		if err := t.Add(batch); err != nil {
			return err
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
