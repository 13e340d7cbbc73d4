package platform

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/edge"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/source"
)

const previewLines = 20

// Preview shows how a file's first lines would be read.
func (p *Platform) Preview(sourceID, name string, file io.Reader) (*client.Preview, error) {
	cat := p.runtime.Catalog()
	layout, err := layoutOf(cat, sourceID)
	if err != nil {
		return nil, err
	}
	reader, err := source.ReadFile(name, file, layout, cat.Settings.Timezone)
	if err != nil {
		return nil, fault.New(codeOfUnreadable(err), "%s: %v", name, err)
	}
	defer reader.Close()
	reader.Clock = p.clockOf(sourceID, false)
	var stamper edge.Stamper
	preview := &client.Preview{Lines: []client.PreviewLine{}}
	for err == nil && len(preview.Lines) < previewLines {
		batch := &event.Batch{Origin: event.Origin{Source: sourceID, Received: p.now().UnixMilli()}}
		reader.Most = previewLines - len(preview.Lines)
		err = reader.Fill(batch, func(e *event.Event) error { return stamper.Stamp(cat, e) })
		for i := range batch.Facts {
			preview.Lines = append(preview.Lines, client.PreviewLine{Line: batch.Facts[i].FileLine, Fields: fieldsOf(&batch.Facts[i].Event)})
		}
		for _, r := range batch.Rejects {
			preview.Lines = append(preview.Lines, client.PreviewLine{Line: r.FileLine, Error: r.Cause})
		}
	}
	if broken := err != nil && !errors.Is(err, io.EOF); broken && len(preview.Lines) == 0 {
		return nil, fault.New(codeOfUnreadable(err), "%s: %v", name, err)
	} else if broken {
		preview.Lines = append(preview.Lines, client.PreviewLine{Line: reader.Line() + 1, Error: "the file cannot be read from here on: " + err.Error()})
	}
	slices.SortStableFunc(preview.Lines, func(a, b client.PreviewLine) int { return cmp.Compare(a.Line, b.Line) })
	preview.Filtered = reader.Filtered
	return preview, nil
}

func fieldsOf(e *event.Event) map[string]string {
	fields := map[string]string{"type": e.Type.String(), "time": instant(e.Time).Format(time.RFC3339Nano)}
	set := func(name, text string, given bool) {
		if given {
			fields[name] = text
		}
	}
	for field, text := range e.Text {
		set(event.Field(field).String(), text, text != "")
	}
	set("price", e.Price.String(), e.Price != 0)
	set("value", e.Value.String(), e.Value != 0)
	set("quantity", strconv.FormatInt(e.Quantity, 10), e.Quantity != 0)
	set("note", "unknown value", e.Marks&event.Unmapped != 0)
	set("note", "invalid: "+e.Barred.String(), e.Barred != event.NoReason)
	set("note", "unknown campaign", e.Text[event.Campaign] != "" && e.Pricing == event.NoPricing)
	return fields
}
