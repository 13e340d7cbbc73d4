package main

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"time"
)

var (
	apps    = []string{"web", "ios", "android"}
	systems = []string{"windows", "ios", "android"}
)

// month writes 30 days of searches, each with its bids and what came of them, and of visits to apps.
func month(w *bufio.Writer, r *rand.Rand, events, advertisers int) {
	visitors := max(events/10, 1)
	popular, terms, keywords := rand.NewZipf(r, 1.2, 4, uint64(advertisers-1)), rand.NewZipf(r, 1.1, 4, 200_000), rand.NewZipf(r, 1.2, 2, 199)
	start, step := time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC), 30*24*time.Hour/time.Duration(max(events, 1))
	for written := 0; written < events; {
		v := int(float64(visitors) * r.Float64() * r.Float64())
		user, agent := uint64(v+1)*0x9e3779b97f4a7c15, fmt.Sprintf(browsers[v%len(browsers)], v%10)
		if r.Float64() < 0.01 {
			agent = crawler
		}
		visit := fmt.Sprintf(`"time":%d,"user":"u%x","app":%q,"os":%q,"channel":"ch%d","geo":"g%d","ip":"198.%d.%d.%d","user_agent":%q`,
			start.Add(time.Duration(written)*step).UnixMilli(), user, apps[v%3], systems[v%3], v/3%30, v/90%20, 18+v>>16&1, v>>8&255, v&255, agent)
		emit := func(kind, fields string) {
			line := fmt.Sprintf(`{"id":"%016x","type":"%s",%s%s}`+"\n", r.Uint64(), kind, visit, fields)
			for again := true; again && written < events; again = r.Float64() < 0.02 {
				fmt.Fprint(w, line)
				written++
			}
		}
		if r.Float64() < 0.3 {
			if emit("activity", ""); r.Float64() < 0.01 {
				emit("link", fmt.Sprintf(`,"to":"member%d"`, v/2))
			}
			continue
		}
		search := fmt.Sprintf(`,"request":"%016x","query":"search term %d","placement":"p%d"`, r.Uint64(), terms.Uint64(), r.IntN(50))
		emit("request", search)
		for range r.IntN(4) {
			a, c, item, cents := popular.Uint64(), r.IntN(campaignsEach), r.IntN(40), 5+r.IntN(400)
			ad := fmt.Sprintf(`%s,"campaign":"a%d-c%d","item":"sku-%[2]d-%[4]d","keyword":"keyword %d","price":"%d.%02d"`,
				search, a, c, item, a*7+keywords.Uint64(), cents/100, cents%100)
			if emit("bid", ad); r.Float64() < 0.2 {
				continue
			}
			if emit("impression", ad); r.Float64() < 0.94 {
				continue
			}
			if emit("click", ad); r.Float64() < 0.1 {
				emit("conversion", fmt.Sprintf(`,"advertiser":"a%d","item":"sku-%[1]d-%d","value":%d`, a, item+r.IntN(2), 5+r.IntN(200)))
			}
		}
	}
}
