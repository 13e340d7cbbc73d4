package node_test

import (
	"crypto/md5"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/permille/permille/client"
)

func (s *shop) try(header string, lines ...string) *client.LinkTrial {
	s.t.Helper()
	trial, err := s.TryLinks(s.t.Context(), "links.csv", logOf(header, lines), "")
	s.check(err)
	return trial
}

func (s *shop) effects(trial *client.LinkTrial) string {
	var words []string
	for _, e := range trial.Effects {
		words = append(words, strings.Join(strings.Fields(e.Figure+" "+e.Campaign+" "+e.Before+" "+e.After), " "))
	}
	return strings.Join(words, ", ")
}

// The people grow to their limit, and some are devices that are also known by a hash.
func TestATrialOfLinksForetellsTheirImport(t *testing.T) {
	s := openSellers(t)
	limit := 5
	if onACluster(t) { // there, the file's order does not decide which links meet the limit
		limit = 100
	}
	s.apply(fmt.Sprintf("rules: {visitors_per_person: %d}", limit))
	random := rand.New(rand.NewPCG(8, 0))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	visitor := func() string {
		device := fmt.Sprint("d", random.IntN(12))
		return pick(fmt.Sprintf("u%d,,", random.IntN(40)), fmt.Sprintf("u%d,,", random.IntN(40)), ","+device+",", fmt.Sprintf(",,%x", md5.Sum([]byte(device))))
	}
	const header = "type,id,user,device,device_md5,campaign,value,ref,to"
	var lines []string
	for n := range 30 {
		when := at("2027-06-01T00:00:00Z").Add(time.Duration(n) * 2 * time.Hour).Format("01-02 15:04")
		lines = append(lines, fmt.Sprintf("%s,click,c%d,%s,%s,,,", when, n, visitor(), pick("x", "y", "deal")), fmt.Sprintf("%s,conversion,o%d,%s,,%d,,", when, n, visitor(), 2+n))
		if n%5 == 0 {
			lines = append(lines, fmt.Sprintf("%s,return,r%d,,,,,1,o%[2]d,", when, n), fmt.Sprintf("%s,refund,f%d,,,,x,,c%[2]d,", when, n))
		}
	}
	s.log(header, lines...)

	var pairs, foretold []string
	for round := range 5 {
		lines = nil
		for n := range 8 {
			pairs = append(pairs, fmt.Sprintf("%s,,,,u%d", visitor(), random.IntN(40)))
			lines = append(lines, fmt.Sprintf("06-1%d 10:00,link,l%[1]d-%d,%s", round, n, pairs[len(pairs)-1]))
		}
		lines = append(lines, fmt.Sprintf("06-1%d 11:00,unlink,l%[1]d,%s", round, pick(pairs...)))
		var before, after []string
		var sales string
		for _, e := range s.try(header, lines...).Effects {
			if e.Campaign == "" && e.Before != "0" {
				before = append(before, e.Figure+" "+e.Before)
			}
			if e.Campaign == "" && e.After != "0" {
				after, sales = append(after, e.Figure+" "+e.After), e.After
			}
		}
		if round > 0 {
			rows(t, before, foretold...)
		}
		foretold = after
		s.log(header, lines...)
		rows(t, s.csv("", "sales"), sales)
	}
	equal(t, "some person reached the limit", onACluster(t) || strings.Contains(fmt.Sprint(foretold), "people_of_5"), true)
}

func TestFirstSeenCoversSeededUsersAndOutlivesTheIDsOfEvents(t *testing.T) {
	s := openSellers(t)
	const header = "type,id,user,device,app"
	s.log(header, "06-01 10:00,activity,1,early,,game", "06-01 10:00,activity,2,fresh,,game")
	file := fmt.Sprintf("user,device,device_md5,app\nearly,,,\ngamer,tablet,,game\nnull,,%X,\n0,,,game\n", md5.Sum([]byte("phone")))
	for _, dryRun := range []bool{true, false, false} {
		seeded, err := s.Seed(t.Context(), "users.csv", strings.NewReader(file), "", dryRun)
		s.check(err)
		equal(t, "counts", fmt.Sprint(seeded.Visitors, seeded.Skipped), "4 1")
		rows(t, s.csv("", "events new_users"), map[bool]string{true: "2,2", false: "2,1"}[dryRun])
	}
	s.setClock("2028-06-01T00:00:00Z")
	s.check(s.node.Housekeep(t.Context()))
	s.restart()
	s.log(header, "12-01 10:00,activity,3,fresh,,game", "12-01 10:00,activity,4,gamer,,game", "12-01 10:00,activity,5,,tablet,game",
		"12-01 10:00,activity,6,,phone,shop", "12-01 10:00,activity,7,early,,shop", "12-01 10:00,activity,8,gamer,,shop")
	rows(t, s.csv("app day", "new_users"), "game,2027-06-01,1", "shop,2027-12-01,1")
}

func TestAudiencesFollowWhatPeopleDo(t *testing.T) {
	s := openMarket(t)
	const header = "type,id,user,campaign,item,advertiser,to"
	shown := func(want string) {
		t.Helper()
		s.settle()
		var visitors []string
		for _, visitor := range strings.Fields("early late stale rival buyer other member listed") {
			if strings.Contains(s.outcomes(search("trail", visitor)), "won") {
				visitors = append(visitors, visitor)
			}
		}
		equal(t, "who sees the ad", strings.Join(visitors, " "), want)
	}
	s.log(header, "05-09 12:30,click,1,early,boots,boot,,", "05-08 12:00,click,2,stale,boots,boot,,", "05-10 10:00,click,3,rival,sandals,sandal,,")
	shown("early late stale rival buyer other member listed")
	s.apply(`
audiences: [{id: lookers, clicked: 1d, advertiser: ann, visitors: [listed]}, {id: owners, bought: 30d, items: [boot]}]
advertisers: [{id: ann, campaigns: [{id: boots, audiences: [lookers], excluded_audiences: [owners]}]}]`)
	shown("early listed")
	s.log(header, "05-10 11:00,click,4,late,boots,boot,,", "05-10 11:00,click,5,guest,boots,boot,,", "05-10 11:00,link,6,guest,,,,member",
		"05-10 11:00,click,7,buyer,boots,boot,,", "05-10 11:30,conversion,8,buyer,,boot,bob,", "05-10 11:30,conversion,9,late,,sock,ann,", "05-10 11:00,click,10,other,,boot,,")
	shown("early late member listed")
	s.restart()
	shown("early late member listed")
	s.pass(time.Hour)
	shown("late member listed")
	s.apply("audiences: [{id: lookers, clicked: 3d}, {id: owners, advertiser: ann}]")
	shown("early late stale buyer member listed")

	for _, audience := range []string{"lookers", "nobody"} {
		reply := s.call(s.key("advertiser", "bob"), "PATCH", "/v1/campaigns/sandals", strings.NewReader(`{"audiences":["`+audience+`"]}`))
		equal(t, reply.Body.String(), strings.Contains(reply.Body.String(), "unknown audience"), true)
	}
}
