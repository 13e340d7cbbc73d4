package cli

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/table"
)

type bookingCommand struct {
	Create bookCommand          `cmd:"" existing:"" help:"Book a placement's slots, and hold their price."`
	Cancel cancelBookingCommand `cmd:"" existing:"" help:"Give up the slots that have not begun, and release their money."`
	List   bookingsCommand      `cmd:"" existing:"" help:"List bookings."`
}

type bookCommand struct {
	Campaign  string `arg:"" help:"A cpt campaign."`
	Placement string `arg:""`
	From      string `required:"" placeholder:"WHEN" help:"A day, or a time at which a slot starts."`
	To        string `required:"" placeholder:"WHEN" help:"A day, which is included, or a time at which a slot ends."`
	once
}

func (b *bookCommand) Run(ctx context.Context, server *client.Client) error {
	return b.printBooking(server.Book(ctx, client.BookingRequest{Campaign: b.Campaign, Placement: b.Placement, From: b.From, To: b.To}, string(b.Ref)))
}

type cancelBookingCommand struct {
	ID string `arg:"" help:"The booking."`
	output
}

func (c *cancelBookingCommand) Run(ctx context.Context, server *client.Client) error {
	return c.printBooking(server.CancelBooking(ctx, c.ID))
}

type bookingsCommand struct {
	ofAdvertiser
	Placement string `filled:"" placeholder:"ID" help:"Only this placement's."`
	output
}

func (b *bookingsCommand) Run(ctx context.Context, server *client.Client) error {
	return b.printBookings(server.Bookings(ctx, b.Advertiser, b.Placement))
}

func (o *output) printBooking(booking *client.Booking, err error) error {
	if err != nil {
		return err
	} else if booking.Repeated {
		warn("That was done before, so nothing moved.")
	}
	if err := o.printBookings(each([]client.Booking{*booking})); err != nil {
		return errUnwritten(err)
	}
	return nil
}

func (o *output) printBookings(bookings iter.Seq2[client.Booking, error]) error {
	columns := slices.Concat(table.Texts("id", "advertiser", "campaign", "placement", "from", "until", "status"), table.Of(table.Money, "held", "charged", "credited", "released"))
	return printAll(o, columns, bookings, func(b client.Booking) []string {
		return []string{b.ID, b.Advertiser, b.Campaign, b.Placement, b.From.Format(time.RFC3339), b.Until.Format(time.RFC3339), b.Status, b.Held, b.Charged, b.Credited, b.Released}
	})
}

type calendarCommand struct {
	ID   string `arg:"" help:"The placement."`
	From string `filled:"" placeholder:"WHEN" help:"A day or a time; by default, now."`
	To   string `filled:"" placeholder:"WHEN" help:"A day, which is included, or a time; by default, 30 days on."`
	output
}

func (c *calendarCommand) Run(ctx context.Context, server *client.Client) error {
	columns := slices.Concat(table.Texts("from", "until", "status"), table.Of(table.Money, "price"), table.Texts("booking", "campaign"))
	return printAll(&c.output, columns, server.Calendar(ctx, c.ID, client.Span{From: c.From, To: c.To}), func(s client.Slot) []string {
		return []string{s.From.Format(time.RFC3339), s.Until.Format(time.RFC3339), s.Status, s.Price, s.Booking, s.Campaign}
	})
}
