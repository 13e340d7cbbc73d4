package ledger

import (
	"encoding/json"
	"fmt"

	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/money"
	"github.com/permille/permille/internal/state"
)

// Command asks the ledger to move money. It holds a Move or a Refund.
type Command struct {
	Move   *Move     `json:"move,omitempty"`
	Refund *ClickRef `json:"refund,omitempty"`
	Ref    string    `json:"ref,omitempty"` // makes a Move safe to repeat; each account has its own
	Author string    `json:"author,omitempty"`
}

// Account is the advertiser whose tree the command is about.
func (c *Command) Account() string {
	if c.Refund != nil {
		return c.Refund.Advertiser
	}
	return c.Move.Account
}

// Move is a top-up, a withdrawal or a transfer. The accounts and the campaign must exist.
type Move struct {
	Kind     Kind   `json:"kind"`
	Account  string `json:"account"`
	Amount   int64  `json:"micros"`
	Bonus    bool   `json:"bonus,omitempty"`    // a top-up of bonus, not cash
	Campaign string `json:"campaign,omitempty"` // a top-up for this campaign alone
	To       string `json:"to,omitempty"`
}

// Answer is what came of a command.
type Answer struct {
	Refusal  *fault.Error `json:"refusal,omitempty"`
	Entry    int64        `json:"entry,omitempty"`
	Amount   money.Micros `json:"amount"`
	Balance  Balance      `json:"balance"`
	Repeated bool         `json:"repeated,omitempty"`
}

// maxPaidIn bounds the money in one tree of accounts, and with it every balance and sum of spend there.
const maxPaidIn = 8 * money.Max

// Execute carries out a command. A runtime that runs a command again after a crash passes the answer
// that the caller was given: that answer stands, even if this build would have decided otherwise.
func (s *Stage) Execute(step Step, command *Command, given *Answer) (Answer, Output) {
	s.begin(step)
	var answer Answer
	if command.Refund != nil {
		answer = s.refundCommand(command)
	} else {
		answer = s.moveOnce(command, given)
	}
	return answer, s.end()
}

func (s *Stage) refundCommand(command *Command) Answer {
	ref := *command.Refund
	n := s.namesakes(ref.Advertiser, ref.ID, s.clicksKey(ref.Advertiser, ref.ID))
	amount, found := s.refund(&n, ref, s.step.Seq, command.Author)
	if !found {
		return Answer{Refusal: fault.New(fault.NotFound, "no valid click on an ad has the id %s", fault.Quote(ref.ID))}
	}
	return Answer{Amount: amount, Repeated: len(s.output.Corrections) == 0}
}

// receipt is what is remembered under a ref.
type receipt struct {
	Move   Move   `json:"move"`
	Answer Answer `json:"answer"`
}

// moveOnce gives a repeated ref its first answer, a refusal too, before looking at any balance.
func (s *Stage) moveOnce(command *Command, given *Answer) Answer {
	if command.Ref == "" {
		return s.move(command, given)
	}
	account := command.Move.Account
	key := state.NewKey(state.Answers, Shard(s.step.Catalog, account), account, command.Ref)
	var first receipt
	if stored := s.store.Get(key); stored != nil {
		must(json.Unmarshal(stored, &first))
		if first.Move != *command.Move {
			return Answer{Refusal: fault.New(fault.Conflict, "the ref %s was used for another request: %s",
				fault.Quote(command.Ref), first.Move)}
		}
		first.Answer.Repeated = true
		return first.Answer
	}
	first = receipt{*command.Move, s.move(command, given)}
	stored, err := json.Marshal(first)
	must(err)
	s.store.Put(key, stored)
	s.use(account)
	return first.Answer
}

func must(err error) {
	if err != nil {
		panic(fmt.Errorf("ledger: %w", err))
	}
}

func (m Move) String() string {
	text := fmt.Sprintf("a %s of %s", m.Kind, money.Micros(m.Amount))
	if m.Bonus {
		text += " in bonus"
	}
	if m.Campaign != "" {
		text += " for " + m.Campaign
	}
	if m.To != "" {
		text += " to " + m.To
	}
	return text
}

