package setup

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"
	"pgregory.net/rapid"

	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/keyword"
	"github.com/permille/permille/internal/money"
	"github.com/permille/permille/internal/seeded"
	"github.com/permille/permille/internal/table"
)

func uploadOf(name string, file []byte) Upload {
	return Upload{Name: name, File: io.NewSectionReader(bytes.NewReader(file), 0, int64(len(file)))}
}

func planSheet(cat *catalog.Catalog, name string, file []byte) (*Plan, error) {
	sheet, err := ReadSheet(uploadOf(name, file))
	if err != nil {
		return nil, err
	}
	return sheet.Plan(cat, Operator)
}

// awkward is text that a spreadsheet, or a careless reader, would take for something else.
var awkward = rapid.Custom(func(t *rapid.T) string {
	pieces := rapid.SampledFrom([]string{
		"=", "+", "-", "@", "'", `"`, ",", ";", "|", " ", "a", "B", "null", "TRUE", "000123", "9007199254740993", "12E3", "1,200",
		"2027-03-01", "春季", "é", "👟", "_x0041_", "<&>", "campaign",
	})
	return strings.Join(rapid.SliceOfN(pieces, 1, 3).Draw(t, "pieces"), "")
}).Filter(func(text string) bool { return CheckID(text) == nil })

type keys = map[string]any

// someOf returns an object with some of the keys, and all those that start with *.
func someOf(generators map[string]*rapid.Generator[any]) *rapid.Generator[keys] {
	return rapid.Custom(func(t *rapid.T) keys {
		object := keys{}
		for _, key := range slices.Sorted(maps.Keys(generators)) {
			if name, needed := strings.CutPrefix(key, "*"); needed || rapid.Bool().Draw(t, key) {
				object[name] = generators[key].Draw(t, key)
			}
		}
		return object
	})
}

func anyCampaign() *rapid.Generator[keys] {
	type choices = map[string]*rapid.Generator[any]
	oneOf := func(values ...any) *rapid.Generator[any] { return rapid.SampledFrom(values) }
	listOf := func(key string, items *rapid.Generator[keys]) *rapid.Generator[any] {
		return rapid.SliceOfNDistinct(items, 0, 3, func(item keys) string { return strings.ToLower(tidy(item[key].(string))) }).AsAny()
	}
	amount := rapid.Map(rapid.Int64Range(1, 1e15), func(micros int64) any { return money.Micros(micros).String() })
	id, status := awkward.AsAny(), oneOf("active", "paused", "archived")
	term := awkward.Filter(func(text string) bool { return keyword.Count(text) > 0 && keyword.Count(text) <= 4 }).AsAny()
	negatives := listOf("text", someOf(choices{"*text": term, "match": oneOf("phrase", "exact")}))
	group := func(id *rapid.Generator[any], creative string) *rapid.Generator[any] {
		return someOf(choices{"*id": id, "bid": amount, "status": status, "negatives": negatives, "ads": listOf("item", someOf(choices{
			"*item": awkward.AsAny(), "*creative": oneOf(creative), "bid": amount, "status": status,
			"keywords":   listOf("text", someOf(choices{"*text": term, "match": oneOf("broad", "phrase", "exact"), "premium": amount})),
			"categories": listOf("id", someOf(choices{"*id": awkward.AsAny(), "premium": amount})),
		}))}).AsAny()
	}
	return rapid.Map(someOf(choices{
		"*id": id, "*pricing": oneOf("cpc", "cpm", "cpa"), "commission": oneOf("5%", "12.5%", "0.125%"), "name": id, "status": status, "bid": amount, "daily_budget": amount, "total_budget": oneOf("0", "1.234"),
		"pacing": oneOf("even", "asap"), "start": oneOf("2027-03-01"), "end": oneOf("2027-12-31"), "hours": oneOf([]string{"mon-fri 9-17", "sat"}),
		"platforms": oneOf([]string{"mobile"}), "geos": rapid.SliceOfN(id, 0, 3).AsAny(), "audiences": oneOf([]string{"loyal"}), "negatives": negatives,
		"groups": rapid.Custom(func(t *rapid.T) any {
			return []any{group(oneOf(catalog.DefaultGroup), "").Draw(t, "default"), group(id, "sale").Draw(t, "named")}
		}),
	}), func(campaign keys) keys {
		if campaign["commission"] != nil {
			campaign["pricing"] = "cps"
		}
		return campaign
	})
}

func TestADownloadUploadedAgainChangesNothingAndRebuildsItsCampaign(t *testing.T) {
	empty := applied(t, catalog.New(), "audiences: [{id: loyal}]\nadvertisers: [{id: oak, creatives: [{id: sale, image: 'https://img.example/s.png'}]}]")
	campaigns := anyCampaign()
	seeded.Check(t, func(t *rapid.T) {
		check := func(err error) {
			if err != nil {
				t.Fatal(err)
			}
		}
		body, err := json.Marshal(campaigns.Draw(t, "campaign"))
		check(err)
		created, err := EditCampaign(empty, "oak", Edit{Body: body})
		check(err)
		campaign, format := created.Change.Campaigns[0], rapid.SampledFrom([]string{"csv", "xlsx"}).Draw(t, "format")
		var file bytes.Buffer
		writer, err := table.New(format, &file, SheetColumns())
		check(err)
		check(errors.Join(WriteSheet(campaign, writer.Write), writer.Close()))

		again, err := planSheet(empty.With(created.Change), "all."+format, file.Bytes())
		if check(err); again.Change.Steps != nil {
			t.Fatalf("it changed %q", again.Change.Steps)
		}
		rebuilt, err := planSheet(empty, "all."+format, file.Bytes())
		if check(err); differences(campaign, rebuilt.Change.Campaigns[0]) != nil {
			t.Fatalf("the copy differs: %q", differences(campaign, rebuilt.Change.Campaigns[0]))
		}
	})
}

