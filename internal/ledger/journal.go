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
	Expiry     Kind = "expiry"
	Adjustment Kind = "adjustment"
	Chargeback Kind = "chargeback"
	Hold       Kind = "hold"
	Release    Kind = "release"
)

// Account is one side of a journal entry.
type Account string

// An advertiser's funds, and then the platform's own accounts.
const (
	Cash           Account = "cash"
	Bonus          Account = "bonus"
	EarmarkedCash  Account = "earmarked_cash"
	EarmarkedBonus Account = "earmarked_bonus"
	Credit         Account = "credit" // negative when used
	Debt           Account = "debt"   // negative: what a chargeback could not take
	Held           Account = "held"   // for booked slots

	Bank        Account = "bank"
	Adjustments Account = "adjustments"
	Promotions  Account = "promotions"
	Revenue     Account = "revenue"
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
	Activity   string // whose earmarked money is paid in or out
	Reason     string // of an adjustment or a chargeback
	Expires    int64  // of bonus that is paid in, or 0
}

// entry is what the postings of a journal entry share.
type entry struct {
	kind                  Kind
	day                   calendar.Day
	campaign, ref, author string
	activity, reason      string
	expires               int64
}

type line struct {
	advertiser string
	account    Account
	amount     money.Micros
}

func fundLines(advertiser string, p movement, more ...line) []line {
	return append(more,
		line{advertiser, Cash, p.free.Cash}, line{advertiser, Bonus, p.free.Bonus},
		line{advertiser, EarmarkedCash, p.earmarked.Cash}, line{advertiser, EarmarkedBonus, p.earmarked.Bonus},
		line{advertiser, Credit, p.credit}, line{advertiser, Debt, p.debt})
}

// post appends an entry to the journal. One that does not balance is a bug,
// and halts the stage before anything of this step is committed.
func (s *Stage) post(e entry, lines []line) {
	number, sum := s.step.SeqOf(len(s.output.Postings)), money.Micros(0)
	for _, l := range lines {
		if sum += l.amount; l.amount != 0 {
			s.output.Postings = append(s.output.Postings, Posting{
				Seq: s.step.SeqOf(len(s.output.Postings)), Entry: number, Time: s.step.Time, Day: e.day, Kind: e.kind,
				Advertiser: l.advertiser, Account: l.account, Campaign: e.campaign, Ref: e.ref, Author: e.author, Amount: l.amount,
				Activity: e.activity, Reason: e.reason, Expires: e.expires,
			})
		}
	}
	if sum != 0 {
		panic(fmt.Sprintf("ledger: a %s entry is out of balance by %s", e.kind, sum))
	}
}

// postSpend journals a change to a payer's funds against its campaign's revenue.
func (s *Stage) postSpend(e entry, campaign *catalog.Campaign, m movement) {
	e.campaign = campaign.ID
	payer := s.step.Catalog.Payer(campaign.Advertiser)
	s.post(e, fundLines(payer, m, line{campaign.Advertiser, Revenue, -m.total()}))
}

// today is the advertiser's day at the time of the step.
func (s *Stage) today(advertiser string) calendar.Day { return s.dayAt(advertiser, s.step.Time) }
