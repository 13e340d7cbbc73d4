package platform

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/notify"
	"github.com/permille/permille/internal/setup"
)

// These bound what saved reports add to the catalog.
const (
	maxSavedReports = 50 // of an advertiser
	maxDestinations = 20
	maxRequestBytes = 16 << 10
)

const savedKind = "saved report"

// SaveReport saves a report, in place of any that its owner has under that id.
func (p *Platform) SaveReport(ctx context.Context, caller Caller, request client.SaveRequest) (*client.SavedReport, error) {
	saved, err := p.checkSaved(ctx, caller, request)
	if err != nil {
		return nil, err
	}
	var next catalog.SavedReport
	err = p.amend(ctx, caller.Name, func(cat *catalog.Catalog) (*catalog.Change, error) {
		next = *saved
		next.Next = next.Schedule.Next(p.now().UnixMilli(), ownersZone(cat, saved))
		old := cat.SavedReports[saved.Key()]
		if old != nil {
			return p.replaceSaved(old, &next, "update"), nil
		} else if saved.Advertiser != "" && countSaved(cat, saved.Advertiser) >= maxSavedReports {
			return nil, fault.New(fault.TooLarge, "an advertiser may have %d saved reports; delete one first", maxSavedReports)
		}
		return p.replaceSaved(&catalog.SavedReport{}, &next, "create"), nil
	})
	if err != nil {
		return nil, err
	}
	return new(showSaved(p.runtime.Catalog(), &next)), nil
}

func countSaved(cat *catalog.Catalog, advertiser string) (count int) {
	for _, saved := range cat.SavedReports {
		if saved.Advertiser == advertiser {
			count++
		}
	}
	return count
}

func (p *Platform) checkSaved(ctx context.Context, caller Caller, request client.SaveRequest) (*catalog.SavedReport, error) {
	cat := p.runtime.Catalog()
	owner, err := caller.narrow(cat, request.Advertiser)
	if err != nil {
		return nil, err
	}
	saved := &catalog.SavedReport{ID: request.ID, Advertiser: string(owner), Author: caller.Name, Format: cmp.Or(request.Attach, "xlsx")}
	if err := cmp.Or(fillSaved(saved, request), addDestinations(cat, saved, request.To)); err != nil {
		return nil, fault.New(fault.InvalidRequest, "%v", err)
	}
	_, _, err = p.resolve(ctx, saved, p.now().UnixMilli())
	return saved, err
}

func fillSaved(saved *catalog.SavedReport, request client.SaveRequest) (err error) {
	if err := setup.CheckID(request.ID); err != nil {
		return fmt.Errorf("id %w", err)
	}
	if saved.Request, err = json.Marshal(request.Report); err != nil || len(saved.Request) > maxRequestBytes {
		return cmp.Or(err, fmt.Errorf("report: it is longer than %d KiB", maxRequestBytes>>10))
	}
	if saved.Period, err = calendar.ParsePeriod(request.Period); err != nil {
		return fmt.Errorf("period: %w", err)
	} else if saved.Period != "" && request.Report.From+request.Report.To != "" {
		return fmt.Errorf("period: %s leaves no room for from or to", saved.Period)
	}
	if request.Schedule != "" {
		if err := saved.Schedule.UnmarshalText([]byte(request.Schedule)); err != nil {
			return fmt.Errorf("schedule: %w", err)
		} else if len(request.To) == 0 {
			return fmt.Errorf("schedule: %s needs a destination to send to", saved.Schedule)
		}
	}
	return nil
}

// addDestinations takes a webhook that the report already has by the name under which it is shown.
func addDestinations(cat *catalog.Catalog, saved *catalog.SavedReport, wanted []client.Destination) error {
	if len(wanted) > maxDestinations {
		return fmt.Errorf("a report may have %d destinations", maxDestinations)
	}
	kept := cmp.Or(cat.SavedReports[saved.Key()], &catalog.SavedReport{}).To
	for i, given := range wanted {
		to := catalog.Destination(given)
		if at := slices.IndexFunc(kept, func(d catalog.Destination) bool { return showDestination(d) == given }); at >= 0 {
			to = kept[at]
		}
		if err := checkDestination(cat, saved, to); err != nil {
			return fmt.Errorf("destination %d (%s): %w", i+1, to.Kind, err)
		} else if !slices.Contains(saved.To, to) {
			saved.To = append(saved.To, to)
		}
	}
	return nil
}

