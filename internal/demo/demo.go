// Package demo fills a server with a sample marketplace and simulated shoppers, some of them fake,
// and shows the figures as they change. It uses only the public API.
package demo

import (
	"bytes"
	"context"
	_ "embed"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"time"

	"golang.org/x/term"

	"github.com/permille/permille/client"
)

//go:embed setup.yaml
var setup []byte

var panels = []client.ReportRequest{
	{By: []string{"advertiser", "campaign"}, Where: []string{"type=bid", "type=impression", "type=click"}, Metrics: []string{"bids", "impressions", "clicks", "spend", "cpc", "overdelivery"}},
	{
		By: []string{"status", "reason"}, Metrics: []string{"events"},
		Where: []string{"status=invalid", "status=duplicate", "status=unbilled"},
	},
}

// Run sends traffic for some seconds, or if that is 0, until ctx ends.
func Run(ctx context.Context, server *client.Client, out *os.File, seconds int) error {
	if _, err := server.Apply(ctx, "setup.yaml", setup, false); err != nil {
		return err
	}
	traffic := shoppers{random: rand.New(rand.NewPCG(1, 2))}
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	shownLines := 0
	for second := 1; ; second++ {
		err := shop(ctx, server, traffic.second())
		var frame []byte
		if err == nil {
			frame, err = draw(ctx, server, second)
		}
		if ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
		if shownLines > 0 && term.IsTerminal(int(out.Fd())) {
			fmt.Fprintf(out, "\033[%dF\033[J", shownLines) // draw over the last frame
		}
		shownLines = bytes.Count(frame, []byte("\n"))
		if _, err := out.Write(frame); err != nil || second == seconds {
			return err
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return nil
		}
	}
}

func draw(ctx context.Context, server *client.Client, second int) ([]byte, error) {
	var frame bytes.Buffer
	for i, title := range []string{fmt.Sprintf("Spend after %d s", second), "Filtered, and not charged"} {
		export, err := server.ExportReport(ctx, panels[i], "table")
		if err != nil {
			return nil, err
		}
		fmt.Fprintln(&frame, title)
		_, err = io.Copy(&frame, export)
		if _ = export.Close(); err != nil {
			return nil, err
		}
		fmt.Fprintln(&frame)
	}
	return frame.Bytes(), nil
}
