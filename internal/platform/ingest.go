package platform

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/edge"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/source"
	"github.com/permille/permille/internal/stream"
)

const (
	// queueTime is how long a request waits for room in the queue before it is told to come back.
	queueTime = 2 * time.Second
	// listedRejections is how many rejected lines an import's answer names.
	listedRejections = 1000
	// maxListed is as many lines as a request may have. Only a packed one can hold more.
	maxListed = 100_000
	// publicSource is the source of what browsers send, so that forgetting their ids stops no other source.
	publicSource = "public-key"
)

// intake takes one file or request in.
type intake struct {
	*Platform
	origin   event.Origin
	patience time.Duration      // for the first batch to be queued; 0 waits as long as it takes
	listed   int                // the most rejections to name
	live     bool               // its lines were sent just now, so they show the source's clock
	sift     func(*event.Batch) // if set, it takes out what is not wanted

	client.Receipt
	receipts     []stream.Receipt
	rejected     int64
	placeholders int64
	readErr      error // what ended the text early; all the lines before it are in
}

// run returns once everything that could be read is durable.
func (in *intake) run(ctx context.Context, reader *source.Reader) error {
	defer reader.Close()
	stamper := in.stampers.Get().(*edge.Stamper)
	defer in.stampers.Put(stamper)
	in.Rejected, reader.Clock = []client.Rejection{}, in.clockOf(in.origin.Source, in.live)
	for more := true; more; {
		batch, cat := &event.Batch{Origin: in.origin}, in.runtime.Catalog()
		batch.Origin.Received = in.now().UnixMilli()
		err := reader.Fill(batch, func(e *event.Event) error { return stamper.Stamp(cat, e) })
		if more = err == nil; !more && !errors.Is(err, io.EOF) {
			in.readErr = err
		}
		if in.Filtered = reader.Filtered; in.sift != nil {
			in.sift(batch)
		}
		if len(batch.Facts)+len(batch.Rejects) == 0 {
			continue
		}
		in.count(batch)
		if err := in.queue(ctx, batch); err != nil {
			return err
		}
	}
	return in.await(ctx, 0)
}

func (in *intake) queue(ctx context.Context, batch *event.Batch) error {
	receipt, err := in.send(ctx, batch)
	if err != nil {
		return err
	}
	in.receipts = append(in.receipts, receipt)
	return in.await(ctx, 64) // enough to keep the log busy, and few enough to notice a failure soon
}

// await returns once all but some of the latest batches are durable.
func (in *intake) await(ctx context.Context, spare int) error {
	for ; len(in.receipts) > spare; in.receipts = in.receipts[1:] {
		if err := in.receipts[0](ctx); err != nil {
			return err
		}
	}
	return nil
}

func (in *intake) count(batch *event.Batch) {
	in.Accepted += int64(len(batch.Facts))
	in.rejected += int64(len(batch.Rejects))
	for i := range batch.Facts {
		if batch.Facts[i].HasPlaceholder() {
			in.placeholders++
		}
	}
	for _, reject := range batch.Rejects[:min(len(batch.Rejects), in.listed-len(in.Rejected))] {
		in.Rejected = append(in.Rejected, client.Rejection{Line: reject.FileLine, Error: reject.Cause})
	}
}

// send answers busy only while it has taken nothing.
func (in *intake) send(ctx context.Context, batch *event.Batch) (stream.Receipt, error) {
	if in.patience > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, in.patience)
		defer cancel()
		in.patience = 0
	}
	receipt, err := in.runtime.Send(ctx, batch)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, fault.New(fault.Busy, "the queue is full; send these events again")
	}
	return receipt, err
}

func layoutOf(cat *catalog.Catalog, sourceID string) (*catalog.Source, error) {
	if sourceID == "" {
		return &catalog.Source{}, nil
	}
	return find("source", sourceID, cat.Sources)
}

