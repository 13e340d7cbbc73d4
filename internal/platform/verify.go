package platform

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/ledger"
	"github.com/permille/permille/internal/money"
	"github.com/permille/permille/internal/warehouse"
)

const (
	maxDifferences = 100
	everyPosting   = "true"
)

// postingsIn is the condition that picks the postings that a standing reflects.
func postingsIn(standing ledger.Standing) string {
	return fmt.Sprintf("seq < %s[seq %% %d + 1]", strings.ReplaceAll(fmt.Sprint(standing.Before), " ", ", "), len(standing.Before))
}

// Verify checks the ledger's balances against the journal, and the journal and the rollups against the facts.
// Traffic may flow meanwhile: each comparison is made at one position of the log.
func (p *Platform) Verify(ctx context.Context) (*client.Verification, error) {
	cat := p.runtime.Catalog()
	query := ledger.Query{Accounts: slices.Sorted(maps.Keys(cat.Advertisers)), Campaigns: slices.Sorted(maps.Keys(cat.Campaigns))}
	standing, err := p.read(ctx, query)
	if err != nil {
		return nil, err
	}
	view, err := p.view(ctx)
	if err != nil {
		return nil, err
	}
	defer view.Close()
	if err := p.runtime.Refresh(ctx); err != nil {
		return nil, err
	}

	v := verifier{view: view, cat: cat, later: p.runtime.Catalog(), query: query, standing: standing}
	if v.differences, err = view.Check(ctx); err == nil && v.differences == nil { // damaged files add up to nonsense
		for _, check := range []func(context.Context) error{v.entriesBalance, v.balancesMatchJournal, v.earmarksAddUp, v.holdsMatchBookings, v.spendMatchesJournal, v.factsMatchJournal, v.rollupsMatchFacts} {
			if err == nil {
				err = check(ctx)
			}
		}
	}
	return &client.Verification{
		OK: v.differences == nil, Accounts: len(query.Accounts), Campaigns: len(query.Campaigns),
		Differences: append([]string{}, v.differences[:min(len(v.differences), maxDifferences)]...),
	}, err
}

type verifier struct {
	view        warehouse.View
	cat, later  *catalog.Catalog // from before the ledger was read, and after the warehouse was
	query       ledger.Query
	standing    ledger.Standing
	differences []string
}

func (v *verifier) differ(format string, args ...any) {
	if len(v.differences) < maxDifferences {
		v.differences = append(v.differences, fmt.Sprintf(format, args...))
	}
}

func (v *verifier) entriesBalance(ctx context.Context) error {
	var entry int64
	var sum money.Micros
	return v.view.Each(ctx, `SELECT entry, sum(amount)::BIGINT AS total FROM journal GROUP BY entry HAVING total <> 0 ORDER BY entry`,
		nil, []any{&entry, &sum}, func() error { v.differ("the journal's entry %d is out of balance by %s", entry, sum); return nil })
}

// journalBalances adds up each account's postings that meet a condition.
func journalBalances(ctx context.Context, view warehouse.View, condition string) (map[string]ledger.Balance, error) {
	balances := map[string]ledger.Balance{}
	var id string
	var b ledger.Balance
	return balances, view.Each(ctx, `
		SELECT advertiser,
			sum(if(account IN ('cash', 'earmarked_cash'), amount, 0))::BIGINT,
			sum(if(account IN ('bonus', 'earmarked_bonus'), amount, 0))::BIGINT,
			sum(if(account IN ('earmarked_cash', 'earmarked_bonus'), amount, 0))::BIGINT,
			sum(if(account = 'credit', -amount, 0))::BIGINT, sum(if(account = 'debt', -amount, 0))::BIGINT, sum(if(account = 'held', amount, 0))::BIGINT
		FROM journal WHERE `+condition+` GROUP BY advertiser`,
		nil, []any{&id, &b.Cash, &b.Bonus, &b.Earmarked, &b.Credit, &b.Debt, &b.Held}, func() error { balances[id] = b; return nil })
}

