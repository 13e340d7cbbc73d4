package event

import (
	"reflect"
	"testing"

	"pgregory.net/rapid"

	"github.com/permille/permille/internal/money"
	"github.com/permille/permille/internal/seeded"
	"github.com/permille/permille/internal/wire"
)

func TestABatchIsReadAsItWasWritten(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		number := func() int64 { return rapid.Int64Range(0, 1<<61).Draw(t, "number") }
		batch := &Batch{Origin: rapid.Make[Origin]().Draw(t, "origin"), Facts: make([]Fact, rapid.IntRange(0, 3).Draw(t, "events"))}
		batch.Rejects = []Reject{{Origin: &batch.Origin, FileLine: number(), Cause: "cause", Text: rapid.String().Draw(t, "text")}}
		for i := range batch.Facts {
			batch.Facts[i].Event = Event{
				Text: rapid.Make[[FieldCount]string]().Draw(t, "texts"), Time: number(), StatedTime: number(), Price: money.Micros(number()),
				Value: money.Micros(number()), Quantity: number(), FileLine: number(), Origin: &batch.Origin,
				Type: Refund, Pricing: CPM, VisitorField: DeviceMD5, Barred: Blocked, Served: number(), Unbound: true,
			}
			batch.Facts[i].Text[NoField] = ""
		}
		data, back := batch.Append(nil), &Batch{}
		reader := wire.NewReader(data)
		if back.Read(reader); reader.Err() != nil || !reflect.DeepEqual(back, batch) {
			t.Fatalf("got %+v, %v", back, reader.Err())
		}
		reader = wire.NewReader(data[:rapid.IntRange(0, len(data)-1).Draw(t, "cut")])
		if new(Batch).Read(reader); reader.Err() == nil {
			t.Fatal("a cut batch was read")
		}
	})
}

func TestPlaceholder(t *testing.T) {
	for id, want := range map[string]bool{
		"": true, "0": true, "NULL": true, "None": true, "undefined": true, "[object Object]": true, "00000000-0000-0000-0000-000000000000": true,
		"D41D8CD98F00B204E9800998ECF8427E": true, "10": false, "nulla": false, "00000000-0000-0000-0000-000000000001": false,
	} {
		if Placeholder(id) != want {
			t.Errorf("%q: want %v", id, want)
		}
	}
}
