package node_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/node"
)

func TestDaysAndHoursAreThoseOfPackageTime(t *testing.T) {
	s, random := open(t, node.Config{}, ""), rand.New(rand.NewPCG(3, 3))
	s.setClock("2060-01-01T00:00:00Z")
	events := series(3000, client.Event{Type: "bid"})
	for i := range events {
		events[i].Time = at("1980-01-01T00:00:00Z").Add(time.Duration(random.Int64N(79*365*24*4)) * 15 * time.Minute)
	}
	s.send(events...)
	for _, name := range []string{"America/New_York", "Asia/Kathmandu", "Australia/Lord_Howe", "Africa/Casablanca", "Pacific/Apia"} {
		s.apply("timezone: " + name)
		zone, err := time.LoadLocation(name)
		s.check(err)
		want := map[string]bool{}
		for _, e := range events {
			want[e.Time.In(zone).Format("2006-01-02,2006-01-02T15:04Z07:00")] = true
		}
		var got []string
		for _, row := range s.csv("day minute", "events") {
			got = append(got, row[:strings.LastIndexByte(row, ',')])
		}
		rows(t, slices.Sorted(slices.Values(got)), slices.Sorted(maps.Keys(want))...)

		day := events[0].Time.In(zone).Format(time.DateOnly)
		report, err := s.Report(t.Context(), client.ReportRequest{By: []string{"day"}, From: day, To: day}, "")
		if s.check(err); len(report.Items) != 1 || report.Items[0]["day"] != day {
			t.Errorf("%s in %s: %v", day, name, report.Items)
		}
	}
}

func TestSumsPast64BitsAndOddTextsAreReportedAsTheyAre(t *testing.T) {
	s := open(t, node.Config{}, oak("1", "pricing: cpc, bid: 1"))
	rows(t, s.csv("", "events spend ctr"), "0,0.00,")
	e := click("c", "desks", "2027-05-10T12:00:00Z")
	e.Price, e.Query = "1000000000000", "x') OR 1=1 --?"
	s.send(append(series(20, e), click("other", "", "2027-05-10T12:00:00Z"))...)
	rows(t, s.csv("query", "clicks overdelivery", "query="+e.Query), fmt.Sprint(e.Query, ",20,19999999999999.00"))
	rows(t, s.csv("", "clicks", "query="), "1")
}
