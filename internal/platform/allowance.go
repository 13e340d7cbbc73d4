package platform

import (
	"errors"
	"fmt"

	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/notify"
)

// What a tree of advertisers may send in a UTC day.
const (
	mailsPerDay    = 100
	webhooksPerDay = 500
)

// allow counts one sending of a report against its owner's allowance. The operator has no limit.
func allow(cat *catalog.Catalog, change *catalog.Change, saved *catalog.SavedReport, now int64) error {
	if saved.Advertiser == "" {
		return nil
	}
	used := catalog.Allowance{Advertiser: cat.Root(saved.Advertiser), Day: calendar.UTCDay(now)}
	if before := cat.Allowances[used.Advertiser]; before != nil && before.Day >= used.Day {
		used = *before
	}
	for _, to := range saved.To {
		if to.Kind == notify.Email {
			used.Mails++
		} else {
			used.Webhooks++
		}
	}
	if used.Mails > mailsPerDay || used.Webhooks > webhooksPerDay {
		return fmt.Errorf("an advertiser and its sub-accounts may send %d mails and %d webhooks in a UTC day", mailsPerDay, webhooksPerDay)
	}
	change.Allowances = []*catalog.Allowance{&used}
	return nil
}

// checkDestination says why a report may not go somewhere. An advertiser writes some of a mail's words,
// so only the operator chooses who may get it.
func checkDestination(cat *catalog.Catalog, saved *catalog.SavedReport, to catalog.Destination) error {
	err := notify.Check(to, reachOf(saved.Advertiser))
	if err == nil && to.Kind == notify.Email && saved.Advertiser != "" && !cat.ListsEmail(saved.Advertiser, to.Address) {
		return errors.New(to.Address + " is not among the advertiser's emails, which the operator lists in the setup file")
	}
	return err
}

func reachOf(owner string) notify.Reach {
	if owner == "" {
		return notify.Anywhere
	}
	return notify.PublicOnly
}
