package ledger

import (
	"cmp"
	"fmt"

	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/money"
)

// These are kinds of Move, and of no journal entry. A Move of the kind Expiry cancels the bonus whose time has come.
const (
	Close  Kind = "close"
	Reopen Kind = "reopen"
)

// Move is a change to an account's funds. The accounts, the campaign and the activity must exist.
type Move struct {
	Kind     Kind   `json:"kind"`
	Account  string `json:"account"`
	Amount   int64  `json:"micros"`             // only an adjustment's may be negative; a chargeback of 0 is of all that is left
	Bonus    bool   `json:"bonus,omitempty"`    // of bonus, not cash
	Expires  int64  `json:"expires,omitempty"`  // when that bonus does
	Campaign string `json:"campaign,omitempty"` // of the money that is for this campaign alone
	Activity string `json:"activity,omitempty"` // or for this activity of the account
	To       string `json:"to,omitempty"`
	TopUp    string `json:"topup,omitempty"` // the ref of the one that a chargeback reverses
	Reason   string `json:"reason,omitempty"`
}

func (m Move) String() string {
	text := fmt.Sprintf("a %s of %s", m.Kind, money.Micros(m.Amount))
	switch m.Kind {
	case Close, Reopen:
		return "to " + string(m.Kind) + " the account"
	case Chargeback:
		return "a chargeback of " + fault.Quote(m.TopUp)
	case Adjustment:
		text = "an" + text[1:]
	}
	if m.Bonus {
		text += " in bonus"
	}
	if m.Expires != 0 {
		text += " that expires"
	}
	if m.Campaign+m.Activity != "" {
		text += " for " + m.Campaign + m.Activity
	}
	if m.To != "" {
		text += " to " + m.To
	}
	return text
}

func (m *Move) funds() wallet {
	if m.Bonus {
		return wallet{Bonus: money.Micros(m.Amount)}
	}
	return wallet{Cash: money.Micros(m.Amount)}
}

func (s *Stage) potOf(m *Move) *book {
	switch cat := s.step.Catalog; {
	case m.Campaign != "":
		return s.campaignBook(cat.Campaigns[m.Campaign])
	case m.Activity != "":
		return s.book(cat.Spender(catalog.ActivityID(m.Account, m.Activity)))
	}
	return s.accountBook(m.Account)
}

// maxPaidIn bounds the money in one tree of accounts, and with it every balance and sum of spend there.
const maxPaidIn = 8 * money.Max

func (s *Stage) move(command *Command, given *Answer) Answer {
	m, account := command.Move, s.accountBook(command.Move.Account)
	if s.expire(account); m.To != "" {
		s.expire(s.accountBook(m.To))
	}
	refusal := s.refuse(m, account)
	if given != nil {
		refusal = given.Refusal
	}
	if refusal != nil {
		return Answer{Refusal: refusal}
	}
	e := entry{kind: m.Kind, ref: command.Ref, author: command.Author, reason: m.Reason, expires: m.Expires}
	answer, posted := Answer{Amount: Amount(m.Amount)}, len(s.output.Postings)
	switch m.Kind {
	case TopUp, Adjustment:
		s.payIn(e, s.potOf(m), m.funds())
	case Withdrawal:
		s.payIn(e, account, m.funds().negated())
	case Transfer:
		p := payment{free: m.funds()}
		e.day = s.today(m.Account)
		s.post(e, fundLines(m.To, s.deposit(m.To, p), fundLines(m.Account, s.deposit(m.Account, p.negated()))...))
	case Chargeback:
		answer.Amount, answer.Repeated = s.chargeBack(e, m, account)
	case Close:
		answer.Amount = Amount(s.close(e, account, given))
	case Reopen:
		s.books.change(&account.page)
		account.closed = 0
	}
	if len(s.output.Postings) > posted {
		answer.Entry = s.output.Postings[posted].Entry
	}
	if s.expire(account); given != nil {
		return *given
	}
	answer.Balance = account.balance()
	return answer
}

