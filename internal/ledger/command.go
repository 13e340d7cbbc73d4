package ledger

import (
	"encoding/json"
	"fmt"

	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/money"
	"github.com/permille/permille/internal/state"
)

// Command asks the ledger to move money. It holds a Move, a Refund or a Booking.
type Command struct {
	Move    *Move            `json:"move,omitempty"`
	Refund  *ClickRef        `json:"refund,omitempty"`
	Booking *catalog.Booking `json:"booking,omitempty"`
	Ref     string           `json:"ref,omitempty"` // makes a Move safe to repeat; each account has its own
	Author  string           `json:"author,omitempty"`
}

// Account is the advertiser whose tree the command is about.
func (c *Command) Account() string {
	if c.Refund != nil {
		return c.Refund.Advertiser
	} else if c.Booking != nil {
		return c.Booking.Advertiser
	}
	return c.Move.Account
}

// Amount is micros that JSON carries as a number. A money.Micros there could be neither negative nor over money.Max.
type Amount money.Micros

func (a Amount) String() string { return money.Micros(a).String() }

// Answer is what came of a command.
type Answer struct {
	Refusal  *fault.Error `json:"refusal,omitempty"`
	Entry    int64        `json:"entry,omitempty"`
	Amount   Amount       `json:"amount"`
	Balance  Balance      `json:"balance"`
	Repeated bool         `json:"repeated,omitempty"`
}

// Execute carries out a command. A runtime that runs a command again after a crash passes the answer
// that the caller was given: that answer stands, even if this build would have decided otherwise.
func (s *Stage) Execute(step Step, command *Command, given *Answer) (Answer, Output) {
	s.begin(step)
	var answer Answer
	switch {
	case command.Refund != nil:
		answer = s.refundCommand(command)
	case command.Booking != nil:
		answer = s.postBooking(command.Booking, given)
	default:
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
	return Answer{Amount: Amount(amount), Repeated: len(s.output.Corrections) == 0}
}

// receipt is what is remembered under a ref.
type receipt struct {
	Move     Move   `json:"move"`
	Answer   Answer `json:"answer"`
	Reversed int64  `json:"reversed,omitempty"` // of a top-up, by chargebacks
}

func (s *Stage) receiptKey(account, ref string) state.Key {
	return state.NewKey(state.Answers, Shard(s.step.Catalog, account), account, ref)
}

func (s *Stage) receipt(account, ref string) (r receipt, found bool) {
	stored := s.store.Get(s.receiptKey(account, ref))
	if stored != nil {
		must(json.Unmarshal(stored, &r))
	}
	return r, stored != nil
}

func (s *Stage) keepReceipt(ref string, r receipt) {
	stored, err := json.Marshal(r)
	must(err)
	s.store.Put(s.receiptKey(r.Move.Account, ref), stored)
	s.use(r.Move.Account)
}

// moveOnce gives a repeated ref its first answer, a refusal too, before looking at any balance.
func (s *Stage) moveOnce(command *Command, given *Answer) Answer {
	if command.Ref == "" {
		return s.move(command, given)
	}
	first, found := s.receipt(command.Move.Account, command.Ref)
	switch {
	case !found:
		first = receipt{Move: *command.Move, Answer: s.move(command, given)}
		s.keepReceipt(command.Ref, first)
	case first.Move != *command.Move:
		return Answer{Refusal: fault.New(fault.Conflict, "the ref %s was used for another request: %s", fault.Quote(command.Ref), first.Move)}
	default:
		first.Answer.Repeated = true
	}
	return first.Answer
}

func must(err error) {
	if err != nil {
		panic(fmt.Errorf("ledger: %w", err))
	}
}
