package platform_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/money"
	"github.com/permille/permille/internal/platform"
	"github.com/permille/permille/internal/stream/local"
	"github.com/permille/permille/internal/warehouse/duck"
)

var daySeed = flag.Uint64("day.seed", 1, "the seed of the simulated day")

// Five campaigns of different advertisers compete in each category, for three slots.
const (
	categories, rivals, slots = 200, 5, 3
	reserve, leastClickRate   = 0.20, 0.15
	tick                      = 5 * time.Second
	latestClick               = 5 * time.Minute
)

var (
	curve    = [24]float64{3, 2, 1, 1, 1, 1, 2, 4, 6, 7, 8, 8, 9, 8, 7, 7, 7, 8, 9, 11, 13, 12, 9, 5}
	midnight = time.Date(2027, 5, 10, 0, 0, 0, 0, time.UTC)
	admin    = platform.Caller{Role: catalog.RoleAdmin}
)

type simulatedCampaign struct {
	budget, spend money.Micros
	clickRate     float64
	even, starved bool
	lastServed    time.Time
}

type day struct {
	*platform.Platform
	t         *testing.T
	random    *rand.Rand
	clock     atomic.Int64
	campaigns map[string]*simulatedCampaign
	auctions  [categories]float64 // in the whole day
	due       map[int64]*client.Tracked
}

func (d *day) check(err error) {
	if d.t.Helper(); err != nil {
		d.t.Fatal(err)
	}
}

// A tenth of the categories are starved of traffic. The others have half as much again as their budgets could
// buy at the reserve. One campaign in ten spends as fast as it can, and some of those run out of funds first.
func (d *day) setUp() {
	var setup strings.Builder
	fmt.Fprintf(&setup, "auction: {reserve: %.2f}\nadvertisers:\n", reserve)
	for n := range categories * rivals {
		category, budget := n/rivals, 40+d.random.IntN(41)
		c := &simulatedCampaign{clickRate: leastClickRate * (1 + d.random.Float64()), even: n%10 != 9, starved: category%10 == 0}
		cash, pacing := 1000, "even"
		if !c.even {
			cash, pacing = 40+d.random.IntN(41), "asap"
		}
		fmt.Fprintf(&setup, "- {id: a%d, opening_balance: {cash: %d}, campaigns: [{id: c%[1]d, pricing: cpc, bid: 0.%[3]d, daily_budget: %d, pacing: %s, "+
			"ads: [{item: i%[1]d, categories: [k%[6]d]}]}]}\n", n, cash, 22+d.random.IntN(38), budget, pacing, category)
		c.budget, d.campaigns[fmt.Sprint("c", n)] = money.Micros(min(budget, cash))*money.Unit, c
		d.auctions[category] += map[bool]float64{false: 1.5, true: 0.2}[c.starved] * float64(budget) / reserve / leastClickRate / slots
	}
	_, err := d.Apply(d.t.Context(), admin, "setup", []byte(setup.String()), false)
	d.check(err)

	var yesterday strings.Builder // from which the platform learns the curve
	for hour, weight := range curve {
		for i := range int(weight * (90 + 20*d.random.Float64())) {
			at := midnight.Add(time.Duration(hour-24)*time.Hour + time.Duration(d.random.Int64N(int64(time.Hour))))
			fmt.Fprintf(&yesterday, `{"id":"%d-%d","type":"request","time":%d}`+"\n", hour, i, at.UnixMilli())
		}
	}
	_, err = d.SendEvents(d.t.Context(), admin, "", yesterday.String())
	d.check(err)
}

func (d *day) later(at time.Time, token string, pick func(*client.Tracked) *[]client.Touch) {
	when := int64(at.Sub(midnight)/tick) + 1
	if d.due[when] == nil {
		d.due[when] = &client.Tracked{}
	}
	list := pick(d.due[when])
	*list = append(*list, client.Touch{Occurrence: client.Occurrence{ID: "e", OpaqueUserID: "u", OccurredAt: at.Format(time.RFC3339)}, ResolvedBidID: token})
}

