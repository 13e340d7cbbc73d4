package platform

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/books"
	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/ledger"
)

// inBooks runs a function on the books, once they hold all that has been acknowledged.
func inBooks[T any](ctx context.Context, p *Platform, run func(*books.Books, *catalog.Catalog) (T, error)) (none T, _ error) {
	cat := p.runtime.Catalog() // first, so that the view has all that its days were closed with
	view, err := p.view(ctx)
	if err != nil {
		return none, err
	}
	defer view.Close()
	return run(books.New(view, cat), cat)
}

// CloseDueDays is a server's part: it closes the days that have ended, and until one has, reads next to nothing.
func (p *Platform) CloseDueDays(ctx context.Context) error {
	if !p.runtime.Leads() {
		return nil
	}
	cat := p.runtime.Catalog()
	view := p.warehouse.View()
	_, due, found, err := books.New(view, cat).OpenDay(ctx)
	if view.Close(); found && due <= p.now().UnixMilli() {
		_, err = p.CloseDays(ctx, Caller{Name: scheduler})
	}
	return err
}

// CloseDays closes every day that has ended.
func (p *Platform) CloseDays(ctx context.Context, caller Caller) (*client.Closing, error) {
	result := &client.Closing{Days: []client.ClosedDay{}}
	for {
		cat, closed, err := p.closeNext(ctx, result)
		if err != nil || closed == nil {
			return result, err
		}
		change, raced := &catalog.Change{ClosedDays: closed}, false
		for _, d := range closed {
			d.Author = caller.Name
			change.Steps = append(change.Steps, catalog.Step{Action: "close", Kind: "day", ID: d.Day.String(), Details: d.Differences})
		}
		err = p.amend(ctx, caller.Name, func(latest *catalog.Catalog) (*catalog.Change, error) {
			if raced = len(latest.ClosedDays) != len(cat.ClosedDays); raced { // whoever closed them first has fixed their cut
				return nil, nil
			}
			return change, nil
		})
		if err != nil {
			return nil, err
		}
		for i := 0; i < len(closed) && !raced; i++ {
			if result.Days = append(result.Days, showClosedDay(closed[i])); closed[i].Differences != nil {
				slog.Error("alert: closing a day found a difference", "day", closed[i].Day.String(), "found", strings.Join(closed[i].Differences, "; "))
			}
		}
	}
}

// closeNext works out and checks the next days that are due. If there are none, it notes in result when one will be.
func (p *Platform) closeNext(ctx context.Context, result *client.Closing) (*catalog.Catalog, []*catalog.ClosedDay, error) {
	cat, now := p.runtime.Catalog(), p.now().UnixMilli()
	due, err := inBooks(ctx, p, func(b *books.Books, _ *catalog.Catalog) (bool, error) {
		day, due, found, err := b.OpenDay(ctx)
		if found {
			result.Open, result.OpenDue = day.String(), instant(due)
		}
		return found && due <= now, err
	})
	if !due {
		return nil, nil, err
	}
	v := verifier{query: ledger.Query{Accounts: slices.Sorted(maps.Keys(cat.Advertisers))}}
	if v.standing, err = p.read(ctx, v.query); err != nil {
		return nil, nil, err
	} else if v.view, err = p.view(ctx); err != nil {
		return nil, nil, err
	}
	defer v.view.Close()
	closed, err := books.New(v.view, cat).Close(ctx, len(v.standing.Before), now)
	for _, check := range []func(context.Context) error{v.balancesMatchJournal, v.factsMatchJournal} {
		if err == nil && closed != nil {
			err = check(ctx)
		}
	}
	for _, d := range closed { // the ledger and the facts are as of now, so a difference may be any of these days'
		d.Differences = append(d.Differences, v.differences[:min(len(v.differences), books.MaxDifferences-len(d.Differences))]...)
	}
	return cat, closed, err
}

func showClosedDay(d *catalog.ClosedDay) client.ClosedDay {
	return client.ClosedDay{
		Day: d.Day.String(), Closed: instant(d.At), Author: d.Author, Accounts: d.Accounts, Debits: d.Debits,
		Checksum: fmt.Sprintf("%016x", d.Checksum), Differences: append([]string{}, d.Differences...),
	}
}

func always[T any](*T) bool { return true }

// ClosedDays lists them, oldest first.
func (p *Platform) ClosedDays(paging Paging) (*client.Page[client.ClosedDay], error) {
	byDate := map[string]*catalog.ClosedDay{}
	for day, closed := range p.runtime.Catalog().ClosedDays {
		byDate[day.String()] = closed
	}
	return pageOf(byDate, paging, always, showClosedDay)
}

// CloseMonth closes any days that are due, and issues a month's invoices and credit notes, once.
func (p *Platform) CloseMonth(ctx context.Context, caller Caller, request client.MonthRequest) (*client.ClosedMonth, error) {
	month, err := calendar.ParseMonth(request.Month)
	if err != nil {
		return nil, fault.New(fault.InvalidRequest, "%v", err)
	} else if _, err := p.CloseDays(ctx, caller); err != nil {
		return nil, err
	}
	change, err := inBooks(ctx, p, func(b *books.Books, cat *catalog.Catalog) (*catalog.Change, error) {
		if cat.ClosedMonths[month.String()] != nil {
			return nil, nil
		}
		return b.CloseMonth(ctx, month, request.AcceptDifferences, caller.Name, p.now().UnixMilli())
	})
	if err != nil {
		return nil, err
	}
	var shown client.ClosedMonth
	return &shown, p.amend(ctx, caller.Name, func(cat *catalog.Catalog) (*catalog.Change, error) {
		if closed := cat.ClosedMonths[month.String()]; closed != nil {
			shown = showClosedMonth(closed)
			shown.Repeated = true
			return nil, nil
		}
		shown = showClosedMonth(change.ClosedMonths[0])
		return change, nil
	})
}

func showClosedMonth(m *catalog.ClosedMonth) client.ClosedMonth {
	return client.ClosedMonth{
		Month: m.Month, Closed: instant(m.At), Author: m.Author, Invoices: m.Invoices, CreditNotes: m.CreditNotes,
		Journal: m.Journal, Rounding: m.Rounding, Net: m.Net, Tax: m.Tax, Total: m.Total,
	}
}

// ClosedMonths lists them, oldest first.
func (p *Platform) ClosedMonths(paging Paging) (*client.Page[client.ClosedMonth], error) {
	return pageOf(p.runtime.Catalog().ClosedMonths, paging, always, showClosedMonth)
}
