package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/permille/permille/client"
)

const (
	auctionSlots = 3
	eventRate    = 20_000
	eventsAtOnce = 100
	fullLoadTime = 5 * time.Second
	halfLoadTime = 20 * time.Second
)

// serveNothing is the peer: net/http with a handler that does nothing.
func serveNothing() error {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	fmt.Println(listener.Addr())
	return http.Serve(listener, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
}

// startPeer returns the address of an empty handler in a process of its own.
func startPeer(ctx context.Context) (address string, stop func(), err error) {
	ctx, cancel := context.WithCancel(ctx)
	cmd := command(ctx, os.Args[0], "-empty")
	printed, err := cmd.StdoutPipe()
	if err = errors.Join(err, cmd.Start()); err == nil {
		address, err = bufio.NewReader(printed).ReadString('\n')
	}
	return strings.TrimSpace(address), func() { cancel(); _ = cmd.Wait() }, err
}

// auction times searches over 400,000 keyword ads, from this process, on the same cores as the server.
func (s *suite) auction(ctx context.Context) (err error) {
	texts, err := readSearchTexts(s.searchData)
	if err != nil {
		return fmt.Errorf("docs/benchmarks.md says where to get the queries and titles: %w", err)
	}
	random := rand.New(rand.NewPCG(uint64(s.seed), 0))
	running, err := s.serve(ctx, filepath.Join(s.work, "auction"))
	if err != nil {
		return err
	}
	defer func() {
		err = errors.Join(err, running.stop())
		s.note("auction: server's peak memory", "%.0f MB", peakMB(running.cmd))
	}()
	started, setups := time.Now(), texts.setups(random)
	for i := range setups {
		if _, err := running.Apply(ctx, "setup.yaml", []byte(setups[i].String()), false); err != nil {
			return err
		}
	}
	s.note("auction: applying 400,000 keyword ads", "%.1f s", time.Since(started).Seconds())
	key, err := running.CreateKey(ctx, client.KeyRequest{Role: "events"})
	if err != nil {
		return err
	}

	var answers, winners atomic.Int64
	searches := load{address: strings.TrimPrefix(running.URL, "http://"), connections: 64, duration: fullLoadTime, answered: func(body []byte) {
		answers.Add(1)
		winners.Add(int64(bytes.Count(body, []byte(`"rank"`))))
	}}
	for _, n := range random.Perm(len(texts.queries)) {
		body, _ := json.Marshal(client.AuctionRequest{Auctions: []client.Auction{
			{Type: "listings", Slots: new(auctionSlots), SearchQuery: texts.queries[n], OpaqueUserID: fmt.Sprint("shopper-", random.IntN(1e6))},
		}})
		searches.requests = append(searches.requests, postRequest("/v2/auctions", key.Secret, body))
	}
	events := load{address: searches.address, requests: eventRequests(random, key.Secret), connections: 16, rate: eventRate / eventsAtOnce, duration: halfLoadTime}
	if err := s.timeAuctions(ctx, searches, events); err != nil {
		return err
	}
	s.note("auction: winners for 3 slots", "%.2f", float64(winners.Load())/float64(answers.Load()))
	return checkRecorded(ctx, running.Client, answers.Load(), winners.Load())
}

func (s *suite) timeAuctions(ctx context.Context, searches, events load) error {
	address, stop, err := startPeer(ctx)
	defer stop()
	if err != nil {
		return err
	}
	empty := searches
	empty.address, empty.answered = address, nil
	var rates [2][]float64
	for range runs { // in turns, so that both meet the same noise
		for i, contestant := range []load{empty, searches} {
			measured, err := contestant.run(ctx)
			if rates[i] = append(rates[i], measured.rate); err != nil {
				return err
			}
		}
	}
	log.Printf("a second, the empty handler answered %.0f and the auction %.0f", rates[0], rates[1])
	s.note("auction: empty handler", "%.0f/s", median(rates[0]))
	s.note("auction: POST /v2/auctions", "%.0f/s", median(rates[1]))
	s.atLeast("auction: against the empty handler", 100*median(rates[1])/median(rates[0]), 100.0/3, "%.1f%%")

	searches.rate, searches.duration = median(rates[0])/3/2, halfLoadTime
	empty.rate = searches.rate
	floor, err := empty.run(ctx)
	if err != nil {
		return err
	}
	s.note("auction: half load, and the empty handler's p99 at it", "%.0f/s, %.1f ms", searches.rate, floor.percentile(99))
	alone, err := searches.run(ctx)
	if err != nil {
		return err
	}
	s.note("auction: median at half load", "%.1f ms", alone.percentile(50))
	s.under("auction: p99 at half load", alone.percentile(99), 5, "%.1f ms")

	var both errgroup.Group
	var beside, taken timings
	both.Go(func() (err error) { beside, err = searches.run(ctx); return err })
	both.Go(func() (err error) { taken, err = events.run(ctx); return err })
	if err := both.Wait(); err != nil {
		return err
	}
	s.under(fmt.Sprintf("auction: p99 beside %.0f events/s", taken.rate*eventsAtOnce), beside.percentile(99), 10, "%.1f ms")
	return nil
}

// eventRequests returns impressions and clicks on the ads, none of which is sent twice.
func eventRequests(random *rand.Rand, key string) (requests [][]byte) {
	var body []byte
	for n := range eventRate * int(halfLoadTime.Seconds()) {
		ad, kind := random.IntN(keywordAds), "impression"
		if n%20 == 0 {
			kind = "click"
		}
		body = fmt.Appendf(body, `{"id":"event-%d","type":%q,"time":%d,"user":"shopper-%d","campaign":"campaign-%d","item":"sku-%d","price":"0.10"}`+"\n",
			n, kind, time.Now().UnixMilli(), random.IntN(1e6), ad/adsPerCampaign, ad)
		if (n+1)%eventsAtOnce == 0 {
			requests, body = append(requests, postRequest("/v1/events", key, body)), nil
		}
	}
	return requests
}

// checkRecorded makes sure that no speed came from dropping facts.
func checkRecorded(ctx context.Context, server *client.Client, requests, bids int64) error {
	report, err := server.Report(ctx, client.ReportRequest{Metrics: []string{"requests", "bids", "impressions", "clicks"}}, "")
	if err != nil {
		return err
	}
	events := eventRate * int(halfLoadTime.Seconds())
	if got, want := fmt.Sprint(report.Items[0]), fmt.Sprintf("map[bids:%d clicks:%d impressions:%d requests:%d]", bids, events/20, events-events/20, requests); got != want {
		return fmt.Errorf("the report has %s, not %s", got, want)
	}
	return nil
}
