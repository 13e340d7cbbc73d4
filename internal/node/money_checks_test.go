package node_test

import (
	"fmt"
	"slices"
	"strings"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/money"
)

func (m *moneyTrial) setBudget() {
	name, period := pick(m, "top", "shop", "stall", "top-a", "shop-t", "top-a/g", "top-a/g", "top+sale", "shop+fair"), pick(m, periods...)
	key := period + "_budget: null"
	if delete(m.limits, [2]string{name, period}); m.IntN(4) > 0 {
		limit := m.amount(8) + m.spent(name, period, m.now)*money.Micros(m.IntN(4))/2
		m.limits[[2]string{name, period}], key = limit, period+"_budget: "+limit.String()
	}
	campaign, group, grouped := strings.Cut(name, "/")
	if grouped {
		key = fmt.Sprintf("groups: [{id: %s, %s}]", group, key)
	}
	if _, activity, is := strings.Cut(name, "+"); is {
		key = fmt.Sprintf("activities: [{id: %s, %s}]", activity, key)
	} else if strings.Contains(name, "-") {
		key = fmt.Sprintf("campaigns: [{id: %s, %s}]", campaign, key)
	}
	m.apply(fmt.Sprintf("advertisers: [{id: %s, %s}]", ownerOf(name), key))
}

func (m *moneyTrial) setTerms() {
	id, members := pick(m, "top", "shop"), []string{}
	activity := map[string]string{"top": "sale", "shop": "fair"}[id]
	for _, campaign := range map[string][]string{"top": {"top-a", "top-t", "stall-a", "shop-a"}, "shop": {"shop-b", "shop-t"}}[id] {
		if delete(m.activity, campaign); m.IntN(3) > 0 {
			members, m.activity[campaign] = append(members, campaign), id+"+"+activity
		}
	}
	m.accounts[id].creditLimit = m.amount(10) * money.Micros(m.IntN(2))
	_, err := m.UpdateTerms(m.t.Context(), id, map[string]any{
		"credit_limit": m.accounts[id].creditLimit.String(), "activities": []any{map[string]any{"id": activity, "campaigns": members}},
	}, client.EditOptions{})
	m.check(err)
}

func (m *moneyTrial) compareAccounts(when string) {
	m.t.Helper()
	for a, err := range m.Accounts(m.t.Context(), false) {
		if m.check(err); a.ID == "stall" {
			continue
		}
		p := m.accounts[a.ID]
		equal(m.t, when+": cash, bonus, earmarked, expiring, credit, debt, held and closed of "+a.ID,
			fmt.Sprintln(a.Cash, a.Bonus, a.Earmarked, a.Expiring, a.CreditUsed, a.Debt, a.Held, a.Closed),
			fmt.Sprintln(p.sum(func(k parcel) bool { return !k.bonus }), p.sum(func(k parcel) bool { return k.bonus }), p.sum(func(k parcel) bool { return k.pot != a.ID }),
				p.sum(func(k parcel) bool { return k.expires != 0 }), p.credit, p.debt, p.held, p.closed))
		m.reached("credit", p.credit > 0)
		m.reached("debt", p.debt > 0)
	}
}

// compareBooks checks that money is conserved, that no fund was ever overdrawn, and that the budgets and reports have the model's spend.
func (m *moneyTrial) compareBooks() {
	m.verify()
	posted, entry := map[string]money.Micros{}, ""
	for p, err := range m.Journal(m.t.Context(), "") {
		m.check(err)
		for fund, sum := range posted {
			if owed := strings.HasSuffix(fund, " credit") || strings.HasSuffix(fund, " debt"); p.Entry != entry && strings.Contains(fund, " ") && (owed && sum > 0 || !owed && sum < 0) {
				m.t.Fatalf("after the entry %s, %s is %s", entry, fund, sum)
			}
		}
		digits, negative := strings.CutPrefix(p.Amount, "-")
		amount, fund := must(money.Parse(digits)), p.Account
		if entry = p.Entry; negative {
			amount = -amount
		}
		if !slices.Contains([]string{"bank", "promotions", "adjustments", "revenue"}, fund) {
			fund = p.Advertiser + " " + fund
		}
		posted[fund] += amount
	}
	for _, c := range m.costs {
		if !c.held {
			m.outside["revenue"] += c.amount
		}
	}
	for fund, sum := range m.outside {
		equal(m.t, fund, posted[fund], sum)
	}
	rows(m.t, m.csv("", "spend"), m.outside["revenue"].String())
	listed := 0
	for _, id := range []string{"top", "shop", "stall"} {
		for b, err := range m.Budgets(m.t.Context(), id) {
			m.check(err)
			name := map[string]string{"account": id, "activity": id + "+" + b.Activity, "campaign": b.Campaign, "group": b.Campaign + "/" + b.Group}[b.Level]
			if equal(m.t, "the "+b.Period+" spend of "+name, b.Spent, m.spent(name, b.Period, m.now).String()); b.Limit != "" {
				listed++
			}
		}
	}
	equal(m.t, "budgets listed", listed, len(m.limits))
}
