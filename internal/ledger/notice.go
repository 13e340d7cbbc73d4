package ledger

import (
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/money"
	"github.com/permille/permille/internal/state"
	"github.com/permille/permille/internal/wire"
)

// What a notice can tell of.
const (
	LowBalance    = "low_balance"
	BudgetReached = "budget_reached"
	ChargeFailed  = "charge_failed"
)

// NoticeEvents lists them all.
var NoticeEvents = []string{LowBalance, BudgetReached, ChargeFailed}

// Notice is word for the webhooks. Each shard numbers its own from 1, and commits them with what caused them.
type Notice struct {
	Shard      state.Shard       `json:"shard"`
	Number     int64             `json:"number"`
	Event      string            `json:"event"`
	Time       int64             `json:"time"`
	Advertiser string            `json:"advertiser"`
	Of         catalog.SpenderID `json:"of"`
	Period     Period            `json:"period,omitempty"` // of a budget
	Day        calendar.Day      `json:"day,omitempty"`    // the first of that period
	Limit      int64             `json:"limit,omitempty"`  // the budget, or the account's low_balance
	Left       int64             `json:"left,omitempty"`   // to spend
}

// noticeKey is the key of a shard's notice, or with the number 0, of how many it has.
func noticeKey(shard state.Shard, number int64) state.Key {
	return state.NewKey(state.Notices, shard, strconv.Itoa(int(shard)), strconv.FormatInt(number, 10))
}

// note keeps a notice if some webhook may hear of it.
func (s *Stage) note(n Notice) {
	if s.step.Catalog.WebhooksFor(n.Advertiser) == nil {
		return
	}
	n.Shard, n.Time = Shard(s.step.Catalog, n.Advertiser), s.step.Time
	n.Number = wire.NewReader(s.store.Get(noticeKey(n.Shard, 0))).Int() + 1
	encoded, err := json.Marshal(n)
	must(err)
	s.store.Put(noticeKey(n.Shard, n.Number), encoded)
	s.store.Put(noticeKey(n.Shard, 0), wire.AppendInt(nil, n.Number))
}

// noteOnce is note, unless the same has been said before.
func (s *Stage) noteOnce(n Notice) {
	key := state.NewKey(state.Noticed, Shard(s.step.Catalog, n.Advertiser), fmt.Sprint(n.Event, n.Of.Tier, n.Period, n.Day, n.Limit), n.Of.Name)
	if s.store.Get(key) == nil && s.step.Catalog.WebhooksFor(n.Advertiser) != nil {
		s.store.Put(key, []byte{1})
		s.note(n)
	}
}

// noteLimits tells what a charge that takes all the room runs into.
func (s *Stage) noteLimits(t *till, room, due money.Micros) {
	if len(s.step.Catalog.Webhooks) == 0 {
		return
	}
	if payer := t.payer; room < due && room == t.funds() {
		s.noteOnce(Notice{Event: ChargeFailed, Advertiser: payer.Name, Of: payer.SpenderID, Day: s.today(payer.Name)})
	}
	for l := range t.limits() {
		if limit, _ := l.budget.Limit(); l.left == room {
			s.noteOnce(Notice{Event: BudgetReached, Advertiser: l.of.Advertiser, Of: l.of.SpenderID, Period: l.period, Day: l.day, Limit: int64(limit)})
		}
	}
}

func (s *Stage) isLow(account *book) bool {
	return account.balance().Available(account.creditLimit) < s.step.Catalog.Advertisers[account.Name].LowBalance
}

// noteBalance tells when an open account falls below its low_balance, and again only once it has been above it.
func (s *Stage) noteBalance(account *book) {
	if cat := s.step.Catalog; !s.isLow(account) {
		account.low = 0
	} else if account.low+account.closed == 0 && cat.WebhooksFor(account.Name) != nil {
		account.low = 1
		limit, left := cat.Advertisers[account.Name].LowBalance, account.balance().Available(account.creditLimit)
		s.note(Notice{Event: LowBalance, Advertiser: account.Name, Of: account.SpenderID, Limit: int64(limit), Left: int64(left)})
	}
}

// noticesAtOnce bounds an answer.
const noticesAtOnce = 500

// notices returns the first of those after each shard's number.
func (s *Stage) notices(after map[state.Shard]int64) (notices []Notice) {
	for shard := 0; shard < state.Shards && after != nil; shard++ {
		for number, asked := after[state.Shard(shard)]; asked && len(notices) < noticesAtOnce; number++ {
			stored := s.store.Get(noticeKey(state.Shard(shard), number+1))
			if stored == nil {
				break
			}
			notices = append(notices, Notice{})
			must(json.Unmarshal(stored, &notices[len(notices)-1]))
		}
	}
	return notices
}
