package catalog

import "encoding/json"

// Webhook is told when money or a budget runs out.
type Webhook struct {
	ID         string      `json:"id"`
	Advertiser string      `json:"advertiser,omitempty"` // it hears of this one and its sub-accounts; with none, of all
	To         Destination `json:"to"`
	Events     []string    `json:"events"`
	Created    int64       `json:"created"`
	Deleted    bool        `json:"deleted,omitempty"` // in a Change, which then removes it
}

// Key names the webhook in the catalog. Each owner has ids of its own.
func (w *Webhook) Key() string { return w.Advertiser + "\n" + w.ID }

func (w *Webhook) removed() bool { return w.Deleted }

// Call is one notice on its way to one webhook.
type Call struct {
	Delivery
	Number     int             `json:"number"` // the lowest that was free, since a checkpoint keeps something of every key that was ever used
	Webhook    string          `json:"webhook"`
	Advertiser string          `json:"advertiser,omitempty"` // the webhook's owner
	Notice     json.RawMessage `json:"notice,omitempty"`     // a ledger.Notice
	Ended      bool            `json:"ended,omitempty"`      // in a Change, which then removes it
}

func (c *Call) removed() bool { return c.Ended }

func (c *Catalog) indexWebhooks() {
	c.webhooksOf = map[string][]*Webhook{}
	for _, w := range c.Webhooks {
		c.webhooksOf[w.Advertiser] = append(c.webhooksOf[w.Advertiser], w)
	}
}

// WebhooksFor returns those that hear of an advertiser, in no order.
func (c *Catalog) WebhooksFor(id string) (webhooks []*Webhook) {
	for advertiser := range c.Lineage(id) {
		webhooks = append(webhooks, c.webhooksOf[advertiser.ID]...)
	}
	return append(webhooks, c.webhooksOf[""]...)
}