func (v *verifier) balancesMatchJournal(ctx context.Context) error {
	journal, err := journalBalances(ctx, v.view, postingsIn(v.standing))
	for _, id := range v.query.Accounts {
		held, posted := v.standing.Accounts[id], journal[id]
		if held.Cash != posted.Cash || held.Bonus != posted.Bonus || held.Earmarked != posted.Earmarked {
			v.differ("%s holds %s cash and %s bonus (%s earmarked), but its journal adds up to %s and %s (%s)", id, decimal(held.Cash),
				decimal(held.Bonus), decimal(held.Earmarked), decimal(posted.Cash), decimal(posted.Bonus), decimal(posted.Earmarked))
		}
		if held.Credit != posted.Credit || held.Debt != posted.Debt || held.Held != posted.Held {
			v.differ("%s has used %s of credit, owes %s and has %s held, but its journal adds up to %s, %s and %s", id, decimal(held.Credit),
				decimal(held.Debt), decimal(held.Held), decimal(posted.Credit), decimal(posted.Debt), decimal(posted.Held))
		}
		if min(held.Cash, held.Bonus, held.Earmarked, held.Credit, held.Debt, held.Held) < 0 {
			v.differ("%s is overdrawn: it holds %s cash and %s bonus, has used %s of credit, owes %s and has %s held", id,
				decimal(held.Cash), decimal(held.Bonus), decimal(held.Credit), decimal(held.Debt), decimal(held.Held))
		} else if held.Expiring > held.Bonus {
			v.differ("%s has %s of bonus that expires, but only %s in all", id, decimal(held.Expiring), decimal(held.Bonus))
		}
	}
	return err
}

func (v *verifier) earmarksAddUp(context.Context) error {
	earmarked := map[string]int64{}
	for _, id := range v.query.Campaigns {
		earmarked[v.cat.Payer(v.cat.Campaigns[id].Advertiser)] += v.standing.Campaigns[id].Earmarked
	}
	// A campaign that was made meanwhile was not asked about, and may have some.
	for i := 0; i < len(v.query.Accounts) && len(v.later.Campaigns) == len(v.cat.Campaigns); i++ {
		id := v.query.Accounts[i]
		if held := v.standing.Accounts[id]; held.Earmarked != earmarked[id]+held.ForActivities {
			v.differ("%s has %s earmarked, but its campaigns and activities have %s", id, decimal(held.Earmarked), decimal(earmarked[id]+held.ForActivities))
		}
	}
	return nil
}

func (v *verifier) holdsMatchBookings(ctx context.Context) error {
	held := map[string]money.Micros{}
	var id string
	var amount money.Micros
	err := v.view.Each(ctx, `SELECT ref, sum(amount)::BIGINT FROM journal WHERE account = 'held' GROUP BY ref`,
		nil, []any{&id, &amount}, func() error { held[id] = amount; return nil })
	for _, id := range slices.Sorted(maps.Keys(v.cat.Bookings)) {
		if b := v.cat.Bookings[id]; b == v.later.Bookings[id] && !b.Unposted && held[id] != b.Sum(catalog.Held) {
			v.differ("the slots to come of the booking %s cost %s, but the journal holds %s for it", id, b.Sum(catalog.Held), held[id])
		}
	}
	return err
}

func (v *verifier) spendMatchesJournal(ctx context.Context) error {
	revenue := map[string]int64{}
	var campaign string
	var amount int64
	err := v.view.Each(ctx, `SELECT campaign, sum(amount)::BIGINT FROM journal WHERE account = 'revenue' AND `+postingsIn(v.standing)+` GROUP BY campaign`,
		nil, []any{&campaign, &amount}, func() error { revenue[campaign] = amount; return nil })
	for _, id := range v.query.Campaigns {
		if spent := v.standing.Campaigns[id].Spent - v.standing.Campaigns[id].Held; spent != revenue[id] {
			v.differ("the budgets of %s count %s as spent, but the journal has %s", id, decimal(spent), decimal(revenue[id]))
		}
	}
	return err
}

func (v *verifier) factsMatchJournal(ctx context.Context) error {
	var campaign string
	var cash, bonus, refunds money.Micros
	return v.view.Each(ctx, `
		SELECT campaign, sum(cash)::BIGINT AS cash_gap, sum(bonus)::BIGINT AS bonus_gap, sum(refund)::BIGINT AS refund_gap FROM (
			SELECT campaign, cash, bonus, refund FROM facts
			UNION ALL
			SELECT campaign, if(account IN ('cash', 'earmarked_cash', 'credit', 'debt'), amount, 0), if(account IN ('bonus', 'earmarked_bonus'), amount, 0),
				if(account = 'revenue' AND kind = 'refund', amount, 0)
			FROM journal WHERE kind IN ('charge', 'refund', 'reversal'))
		GROUP BY campaign HAVING cash_gap <> 0 OR bonus_gap <> 0 OR refund_gap <> 0 ORDER BY campaign`,
		nil, []any{&campaign, &cash, &bonus, &refunds}, func() error {
			v.differ("the facts of %s differ from the journal by %s in cash, %s in bonus and %s in refunds", campaign, cash, bonus, refunds)
			return nil
		})
}

func (v *verifier) rollupsMatchFacts(ctx context.Context) error {
	differences, err := warehouse.CheckRollups(ctx, v.view)
	v.differences = append(v.differences, differences...)
	return err
}
