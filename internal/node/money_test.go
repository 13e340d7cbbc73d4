package node_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/money"
	"github.com/permille/permille/internal/node"
)

const treeOfAccounts = `
placements: [{id: home, slot: 12h, prices: [{from: 2027-01-01, price: 3}]}]
advertisers:
  - id: top
    activities: [{id: sale}]
    campaigns:
      - {id: top-a, pricing: cpc, groups: [{id: g, ads: [{item: g}]}, {id: h, ads: [{item: h}]}]}
      - {id: top-t, pricing: cpt}
  - id: shop
    parent: top
    timezone: Asia/Shanghai
    activities: [{id: fair}]
    campaigns: [{id: shop-a, pricing: cpc}, {id: shop-b, pricing: cpc}, {id: shop-t, pricing: cpt}]
  - {id: stall, parent: top, spends_parent_funds: true, campaigns: [{id: stall-a, pricing: cpc}]}
`

const slotPrice, slotTime = 3 * money.Unit, 12 * time.Hour

// moneyTrial does random things with money to a shop and to the model alike.
type moneyTrial struct {
	*shop
	*rand.Rand
	purses
	step     int
	clicks   map[string]*cost
	topUps   map[string]*paidIn
	bookings map[string][]*cost
	shown    map[*cost]bool
	outside  map[string]money.Micros // what the platform's own accounts must add up to
	seen     map[string]bool         // the outcomes that the seeds have reached
}

type paidIn struct {
	pot  string
	left money.Micros
}

func TestRandomMoneyAgreesWithASimpleModel(t *testing.T) {
	seeds, steps, seen := 4, 250, map[string]bool{}
	if onACluster(t) {
		seeds, steps = 1, 30
	}
	for seed := range seeds {
		m := &moneyTrial{
			shop: open(t, node.Config{}, treeOfAccounts), Rand: rand.New(rand.NewPCG(uint64(seed), 1)), seen: seen,
			purses: purses{now: at("2027-01-24T03:00:00Z"), limits: map[[2]string]money.Micros{}, activity: map[string]string{}},
			clicks: map[string]*cost{}, topUps: map[string]*paidIn{}, bookings: map[string][]*cost{}, shown: map[*cost]bool{}, outside: map[string]money.Micros{},
		}
		m.accounts = map[string]*purse{"top": {parcels: map[parcel]money.Micros{}}, "shop": {parcels: map[parcel]money.Micros{}}}
		m.clock.Store(m.now.UnixMilli())
		actions := []func(){
			m.topUp, m.topUp, m.topUp, m.topUp, m.click, m.click, m.click, m.click, m.click, m.click, m.refund, m.refund, m.takeOut, m.adjust, m.chargeBack,
			m.book, m.book, m.cancel, m.wait, m.wait, m.wait, m.setBudget, m.setBudget, m.setTerms, m.setTerms, m.closeOrReopen,
		}
		for m.step = range steps {
			if pick(m, actions...)(); m.IntN(60) == 0 && !onACluster(t) {
				m.restart()
			}
			m.outside["promotions"] += m.expire()
			m.compareAccounts(fmt.Sprintf("seed %d, step %d", seed, m.step))
		}
		m.compareBooks()
		m.compareStatements()
		m.stop()
	}
	if want := "budget cancelled charged closed credit credited cut debt earmark expired refused taken"; !onACluster(t) {
		equal(t, "what the seeds reached", strings.Join(slices.Sorted(maps.Keys(seen)), " "), want)
	}
}

func pick[T any](m *moneyTrial, from ...T) T { return from[m.IntN(len(from))] }

func (m *moneyTrial) amount(most int64) money.Micros {
	return money.Micros(1 + m.Int64N(most*int64(money.Unit)))
}

func (m *moneyTrial) ref() string { return fmt.Sprint("r", m.step) }

func (m *moneyTrial) reached(outcome string, did bool) {
	if did {
		m.seen[outcome] = true
	}
}

// twice sends a request again, as after a lost answer, and checks that it is refused just when the model says so.
func twice[T any](m *moneyTrial, allowed bool, request func() (T, error)) (answer T) {
	m.t.Helper()
	for range 1 + m.IntN(2) {
		var err error
		answer, err = request()
		if refusal, refused := errors.AsType[*client.Error](err); allowed != (err == nil) || err != nil && (!refused || refusal.Status != 422) {
			m.t.Fatalf("step %d: allowed is %v, but got %v", m.step, allowed, err)
		}
	}
	m.reached("refused", !allowed)
	return answer
}

