package ledger

import (
	"cmp"
	"slices"

	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/money"
	"github.com/permille/permille/internal/wire"
)

// lot is the part of a pot's bonus that expires at one instant.
type lot struct {
	pot     catalog.SpenderID
	expires int64
	amount  money.Micros
}

// maxLots bounds those that top-ups can give an account.
const maxLots = 200

func appendLots(buf []byte, lots []lot) []byte {
	for _, l := range lots {
		buf = wire.AppendInt(wire.AppendInt(appendSpender(buf, l.pot), l.expires), l.amount)
	}
	return buf
}

func readLots(data []byte) (lots []lot) {
	for r := wire.NewReader(data); len(r.Rest()) > 0; {
		lots = append(lots, lot{readSpender(r), r.Int(), money.Micros(r.Int())})
	}
	return lots
}

func (b *book) addLot(added lot) {
	at, found := slices.BinarySearchFunc(b.lots, added, func(a, b lot) int {
		return cmp.Or(cmp.Compare(a.expires, b.expires), cmp.Compare(a.pot.Tier, b.pot.Tier), cmp.Compare(a.pot.Name, b.pot.Name))
	})
	if found {
		b.lots[at].amount += added.amount
	} else if added.amount > 0 {
		b.lots = slices.Insert(b.lots, at, added)
	}
}

// drawLots takes some of a pot's bonus from its lots, the first to expire first, and returns what they did not cover.
func (b *book) drawLots(pot catalog.SpenderID, amount money.Micros, marks *trace) money.Micros {
	for i := 0; i < len(b.lots) && amount > 0; i++ {
		if l := &b.lots[i]; l.pot == pot {
			drawn := min(amount, l.amount)
			if l.amount, amount = l.amount-drawn, amount-drawn; marks != nil {
				*marks = append(*marks, mark{of: pot, drawn: wallet{Bonus: drawn}, expires: l.expires})
			}
		}
	}
	b.lots = slices.DeleteFunc(b.lots, func(l lot) bool { return l.amount == 0 })
	return amount
}

// expire cancels an account's bonus whose time has come, and all of a closed account's.
// Whatever is about to use the account's funds calls it first.
func (s *Stage) expire(account *book) {
	for len(account.lots) > 0 && account.lots[0].expires <= s.step.Time {
		s.postTakings()
		due := account.lots[0]
		s.payIn(entry{kind: Expiry}, s.book(s.step.Catalog.Spender(due.pot)), wallet{Bonus: -due.amount})
	}
	if account.closed != 0 && account.funds.sum().Bonus > 0 {
		s.cancelBonus(entry{}, s.pots(account))
	}
}

func (s *Stage) cancelBonus(e entry, pots []*book) {
	e.kind = Expiry
	for _, pot := range pots {
		if bonus := pot.pot().Bonus; bonus > 0 {
			s.payIn(e, pot, wallet{Bonus: -bonus})
		}
	}
}

// pots returns the books that may hold an account's money, its own first.
func (s *Stage) pots(account *book) (pots []*book) {
	cat := s.step.Catalog
	if account.funds.earmarked == (wallet{}) {
		return []*book{account}
	}
	for spender := range cat.Advertisers[account.Name].Spenders() {
		pots = append(pots, s.book(spender))
	}
	var campaigns []string
	for id, c := range cat.Campaigns {
		if cat.Payer(c.Advertiser) == account.Name {
			campaigns = append(campaigns, id)
		}
	}
	slices.Sort(campaigns)
	for _, id := range campaigns {
		pots = append(pots, s.campaignBook(cat.Campaigns[id]))
	}
	return pots
}
