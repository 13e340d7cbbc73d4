package person

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/money"
	"github.com/permille/permille/internal/seeded"
	"github.com/permille/permille/internal/state"
)

var cat = catalog.New().With(&catalog.Change{Advertisers: []*catalog.Advertiser{{ID: "a"}, {ID: "b"}}})

func fact(kind event.Type, id, visitor string, time int64) event.Fact {
	f := event.Fact{Event: event.Event{Type: kind, Time: time, Origin: &event.Origin{}, VisitorField: event.User}}
	f.Text[event.ID], f.Text[event.User] = id, visitor
	return f
}

var anyFact = rapid.Custom(func(t *rapid.T) event.Fact {
	pick := func(choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "") }
	kind := rapid.SampledFrom([]event.Type{event.Click, event.Click, event.Conversion, event.Return, event.Link, event.Unlink, event.Activity}).Draw(t, "")
	f := fact(kind, "", pick("u", "v", "w", "x"), rapid.Int64Range(1, 12).Draw(t, "")*calendar.DayMillis)
	f.Text[event.Item], f.Text[event.To], f.Text[event.App] = pick("boot", "sock"), pick("u", "v", "w", "x"), pick("game", "shop")
	f.Value = money.Micros(rapid.Int64Range(1, 100).Draw(t, ""))
	switch kind {
	case event.Click:
		f.Text[event.Advertiser], f.Pricing, f.Price = pick("a", "b"), event.CPS, money.Micros(money.Whole/2)
		f.Text[event.Campaign] = f.Text[event.Advertiser] + pick("1", "2")
	case event.Conversion:
		f.Text[event.Seller] = pick("a", "b", "")
	}
	return f
})

// totals are sums under a name, none of them 0.
type totals map[string]int64

func (t totals) add(amount int64, name ...any) {
	if t[fmt.Sprintln(name...)] += amount; t[fmt.Sprintln(name...)] == 0 {
		delete(t, fmt.Sprintln(name...))
	}
}

// model reads the rules off all the events at once.
func model(facts []event.Fact, withdrawn map[string]bool) totals {
	facts = slices.Clone(facts)
	slices.SortStableFunc(facts, func(a, b event.Fact) int {
		return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(a.Type, b.Type), strings.Compare(a.Text[event.ID], b.Text[event.ID]))
	})
	links, people, returned, want := map[[2]string]bool{}, map[string]string{"u": "u", "v": "v", "w": "w", "x": "x"}, map[string]int64{}, totals{}
	for _, f := range facts {
		if a, b := f.Visitor(), f.Text[event.To]; f.Type == event.Link || f.Type == event.Unlink {
			links[[2]string{min(a, b), max(a, b)}] = f.Type == event.Link
		} else if f.Type == event.Return {
			returned[f.Text[event.Ref]+f.Text[event.Item]] += int64(f.Value)
		}
	}
	for range people {
		for pair, joined := range links {
			if least := min(people[pair[0]], people[pair[1]]); joined {
				people[pair[0]], people[pair[1]] = least, least
			}
		}
	}
	seen := map[string]bool{}
	for _, f := range facts {
		if arrival := people[f.Visitor()] + f.Text[event.App]; f.Type == event.Activity && !seen[arrival] {
			seen[arrival] = true
			want.add(1, "new", f.Text[event.ID])
		}
		var same, halo []event.Fact
		for _, c := range facts {
			if seller, age := f.Text[event.Seller], f.Time-c.Time; c.Type != event.Click || withdrawn[c.Text[event.ID]] ||
				people[c.Visitor()] != people[f.Visitor()] || age < 0 || age > 7*calendar.DayMillis || seller != "" && seller != c.Text[event.Advertiser] {
				continue
			} else if c.Text[event.Item] == f.Text[event.Item] {
				same = append(same, c)
			} else if seller != "" {
				halo = append(halo, c)
			}
		}
		if same == nil {
			same = halo
		}
		value := int64(f.Value) - returned[f.Text[event.ID]+f.Text[event.Item]]
		if f.Type != event.Conversion || same == nil || value <= 0 {
			continue
		}
		last := &same[len(same)-1]
		want.add(value, event.FirstTouch, same[0].Text[event.ID])
		want.add(value, event.LastTouch, last.Text[event.ID])
		want.add(value/2, "owed", f.Text[event.ID], last.Text[event.Campaign])
		for micro := range value {
			want.add(1, event.Linear, same[micro%int64(len(same))].Text[event.ID])
		}
	}
	return want
}

func (t totals) addDerived(facts []event.Fact) {
	for _, f := range facts {
		if f.Type == event.NewUser {
			t.add(f.Quantity, "new", f.Text[event.ID])
		}
		for _, model := range []event.CreditKind{event.LastTouch, event.FirstTouch, event.Linear} {
			if f.Credit&model != 0 {
				t.add(int64(f.Value), model, f.Text[event.Ref])
			}
		}
	}
}

