package token

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/money"
	"github.com/permille/permille/internal/seeded"
)

func withNewKey(cat *catalog.Catalog) *catalog.Catalog {
	return cat.With(&catalog.Change{TokenKeys: []*catalog.TokenKey{NewKey(cat, 0)}})
}

func TestOnlyTheSealedTextOpens(t *testing.T) {
	cat := withNewKey(catalog.New())
	rotated, stranger := withNewKey(cat), withNewKey(catalog.New())
	seeded.Check(t, func(t *rapid.T) {
		bid := event.Event{Type: event.Bid, Price: money.Micros(rapid.Int64Range(0, int64(money.Max)).Draw(t, "price")), Served: rapid.Int64Min(1).Draw(t, "at")}
		bid.Text[event.RequestID] = strings.Repeat("a", AuctionIDBytes)
		bid.Text[event.ID] = EventID(bid.Text[event.RequestID], rapid.IntRange(1, 40).Draw(t, "rank"))
		bid.Text[event.Campaign], bid.Text[event.User] = rapid.String().Draw(t, "campaign"), rapid.String().Draw(t, "user")
		sealed, err := new(Sealer).Seal(cat, &bid)
		if err != nil {
			t.Fatal(err)
		}
		if opened, err := Open(rotated, sealed); err != nil || opened != bid {
			t.Fatalf("opened %+v, %v", opened, err)
		}
		altered, at := []byte(sealed), rapid.IntRange(0, len(sealed)-1).Draw(t, "place")
		altered[at] ^= rapid.ByteMin(1).Draw(t, "bits")
		for _, forged := range []string{string(altered), sealed[:at], sealed + "A"} {
			if _, err := Open(cat, forged); err == nil {
				t.Fatalf("%q opens, in place of %q", forged, sealed)
			}
		}
		if _, err := Open(stranger, sealed); err == nil {
			t.Fatal("it opens under another platform's key")
		}
	})
}
