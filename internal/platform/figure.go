package platform

import (
	"context"
	"fmt"
	"strings"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/catalog"
)

// FigureEvents lists the events behind a report's figure.
func (p *Platform) FigureEvents(ctx context.Context, caller Caller, f client.Figure, paging Paging) (*client.Page[client.FigureEvent], error) {
	last, err := after[int64](paging)
	if err != nil {
		return nil, err
	}
	r, err := p.OpenReport(ctx, caller, client.ReportRequest{Metrics: []string{f.Metric}, Where: f.Where, From: f.From, To: f.To, Model: f.Model, Time: f.Time})
	if err != nil {
		return nil, err
	}
	defer r.Close()
	page := newPager[client.FigureEvent](paging)
	parts, err := r.query.Parts(ctx, r.view, last, paging.Limit+1)
	if err != nil || len(parts) == 0 {
		return &page.Page, err
	}
	var seqs []string
	for _, part := range parts {
		seqs = append(seqs, fmt.Sprint(part.Seq))
	}
	var e client.FigureEvent
	var seq, at, received int64
	found := map[int64]client.FigureEvent{}
	err = r.view.Each(ctx, fmt.Sprintf(`SELECT seq, min(id), min(type), min(time), arg_min(received, correction), arg_max(status, correction), arg_max(reason, correction),
			arg_min("source", correction), arg_min("import", correction), arg_min("file", correction), arg_min(file_line, correction)
		FROM facts WHERE seq BETWEEN %s AND %s AND seq IN (%s) AND (sign = 1 OR type = 'slot') GROUP BY seq`, seqs[0], seqs[len(seqs)-1], strings.Join(seqs, ", ")),
		nil, []any{&seq, &e.ID, &e.Type, &at, &received, &e.Status, &e.Reason, &e.Source, &e.Import, &e.File, &e.Line}, func() error {
			if e.Time, e.Received = instant(at), instant(received); caller.Role == catalog.RoleAdvertiser { // the shop's files are its own business
				e.Import, e.File, e.Line = "", "", 0
			}
			found[seq] = e
			return nil
		})
	for i := 0; i < len(parts) && err == nil; i++ {
		e = found[parts[i].Seq]
		e.Amount, e.Divisor = parts[i].Amount, parts[i].Divisor
		err = page.add(e, parts[i].Seq)
	}
	return &page.Page, err
}