func (s *Stage) refuse(m *Move, account *book) *fault.Error {
	cat, amount := s.step.Catalog, money.Micros(m.Amount)
	for _, id := range []string{m.Account, m.To} {
		if payer := cat.Payer(id); payer != id {
			return fault.New(fault.NotAllowed, "%s has no money of its own: it spends the funds of %s", id, payer)
		}
	}
	paysIn, receiver := m.Kind == TopUp || m.Kind == Adjustment && amount > 0, s.accountBook(cmp.Or(m.To, m.Account))
	switch cash := account.funds.free.Cash; {
	case m.Campaign != "" && cat.Payer(cat.Campaigns[m.Campaign].Advertiser) != m.Account:
		return fault.New(fault.NotAllowed, "%s does not pay for the campaign %s", m.Account, m.Campaign)
	case paysIn && s.accountBook(cat.Root(m.Account)).paidIn > maxPaidIn-amount:
		return fault.New(fault.NotAllowed, "no more than %s can be paid into one tree of accounts", maxPaidIn)
	case m.Expires != 0 && m.Expires <= s.step.Time:
		return fault.New(fault.NotAllowed, "that bonus would have expired already")
	case m.Expires != 0 && len(account.lots) >= maxLots:
		return fault.New(fault.NotAllowed, "%s has %d sums of bonus that expire, which is the limit", m.Account, maxLots)
	case m.Kind == Transfer && cat.Root(m.Account) != cat.Root(m.To):
		return fault.New(fault.NotAllowed, "%s and %s are not in one tree of accounts", m.Account, m.To)
	case (paysIn && m.Bonus || (m.Kind == TopUp || m.Kind == Transfer) && receiver.debt == 0) && receiver.closed != 0:
		return fault.New(fault.NotAllowed, "%s is closed; reopen it first", receiver.Name)
	case (m.Kind == Withdrawal || m.Kind == Transfer) && cash < amount:
		return fault.New(fault.InsufficientFunds, "%s has %s in cash, less than %s; bonus, credit, and earmarked or held money cannot be taken out",
			m.Account, cash, amount)
	case m.Kind == Adjustment && amount < 0 && m.funds().negated().upTo(s.potOf(m).pot()).total() < -amount:
		return fault.New(fault.InsufficientFunds, "that fund of %s has %s, less than %s", m.Account, m.funds().negated().upTo(s.potOf(m).pot()).total(), -amount)
	case m.Kind == Close && account.held > 0:
		return fault.New(fault.NotAllowed, "%s has %s held for bookings; cancel them, or wait until they have passed", m.Account, account.held)
	case m.Kind == Close && account.credit+account.debt > account.funds.earmarked.Cash:
		return fault.New(fault.NotAllowed, "%s owes %s; it must pay that first", m.Account, account.credit+account.debt-account.funds.earmarked.Cash)
	case m.Kind == Chargeback:
		return s.refuseChargeback(m)
	}
	return nil
}

func (s *Stage) refuseChargeback(m *Move) *fault.Error {
	switch paid, found := s.receipt(m.Account, m.TopUp); {
	case !found || paid.Move.Kind != TopUp || paid.Answer.Refusal != nil:
		return fault.New(fault.NotFound, "%s has no top-up with the ref %s", m.Account, fault.Quote(m.TopUp))
	case paid.Move.Bonus:
		return fault.New(fault.NotAllowed, "the top-up %s was bonus, which nobody paid for; take it back with an adjustment", fault.Quote(m.TopUp))
	case m.Amount > paid.Move.Amount-paid.Reversed:
		return fault.New(fault.NotAllowed, "only %s of the top-up %s is left to reverse", money.Micros(paid.Move.Amount-paid.Reversed), fault.Quote(m.TopUp))
	}
	return nil
}

// chargeBack takes a top-up's cash from where it was paid in, and then from the free cash. The rest is a debt.
func (s *Stage) chargeBack(e entry, m *Move, account *book) (_ Amount, repeated bool) {
	paid, _ := s.receipt(m.Account, m.TopUp)
	amount := money.Micros(cmp.Or(m.Amount, paid.Move.Amount-paid.Reversed))
	if amount == 0 {
		return Amount(paid.Reversed), true
	}
	paid.Reversed += int64(amount)
	s.keepReceipt(m.TopUp, paid)
	e.ref = m.TopUp
	pot := s.potOf(&paid.Move)
	earmarked := wallet{Cash: amount}.upTo(pot.funds.earmarked)
	if pot == account {
		earmarked = wallet{}
	}
	s.payIn(e, pot, earmarked.negated())
	s.payIn(e, account, wallet{Cash: earmarked.Cash - amount})
	return Amount(amount), false
}

// close pays what an account owes from its earmarked cash, pays out the rest of its cash, which it returns, and cancels its bonus.
func (s *Stage) close(e entry, account *book, given *Answer) (paidOut money.Micros) {
	pots := s.pots(account)
	e.kind = Withdrawal
	for _, pot := range pots {
		if owed := min(account.credit+account.debt, pot.pot().Cash); owed > 0 {
			s.unmark(e, account, pot, wallet{Cash: owed})
		}
		if cash := pot.pot().Cash; cash > 0 {
			paidOut += cash
			s.payIn(e, pot, wallet{Cash: -cash})
		}
	}
	if given != nil { // what the caller was told has left the bank
		s.payIn(e, account, wallet{Cash: paidOut - money.Micros(given.Amount)})
	}
	s.cancelBonus(e, pots)
	s.use(account.Name)
	s.books.move(account)
	account.closed = 1
	return paidOut
}
