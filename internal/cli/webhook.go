package cli

import (
	"context"
	"iter"
	"strings"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/table"
)

type webhookCommand struct {
	Set        setWebhookCommand        `cmd:"" existing:"" help:"Save a webhook, in place of any with its name."`
	List       webhooksCommand          `cmd:"" existing:"" help:"List the webhooks."`
	Delete     deleteWebhookCommand     `cmd:"" existing:"" help:"Delete a webhook."`
	Deliveries webhookDeliveriesCommand `cmd:"" existing:"" help:"List each try at calling a webhook."`
}

type webhookName struct {
	Name       string `arg:""`
	Advertiser string `filled:"" placeholder:"ID" help:"Its owner. By default the key's advertiser, or else the operator, who hears of all."`
}

type setWebhookCommand struct {
	webhookName
	Address string   `arg:"" name:"address" help:"The URL to call."`
	Kind    string   `enum:"webhook,slack,wecom" default:"webhook" help:"webhook, slack or wecom."`
	Events  []string `enum:"low_balance,budget_reached,charge_failed" placeholder:"EVENT" help:"Only some of low_balance, budget_reached and charge_failed."`
	output
}

func (s *setWebhookCommand) Run(ctx context.Context, server *client.Client) error {
	saved, err := server.SetWebhook(ctx, client.Webhook{ID: s.Name, Advertiser: s.Advertiser, To: client.Destination{Kind: s.Kind, Address: s.Address}, Events: s.Events})
	if err != nil {
		return err
	}
	return s.printWebhooks(each([]client.Webhook{*saved}))
}

type webhooksCommand struct {
	ofAdvertiser
	output
}

func (w *webhooksCommand) Run(ctx context.Context, server *client.Client) error {
	return w.printWebhooks(server.Webhooks(ctx, w.Advertiser))
}

func (o *output) printWebhooks(webhooks iter.Seq2[client.Webhook, error]) error {
	return printAll(o, table.Texts("id", "advertiser", "kind", "to", "events"), webhooks, func(w client.Webhook) []string {
		return []string{w.ID, w.Advertiser, w.To.Kind, w.To.Address, strings.Join(w.Events, " ")}
	})
}

type deleteWebhookCommand struct{ webhookName }

func (d *deleteWebhookCommand) Run(ctx context.Context, server *client.Client) error {
	deleted, err := server.DeleteWebhook(ctx, d.Advertiser, d.Name)
	if err == nil {
		say("Deleted %s.", deleted.ID)
	}
	return err
}

type webhookDeliveriesCommand struct {
	Name string `arg:""`
	ofAdvertiser
	output
}

func (d *webhookDeliveriesCommand) Run(ctx context.Context, server *client.Client) error {
	return d.printDeliveries(server.Deliveries(ctx, d.Advertiser, client.WebhookPrefix+d.Name))
}
