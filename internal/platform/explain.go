package platform

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/money"
	"github.com/permille/permille/internal/warehouse"
)

// story is an event's first row, with the verdict and the sums that its corrections leave.
type story struct {
	client.Explanation
	seq, time, timeError, received, value, quantity int64
	price, cash, bonus, overdelivery, refunded      money.Micros
	marks                                           int64
	texts                                           map[string]*string
}

// Explain lists each event with an id, and says what became of it.
func (p *Platform) Explain(ctx context.Context, id string, paging Paging) (*client.Page[client.Explanation], error) {
	s := story{texts: map[string]*string{}}
	var columns string
	l := listing{columns: "* EXCLUDE (seq)", where: "true", args: []any{id}}
	add := func(sql string, targets map[string]any) {
		for column, target := range targets {
			columns, l.targets = columns+", "+fmt.Sprintf(sql, column), append(l.targets, target)
		}
	}
	first := map[string]any{
		"type": &s.Type, "time": &s.time, "time_error": &s.timeError, "received": &s.received, "price": &s.price,
		"value": &s.value, "quantity": &s.quantity, "file": &s.File, "file_line": &s.Line,
	}
	names := []string{"pricing", "source", "import", "visitor_field"}
	for field := event.ID; field < event.FieldCount; field++ {
		names = append(names, field.String())
	}
	for _, name := range names {
		s.texts[name] = new(string)
		first[name] = s.texts[name]
	}
	delete(first, "rule")
	s.texts["run"] = new(string)
	add("arg_min(%q, correction)", first)
	add("arg_max(%q, "+warehouse.Recency+") FILTER (WHERE sign = 1)", map[string]any{"status": &s.Status, "reason": &s.Reason, "rule": s.texts["rule"], "run": s.texts["run"], "marks": &s.marks})
	add("sum(%q)::BIGINT", map[string]any{"cash": &s.cash, "bonus": &s.bonus, "overdelivery": &s.overdelivery, "refund": &s.refunded})
	l.table = "(SELECT seq" + columns + " FROM facts WHERE id = ? AND sign <> 0 GROUP BY seq)"

	l.columns, l.targets = l.columns+", seq AS place", append(l.targets, &s.seq)

	view, err := p.view(ctx)
	if err != nil {
		return nil, err
	}
	defer view.Close()
	var seqs []int64
	page, err := listIn(ctx, view, l, paging, func() client.Explanation { seqs = append(seqs, s.seq); return s.tell() })
	if err != nil {
		return nil, err
	} else if len(page.Items) == 0 && paging.Cursor == "" {
		return nil, fault.New(fault.NotFound, "no event has the id %s; if its line could not be read, it is among the rejects", fault.Quote(id))
	} else if err := explainCredits(ctx, view, id, page.Items, seqs); err != nil {
		return nil, err
	}
	return page, explainPeople(ctx, view, page.Items)
}

func (s *story) tell() client.Explanation {
	e := s.Explanation
	e.Time, e.Received, e.Why, e.Fields = instant(s.time), instant(s.received), s.why(), map[string]string{}
	e.Price, e.Cash, e.Bonus, e.Overdelivery, e.Refunded = s.price.String(), s.cash.String(), s.bonus.String(), s.overdelivery.String(), s.refunded.String()
	for name, text := range s.texts {
		if *text != "" {
			e.Fields[name] = *text
		}
	}
	e.Visitor = e.Fields[e.Fields["visitor_field"]]
	delete(e.Fields, "visitor_field")
	if s.timeError != 0 {
		e.Fields["stated_time"] = instant(s.time + s.timeError).Format(time.RFC3339Nano)
	}
	if s.value != 0 {
		e.Fields["value"] = decimal(s.value)
	}
	if s.quantity != 0 {
		e.Fields["quantity"] = strconv.FormatInt(s.quantity, 10)
	}
	return e
}

func (s *story) why() string {
	pricing := event.Pricing(slices.Index(event.PricingNames, *s.texts["pricing"]))
	kind, _ := event.ParseType(s.Type)
	why := event.Reason(slices.Index(event.ReasonNames(), s.Reason)).Meaning()
	switch {
	case s.refunded > 0:
		why += fmt.Sprintf(" Its charge of %s was returned.", s.refunded)
	case why != "":
	case s.cash+s.bonus > 0:
		why = fmt.Sprintf("It was valid, and was charged %s: %s in cash and %s in bonus.", s.cash+s.bonus, s.cash, s.bonus)
	case kind == event.Refund:
		why = fmt.Sprintf("It takes back the click %s, once, whenever that arrives.", fault.Quote(*s.texts["ref"]))
	case kind == event.Return:
		why = fmt.Sprintf("It takes back all or part of the order %s, whenever that arrives.", fault.Quote(*s.texts["ref"]))
	case kind == event.Conversion || kind == event.Link || kind == event.Unlink:
		why = "It was valid."
	case *s.texts["campaign"] == "":
		why = "It was valid. It names no campaign, so there is nothing to pay."
	case !pricing.Pays(kind):
		why = fmt.Sprintf("It was valid. Its campaign does not pay for each %s.", kind)
	case s.price == 0:
		why = "It was valid, and had no price."
	default:
		why = "It was valid. Its price is under a millionth, and is carried forward."
	}
	if s.overdelivery > 0 {
		why += fmt.Sprintf(" %s of its price went over the highest bid, a budget or the balance, and was not charged.", s.overdelivery)
	}
	if s.timeError != 0 && s.time == s.received {
		why += " Its own time was in the future, so the time of receipt stands in for it."
	} else if s.timeError != 0 {
		why += " Its time was corrected for its source's clock."
	}
	if event.Marks(s.marks)&event.Suspect != 0 {
		why += " It is suspect: the audit found no bid for it."
	}
	return why
}
