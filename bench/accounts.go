package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/permille/permille/client"
)

const (
	hotAccount        = "a0"
	accountsRate      = 100_000 // clicks a second
	operationInterval = 10 * time.Millisecond
)

// accounts times reading a balance, topping up, withdrawing and transferring, on the account that takes all the clicks.
func (s *suite) accounts(ctx context.Context) (err error) {
	w, ends, running, err := s.serveFor(ctx, "hot", "accounts")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, running.stop()) }()
	if _, err := running.Apply(ctx, "branch.yaml", []byte("advertisers: [{id: branch, parent: "+hotAccount+"}]"), false); err != nil {
		return err
	}
	length := time.Duration(0.9 * float64(w.expected.Events) / accountsRate * float64(time.Second))
	delays := make([]float64, length/operationInterval)
	var operations errgroup.Group
	err = underLoad(ctx, running, w, ends, accountsRate, func(*prober) error {
		started := time.Now()
		for n := range delays {
			due := started.Add(time.Duration(n) * operationInterval) // timed from then, so a stall counts against all that it holds up
			time.Sleep(time.Until(due))
			operations.Go(func() error {
				defer func() { delays[n] = 1000 * time.Since(due).Seconds() }()
				return operate(ctx, running.Client, n)
			})
		}
		return nil
	})
	if err = errors.Join(err, operations.Wait()); err != nil {
		return err
	} else if books, err := running.Verify(ctx); err != nil || !books.OK {
		return errors.Join(err, errors.New("the books do not agree"))
	}
	slices.Sort(delays)
	s.note("accounts: an operation, median", "%.1f ms, of %d at %d clicks/s", median(delays), len(delays), accountsRate)
	s.under("accounts: an operation, p99", delays[len(delays)*99/100], 25, "%.1f ms")
	return nil
}

func operate(ctx context.Context, server *client.Client, n int) (err error) {
	switch ref := fmt.Sprint("operation-", n); n % 4 {
	case 0:
		_, err = server.Account(ctx, hotAccount)
	case 1:
		_, err = server.TopUp(ctx, hotAccount, client.TopUp{Amount: "10"}, ref)
	case 2:
		_, err = server.Withdraw(ctx, hotAccount, client.Withdrawal{Amount: "1"}, ref)
	default:
		_, err = server.Transfer(ctx, hotAccount, client.Transfer{Amount: "1", To: "branch"}, ref)
	}
	return err
}
