package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/permille/permille/internal/folder"
	inprocess "github.com/permille/permille/internal/node"
)

const (
	closedAccounts = 100_000
	clicksADay     = 1_000_000
)

// closing times the close of a day on which 100,000 accounts spent, with another such day before it; and then their invoices.
func (s *suite) closing(ctx context.Context) error {
	now := time.Now().UTC().Add(-2 * time.Hour) // the last month has had its time to close
	lastDay := time.Date(now.Year(), now.Month(), 0, 12, 0, 0, 0, time.UTC)
	data := filepath.Join(s.work, "closing")
	log.Print("writing two days of 100,000 accounts")
	if err := s.writeBooks(ctx, data, lastDay); err != nil {
		return err
	}
	// The empty days since then are closed with it.
	seconds, _, err := s.timed(ctx, data, "close", "days")
	if err != nil {
		return err
	}
	s.under("closing: a day of 100,000 accounts, as a whole process", seconds, 10, "%.2f s")
	if seconds, _, err = s.timed(ctx, data, "close", "month", lastDay.Format("2006-01")); err != nil {
		return err
	}
	s.note("closing: a month's 100,000 invoices, likewise", "%.2f s", seconds)
	for list, want := range map[string]string{"days": fmt.Sprintf(",local,%d,", closedAccounts), "months": fmt.Sprintf(",local,%d,0,", closedAccounts)} {
		listed, err := output(s.permille(ctx, data, "closed", list, "--format", "csv"))
		if err != nil {
			return err
		} else if !bytes.Contains(listed, []byte(want)) {
			return fmt.Errorf("not every account is in the closed %s: %s", list, listed)
		}
	}
	return nil
}

// writeBooks runs a node in this process, since only there can its clock be put back. It leaves the last day open.
func (s *suite) writeBooks(ctx context.Context, data string, lastDay time.Time) (err error) {
	held, err := folder.Hold(data)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, held.Release()) }()
	var clock atomic.Int64
	clock.Store(lastDay.AddDate(0, 0, -1).UnixMilli())
	running, err := inprocess.Open(inprocess.Config{Dir: held.Path, Now: func() time.Time { return time.UnixMilli(clock.Load()) }})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, running.Close()) }()
	server, random := running.Client(), rand.New(rand.NewPCG(uint64(s.seed), 0))
	text := []byte("finance: {company: {name: Shop}, tax_rate: 20%}\nadvertisers:\n")
	for n := range closedAccounts {
		text = fmt.Appendf(text, "- {id: a%d, opening_balance: {cash: 100, bonus: 25}, campaigns: [{id: c%[1]d, pricing: cpc, bid: 1}]}\n", n)
	}
	if _, err := server.Apply(ctx, "setup.yaml", text, false); err != nil {
		return err
	}
	for day, at := range []time.Time{lastDay.AddDate(0, 0, -1), lastDay} {
		clock.Store(at.UnixMilli())
		if _, err := server.CloseDays(ctx); err != nil {
			return err
		}
		text = text[:0]
		for n := range clicksADay {
			text = fmt.Appendf(text, `{"id":"%d-%d","type":"click","time":%d,"user":"u%[1]d-%[2]d","campaign":"c%[4]d","price":"0.%d"}`+"\n", day, n, at.UnixMilli(), n%closedAccounts, 100+random.IntN(900))
			if (n+1)%batchLines == 0 {
				if _, err := server.SendLines(ctx, text, ""); err != nil {
					return err
				}
				text = text[:0]
			}
		}
	}
	return awaitReports(ctx, server)
}
