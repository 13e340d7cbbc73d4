package ledger

import (
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/money"
)

// wallet is money by fund.
type wallet catalog.Funds

func (w wallet) total() money.Micros { return w.Cash + w.Bonus }

func (w wallet) plus(other wallet) wallet { return wallet{w.Cash + other.Cash, w.Bonus + other.Bonus} }

func (w wallet) negated() wallet { return wallet{-w.Cash, -w.Bonus} }

// upTo returns as much of each fund as another wallet has too.
func (w wallet) upTo(other wallet) wallet {
	return wallet{min(w.Cash, other.Cash), min(w.Bonus, other.Bonus)}
}

// split divides up to amount between the funds, in proportion to what they hold.
func (w wallet) split(amount money.Micros) wallet {
	if amount = min(amount, w.total()); amount <= 0 {
		return wallet{}
	}
	bonus := amount.Share(max(w.Bonus, 0), max(w.total(), w.Bonus)) // only an answer that had to stand overdraws a fund
	return wallet{Cash: amount - bonus, Bonus: bonus}
}

// payment is money by where it lies: in the account's free funds, or earmarked for a campaign or an activity.
type payment struct{ free, earmarked wallet }

func (p payment) sum() wallet { return p.free.plus(p.earmarked) }

func (p payment) plus(other payment) payment {
	return payment{p.free.plus(other.free), p.earmarked.plus(other.earmarked)}
}

func (p payment) negated() payment { return payment{p.free.negated(), p.earmarked.negated()} }

func (p *payment) amounts() [4]*money.Micros {
	return [...]*money.Micros{&p.free.Cash, &p.free.Bonus, &p.earmarked.Cash, &p.earmarked.Bonus}
}

// bill says in a fact that it has paid this.
func (p payment) bill(f *event.Fact) {
	sum := p.sum()
	if f.Cash, f.Bonus, f.EarmarkedCash, f.EarmarkedBonus = sum.Cash, sum.Bonus, p.earmarked.Cash, p.earmarked.Bonus; sum.total() > 0 {
		f.Status, f.Reason = event.Billed, event.NoReason
	}
}

func paymentOf(a event.Amounts) payment {
	return payment{
		free:      wallet{Cash: a.Cash - a.EarmarkedCash, Bonus: a.Bonus - a.EarmarkedBonus},
		earmarked: wallet{Cash: a.EarmarkedCash, Bonus: a.EarmarkedBonus},
	}
}

// movement is a change to an account's funds, as the journal shows it.
type movement struct {
	payment
	credit, debt money.Micros
}

func (m *movement) total() money.Micros { return m.sum().total() + m.credit + m.debt }

func (m *movement) add(other movement) {
	m.payment, m.credit, m.debt = m.plus(other.payment), m.credit+other.credit, m.debt+other.debt
}

// shift adds to an account's funds. Free cash that is lacking goes to short, which is Credit or Debt, and
// cash that comes in repays debt and then credit. So an account never has both cash and something to repay,
// and a charge need not remember how much of it was on credit.
func (b *book) shift(p payment, short Account) movement {
	b.funds = b.funds.plus(p)
	m, cash := movement{payment: p}, b.funds.free.Cash
	switch {
	case cash >= 0 && b.debt+b.credit == 0:
		return m
	case cash >= 0:
		m.debt = min(cash, b.debt)
		m.credit = min(cash-m.debt, b.credit)
	case short == Credit:
		m.credit = cash
	default:
		m.debt = cash
	}
	b.debt, b.credit = b.debt-m.debt, b.credit-m.credit
	b.funds.free.Cash -= m.debt + m.credit
	m.free.Cash -= m.debt + m.credit
	return m
}

// frozen reports whether an account pays for nothing, whatever it holds.
func (b *book) frozen() bool { return b.debt+b.closed > 0 }

// Spendable is what an account can pay for any campaign, given its free funds, and the credit that it has used and may use.
func Spendable(free, credit, creditLimit money.Micros) money.Micros {
	return max(free, 0) + max(creditLimit-credit, 0)
}

// pot is the money that a book has for its own: an account's free funds, or what is earmarked for a campaign or an activity.
func (b *book) pot() wallet {
	if b.Tier == catalog.AccountTier {
		return b.funds.free
	}
	return b.funds.earmarked
}

// payIn moves money between the outside world and a pot.
func (s *Stage) payIn(e entry, pot *book, funds wallet) {
	cat := s.step.Catalog
	id, p := cat.Payer(pot.Advertiser), payment{free: funds}
	if pot.Tier != catalog.AccountTier {
		p = payment{earmarked: funds}
		s.earmark(pot, funds)
	}
	if payer := s.accountBook(id); funds.Bonus < 0 {
		payer.drawLots(pot.SpenderID, -funds.Bonus, nil)
	} else if e.expires != 0 {
		payer.addLot(lot{pot.SpenderID, e.expires, funds.Bonus})
	}
	s.accountBook(cat.Root(id)).paidIn += funds.total()
	source := Bank
	if e.kind == Adjustment {
		source = Adjustments
	}
	e.day = s.today(id)
	e.campaign, _, e.activity = pot.Parts()
	s.post(e, fundLines(id, s.deposit(id, p), line{id, source, -funds.Cash}, line{id, Promotions, -funds.Bonus}))
}

// unmark makes some of a pot's earmarked money free.
func (s *Stage) unmark(e entry, account, pot *book, funds wallet) {
	s.earmark(pot, funds.negated())
	e.kind, e.day = Transfer, s.today(account.Name)
	e.campaign, _, e.activity = pot.Parts()
	s.post(e, fundLines(account.Name, s.deposit(account.Name, payment{free: funds, earmarked: funds.negated()})))
}

// earmark adds to what a campaign or an activity has. Its payer's book must count it too.
func (s *Stage) earmark(pot *book, funds wallet) {
	s.books.move(pot)
	pot.funds.earmarked = pot.funds.earmarked.plus(funds)
}

// deposit adds to an account's funds. Money has then moved under its ancestors too.
func (s *Stage) deposit(id string, p payment) movement {
	for advertiser := range s.step.Catalog.Lineage(id) {
		s.books.move(s.accountBook(advertiser.ID))
	}
	return s.accountBook(id).shift(p, Debt)
}
