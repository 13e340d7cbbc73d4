package client

import (
	"context"
	"iter"
	"net/url"
	"time"
)

// Account is an advertiser's money.
type Account struct {
	ID          string     `json:"id"`
	Name        string     `json:"name"`
	Parent      string     `json:"parent"`
	Cash        string     `json:"cash"`
	Bonus       string     `json:"bonus"`
	Balance     string     `json:"balance" doc:"Cash and bonus, less credit used and debt"`
	Earmarked   string     `json:"earmarked" doc:"The part of the balance that only one campaign or activity may spend"`
	Held        string     `json:"held" doc:"Set aside for booked slots, and not in the balance"`
	CreditUsed  string     `json:"credit_used"`
	CreditLimit string     `json:"credit_limit"`
	Debt        string     `json:"debt" doc:"Left by a chargeback. It stops the ads until it is paid"`
	Available   string     `json:"available" doc:"What its campaigns can still spend, with credit"`
	Expiring    string     `json:"expiring" doc:"The part of the bonus that has an expiry date"`
	NextExpiry  *time.Time `json:"next_expiry,omitempty" doc:"When the first of that is cancelled"`
	Closed      bool       `json:"closed"`
	AsOf        *time.Time `json:"as_of,omitempty" doc:"When a stale balance was last brought up to date. It does not tell available, expiring or closed"`
}

// Accounts yields every account, sorted by id. If stale, it does not wait for what is still being processed.
func (c *Client) Accounts(ctx context.Context, stale bool) iter.Seq2[Account, error] {
	return list[Account](ctx, c, "/v1/accounts", url.Values{"stale": flag(stale)})
}

// Account returns one account.
func (c *Client) Account(ctx context.Context, id string) (*Account, error) {
	return get[Account](ctx, c, accountPath(id, ""), nil)
}

func accountPath(id, rest string) string { return "/v1/accounts/" + url.PathEscape(id) + rest }

// Amount is an exact decimal, such as "12.50". The API also takes it as a JSON number.
type Amount string

// UnmarshalJSON keeps a number's own digits, so that no float touches it.
func (a *Amount) UnmarshalJSON(data []byte) error {
	if len(data) >= 2 && data[0] == '"' {
		data = data[1 : len(data)-1]
	}
	*a = Amount(data)
	return nil
}

// TopUp pays money into an account.
type TopUp struct {
	Amount   Amount `json:"amount"`
	Fund     string `json:"fund,omitempty" enum:"cash,bonus" doc:"Cash, if not given"`
	Campaign string `json:"campaign,omitempty" doc:"Earmarks the money for this campaign"`
	Activity string `json:"activity,omitempty" doc:"Or for this activity of the account"`
	Expires  string `json:"expires,omitempty" example:"2027-12-31" doc:"For bonus: the last day that it can be spent, in the account's zone"`
}

// Withdrawal pays cash out of an account.
type Withdrawal struct {
	Amount Amount `json:"amount"`
}

// Transfer moves cash to another account of the same tree.
type Transfer struct {
	Amount Amount `json:"amount"`
	To     string `json:"to"`
}

// Movement is the answer to a request that moves money.
type Movement struct {
	Entry    string  `json:"entry" doc:"The first journal entry, or 0 if it needed none"`
	Amount   string  `json:"amount"`
	Account  Account `json:"account" doc:"As it stood just after"`
	Repeated bool    `json:"repeated" doc:"The ref had been used, so nothing moved and this is its first answer"`
}

// TopUp pays money in. With a ref it is safe to repeat.
func (c *Client) TopUp(ctx context.Context, account string, topUp TopUp, ref string) (*Movement, error) {
	return post[Movement](ctx, c, accountPath(account, "/topups"), topUp, ref)
}

// Withdraw pays cash out. With a ref it is safe to repeat.
func (c *Client) Withdraw(ctx context.Context, account string, withdrawal Withdrawal, ref string) (*Movement, error) {
	return post[Movement](ctx, c, accountPath(account, "/withdrawals"), withdrawal, ref)
}

// Transfer moves cash. With a ref it is safe to repeat.
func (c *Client) Transfer(ctx context.Context, account string, transfer Transfer, ref string) (*Movement, error) {
	return post[Movement](ctx, c, accountPath(account, "/transfers"), transfer, ref)
}

// RefundRequest names a click. Campaign and Visitor are needed only if several clicks share its id.
type RefundRequest struct {
	Click    string `json:"click"`
	Campaign string `json:"campaign,omitempty"`
	Visitor  string `json:"visitor,omitempty"`
}

// Refund is the answer to a RefundRequest.
type Refund struct {
	Click      string `json:"click"`
	Advertiser string `json:"advertiser"`
	Campaign   string `json:"campaign"`
	Amount     string `json:"amount" doc:"What the click had cost"`
	Repeated   bool   `json:"repeated" doc:"It had been refunded already, so nothing moved"`
}

// Refund takes a click back. It is safe to repeat.
func (c *Client) Refund(ctx context.Context, refund RefundRequest) (*Refund, error) {
	return post[Refund](ctx, c, "/v1/refunds", refund, "")
}

// Posting is one line of a journal entry. An entry's amounts sum to zero, and credits are positive.
type Posting struct {
	Entry      string    `json:"entry"`
	Time       time.Time `json:"time"`
	Day        string    `json:"day" doc:"The advertiser's day that it belongs to"`
	Kind       string    `json:"kind" enum:"opening,topup,withdrawal,transfer,charge,refund,reversal,expiry,adjustment,chargeback,hold,release"`
	Advertiser string    `json:"advertiser"`
	Account    string    `json:"account" enum:"cash,bonus,earmarked_cash,earmarked_bonus,credit,debt,held,bank,promotions,adjustments,revenue"`
	Amount     string    `json:"amount"`
	Campaign   string    `json:"campaign"`
	Ref        string    `json:"ref"`
	Author     string    `json:"author"`
	Activity   string    `json:"activity"`
	Reason     string    `json:"reason"`
}

// Journal yields an advertiser's postings, or everyone's, oldest first.
func (c *Client) Journal(ctx context.Context, advertiser string) iter.Seq2[Posting, error] {
	return list[Posting](ctx, c, "/v1/journal", url.Values{"advertiser": {advertiser}})
}

// Verification is the result of checking the books.
type Verification struct {
	OK          bool     `json:"ok"`
	Accounts    int      `json:"accounts"`
	Campaigns   int      `json:"campaigns"`
	Differences []string `json:"differences" doc:"At most 100"`
}

// Verify recomputes balances from the journal and spend from the facts.
func (c *Client) Verify(ctx context.Context) (*Verification, error) {
	return get[Verification](ctx, c, "/v1/verify", nil)
}
