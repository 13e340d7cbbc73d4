package platform

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/money"
	"github.com/permille/permille/internal/person"
	"github.com/permille/permille/internal/warehouse"
)

// creditBits names the bits of an event.CreditKind: the models, and then the kinds of sale.
var creditBits = []string{"last", "first", "linear", "halo", "view_through", "new_to_brand"}

func namesOf(kind event.CreditKind) []string {
	names := []string{}
	for bit, name := range creditBits {
		if kind&(1<<bit) != 0 {
			names = append(names, name)
		}
	}
	return names
}

func isValid(e *client.Explanation) bool {
	return event.Status(slices.Index(event.StatusNames, e.Status)).Valid()
}

// explainCredits completes the order lines among the events with an id. Their credits and commissions share their seqs.
func explainCredits(ctx context.Context, view warehouse.View, id string, events []client.Explanation, seqs []int64) error {
	isLine := func(e client.Explanation) bool { return e.Type == event.Conversion.String() && isValid(&e) }
	if !slices.ContainsFunc(events, isLine) {
		return nil
	}
	var seq, touched, bits int64
	var credit client.Credit
	var conversions, sales, paid money.Micros
	commissions := map[int64]money.Micros{}
	err := view.Each(ctx, `SELECT seq, sum(cash + bonus)::BIGINT FROM facts WHERE id = ? AND type = 'commission' GROUP BY seq`,
		[]any{id}, []any{&seq, &paid}, func() error { commissions[seq] = paid; return nil })
	if err != nil {
		return err
	}
	const models = event.LastTouch | event.FirstTouch | event.Linear
	err = view.Each(ctx, `SELECT seq, touched, ref, campaign, item, credit, sum(quantity)::BIGINT, sum(value)::BIGINT FROM facts WHERE id = ? AND type = 'credit'
		GROUP BY seq, touched, ref, campaign, item, credit HAVING sum(quantity) > 0 ORDER BY touched, ref, campaign`,
		[]any{id}, []any{&seq, &touched, &credit.Touch, &credit.Campaign, &credit.Item, &bits, &conversions, &sales}, func() error {
			at := slices.Index(seqs[:len(events)], seq)
			if at < 0 {
				return nil
			}
			credit.Time, credit.Kinds = instant(touched), namesOf(event.CreditKind(bits)&^models)
			credit.Conversions, credit.Sales = conversions.String(), sales.String()
			for _, credit.Model = range namesOf(event.CreditKind(bits) & models) {
				if credit.Commission = decimal(0); credit.Model == "last" {
					credit.Commission = commissions[seq].String()
				}
				events[at].Credits = append(events[at].Credits, credit)
			}
			return nil
		})
	for i := range events {
		if e := &events[i]; isLine(*e) {
			slices.SortStableFunc(e.Credits, func(a, b client.Credit) int {
				return slices.Index(creditBits, a.Model) - slices.Index(creditBits, b.Model)
			})
			e.Why += " " + whyCredited(e, commissions[seqs[i]])
		}
	}
	return err
}

func whyCredited(line *client.Explanation, commission money.Micros) string {
	switch {
	case line.Visitor == "":
		return "It names no visitor, so no ad has the credit."
	case line.Credits == nil:
		return "No ad has the credit: none was touched in its window, or all of it came back, or it is a browser's copy of the shop's own report."
	case commission > 0:
		return fmt.Sprintf("Its last touch was an ad of %s, which paid %s for it.", fault.Quote(line.Credits[0].Campaign), commission)
	}
	return fmt.Sprintf("Its last touch was an ad of %s.", fault.Quote(line.Credits[0].Campaign))
}

// explainPeople names the person of each order, link and unlink.
func explainPeople(ctx context.Context, view warehouse.View, events []client.Explanation) error {
	isLink := func(e *client.Explanation) bool {
		return e.Type == event.Link.String() || e.Type == event.Unlink.String()
	}
	var asked []*client.Explanation
	var visitors []any
	for i := range events {
		if e := &events[i]; isValid(e) && len(e.Visitor) <= person.MaxTextBytes && (isLink(e) || e.Type == event.Conversion.String()) {
			asked, visitors = append(asked, e), append(visitors, e.Visitor)
		}
	}
	if asked == nil {
		return nil
	}
	var member, name string
	personOf, members := map[string]string{}, map[string][]string{}
	err := view.Each(ctx, fmt.Sprintf(`SELECT member, person FROM %s WHERE person IN (SELECT "to" FROM facts WHERE type = 'person' AND "user" IN (?%s)) ORDER BY member`,
		warehouse.Members, strings.Repeat(", ?", len(visitors)-1)), visitors, []any{&member, &name}, func() error {
		personOf[member], members[name] = name, append(members[name], member)
		return nil
	})
	for _, e := range asked {
		e.Person = members[personOf[e.Visitor]]
		switch joined := slices.Contains(e.Person, e.Fields["to"]); {
		case !isLink(e):
		case joined && e.Type == event.Link.String():
			e.Why += " The two are one person."
		case joined:
			e.Why += " The two are still one person, by a later link or by links through others."
		case e.Type == event.Link.String():
			e.Why += " The two are not one person: one is a placeholder, or the person would be too large, or the link was undone."
		default:
			e.Why += " The two are not one person."
		}
	}
	return err
}
