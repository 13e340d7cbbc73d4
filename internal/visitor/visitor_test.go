package visitor

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/seeded"
	"github.com/permille/permille/internal/state"
)

// byTheBook judges an event by reading the rules against every earlier event.
func byTheBook(e *event.Event, earlier []event.Fact, impressionsPerDay int) event.Reason {
	same := func(other *event.Fact, fields ...event.Field) bool {
		return other.Type == e.Type && other.Visitor() == e.Visitor() &&
			!slices.ContainsFunc(fields, func(f event.Field) bool { return other.Text[f] != e.Text[f] })
	}
	count := func(matches func(other *event.Fact, gap int64) bool) (n int) {
		for i := range earlier {
			if gap := e.Time - earlier[i].Time; matches(&earlier[i], max(gap, -gap)) {
				n++
			}
		}
		return n
	}
	onAd := func(o *event.Fact) bool {
		return o.Status.Valid() && same(o, event.Campaign, event.Item, event.Creative)
	}
	isClick := e.Type == event.Click && e.Text[event.Campaign] != ""
	switch {
	case count(func(o *event.Fact, gap int64) bool {
		return same(o, event.ID) && (e.Type != event.Conversion || same(o, event.Item, event.OrderLine)) && (!e.Type.Bulk() || gap <= 2*calendar.HourMillis)
	}) > 0:
		return event.RepeatedID
	case e.Barred != event.NoReason || e.Visitor() == "":
		return e.Barred
	case isClick && count(func(o *event.Fact, gap int64) bool { return onAd(o) && gap <= 1000 }) > 0:
		return event.DoubleClick
	case isClick && e.Text[event.RequestID] != "" && count(func(o *event.Fact, _ int64) bool { return onAd(o) && same(o, event.RequestID) }) > 0:
		return event.RepeatClick
	case isClick && count(func(o *event.Fact, gap int64) bool { return onAd(o) && gap < calendar.HourMillis }) >= 3:
		return event.ClickFlood
	case e.Type == event.Impression && count(func(o *event.Fact, _ int64) bool {
		return o.Status.Valid() && same(o) && calendar.UTCDay(o.Time) == calendar.UTCDay(e.Time)
	}) >= impressionsPerDay:
		return event.ImpressionFlood
	}
	return event.NoReason
}

func TestTheStageAgreesWithAPlainReadingOfTheRules(t *testing.T) {
	cat := catalog.New()
	cat.Settings.Rules.ImpressionsPerDay = 4
	met := map[event.Reason]bool{}
	seeded.Check(t, func(t *rapid.T) {
		text := func(choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "text") }
		facts := make([]event.Fact, rapid.IntRange(50, 200).Draw(t, "events"))
		for i := range facts {
			e := &facts[i].Event
			e.Origin, e.VisitorField = &event.Origin{}, event.User
			e.Type = rapid.SampledFrom([]event.Type{event.Click, event.Impression, event.Click, event.Conversion}).Draw(t, "type")
			// Times lie on, and just off, each rule's edge, on both sides of a UTC midnight.
			e.Time = calendar.Day(20_000).Start() + rapid.Int64Range(-9, 9).Draw(t, "steps")*20*calendar.MinuteMillis +
				rapid.SampledFrom([]int64{0, 1, -1, 1000, 1001, 5000}).Draw(t, "millis")
			e.StatedTime = e.Time
			e.Text[event.ID], e.Text[event.User] = text("b:7", "7", "x")+text("", "1", "2", "3", "4", "5", "6", "7"), text("a", "a:b", "")
			e.Text[event.Campaign], e.Text[event.Item] = text("c", "c", "c", ""), text("i", "i", "j")
			e.Text[event.RequestID], e.Text[event.OrderLine] = text("", "", "r1", "r2"), text("", "2")
			if rapid.IntRange(0, 20).Draw(t, "bot") == 20 {
				e.Barred = event.Bot
			}
		}
		stage := New(state.Map{})
		for batch := range slices.Chunk(facts, rapid.IntRange(1, 200).Draw(t, "batch")) {
			stage.Judge(cat, batch)
		}
		for i, f := range facts {
			if want := byTheBook(&f.Event, facts[:i], 4); f.Reason != want {
				t.Fatalf("event %d got %q, want %q", i, f.Reason, want)
			}
			met[f.Reason] = true
		}
	})
	if len(met) != 7 {
		t.Errorf("the events met only the rules %v", met)
	}
}

func TestForgettingADayFreesItsIDsAndBillsNoStraggler(t *testing.T) {
	store, cat := state.Map{}, catalog.New()
	stage := New(store)
	judge := func() event.Reason {
		facts := []event.Fact{{Event: event.Event{Type: event.Impression, Time: 5, StatedTime: 5, Origin: &event.Origin{}}}}
		stage.Judge(cat, facts)
		return facts[0].Reason
	}
	judge()
	change := &catalog.Change{Forgotten: []*catalog.ForgottenDay{{Day: 0, Sources: []string{""}, Times: 1}}}
	cat = cat.With(change)
	if stage.Adopt(change.Effects(nil)); judge() != event.TooOld || len(store) != 0 {
		t.Fatalf("the repeat is %q, and %d keys are left", judge(), len(store))
	}
}