func (d *day) shop(category int, now time.Time) {
	results, err := d.RunAuctions(d.t.Context(), admin, client.Shopper{}, &client.AuctionRequest{Auctions: []client.Auction{{
		Type: "listings", Slots: new(slots), Category: &client.CategoryRule{ID: fmt.Sprint("k", category)}, OpaqueUserID: fmt.Sprint("u", d.random.IntN(1e6)),
	}}})
	d.check(err)
	for _, winner := range results[0].Winners {
		c := d.campaigns[winner.CampaignID]
		c.lastServed = now
		d.later(now, winner.ResolvedBidID, func(t *client.Tracked) *[]client.Touch { return &t.Impressions })
		if d.random.Float64() < c.clickRate {
			d.later(now.Add(time.Duration(d.random.Int64N(int64(latestClick)))), winner.ResolvedBidID, func(t *client.Tracked) *[]client.Touch { return &t.Clicks })
		}
	}
}

func (d *day) run() {
	whole := 0.0
	for _, weight := range curve {
		whole += weight * float64(time.Hour/tick)
	}
	for step := int64(0); step < int64(24*time.Hour/tick) || len(d.due) > 0; step++ {
		now := midnight.Add(time.Duration(step) * tick)
		d.clock.Store(now.UnixMilli())
		if due := d.due[step]; due != nil {
			for part := range slices.Chunk(due.Impressions, 50) {
				d.check(d.Track(d.t.Context(), admin, client.Shopper{}, &client.Tracked{Impressions: part}))
			}
			for part := range slices.Chunk(due.Clicks, 50) {
				d.check(d.Track(d.t.Context(), admin, client.Shopper{}, &client.Tracked{Clicks: part}))
			}
			delete(d.due, step)
		}
		for category := 0; category < categories && now.Day() == midnight.Day(); category++ {
			for wait := d.random.ExpFloat64(); wait < d.auctions[category]*curve[now.Hour()]/whole; wait += d.random.ExpFloat64() {
				d.shop(category, now)
			}
		}
	}
}

func TestASimulatedDaySpendsBudgetsEvenlyAndNoMore(t *testing.T) {
	d := &day{t: t, random: rand.New(rand.NewPCG(*daySeed, 0)), campaigns: map[string]*simulatedCampaign{}, due: map[int64]*client.Tracked{}}
	d.clock.Store(midnight.UnixMilli())
	now := func() time.Time { return time.UnixMilli(d.clock.Load()) }
	runtime, err := local.Open(local.Options{FS: unsynced{vfs.Default}, Dir: t.TempDir(), Now: now, MemoryBytes: 512 << 20, CheckpointBytes: 128 << 20})
	d.check(err)
	tables := duck.New(runtime.Lake(), 256<<20)
	d.Platform = platform.New(runtime, tables, nil, "", now)
	defer func() { d.check(d.Close()); d.check(tables.Close()); d.check(runtime.Close()) }()
	d.setUp()
	d.run()

	var spend, overdelivery money.Micros
	figures, err := d.OpenReport(t.Context(), admin, client.ReportRequest{By: []string{"campaign", "day"}, Metrics: []string{"spend", "overdelivery"}})
	d.check(err)
	defer figures.Close()
	d.check(figures.Run(t.Context(), func(cells []string) error {
		spent, _ := money.Parse(cells[2])
		over, err := money.Parse(cells[3])
		if spend, overdelivery = spend+spent, overdelivery+over; cells[1] == midnight.Format(time.DateOnly) {
			d.campaigns[cells[0]].spend = spent
		}
		return err
	}))
	least, earliest := 1.0, now()
	for id, c := range d.campaigns {
		share := float64(c.spend) / float64(c.budget)
		if c.spend > c.budget || !c.starved && (share < 0.98 || c.even && c.lastServed.Hour() < 23) {
			t.Errorf("%s spent %s of %s, and was last served at %s", id, c.spend, c.budget, c.lastServed.Format(time.TimeOnly))
		}
		if !c.starved {
			if least = min(least, share); c.even && c.lastServed.Before(earliest) {
				earliest = c.lastServed
			}
		}
	}
	if overdelivery*200 >= spend {
		t.Errorf("overdelivery is not under 0.5%% of spend")
	}
	t.Logf("spend %s, overdelivery %.3f%%; with enough traffic, the least spent is %.1f%% and the first to stop did so at %s",
		spend, 100*float64(overdelivery)/float64(spend), 100*least, earliest.Format(time.TimeOnly))
}

// unsynced spares the simulation some 60,000 waits for the disk.
type (
	unsynced     struct{ vfs.FS }
	unsyncedFile struct{ vfs.File }
)

func (fs unsynced) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := fs.FS.Create(name, category)
	return unsyncedFile{file}, err
}

func (unsyncedFile) Sync() error     { return nil }
func (unsyncedFile) SyncData() error { return nil }
