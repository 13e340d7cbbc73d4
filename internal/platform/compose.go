package platform

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/notify"
	"github.com/permille/permille/internal/table"
)

// These bound the memory of a report that is being sent.
const (
	maxSentCells = 500_000
	maxSentBytes = 16 << 20
)

// ownerOf is whom a saved report runs as, whoever asks for it.
func ownerOf(saved *catalog.SavedReport) Caller {
	if saved.Advertiser == "" {
		return Caller{Role: catalog.RoleAdmin}
	}
	return Caller{Role: catalog.RoleAdvertiser, Advertiser: saved.Advertiser}
}

// OpenSavedReport opens a saved report for today.
func (p *Platform) OpenSavedReport(ctx context.Context, caller Caller, name client.SavedName) (*Report, error) {
	saved, err := caller.savedReport(p.runtime.Catalog(), name)
	if err != nil {
		return nil, err
	}
	request, _, err := p.resolve(ctx, saved, p.now().UnixMilli())
	if err != nil {
		return nil, err
	}
	return p.OpenReport(ctx, ownerOf(saved), request)
}

// resolve checks a saved report, and returns what it asks for at an instant, and the zone of its days.
func (p *Platform) resolve(ctx context.Context, saved *catalog.SavedReport, at int64) (request client.ReportRequest, zone calendar.Zone, err error) {
	if err := json.Unmarshal(saved.Request, &request); err != nil {
		return request, zone, err
	}
	in := func(zone calendar.Zone) client.ReportRequest {
		if saved.Period != "" {
			first, last := saved.Period.Days(zone.Day(at))
			request.From, request.To = first.String(), last.String()
		}
		return request
	}
	// A filter may put the days in another zone than the owner's, and only the opened report knows.
	trial := in(calendar.UTC)
	trial.Stale = true
	r, err := p.OpenReport(ctx, ownerOf(saved), trial)
	if err != nil {
		return request, zone, err
	}
	defer r.Close()
	return in(r.query.Zone()), r.query.Zone(), nil
}

// compose runs a report for the due time of some deliveries. Its error is safe to show to the report's owner.
func (p *Platform) compose(ctx context.Context, saved *catalog.SavedReport, deliveries []catalog.Delivery) (*notify.Message, error) {
	for _, key := range p.runtime.Catalog().Keys {
		if key.Revoked && saved.Author == "key "+key.ID { // or a stolen key would go on leaking figures
			return nil, notify.Final(errors.New("the key that saved this report was revoked; save it again with another"))
		}
	}
	message, err := p.runForMessage(ctx, saved, deliveries[0].Due)
	if err == nil && slices.ContainsFunc(deliveries, func(d catalog.Delivery) bool { return d.To.Kind == notify.Email }) {
		err = attach(message, saved.Format)
	}
	if err == nil {
		return message, nil
	} else if code := fault.CodeOf(err); code == fault.TooLarge || code == fault.InvalidRequest {
		return nil, notify.Final(err)
	}
	slog.Error("a saved report could not be run", "report", saved.ID, "advertiser", saved.Advertiser, "error", err)
	return nil, errors.New("the report could not be run; the server's log has the cause")
}

func (p *Platform) runForMessage(ctx context.Context, saved *catalog.SavedReport, due int64) (*notify.Message, error) {
	request, zone, err := p.resolve(ctx, saved, due)
	if err != nil {
		return nil, err
	}
	r, err := p.OpenReport(ctx, ownerOf(saved), request)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	currency := p.runtime.Catalog().Settings.Currency
	message := &notify.Message{
		Title: saved.ID + ": " + spellDays(request.From, request.To), Columns: r.Columns,
		Note: fmt.Sprintf("Money in %s, days in %s, as of %s.", currency, zone, r.AsOf.In(zone.Location()).Format("2006-01-02 15:04")),
		Fields: map[string]any{
			"report": saved.ID, "advertiser": saved.Advertiser, "due": instant(due), "from": request.From, "to": request.To,
			"currency": currency, "timezone": zone.String(), "as_of": r.AsOf,
		},
	}
	if saved.Advertiser != "" {
		message.Note = "For " + saved.Advertiser + ". " + message.Note
	}
	size := 0
	return message, r.Run(ctx, func(cells []string) error {
		message.Rows, size = append(message.Rows, slices.Clone(cells)), size+len(strings.Join(cells, ""))
		if len(message.Rows)*len(cells) > maxSentCells || size > maxSentBytes {
			return fault.New(fault.TooLarge, "a report that is sent may have %d cells and %d MiB of text; narrow it", maxSentCells, maxSentBytes>>20)
		}
		return nil
	})
}

func spellDays(from, to string) string {
	switch {
	case from == "" && to == "":
		return "all time"
	case from == "":
		return "up to " + to
	case to == "":
		return "from " + from
	case from == to:
		return from
	}
	return from + " to " + to
}

func attach(message *notify.Message, format string) error {
	var file bytes.Buffer
	err := table.WriteFile(&file, format, message.Columns, func(write func([]string) error) (err error) {
		for i := 0; i < len(message.Rows) && err == nil; i++ {
			err = write(message.Rows[i])
		}
		return err
	})
	message.Attachment = &notify.Attachment{Name: message.Title, Format: format, Content: file.Bytes()}
	return err
}
