package node

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/permille/permille/internal/warehouse"
)

// duty is work that a server does again and again.
type duty struct {
	first, every time.Duration
	failure      string
	do           func(context.Context) error
}

func (n *Node) duties() []duty {
	inSpareTime := func(do func(context.Context) error) func(context.Context) error {
		return func(ctx context.Context) error { return do(warehouse.InSpareTime(ctx)) }
	}
	return []duty{
		{10 * time.Minute, 24 * time.Hour, "housekeeping failed", n.Housekeep},
		{0, 5 * time.Second, "saved reports could not be delivered", n.DeliverDue},
		{30 * time.Second, 30 * time.Second, "booked slots or expired bonus could not be settled", n.SettleDue},
		{0, 5 * time.Second, "webhooks could not be called", n.CallWebhooks},
		{time.Second, 5 * time.Second, "a source's folder could not be read", n.ReadFolders},
		{time.Minute, time.Minute, "the audit failed", inSpareTime(n.AuditNew)},
		{5 * time.Minute, 5 * time.Minute, "the hourly check failed", inSpareTime(n.CheckClosedHours)},
		{time.Minute, time.Minute, "the day could not be closed", inSpareTime(n.CloseDueDays)},
	}
}

// keepDoing rests for at least as long as the duty took, so that a slow one leaves time for the rest.
func (d duty) keepDoing(ctx context.Context) {
	var last string
	for wait := d.first; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		started, err := time.Now(), d.do(ctx)
		if err == nil {
			last = ""
		} else if ctx.Err() == nil && err.Error() != last {
			last = err.Error()
			slog.Error(d.failure+", and will be tried again", "error", err)
		}
		wait = max(d.every-time.Since(started), min(time.Since(started), time.Hour))
	}
}

// DeliverDue sends the saved reports whose time has come.
func (n *Node) DeliverDue(ctx context.Context) error { return n.platform.DeliverDue(ctx) }

// SettleDue charges or credits the booked slots that have passed, and cancels the bonus that has expired.
func (n *Node) SettleDue(ctx context.Context) error {
	return errors.Join(n.platform.SettleBookings(ctx), n.platform.ExpireBonus(ctx))
}

// CallWebhooks tells them of the ledger's new notices.
func (n *Node) CallWebhooks(ctx context.Context) error { return n.platform.CallWebhooks(ctx) }

// Housekeep does a server's daily work.
func (n *Node) Housekeep(ctx context.Context) error {
	return errors.Join(n.platform.ForgetOldIDs(ctx), n.platform.ForgetOldFindings(ctx))
}

// ReadFolders takes the files that have come to rest in the sources' folders since it last looked.
func (n *Node) ReadFolders(ctx context.Context) error { return n.platform.ReadFolders(ctx) }

// AuditNew audits the days that have new events.
func (n *Node) AuditNew(ctx context.Context) error { return n.platform.AuditNew(ctx) }

// CheckClosedHours checks the hours that have closed since it last did.
func (n *Node) CheckClosedHours(ctx context.Context) error { return n.platform.CheckClosedHours(ctx) }

// CloseDueDays closes the books of the days that have ended.
func (n *Node) CloseDueDays(ctx context.Context) error { return n.platform.CloseDueDays(ctx) }
