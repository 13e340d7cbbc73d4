package node_test

import (
	"fmt"
	"strings"
	"time"

	"github.com/permille/permille/internal/money"
)

// compareStatements closes every day, and checks that the statements add up to the model's funds and spend.
func (m *moneyTrial) compareStatements() {
	k, period := &bookkeeper{shop: m.shop}, "2027-01-23.."+m.now.AddDate(0, 0, 1).Format(time.DateOnly)
	for _, day := range m.closeDays(m.now.AddDate(0, 0, 3).Format(time.RFC3339)) {
		equal(m.t, "what the close of a day found", day[len(time.DateOnly):], "")
	}
	var spend money.Micros
	for id, p := range m.accounts {
		equal(m.t, "the closing balance of "+id, k.micros(k.addsUp(id, period).Closing), p.sum(func(parcel) bool { return true })+p.held-p.credit-p.debt)
		bridge := k.bridge(id, period)
		equal(m.t, fmt.Sprint("something unexplained in ", bridge), strings.Contains(fmt.Sprint(bridge), "unexplained"), false)
		spend += k.micros(bridge[len(bridge)-1])
	}
	equal(m.t, "the statements' spend", spend, m.outside["revenue"])
}
