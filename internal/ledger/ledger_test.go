package ledger

import (
	"fmt"
	"testing"

	"pgregory.net/rapid"

	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/money"
	"github.com/permille/permille/internal/seeded"
	"github.com/permille/permille/internal/state"
)

func budget(micros money.Micros) (b catalog.Budget) {
	_ = b.UnmarshalText([]byte(micros.String()))
	return b
}

// bench is a stage with one advertiser and its one campaign.
type bench struct {
	*Stage
	store   state.Map
	cat     *catalog.Catalog
	seq     int64
	journal map[Account]money.Micros
}

func newBench(campaign *catalog.Campaign) *bench {
	campaign.ID, campaign.Advertiser = "desks", "oak"
	b := &bench{store: state.Map{}, journal: map[Account]money.Micros{}}
	b.cat = catalog.New().With(&catalog.Change{Version: 1, Advertisers: []*catalog.Advertiser{{ID: "oak"}}, Campaigns: []*catalog.Campaign{campaign}})
	b.Stage = New(b.store)
	return b
}

func (b *bench) next() Step {
	b.seq += 1 << 24
	return Step{Catalog: b.cat, Seq: b.seq}
}

func (b *bench) keep(output Output) {
	for _, posting := range output.Postings {
		b.journal[posting.Account] += posting.Amount
	}
}

func (b *bench) move(m Move, given *Answer) Answer {
	m.Account = "oak"
	answer, output := b.Execute(b.next(), &Command{Move: &m}, given)
	b.keep(output)
	return answer
}

func (b *bench) fact(kind event.Type, id string, day calendar.Day, price money.Micros) event.Fact {
	f := event.Fact{Event: event.Event{Type: kind, Time: day.Start(), Price: price, Origin: &event.Origin{}}, Seq: b.seq}
	f.Pricing = event.Pricing(b.cat.Campaigns["desks"].Pricing)
	f.Text[event.ID], f.Text[event.Ref], f.Text[event.Campaign], f.Text[event.Advertiser] = id, id, "desks", "oak"
	return f
}

func (b *bench) bill(facts ...event.Fact) []event.Fact {
	b.keep(b.Bill(b.next(), facts))
	return facts
}

func TestAMillionImpressionsCostExactlyAThousandTimesTheirPrice(t *testing.T) {
	b := newBench(&catalog.Campaign{Pricing: catalog.Pricing(event.CPM)})
	b.move(Move{Kind: TopUp, Amount: int64(5000 * money.Unit)}, nil)
	facts := make([]event.Fact, 1000)
	for range 1000 {
		for i := range facts {
			facts[i] = b.fact(event.Impression, "", 0, 2_130_000)
		}
		b.bill(facts...)
	}
	if got := b.journal[Revenue].String(); got != "2130.00" {
		t.Fatal(got)
	}
}

type watchedStore struct {
	state.Map
	tables map[state.Table]int
}

func (w watchedStore) Get(key state.Key) []byte { w.tables[state.Table(key[0])]++; return nil }

func (w watchedStore) Put(key state.Key, _ []byte) { w.tables[state.Table(key[0])]++ }

func TestAPlainClickTouchesOneKeyAndAllocatesNothing(t *testing.T) {
	b, store := newBench(&catalog.Campaign{Pricing: catalog.Pricing(event.CPC), DailyBudget: budget(money.Max)}), watchedStore{tables: map[state.Table]int{}}
	b.Stage = New(store)
	b.move(Move{Kind: TopUp, Amount: int64(money.Max)}, nil)
	facts := make([]event.Fact, 1000)
	for i := range facts {
		facts[i] = b.fact(event.Click, fmt.Sprint(i), 0, 1)
	}
	if allocations := testing.AllocsPerRun(1, func() { b.Bill(b.next(), facts) }); allocations > 20 {
		t.Errorf("1,000 clicks made %v allocations", allocations)
	}
	for table, uses := range store.tables {
		if table != state.Clicks && uses > 20 {
			t.Errorf("1,000 clicks used the table %d %d times", table, uses)
		}
	}
}

