package pacing

import (
	"encoding/json"
	"math"
	"testing"
	"time"

	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/ledger"
	"github.com/permille/permille/internal/money"
)

// spendByHour charges a campaign its bid of 0.01 whenever it may, and returns its spend at the end of each hour of its day.
func spendByHour(t *testing.T, change string) (spend [24]float64) {
	t.Helper()
	parsed := catalog.Change{Settings: catalog.DefaultSettings()}
	if err := json.Unmarshal([]byte(change), &parsed); err != nil {
		t.Fatal(err)
	}
	var pacer Pacer
	cat := catalog.New().With(&parsed)
	meter := pacer.Meter(cat, cat.Campaigns["c"])
	midnight := time.Date(2027, 5, 10, 0, 0, 0, 0, meter.Zone().Location()).UnixMilli()
	pacer.Observe([]ledger.Level{{Of: catalog.SpenderID{Name: "a"}, Funds: ledger.Amount(1000 * money.Unit)}})
	var spent money.Micros
	for now := midnight; now < midnight+calendar.DayMillis; now += 300 {
		if meter.campaign.RunsAt(meter.Zone(), now) {
			allowed, _ := meter.Allow(now, money.Unit/100)
			spent += allowed
		}
		day := meter.Zone().Day(now)
		pacer.Observe([]ledger.Level{
			{Of: catalog.SpenderID{Tier: catalog.CampaignTier, Name: "c"}, Period: ledger.Daily, Day: day, Spent: ledger.Amount(spent)},
			{Of: catalog.SpenderID{Name: "a"}, Period: ledger.Daily, Day: day, Spent: ledger.Amount(spent)},
		})
		spend[(now-midnight)/calendar.HourMillis] = float64(spent) / float64(money.Unit)
	}
	return spend
}

func TestADailyBudgetIsSpreadOverItsHours(t *testing.T) {
	const budget = `"daily_budget":"100"`
	for name, c := range map[string]struct {
		settings, advertiser, campaign string
		want                           map[int]float64 // by the end of an hour
	}{
		"flat":         {campaign: budget, want: map[int]float64{0: 2 + 98.0/23, 11: 2 + 98*12.0/23, 22: 100, 23: 100}},
		"at once":      {campaign: budget + `,"pacing":"asap"`, want: map[int]float64{0: 100, 23: 100}},
		"an account's": {advertiser: `,"timezone":"Asia/Kolkata",` + budget, campaign: `"name":""`, want: map[int]float64{11: 2 + 98*12.0/23, 23: 100}},
		"office hours": {campaign: budget + `,"hours":["9-17"]`, want: map[int]float64{8: 0, 9: 2 + 98.0/7, 15: 100}},
		"a given shape": {
			settings: `"auction":{"traffic_shapes":[{"date":"2027-05-10","hours":[22,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1]}]}`,
			campaign: budget, want: map[int]float64{0: 2 + 98.0/2, 22: 100},
		},
		"a sale": {
			campaign: budget + `,"raises":[{"from":"2027-05-10 12:00","until":"2027-05-10 14:00","daily_budget":"100%"}]`,
			want:     map[int]float64{11: 53.1, 13: 164.9, 22: 200},
		},
	} {
		spend := spendByHour(t, `{"settings":{`+c.settings+`},"advertisers":[{"id":"a"`+c.advertiser+`}],
			"campaigns":[{"id":"c","advertiser":"a","pricing":"cpc",`+c.campaign+`}]}`)
		for hour, want := range c.want {
			if math.Abs(spend[hour]-want) > 0.1 {
				t.Errorf("%s: %.2f was spent by the end of hour %d, not %.2f", name, spend[hour], hour, want)
			}
		}
	}
}