func (s *Stage) move(command *Command, given *Answer) Answer {
	m := command.Move
	refusal := s.refuse(m)
	if given != nil {
		refusal = given.Refusal
	}
	if refusal != nil {
		return Answer{Refusal: refusal}
	}
	e := entry{kind: m.Kind, advertiser: m.Account, campaign: m.Campaign, ref: command.Ref, author: command.Author}
	amount := money.Micros(m.Amount)
	var number int64
	switch {
	case m.Kind == Transfer:
		number = s.transfer(e, m.To, amount)
	case m.Kind == Withdrawal:
		number = s.payIn(e, wallet{Cash: -amount})
	case m.Bonus:
		number = s.payIn(e, wallet{Bonus: amount})
	default:
		number = s.payIn(e, wallet{Cash: amount})
	}
	if given != nil {
		return *given
	}
	return Answer{Entry: number, Amount: amount, Balance: s.balance(m.Account)}
}

func (s *Stage) refuse(m *Move) *fault.Error {
	cat, amount := s.step.Catalog, money.Micros(m.Amount)
	for _, id := range []string{m.Account, m.To} {
		if payer := cat.Payer(id); payer != id {
			return fault.New(fault.NotAllowed, "%s has no money of its own: it spends the funds of %s", id, payer)
		}
	}
	cash := s.accountBook(m.Account).funds.free.Cash
	switch {
	case m.Kind == TopUp && m.Campaign != "" && cat.Payer(cat.Campaigns[m.Campaign].Advertiser) != m.Account:
		return fault.New(fault.NotAllowed, "%s does not pay for the campaign %s", m.Account, m.Campaign)
	case m.Kind == TopUp && s.accountBook(cat.Root(m.Account)).paidIn > maxPaidIn-amount:
		return fault.New(fault.NotAllowed, "no more than %s can be paid into one tree of accounts", maxPaidIn)
	case m.Kind == Transfer && cat.Root(m.Account) != cat.Root(m.To):
		return fault.New(fault.NotAllowed, "%s and %s are not in one tree of accounts", m.Account, m.To)
	case m.Kind != TopUp && cash < amount:
		return fault.New(fault.InsufficientFunds, "%s has %s in cash, less than %s; bonus and earmarked money cannot be taken out",
			m.Account, cash, amount)
	}
	return nil
}

// payIn moves money between the outside world and an account, earmarked if the entry names a campaign.
func (s *Stage) payIn(e entry, funds wallet) int64 {
	cat := s.step.Catalog
	p := payment{free: funds}
	if e.campaign != "" {
		p = payment{earmarked: funds}
		campaign := s.campaignBook(cat.Campaigns[e.campaign])
		s.books.move(campaign)
		campaign.funds = campaign.funds.plus(p)
	}
	s.credit(e.advertiser, p)
	s.accountBook(cat.Root(e.advertiser)).paidIn += funds.total()
	e.day = s.today(e.advertiser)
	return s.post(e, fundLines(e.advertiser, p, line{e.advertiser, Bank, -funds.Cash}, line{e.advertiser, Promotions, -funds.Bonus}))
}

func (s *Stage) transfer(e entry, to string, amount money.Micros) int64 {
	s.credit(e.advertiser, payment{free: wallet{Cash: -amount}})
	s.credit(to, payment{free: wallet{Cash: amount}})
	e.day = s.today(e.advertiser)
	return s.post(e, []line{{e.advertiser, Cash, -amount}, {to, Cash, amount}})
}

// credit adds to an account's funds. Money has then moved under its ancestors too.
func (s *Stage) credit(id string, p payment) {
	for advertiser := range s.step.Catalog.Lineage(id) {
		s.books.move(s.accountBook(advertiser.ID))
	}
	account := s.accountBook(id)
	account.funds = account.funds.plus(p)
}
