package demo

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/permille/permille/client"
)

// ads are the campaigns of setup.yaml, with their bids in cents.
var ads = []struct {
	campaign string
	cents    int
}{{"trail-shoes", 90}, {"shoe-banner", 600}, {"green-tea", 40}, {"teapots", 65}, {"desk-lamps", 75}}

var (
	browsers = []string{
		"Mozilla/5.0 (iPhone; CPU iPhone OS 18_2 like Mac OS X) AppleWebKit/605.1.15 Mobile/15E148 Safari/604.1",
		"Mozilla/5.0 (Linux; Android 10; K) AppleWebKit/537.36 Chrome/131.0.0.0 Mobile Safari/537.36",
		"Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 Chrome/131.0.0.0 Safari/537.36",
	}
	placements = []string{"home", "search", "category", "product"}
	channels   = []string{"direct", "search", "social", "email"}
)

const crawler = "Mozilla/5.0 (compatible; ExampleBot/1.0; +https://crawler.example/about)"

// shoppers makes up traffic.
type shoppers struct {
	random *rand.Rand
	events []client.Event
	serial int
}

// second returns a second's worth of events.
func (s *shoppers) second(now time.Time) []client.Event {
	s.events = nil
	for range 900 + s.random.IntN(200) {
		view := s.view(now)
		switch dice := s.random.IntN(1000); {
		case dice < 30:
			s.click(view, 0)
		case dice < 32: // an impatient finger
			s.click(view, 0)
			s.click(view, 300*time.Millisecond)
		case dice < 50: // a phone on a poor network sends it again
			s.events = append(s.events, view)
		}
	}
	for range 20 + s.random.IntN(20) {
		s.view(now)
		s.events[len(s.events)-1].UserAgent = crawler
	}
	farm := s.view(now)
	farm.IP = fmt.Sprintf("203.0.113.%d", s.random.IntN(256))
	s.click(farm, 0)

	rival := s.view(now) // a competitor who clicks one ad all day
	rival.User, rival.Campaign, rival.Item, rival.Price = "rival", "trail-shoes", "trail-shoes-1", "0.90"
	s.click(rival, 0)
	return s.events
}

func pick[T any](random *rand.Rand, choices []T) T { return choices[random.IntN(len(choices))] }

// view adds an impression and returns it.
func (s *shoppers) view(now time.Time) client.Event {
	ad, shopper := pick(s.random, ads), s.random.IntN(50_000)
	cents := ad.cents/2 + s.random.IntN(ad.cents/2+1)
	s.serial++
	view := client.Event{
		ID: fmt.Sprintf("view-%d", s.serial), Type: "impression", Time: now.Add(-time.Duration(500+s.random.IntN(1000)) * time.Millisecond),
		User: fmt.Sprintf("shopper-%d", shopper), UserAgent: browsers[shopper%len(browsers)], IP: fmt.Sprintf("198.51.100.%d", shopper%256),
		Campaign: ad.campaign, Item: fmt.Sprintf("%s-%d", ad.campaign, 1+s.random.IntN(5)), Request: fmt.Sprintf("auction-%d", s.serial),
		Price: fmt.Sprintf("%d.%02d", cents/100, cents%100), Placement: pick(s.random, placements), Channel: pick(s.random, channels),
	}
	s.events = append(s.events, view)
	return view
}

func (s *shoppers) click(view client.Event, after time.Duration) {
	s.serial++
	view.ID, view.Type, view.Time = fmt.Sprintf("click-%d", s.serial), "click", view.Time.Add(after)
	s.events = append(s.events, view)
}