// The model is the rules of money for one campaign, with no regard for speed.
func TestTheLedgerAgreesWithASimpleModel(t *testing.T) {
	type charge struct {
		cash, bonus money.Micros
		day         calendar.Day
	}
	seeded.Check(t, func(t *rapid.T) {
		amount := func(most int64) money.Micros { return money.Micros(rapid.Int64Range(1, most).Draw(t, "micros")) }
		bid, daily, total := amount(1000), amount(3000), amount(9000)
		b := newBench(&catalog.Campaign{Pricing: catalog.Pricing(event.CPC), HighestBid: bid, DailyBudget: budget(daily), TotalBudget: budget(total)})
		var cash, bonus money.Micros
		charges, refunded, clicks := map[string]charge{}, map[string]bool{}, 0
		spent := func(onDay func(calendar.Day) bool) (sum money.Micros) {
			for _, c := range charges {
				if onDay(c.day) {
					sum += c.cash + c.bonus
				}
			}
			return sum
		}
		t.Repeat(map[string]func(*rapid.T){
			"top up": func(t *rapid.T) {
				paid, isBonus := amount(2000), rapid.Bool().Draw(t, "bonus")
				if b.move(Move{Kind: TopUp, Amount: int64(paid), Bonus: isBonus}, nil); isBonus {
					bonus += paid
				} else {
					cash += paid
				}
			},
			"withdraw": func(t *rapid.T) {
				asked := amount(1000)
				if refusal := b.move(Move{Kind: Withdrawal, Amount: int64(asked)}, nil).Refusal; (refusal != nil) != (asked > cash) {
					t.Fatalf("withdrawing %s of %s: %v", asked, cash, refusal)
				} else if refusal == nil {
					cash -= asked
				}
			},
			"click": func(t *rapid.T) {
				clicks++
				id, day, price := fmt.Sprint(clicks), calendar.Day(rapid.IntRange(0, 2).Draw(t, "day")), amount(1200)
				due := min(price, bid, cash+bonus, daily-spent(func(d calendar.Day) bool { return d == day }), total-spent(func(calendar.Day) bool { return true }))
				want := charge{day: day}
				if refunded[id] {
					due, price = 0, 0
				} else if due > 0 {
					want.bonus = due * bonus / (cash + bonus)
					want.cash = due - want.bonus
				}
				charges[id], cash, bonus = want, cash-want.cash, bonus-want.bonus
				f := b.bill(b.fact(event.Click, id, day, price))[0]
				if f.Cash != want.cash || f.Bonus != want.bonus || f.Overdelivery != price-due || (f.Status == event.Billed) != (due > 0) ||
					(f.Reason == event.Refunded) != refunded[id] {
					t.Fatalf("%s %s: paid %s and %s, cut %s; want %+v", f.Status, f.Reason, f.Cash, f.Bonus, f.Overdelivery, want)
				}
			},
			"refund, perhaps early or again": func(t *rapid.T) {
				id := fmt.Sprint(rapid.IntRange(1, clicks+2).Draw(t, "click"))
				b.bill(b.fact(event.Refund, id, 9, 0))
				cash, bonus, refunded[id] = cash+charges[id].cash, bonus+charges[id].bonus, true
				delete(charges, id)
			},
			"restart": func(*rapid.T) { b.Stage = New(b.store) },
			"": func(t *rapid.T) {
				held := b.Read(b.cat, 0, Query{Accounts: []string{"oak"}}).Accounts["oak"]
				if money.Micros(held.Cash) != cash || money.Micros(held.Bonus) != bonus || b.journal[Cash] != cash || b.journal[Bonus] != bonus {
					t.Fatalf("holds %+v and has posted %v; want %s and %s", held, b.journal, cash, bonus)
				}
			},
		})
	})
}

func TestAnAnswerThatWasGivenStandsWhenTheCommandIsRunAgain(t *testing.T) {
	withdrawal, poor, rich := Move{Kind: Withdrawal, Amount: 70}, newBench(&catalog.Campaign{}), newBench(&catalog.Campaign{})
	poor.move(Move{Kind: TopUp, Amount: 50}, nil)
	rich.move(Move{Kind: TopUp, Amount: 200}, nil)
	refused, paid := poor.move(withdrawal, nil), rich.move(withdrawal, nil)

	// Each now stands for a build under which the events before the command cost something else.
	if poor.move(withdrawal, &paid) != paid || poor.journal[Cash] != 0 || poor.journal[Debt] != -20 {
		t.Errorf("money that was paid out is not in the journal: %v", poor.journal)
	}
	closed := newBench(&catalog.Campaign{})
	if closed.move(Move{Kind: TopUp, Amount: 50}, nil); closed.move(Move{Kind: Close}, &paid) != paid || closed.journal[Bank] != 20 {
		t.Errorf("closing did not pay out what it had said: %v", closed.journal)
	}
	if rich.move(withdrawal, &refused) != refused || rich.journal[Cash] != 130 {
		t.Errorf("a refused withdrawal took money: %v", rich.journal)
	}
}
