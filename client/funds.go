package client

import (
	"context"
	"iter"
	"net/http"
	"net/url"
)

// Adjustment corrects an account by hand. A negative Amount takes money away.
type Adjustment struct {
	TopUp
	Reason string `json:"reason"`
	Author string `json:"author" doc:"Who decided it. The journal has this beside the key that sent it"`
}

// Adjust corrects an account. With a ref it is safe to repeat.
func (c *Client) Adjust(ctx context.Context, account string, adjustment Adjustment, ref string) (*Movement, error) {
	return post[Movement](ctx, c, accountPath(account, "/adjustments"), adjustment, ref)
}

// Chargeback reverses a top-up of cash.
type Chargeback struct {
	TopUp  string `json:"topup" doc:"The top-up's Idempotency-Key"`
	Amount Amount `json:"amount,omitempty" doc:"All that has not been reversed, if not given"`
	Reason string `json:"reason,omitempty"`
}

// ChargeBack reverses a top-up. With a ref, or with no amount, it is safe to repeat.
func (c *Client) ChargeBack(ctx context.Context, account string, chargeback Chargeback, ref string) (*Movement, error) {
	return post[Movement](ctx, c, accountPath(account, "/chargebacks"), chargeback, ref)
}

// CloseAccount pays out all of an account's cash, which is the answer's Amount, and cancels its bonus.
func (c *Client) CloseAccount(ctx context.Context, account, ref string) (*Movement, error) {
	return post[Movement](ctx, c, accountPath(account, "/close"), struct{}{}, ref)
}

// ReopenAccount lets a closed account be topped up and spend again.
func (c *Client) ReopenAccount(ctx context.Context, account, ref string) (*Movement, error) {
	return post[Movement](ctx, c, accountPath(account, "/reopen"), struct{}{}, ref)
}

// Terms are the keys of an advertiser that are about its money. In an update, what is left out stays.
type Terms struct {
	CreditLimit   Amount     `json:"credit_limit,omitempty"`
	LowBalance    Amount     `json:"low_balance,omitempty"`
	DailyBudget   Amount     `json:"daily_budget,omitempty"`
	MonthlyBudget Amount     `json:"monthly_budget,omitempty"`
	TotalBudget   Amount     `json:"total_budget,omitempty"`
	Activities    []Activity `json:"activities,omitempty"`
}

// Activity is a named set of campaigns, with budgets and earmarked money of its own.
type Activity struct {
	ID            string   `json:"id"`
	Name          string   `json:"name,omitempty"`
	Campaigns     []string `json:"campaigns,omitempty"`
	DailyBudget   Amount   `json:"daily_budget,omitempty"`
	MonthlyBudget Amount   `json:"monthly_budget,omitempty"`
	TotalBudget   Amount   `json:"total_budget,omitempty"`
}

// Terms returns an account's.
func (c *Client) Terms(ctx context.Context, account string) (*Terms, error) {
	return get[Terms](ctx, c, accountPath(account, "/terms"), nil)
}

// UpdateTerms sets the keys of a Terms that are not zero, or those of a map, in which nil clears a key.
func (c *Client) UpdateTerms(ctx context.Context, account string, changes any, options EditOptions) (*Applied, error) {
	return c.edit(ctx, http.MethodPatch, accountPath(account, "/terms"), changes, options)
}

// Budget is how an account, an activity, a campaign or a group stands in one period.
type Budget struct {
	Level     string `json:"level" enum:"account,activity,campaign,group"`
	Activity  string `json:"activity,omitempty"`
	Campaign  string `json:"campaign,omitempty"`
	Group     string `json:"group,omitempty"`
	Period    string `json:"period" enum:"daily,monthly,total"`
	Limit     string `json:"limit,omitempty" doc:"Absent from a row that is there only for its earmarked money"`
	Spent     string `json:"spent" doc:"With the slots that are booked for the period"`
	Left      string `json:"left,omitempty"`
	Earmarked string `json:"earmarked,omitempty" doc:"In the total row of an activity or a campaign"`
}

// Budgets yields those of an account and its own activities, campaigns and groups, for today and this month.
func (c *Client) Budgets(ctx context.Context, account string) iter.Seq2[Budget, error] {
	return list[Budget](ctx, c, accountPath(account, "/budgets"), url.Values{})
}
