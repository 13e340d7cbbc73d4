package client

import (
	"context"
	"iter"
	"net/url"
	"time"
)

// BookingRequest asks for all of a placement's slots in a span.
type BookingRequest struct {
	Campaign  string `json:"campaign"`
	Placement string `json:"placement"`
	From      string `json:"from" example:"2027-11-11" doc:"A day, or a time at which a slot starts, in the platform's zone"`
	To        string `json:"to" example:"2027-11-12" doc:"A day, which is included, or a time at which a slot ends"`
}

// Booking is a cpt campaign's hold on some of a placement's slots.
type Booking struct {
	ID         string    `json:"id"`
	Advertiser string    `json:"advertiser"`
	Campaign   string    `json:"campaign"`
	Placement  string    `json:"placement"`
	From       time.Time `json:"from"`
	Until      time.Time `json:"until"`
	Status     string    `json:"status" enum:"pending,booked,ended,cancelled" doc:"Pending until its money is held"`
	Held       string    `json:"held" doc:"The price of the slots that are not yet settled"`
	Charged    string    `json:"charged"`
	Credited   string    `json:"credited" doc:"For slots that were not delivered"`
	Released   string    `json:"released" doc:"For slots that were cancelled"`
	Repeated   bool      `json:"repeated,omitempty" doc:"It had been asked for before, so nothing moved"`
}

// Book takes the slots and holds their price. With a ref, a repeat gets the same booking.
func (c *Client) Book(ctx context.Context, request BookingRequest, ref string) (*Booking, error) {
	return post[Booking](ctx, c, "/v1/bookings", request, ref)
}

// CancelBooking gives up the slots that have not begun, and releases their money. It is safe to repeat.
func (c *Client) CancelBooking(ctx context.Context, id string) (*Booking, error) {
	return post[Booking](ctx, c, "/v1/bookings/"+url.PathEscape(id)+"/cancel", struct{}{}, "")
}

// Bookings yields those that the key may see, by id. Either filter may be empty.
func (c *Client) Bookings(ctx context.Context, advertiser, placement string) iter.Seq2[Booking, error] {
	return list[Booking](ctx, c, "/v1/bookings", url.Values{"advertiser": {advertiser}, "placement": {placement}})
}

// Slot is a stretch of a placement's calendar.
type Slot struct {
	From     time.Time `json:"from"`
	Until    time.Time `json:"until"`
	Status   string    `json:"status" enum:"free,not_for_sale,taken,booked,charged,credited" doc:"Taken is by an advertiser that the key may not see"`
	Price    string    `json:"price,omitempty"`
	Booking  string    `json:"booking,omitempty"`
	Campaign string    `json:"campaign,omitempty"`
}

// Calendar yields a placement's slots in a span: by default, the next 30 days.
func (c *Client) Calendar(ctx context.Context, placement string, span Span) iter.Seq2[Slot, error] {
	return list[Slot](ctx, c, "/v1/placements/"+url.PathEscape(placement)+"/calendar", url.Values{"from": {span.From}, "to": {span.To}})
}