// Notes are held back at random, as a cluster's are. Only those between the same two shards keep their order.
func TestAnyOrderOfEventsAndNotesGivesTheModelsAnswer(t *testing.T) {
	credited := 0
	seeded.Check(t, func(t *rapid.T) {
		facts, withdrawn := rapid.SliceOfN(anyFact, 20, 60).Draw(t, "facts"), map[string]bool{}
		for i := range facts {
			facts[i].Text[event.ID] = fmt.Sprintf("e%02d", i)
			facts[i].Text[event.Ref] = fmt.Sprintf("e%02d", rapid.IntRange(0, len(facts)-1).Draw(t, "order"))
		}
		stage, channels := New(state.Map{}), map[int][]Note{}
		post := func(from int, notes []Note) {
			for _, note := range notes {
				channels[from<<8|int(note.Shard())] = append(channels[from<<8|int(note.Shard())], note)
			}
			stage.Notes = nil
		}
		for left := rapid.Permutation(facts).Draw(t, "arrival"); len(left)+len(channels) > 0; {
			open := slices.Sorted(maps.Keys(channels))
			if turn := rapid.IntRange(-min(len(left), 3), len(open)-1).Draw(t, "turn"); turn >= 0 {
				note := channels[open[turn]][0]
				if channels[open[turn]] = channels[open[turn]][1:]; len(channels[open[turn]]) == 0 {
					delete(channels, open[turn])
				}
				stage.Take(cat, note)
				post(int(note.Shard()), stage.Notes)
				continue
			}
			stage.Follow(cat, left[:1], nil)
			post(int(state.ShardOf(left[0].Visitor())), stage.Notes)
			if id := left[0].Text[event.ID]; left[0].Type == event.Click && strings.HasSuffix(id, "7") {
				withdrawn[id] = true
				post(256, Withdrawals(nil, left[:1]))
			}
			left = left[1:]
		}
		got, owed := totals{}, map[[2]string]int64{}
		got.addDerived(stage.Derived)
		for _, f := range stage.Commissions {
			owed[[2]string{f.Text[event.ID], f.Text[event.Campaign]}] = int64(f.Price)
		}
		for line, amount := range owed {
			got.add(amount, "owed", line[0], line[1])
		}
		if want := model(facts, withdrawn); !maps.Equal(got, want) {
			t.Fatalf("got  %v\nwant %v", got, want)
		}
		credited += len(owed)
	})
	if credited < 100 {
		t.Fatalf("only %d orders were ever credited", credited)
	}
}

func TestAnOrderKeepsATouchThatItsHistoryHasDropped(t *testing.T) {
	store := state.Map{}
	stage := New(store)
	click := func(id string, time int64) event.Fact {
		f := fact(event.Click, id, "u", time)
		f.Text[event.Campaign], f.Text[event.Query] = "a1", strings.Repeat("long ", int(time%300))
		return f
	}
	order, back := fact(event.Conversion, "o", "u", 2), fact(event.Return, "r", "", 9999)
	order.Value, back.Value, back.Text[event.Ref] = 10, 4, "o"
	facts := []event.Fact{click("first", 1), order}
	for time := range int64(3 * maxOfAKind) {
		facts = append(facts, click(fmt.Sprint(time), 10+time))
	}
	stage.Follow(cat, append(facts, back), func(int) { stage.TakeAll(cat) })
	got := totals{}
	if got.addDerived(stage.Derived); got[fmt.Sprintln(event.LastTouch, "first")] != 6 || len(got) != 3 {
		t.Fatal(got)
	}
	if size := len(store[historyKey("u")]); size > maxHistoryBytes {
		t.Fatalf("the history takes %d bytes", size)
	}
}

func TestAnOrderThatAFullHistoryDropsIsStillCreditedAndReturned(t *testing.T) {
	stage := New(state.Map{})
	var facts []event.Fact
	for n := range int64(maxOfAKind + slack) {
		facts = append(facts, fact(event.Conversion, fmt.Sprint(n), "u", 30*calendar.DayMillis+n))
	}
	click, order, back := fact(event.Click, "c", "u", 1), fact(event.Conversion, "old", "u", 2), fact(event.Return, "r", "", 3)
	click.Text[event.Campaign], order.Value, back.Value, back.Text[event.Ref] = "a1", 10, 4, "old"
	stage.Follow(cat, append(facts, click, order, back), func(int) { stage.TakeAll(cat) })
	got := totals{}
	if got.addDerived(stage.Derived); got[fmt.Sprintln(event.LastTouch, "c")] != 6 {
		t.Fatal(got)
	}
}