func (m *moneyTrial) someMoney() (client.TopUp, parcel, money.Micros) {
	kind, amount := parcel{pot: pick(m, "top", "top", "top", "shop", "shop", "top-a", "stall-a", "shop-t", "top+sale", "shop+fair")}, m.amount(12)
	what := client.TopUp{Amount: client.Amount(amount.String()), Fund: pick(m, "cash", "bonus")}
	if _, what.Activity, _ = strings.Cut(kind.pot, "+"); strings.Contains(kind.pot, "-") {
		what.Campaign = kind.pot
	}
	kind.bonus = what.Fund == "bonus"
	return what, kind, amount
}

func (m *moneyTrial) topUp() {
	what, kind, amount := m.someMoney()
	if today := m.now.In(zoneOf(payerOf(kind.pot))); kind.bonus && m.IntN(3) > 0 {
		last := time.Date(today.Year(), today.Month(), today.Day()+m.IntN(3), 0, 0, 0, 0, today.Location())
		what.Expires, kind.expires = last.Format(time.DateOnly), last.AddDate(0, 0, 1).UnixMilli()
	}
	p := m.accounts[payerOf(kind.pot)]
	allowed := !p.closed || p.debt > 0 && !kind.bonus
	twice(m, allowed, func() (*client.Movement, error) { return m.TopUp(m.t.Context(), payerOf(kind.pot), what, m.ref()) })
	if !allowed {
		return
	}
	if p.put(kind, amount); kind.bonus {
		m.outside["promotions"] -= amount
	} else {
		m.outside["bank"] -= amount
		m.topUps[m.ref()] = &paidIn{kind.pot, amount}
	}
}

func (m *moneyTrial) adjust() {
	what, kind, amount := m.someMoney()
	p, deducts := m.accounts[payerOf(kind.pot)], m.IntN(2) == 0
	allowed := !p.closed || !kind.bonus
	if deducts {
		allowed, what.Amount = p.fund(kind.pot, kind.bonus) >= amount, "-"+what.Amount
	}
	twice(m, allowed, func() (*client.Movement, error) {
		return m.Adjust(m.t.Context(), payerOf(kind.pot), client.Adjustment{TopUp: what, Reason: "a trial", Author: "Ada"}, m.ref())
	})
	source := map[bool]string{false: "adjustments", true: "promotions"}[kind.bonus]
	if allowed && deducts {
		p.take(kind.pot, kind.bonus, amount, map[parcel]money.Micros{})
		m.outside[source] += amount
	} else if allowed {
		p.put(kind, amount)
		m.outside[source] -= amount
	}
}

func (m *moneyTrial) takeOut() {
	from, to, amount := pick(m, "top", "shop"), pick(m, "top", "shop"), m.amount(4)
	allowed := m.accounts[from].fund(from, false) >= amount && (from == to || !m.accounts[to].closed || m.accounts[to].debt > 0)
	twice(m, allowed, func() (*client.Movement, error) {
		if from == to {
			return m.Withdraw(m.t.Context(), from, client.Withdrawal{Amount: client.Amount(amount.String())}, m.ref())
		}
		return m.Transfer(m.t.Context(), from, client.Transfer{Amount: client.Amount(amount.String()), To: to}, m.ref())
	})
	if !allowed {
		return
	}
	if m.accounts[from].take(from, false, amount, map[parcel]money.Micros{}); from == to {
		m.outside["bank"] += amount
	} else {
		m.accounts[to].put(parcel{pot: to}, amount)
	}
}

func (m *moneyTrial) chargeBack() {
	if len(m.topUps) == 0 {
		return
	}
	ref, amount := pick(m, slices.Sorted(maps.Keys(m.topUps))...), m.amount(4)
	paid, payer := m.topUps[ref], payerOf(m.topUps[ref].pot)
	twice(m, amount <= paid.left, func() (*client.Movement, error) {
		return m.ChargeBack(m.t.Context(), payer, client.Chargeback{TopUp: ref, Amount: client.Amount(amount.String())}, m.ref())
	})
	if p, taken := m.accounts[payer], (map[parcel]money.Micros{}); amount <= paid.left {
		p.debt += p.take(payer, false, p.take(paid.pot, false, amount, taken), taken)
		paid.left, m.outside["bank"] = paid.left-amount, m.outside["bank"]+amount
	}
}

func (m *moneyTrial) closeOrReopen() {
	id := pick(m, "top", "shop")
	for _, other := range []string{"top", "shop"} {
		if m.accounts[other].closed {
			twice(m, true, func() (*client.Movement, error) { return m.ReopenAccount(m.t.Context(), other, m.ref()) })
			m.accounts[other].closed = false
			return
		}
	}
	p := m.accounts[id]
	cash := p.sum(func(k parcel) bool { return !k.bonus }) - p.credit - p.debt
	p.closed = p.held == 0 && cash >= 0
	if done := twice(m, p.closed, func() (*client.Movement, error) { return m.CloseAccount(m.t.Context(), id, m.ref()) }); p.closed {
		p.credit, p.debt = 0, 0
		equal(m.t, "paid out", done.Amount, cash.String())
		maps.DeleteFunc(p.parcels, func(k parcel, _ money.Micros) bool { return !k.bonus })
		m.outside["bank"] += cash
		m.reached("closed", cash > 0)
	}
}

