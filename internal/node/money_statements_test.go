package node_test

import (
	"math"
	"time"

	"github.com/permille/permille/internal/money"
)

// compareStatements closes the days so far, and checks that each account's statement ends with the model's money.
func (m *moneyTrial) compareStatements() {
	closing := must(m.CloseDays(m.t.Context()))
	for _, day := range closing.Days {
		rows(m.t, day.Differences)
	}
	period := "2027-01-23.." + m.now.AddDate(0, 0, 2).Format(time.DateOnly)
	for id, p := range m.accounts {
		statement, lines := must(m.Statement(m.t.Context(), id, period)), 0.0
		for _, line := range statement.Lines {
			lines += number(line.Amount)
		}
		want := p.sum(func(parcel) bool { return true }) + p.held - p.credit - p.debt
		equal(m.t, "the closing balance of "+id, statement.Closing, want.String())
		equal(m.t, "the lines of "+id, money.Micros(math.Round(lines*1e6)), want)
	}
}