// replaceSaved loses no delivery that next still asks for, and records the end of the others.
func (p *Platform) replaceSaved(old, next *catalog.SavedReport, action string) *catalog.Change {
	step := catalog.Step{Action: action, Kind: savedKind, ID: next.ID, Advertiser: next.Advertiser}
	if schedule := next.Schedule.String(); schedule != "" {
		if step.Details = []string{"schedule: " + schedule}; schedule == old.Schedule.String() {
			next.Next = old.Next
		}
	}
	for _, to := range next.To {
		step.Details = append(step.Details, to.Kind+": "+notify.Name(to))
	}
	change := &catalog.Change{SavedReports: []*catalog.SavedReport{next}, Steps: []catalog.Step{step}}
	for _, delivery := range old.Pending {
		if slices.Contains(next.To, delivery.To) {
			next.Pending = append(next.Pending, delivery)
		} else {
			p.record(change, old, delivery, client.DeliverySkipped, "the report or its destination was removed")
		}
	}
	return change
}

// DeleteSavedReport deletes a saved report. The record of its deliveries stays.
func (p *Platform) DeleteSavedReport(ctx context.Context, caller Caller, name client.SavedName) (*client.SavedReport, error) {
	var shown client.SavedReport
	return &shown, p.amend(ctx, caller.Name, func(cat *catalog.Catalog) (*catalog.Change, error) {
		old, err := caller.savedReport(cat, name)
		if err != nil {
			return nil, err
		}
		shown = showSaved(cat, old)
		return p.replaceSaved(old, &catalog.SavedReport{ID: old.ID, Advertiser: old.Advertiser, Deleted: true}, "delete"), nil
	})
}

func (c Caller) savedReport(cat *catalog.Catalog, name client.SavedName) (*catalog.SavedReport, error) {
	owner, err := c.narrow(cat, name.Advertiser)
	if err != nil {
		return nil, err
	} else if saved := cat.SavedReports[catalog.SavedReportKey(string(owner), name.ID)]; saved != nil {
		return saved, nil
	}
	return nil, errUnknown(savedKind, name.ID)
}

// SavedReport returns a saved report.
func (p *Platform) SavedReport(caller Caller, name client.SavedName) (*client.SavedReport, error) {
	cat := p.runtime.Catalog()
	saved, err := caller.savedReport(cat, name)
	if err != nil {
		return nil, err
	}
	return new(showSaved(cat, saved)), nil
}

// SavedReports lists saved reports by owner and id.
func (p *Platform) SavedReports(caller Caller, advertiser string, paging Paging) (*client.Page[client.SavedReport], error) {
	cat := p.runtime.Catalog()
	scope, err := caller.narrow(cat, advertiser)
	if err != nil {
		return nil, err
	}
	return pageOf(cat.SavedReports, paging, func(saved *catalog.SavedReport) bool { return scope.Holds(cat, saved.Advertiser) },
		func(saved *catalog.SavedReport) client.SavedReport { return showSaved(cat, saved) })
}

func showSaved(cat *catalog.Catalog, saved *catalog.SavedReport) client.SavedReport {
	shown := client.SavedReport{Timezone: ownersZone(cat, saved).String(), Pending: len(saved.Pending), SaveRequest: client.SaveRequest{
		ID: saved.ID, Advertiser: saved.Advertiser, Period: string(saved.Period), Schedule: saved.Schedule.String(), Attach: saved.Format,
	}}
	_ = json.Unmarshal(saved.Request, &shown.Report) // it was written from one
	for _, to := range saved.To {
		shown.To = append(shown.To, showDestination(to))
	}
	if saved.Next != 0 {
		shown.Next = ownersZone(cat, saved).Time(saved.Next)
	}
	return shown
}

func showDestination(to catalog.Destination) client.Destination {
	return client.Destination{Kind: to.Kind, Address: notify.Name(to)}
}

func ownersZone(cat *catalog.Catalog, saved *catalog.SavedReport) calendar.Zone {
	return cat.Zone(cat.Advertisers[saved.Advertiser])
}