// SendEvents takes a request's lines, and returns once they are durable.
func (p *Platform) SendEvents(ctx context.Context, caller Caller, sourceID, lines string) (*client.Receipt, error) {
	cat, public := p.runtime.Catalog(), caller.Role == catalog.RolePublic
	if public && sourceID != "" {
		return nil, fault.New(fault.Forbidden, "a public key cannot name a source")
	}
	layout, err := layoutOf(cat, sourceID)
	if err != nil {
		return nil, err
	} else if public {
		sourceID = publicSource
	}
	reader, err := source.ReadText(lines, layout, cat.Settings.Timezone)
	if err != nil {
		return nil, fault.New(codeOfUnreadable(err), "%v", err)
	}
	in := intake{Platform: p, origin: event.Origin{Source: sourceID, Public: public}, patience: queueTime, listed: maxListed, live: true}
	if err := in.run(ctx, reader); err != nil || in.readErr == nil {
		return &in.Receipt, err
	}
	return nil, fault.New(codeOfUnreadable(in.readErr), "line %d: the body cannot be read from here on: %v. Sending it again, mended, bills nothing twice", reader.Line()+1, in.readErr)
}

// Import takes a file of any size, as fast as the queue lets it, and returns once it is in the reports.
func (p *Platform) Import(ctx context.Context, caller Caller, sourceID, name string, file io.Reader) (*client.Import, error) {
	cat := p.runtime.Catalog()
	layout, err := layoutOf(cat, sourceID)
	if err != nil {
		return nil, err
	}
	reader, err := source.ReadFile(name, file, layout, cat.Settings.Timezone)
	if err != nil {
		return nil, fault.New(codeOfUnreadable(err), "%s: %v", name, err)
	}
	in := intake{Platform: p, origin: event.Origin{Source: sourceID, Import: newID(), File: name}, listed: listedRejections}
	if err := in.run(ctx, reader); err != nil {
		return nil, err
	}
	if in.readErr != nil {
		return nil, fault.New(codeOfUnreadable(in.readErr), "%s:%d: the file cannot be read from here on: %v. Before that, %d events were "+
			"imported and %d lines rejected; importing the mended file bills none of them twice", name, reader.Line()+1, in.readErr, in.Accepted, in.rejected)
	}
	if err := p.runtime.Barrier(ctx); err != nil { // a cluster takes a large file in far sooner than it bills it
		return nil, fmt.Errorf("%w: %w", fault.New(fault.Unavailable, "%s is stored and will be billed, but is not in the reports yet: %s", name, causeOf(err)), err)
	}
	p.watermarks.Store(nil)
	result := &client.Import{ID: in.origin.Import, Accepted: in.Accepted, Filtered: in.Filtered, RejectedCount: in.rejected, Rejected: in.Rejected, Placeholders: in.placeholders}
	result.Outcomes, err = p.outcomes(ctx, result.ID)
	for i := 0; i < len(result.Outcomes) && caller.Role == catalog.RoleEvents; i++ {
		result.Outcomes[i].Spend = "" // that role reads no money
	}
	return result, err
}

func causeOf(err error) string {
	if refusal, known := errors.AsType[*fault.Error](err); known {
		return refusal.Message
	} else if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return "the request ended"
	}
	return "the server's log says why"
}

func codeOfUnreadable(err error) fault.Code {
	if code := fault.CodeOf(err); code == fault.TooLarge || code == fault.Unavailable {
		return code
	}
	return fault.InvalidFile
}

// outcomes follows a barrier, so it needs no other.
func (p *Platform) outcomes(ctx context.Context, importID string) ([]client.Outcome, error) {
	request := client.ReportRequest{By: []string{"status", "reason"}, Metrics: []string{"events", "spend"}, Where: []string{"import=" + importID}, Stale: true}
	summary, err := p.OpenReport(ctx, Caller{Role: catalog.RoleAdmin}, request)
	if err != nil {
		return nil, err
	}
	defer summary.Close()
	outcomes := []client.Outcome{}
	err = summary.Run(ctx, func(cells []string) error {
		events, err := strconv.ParseInt(cells[2], 10, 64)
		outcomes = append(outcomes, client.Outcome{Status: cells[0], Reason: cells[1], Events: events, Spend: cells[3]})
		return err
	})
	return outcomes, err
}
