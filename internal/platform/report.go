package platform

import (
	"context"
	"slices"
	"time"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/report"
	"github.com/permille/permille/internal/table"
	"github.com/permille/permille/internal/warehouse"
)

// Report is a checked query and the facts that it will read. It must be closed.
type Report struct {
	Columns       []table.Column
	AsOf          time.Time
	CompleteUntil time.Time // or zero if no source says

	query  *report.Query
	view   warehouse.View
	totals bool
}

// OpenReport checks a request, and waits for what has been acknowledged unless the request says not to.
func (p *Platform) OpenReport(ctx context.Context, caller Caller, request client.ReportRequest) (*Report, error) {
	cat := p.runtime.Catalog()
	zoneOf := func(advertiser string) calendar.Zone {
		if advertiser == "" || !caller.sees(cat, advertiser) {
			advertiser = caller.Advertiser
		}
		return cat.Zone(cat.Advertisers[advertiser])
	}
	query, err := report.Parse(report.Request{
		By: request.By, Metrics: request.Metrics, Where: request.Where, From: request.From, To: request.To,
		Model: request.Model, Time: request.Time, Sort: request.Sort, Top: request.Top, Compare: request.Compare,
	}, zoneOf, p.now().UnixMilli())
	if err != nil {
		return nil, err
	}
	if caller.Role == catalog.RoleAdvertiser {
		if err := query.Restrict(caller.visible(cat)); err != nil {
			return nil, err
		}
	}
	r := &Report{Columns: query.Columns(), AsOf: instant(p.now().UnixMilli()), query: query, totals: request.Totals}
	if request.Stale {
		r.view = p.warehouse.View()
		r.AsOf = instant(r.view.AsOf())
	} else if r.view, err = p.view(ctx); err != nil {
		return nil, err
	}
	if caller.Name == "" { // it is the platform's own question
		return r, nil
	} else if r.CompleteUntil, err = p.completeUntil(ctx, r.view); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// Run passes the cells of each row to visit, which must not keep them. Any totals are the last row.
func (r *Report) Run(ctx context.Context, visit func(cells []string) error) error {
	err := r.query.Run(ctx, r.view, report.Page{}, visit)
	if err != nil || !r.totals || r.Columns[0].Kind != table.Text { // with no dimension, the one row is the total
		return err
	}
	totals, err := r.query.Totals(ctx, r.view)
	if err != nil {
		return err
	}
	label := make([]string, len(r.Columns)-len(totals))
	label[0] = "Total"
	return visit(append(label, totals...))
}

// Close lets go of the facts.
func (r *Report) Close() { r.view.Close() }

// ReportPage returns a page of a report.
func (p *Platform) ReportPage(ctx context.Context, caller Caller, request client.ReportRequest, paging Paging) (*client.Report, error) {
	last, err := after[report.Page](paging)
	if err != nil {
		return nil, err
	}
	r, err := p.OpenReport(ctx, caller, request)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	page := newPager[map[string]any](paging)
	last.Limit = paging.Limit + 1
	err = r.query.Run(ctx, r.view, last, func(cells []string) error {
		return page.add(itemOf(r.Columns, cells), report.Page{After: slices.Clone(cells[:len(request.By)]), Skip: last.Skip + len(page.Items) + 1})
	})
	result := &client.Report{
		Items: page.Items, Next: page.Next, AsOf: r.AsOf, CompleteUntil: r.CompleteUntil,
		Currency: p.runtime.Catalog().Settings.Currency, Timezone: r.query.Zone().String(),
	}
	for _, column := range r.Columns {
		result.Columns = append(result.Columns, client.Column{Name: column.Name, Kind: string(column.Kind)})
	}
	if err == nil && request.Totals && paging.Cursor == "" {
		var totals []string
		totals, err = r.query.Totals(ctx, r.view)
		result.Totals = itemOf(r.Columns[len(request.By):], totals)
	}
	return result, err
}

func itemOf(columns []table.Column, cells []string) map[string]any {
	item := make(map[string]any, len(cells))
	for i, cell := range cells {
		item[columns[i].Name] = columns[i].Value(cell)
	}
	return item
}

// Dictionary lists the dimensions and metrics.
func Dictionary() *client.Dictionary {
	var dictionary client.Dictionary
	for _, d := range report.Dimensions {
		dictionary.Dimensions = append(dictionary.Dimensions, client.Column{Name: d.Name, Kind: string(table.Text), Meaning: d.Meaning})
	}
	for _, m := range report.Metrics {
		dictionary.Metrics = append(dictionary.Metrics, client.Column{Name: m.Name, Kind: string(m.Kind), Meaning: m.Meaning, Formula: m.Formula(), Fields: m.Fields()})
	}
	return &dictionary
}
