package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/permille/permille/client"
)

type unlinkCommand struct {
	Visitor string `arg:"" help:"One visitor of the link."`
	Other   string `arg:"" help:"The other."`
}

func (u *unlinkCommand) Run(ctx context.Context, server *client.Client) error {
	receipt, err := server.SendEvents(ctx, []client.Event{{ID: "unlink-" + rand.Text(), Type: "unlink", Time: time.Now(), User: u.Visitor, To: u.Other}})
	if err != nil {
		return err
	} else if len(receipt.Rejected) > 0 {
		return errors.New(receipt.Rejected[0].Error)
	}
	say("Any link between %s and %s is undone. Other links may still join them.", u.Visitor, u.Other)
	return nil
}
