package cli

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/notify"
	"github.com/permille/permille/internal/table"
)

type savedCommand struct {
	Save       saveCommand        `cmd:"" existing:"" help:"Save a report, in place of any with its name."`
	List       savedListCommand   `cmd:"" existing:"" help:"List the saved reports."`
	Show       savedShowCommand   `cmd:"" existing:"" help:"Print a saved report's definition, as JSON."`
	Figures    savedRunCommand    `cmd:"" existing:"" name:"run" help:"Print a saved report's figures."`
	Send       savedSendCommand   `cmd:"" existing:"" help:"Try each of a saved report's destinations once, now."`
	Delete     savedDeleteCommand `cmd:"" existing:"" help:"Delete a saved report."`
	Deliveries deliveriesCommand  `cmd:"" existing:"" help:"List the tries at sending saved reports, oldest first."`
}

type savedName struct {
	ID         string `arg:"" name:"name"`
	Advertiser string `filled:"" placeholder:"ID" help:"Whose report it is (default: the key's advertiser, or else the operator)."`
}

func (n savedName) name() client.SavedName { return client.SavedName(n) }

type saveCommand struct {
	savedName
	reportFlags
	Period   string   `filled:"" placeholder:"PERIOD" help:"today, yesterday, last-N-days, or this- or last- and week, month, quarter or year."`
	Schedule string   `filled:"" placeholder:"WHEN" help:"hourly, 'daily 08:00', 'weekdays 08:00', 'weekly mon 08:00', 'monthly 1 08:00', or cron's five fields."`
	Email    []string `sep:"none" placeholder:"ADDRESS" help:"Mail it here. Repeat any destination's flag for more."`
	Attach   string   `enum:"xlsx,csv,json" default:"xlsx" placeholder:"FORMAT" help:"A mail's attachment: ${enum} (default: xlsx)."`
	Webhook  []string `sep:"none" placeholder:"URL" help:"Post it here as JSON."`
	Slack    []string `sep:"none" placeholder:"URL" help:"Post it to this Slack webhook."`
	Wecom    []string `sep:"none" placeholder:"URL" help:"Post it to this WeCom group robot."`
}

func (s *saveCommand) Run(ctx context.Context, server *client.Client) error {
	request := client.SaveRequest{ID: s.ID, Advertiser: s.Advertiser, Report: client.ReportRequest(s.reportFlags), Period: s.Period, Schedule: s.Schedule, Attach: s.Attach}
	add := func(kind string, addresses []string) {
		for _, address := range addresses {
			request.To = append(request.To, client.Destination{Kind: kind, Address: address})
		}
	}
	add(notify.Email, s.Email)
	add(notify.Webhook, s.Webhook)
	add(notify.Slack, s.Slack)
	add(notify.WeCom, s.Wecom)
	saved, err := server.SaveReport(ctx, request)
	if err != nil {
		return err
	}
	if say("Saved %s.", saved.ID); !saved.Next.IsZero() {
		say("A running server will next send it at %s (%s).", saved.Next.Format("2006-01-02 15:04"), saved.Timezone)
	}
	return nil
}

type savedListCommand struct {
	ofAdvertiser
	output
}

func (l *savedListCommand) Run(ctx context.Context, server *client.Client) error {
	columns := slices.Concat(table.Texts("name", "advertiser", "period", "schedule", "next"), table.Of(table.Count, "pending"), table.Texts("to"))
	return printAll(&l.output, columns, server.SavedReports(ctx, l.Advertiser), func(s client.SavedReport) []string {
		var next string
		if !s.Next.IsZero() {
			next = s.Next.Format(time.RFC3339)
		}
		var destinations []string
		for _, to := range s.To {
			destinations = append(destinations, to.Address)
		}
		return []string{s.ID, s.Advertiser, s.Period, s.Schedule, next, strconv.Itoa(s.Pending), strings.Join(destinations, " ")}
	})
}

type savedShowCommand struct{ savedName }

func (s *savedShowCommand) Run(ctx context.Context, server *client.Client) error {
	return printJSON(server.SavedReport(ctx, s.name()))
}

type savedRunCommand struct {
	savedName
	output
}

func (r *savedRunCommand) Run(ctx context.Context, server *client.Client) error {
	export, err := server.RunSavedReport(ctx, r.name(), r.format())
	if err != nil {
		return err
	}
	return r.copy(export)
}

type savedSendCommand struct {
	savedName
	output
}

func (s *savedSendCommand) Run(ctx context.Context, server *client.Client) error {
	deliveries, err := server.SendSavedReport(ctx, s.name())
	if err != nil {
		return err
	}
	err = s.printDeliveries(each(deliveries))
	if slices.ContainsFunc(deliveries, func(d client.Delivery) bool { return d.Outcome != client.DeliverySent }) {
		return cmp.Or[error](err, exit(exitFailed))
	}
	return err
}

type savedDeleteCommand struct{ savedName }

func (d *savedDeleteCommand) Run(ctx context.Context, server *client.Client) error {
	deleted, err := server.DeleteSavedReport(ctx, d.name())
	if err == nil {
		say("Deleted %s.", deleted.ID)
	}
	return err
}

type deliveriesCommand struct {
	Name string `arg:"" optional:"" help:"Only those of the saved reports with this name."`
	ofAdvertiser
	output
}

func (d *deliveriesCommand) Run(ctx context.Context, server *client.Client) error {
	return d.printDeliveries(server.Deliveries(ctx, d.Advertiser, d.Name))
}

func (o *output) printDeliveries(deliveries iter.Seq2[client.Delivery, error]) error {
	columns := slices.Concat(table.Texts("time", "id", "report", "advertiser", "due", "kind", "to"), table.Of(table.Count, "try"), table.Texts("outcome", "cause"))
	return printAll(o, columns, deliveries, func(d client.Delivery) []string {
		return []string{d.Time.Format(time.RFC3339), d.ID, d.Report, d.Advertiser, d.Due.Format(time.RFC3339), d.To.Kind, d.To.Address, strconv.Itoa(d.Try), d.Outcome, d.Cause}
	})
}
