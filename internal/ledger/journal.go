package ledger

import (
	"fmt"

	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/money"
)

// Kind is why money moved.
type Kind string

// The kinds of journal entry.
const (
	Opening    Kind = "opening"
	TopUp      Kind = "topup"
	Withdrawal Kind = "withdrawal"
	Transfer   Kind = "transfer"
	Charge     Kind = "charge"
	Refund     Kind = "refund"
	Reversal   Kind = "reversal" // of a commission whose credit has moved, or of a charge that a replay made
)

// Account is one side of a journal entry.
type Account string

// The first four are what the platform owes an advertiser; the others are the platform's own.
const (
	Cash           Account = "cash"
	Bonus          Account = "bonus"
	EarmarkedCash  Account = "earmarked_cash"
	EarmarkedBonus Account = "earmarked_bonus"
	Bank           Account = "bank"
	Promotions     Account = "promotions"
	Revenue        Account = "revenue"
)

// Posting is one line of a journal entry. Credits are positive, so an advertiser's balance is a plain sum.
type Posting struct {
	Seq        int64
	Entry      int64        // the Seq of the entry's first posting
	Time       int64        // when the platform received what caused it
	Day        calendar.Day // the advertiser's day that it belongs to: for a refund, the click's
	Kind       Kind
	Advertiser string
	Account    Account
	Campaign   string
	Ref        string
	Author     string
	Amount     money.Micros
}

// entry is what the postings of a journal entry share.
type entry struct {
	kind                              Kind
	day                               calendar.Day
	advertiser, campaign, ref, author string
}

type line struct {
	advertiser string
	account    Account
	amount     money.Micros
}

func fundLines(advertiser string, p payment, more ...line) []line {
	return append(more,
		line{advertiser, Cash, p.free.Cash}, line{advertiser, Bonus, p.free.Bonus},
		line{advertiser, EarmarkedCash, p.earmarked.Cash}, line{advertiser, EarmarkedBonus, p.earmarked.Bonus})
}

// post appends an entry to the journal and returns its number. One that does not balance is a bug,
// and halts the stage before anything of this step is committed.
func (s *Stage) post(e entry, lines []line) int64 {
	number, sum := s.step.SeqOf(len(s.output.Postings)), money.Micros(0)
	for _, l := range lines {
		if sum += l.amount; l.amount != 0 {
			s.output.Postings = append(s.output.Postings, Posting{
				Seq: s.step.SeqOf(len(s.output.Postings)), Entry: number, Time: s.step.Time, Day: e.day, Kind: e.kind,
				Advertiser: l.advertiser, Account: l.account, Campaign: e.campaign, Ref: e.ref, Author: e.author, Amount: l.amount,
			})
		}
	}
	if sum != 0 {
		panic(fmt.Sprintf("ledger: a %s entry is out of balance by %s", e.kind, sum))
	}
	return number
}

// postSpend journals what a campaign paid, or with a negative payment, what it got back.
func (s *Stage) postSpend(e entry, campaign *catalog.Campaign, p payment) {
	e.campaign = campaign.ID
	payer := s.step.Catalog.Payer(campaign.Advertiser)
	s.post(e, fundLines(payer, p.negated(), line{campaign.Advertiser, Revenue, p.sum().total()}))
}

// today is the advertiser's day at the time of the step.
func (s *Stage) today(advertiser string) calendar.Day {
	return s.step.Catalog.Zone(s.step.Catalog.Advertisers[advertiser]).Day(s.step.Time)
}