func (m *moneyTrial) click() {
	campaign, group, price := pick(m, "top-a", "top-a", "shop-a", "shop-b", "stall-a"), pick(m, "g", "h"), m.amount(5)
	when := m.now.Add(-time.Duration(m.IntN(30)) * time.Hour)
	m.send(client.Event{ID: m.ref(), Type: "click", Time: when, User: m.ref(), Campaign: campaign, Item: group, Price: price.String()})
	room := m.room(campaign, group, when)
	m.reached("budget", room < min(price, m.funds(campaign)))
	m.reached("cut", room > 0 && room < price)
	m.clicks[m.ref()] = m.pay(campaign, group, when, min(price, room))
	m.reached("earmark", m.clicks[m.ref()].paid[parcel{pot: m.activity[campaign]}] > 0)
}

func (m *moneyTrial) refund() {
	if len(m.clicks) > 0 {
		id := pick(m, slices.Sorted(maps.Keys(m.clicks))...)
		m.send(client.Event{ID: m.ref(), Type: "refund", Time: m.now, Campaign: m.clicks[id].campaign, Ref: id})
		m.giveBack(m.clicks[id])
	}
}

func (m *moneyTrial) book() {
	campaign, from, count := pick(m, "top-t", "shop-t"), m.now.Truncate(slotTime).Add(time.Duration(1+m.IntN(4))*slotTime), 1+m.IntN(3)
	until := from.Add(time.Duration(count) * slotTime)
	taken := slices.ContainsFunc(m.costs, func(c *cost) bool { return c.held && !c.at.Before(from) && c.at.Before(until) })
	allowed, costs := !taken && m.funds(campaign) >= slotPrice*money.Micros(count), m.costs
	for start := from; start.Before(until); start = start.Add(slotTime) {
		allowed = allowed && m.room(campaign, "", start) >= slotPrice
		m.costs = append(m.costs, &cost{at: start, amount: slotPrice, counted: m.budgetsOver(campaign, "")})
	}
	m.costs = costs
	m.reached("taken", taken)
	booking := twice(m, allowed, func() (*client.Booking, error) {
		return m.Book(m.t.Context(), client.BookingRequest{Campaign: campaign, Placement: "home", From: from.Format(time.RFC3339), To: until.Format(time.RFC3339)}, m.ref())
	})
	for start := from; start.Before(until) && allowed; start = start.Add(slotTime) {
		c := m.pay(campaign, "", start, slotPrice)
		c.held, m.bookings[booking.ID] = true, append(m.bookings[booking.ID], c)
		m.accounts[payerOf(campaign)].held += slotPrice
	}
}

func (m *moneyTrial) release(c *cost, back bool) {
	m.accounts[payerOf(c.campaign)].held -= slotPrice
	if c.held = false; back {
		m.giveBack(c)
	}
}

func (m *moneyTrial) cancel() {
	for _, id := range slices.Sorted(maps.Keys(m.bookings)) {
		if slots := m.bookings[id]; slots[len(slots)-1].held && slots[len(slots)-1].at.After(m.now) && slices.Contains(m.costs[max(len(m.costs)-8, 0):], slots[0]) {
			twice(m, true, func() (*client.Booking, error) { return m.CancelBooking(m.t.Context(), id) })
			for _, c := range slots {
				if c.at.After(m.now) {
					m.release(c, true)
					m.reached("cancelled", true)
				}
			}
		}
	}
}

// wait may show the ad whose slot it is, lets some hours pass, and has the server do its rounds.
func (m *moneyTrial) wait() {
	for _, c := range m.costs {
		if c.held && c.at.Equal(m.now.Truncate(slotTime)) && m.IntN(3) > 0 {
			m.send(client.Event{ID: m.ref(), Type: "impression", Time: m.now, User: m.ref(), Campaign: c.campaign, Placement: "home"})
			m.shown[c] = true
		}
	}
	m.now = m.now.Add(time.Duration(1+m.IntN(14)) * time.Hour)
	m.clock.Store(m.now.UnixMilli())
	m.check(m.node.SettleDue(m.t.Context()))
	for _, c := range m.costs {
		if end := c.at.Add(slotTime); c.held && (m.shown[c] && !m.now.Before(end) || m.now.After(end)) {
			m.release(c, !m.shown[c])
			m.reached(map[bool]string{true: "charged", false: "credited"}[m.shown[c]], true)
		}
	}
	expired := m.expire()
	m.outside["promotions"] += expired
	m.reached("expired", expired > 0)
}