func TestAWorkbookIsReadByItsValuesAndNotTheirLooks(t *testing.T) {
	book := excelize.NewFile()
	_, err := book.NewSheet("Bids")
	tenth := 0.1
	for i, row := range [][]any{
		{"Spring bids"}, {},
		{" Campaign ", "Bid", "Daily Budget", "END", "Item", "Keyword", "Remove"},
		{"desks", tenth + 0.2, 1.234, time.Date(2027, 12, 1, 0, 0, 0, 0, time.UTC)},
		{"desks", nil, nil, nil, 123456789012},
		{"desks", nil, nil, nil, "desk", "oak desk", true},
	} {
		err = errors.Join(err, book.SetSheetRow("Bids", fmt.Sprint("A", i+1), &row))
	}
	file, writeErr := book.WriteToBuffer()
	if err := errors.Join(err, writeErr); err != nil {
		t.Fatal(err)
	}
	plan, err := planSheet(applied(t, catalog.New(), shop), "stdin", file.Bytes())
	if err != nil {
		t.Fatal(err)
	}
	const want = `bid: 1.00 → 0.30; daily_budget: none → 1.234; end: 2027-11-30 → 2027-12-01; ad desk keyword "oak desk" removed; ad 123456789012 added`
	if got := strings.Join(plan.Change.Steps[0].Details, "; "); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestEachFaultOfASheetIsNamedWithItsRow(t *testing.T) {
	cat := applied(t, catalog.New(), shop)
	for file, want := range map[string]string{
		"campaign,end\ndesks,01/02/2027":                     `a.csv row 2: end: "01/02/2027" is not a date with the year first`,
		"campaign;bid\ndesks;1.500":                          `row 2: bid: "1.500" could have decimals or a thousands separator`,
		"campaign,bid\ndesks,1\n\ndesks,2":                   "row 4: a campaign can have only one row, and this one's is row 2",
		"campaign,bid\ndesks":                                "row 2: the header has 2 columns, and this row 1",
		"campaign,bid\ndesk,1":                               "row 2: advertiser is missing",
		"campaign,commission\ndesks,0.05":                    `row 2: commission: "0.05" needs a percent sign`,
		"campaign;commission\ndesks;2,5 %":                   "cps, and no other pricing, needs a commission",
		"campaign,bid\n,1":                                   "row 2: campaign is missing",
		"campaign,remove\ndesks,TRUE":                        "row 2: remove: the row of a campaign has no use for it",
		"campaign,keyword\ndesks,pine":                       "row 2: an ad needs an item or a creative",
		"campaign,item,keyword\ndesks,desk,#NAME?":           `row 2: keyword: "#NAME?" is a spreadsheet's error`,
		"campaign,item,keyword\ndesks,desk,a\ndesks,desk,A":  `row 3: keyword "A" is given twice; see a.csv row 2`,
		"campaign,item,keyword\ndesks,desk,caf\xe9":          "save the file as UTF-8",
		"campaign,item,keyword\ndesks,desk,a\ndesks,rug,rug": `row 3: item: oak does not sell "rug"`,
		"name,price\nx,1":                                    "no header names the column campaign",
	} {
		if _, err := planSheet(cat, "a.csv", []byte(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot: %v\nwant: %s", file, err, want)
		}
	}
}

func TestAFeedLeavesTheOldCatalogAndItsUnchangedProductsAlone(t *testing.T) {
	cat := applied(t, catalog.New(), shop)
	before := asJSON(t, cat)
	plan, err := ReadFeed(cat, uploadOf("a.csv", []byte("id,seller,stock\ndesk,,0\nlamp,oak,9\nlamp,oak,-2\nlamp,elm,null\ngone,elm,1")), false)
	if err != nil {
		t.Fatal(err)
	}
	next := cat.With(plan.Change)
	if got := asJSON(t, next.Products["lamp"].Offers); got != `[{"seller":"elm"},{"seller":"oak","stock":-2}]` {
		t.Errorf("the lamp's offers are %s", got)
	}
	if next.Products["desk"] != cat.Products["desk"] || asJSON(t, cat) != before {
		t.Error("it touched what it did not change")
	}
	for file, want := range map[string]string{
		"id,stock\nlamp,1":                "row 2: seller is missing",
		"id,seller\nrug,elm\nrug,elm":     `row 3: id: "rug" is on an earlier row`,
		"id,seller,stock\nrug,elm,1.5":    `row 2: stock: "1.5" is not a whole number`,
		"id,seller,url\nrug,elm,data:x":   `row 2: url: "data:x" is not an http`,
		`{"id":"rug","categories":[1,2]}`: "row 1: categories must be a string or a list of strings",
	} {
		if _, err := ReadFeed(cat, uploadOf("feed", []byte(file)), true); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot: %v\nwant: %s", file, err, want)
		}
	}
}
