package cli

import (
	"context"
	"io"
	"strconv"
	"time"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/api"
	"github.com/permille/permille/internal/table"
)

type applyCommand struct {
	File string `arg:"" help:"A setup file, or - for standard input."`
	revision
}

func (a *applyCommand) inputs() []string { return []string{a.File} }

func (a *applyCommand) Run(ctx context.Context, c *connection) error {
	file, err := openInput(ctx, a.File)
	if err != nil {
		return err
	}
	defer file.Close()
	setup, err := io.ReadAll(io.LimitReader(file, api.MaxSetupBytes+1)) // enough for the server to refuse it
	if err != nil {
		return err
	}
	server, err := c.connect(ctx)
	if err != nil {
		return err
	}
	return a.printChanges(server.Apply(ctx, file.name, setup, a.DryRun))
}

type keyCommand struct {
	Create keyCreateCommand `cmd:"" help:"Print a new API key. It cannot be shown again."`
	List   keyListCommand   `cmd:"" existing:"" help:"List the keys."`
	Revoke keyRevokeCommand `cmd:"" existing:"" help:"Stop a key from working."`

	RotateTokens rotateTokensCommand `cmd:"" existing:"" help:"Seal auctions' tokens with a new key."`
}

type keyCreateCommand struct {
	Role       string `required:"" enum:"admin,finance,events,public,exchange,advertiser" placeholder:"ROLE" help:"One of ${enum}."`
	Advertiser string `placeholder:"ID" help:"Whose key it is, for the advertiser role."`
	Name       string `help:"What the key is for."`
}

func (k *keyCreateCommand) Run(ctx context.Context, server *client.Client) error {
	key, err := server.CreateKey(ctx, client.KeyRequest(*k))
	if err == nil {
		say("%s", key.Secret)
	}
	return err
}

type keyListCommand struct{ output }

func (k *keyListCommand) Run(ctx context.Context, server *client.Client) error {
	return printAll(&k.output, table.Texts("id", "role", "advertiser", "name", "created", "revoked"), server.Keys(ctx), func(key client.Key) []string {
		return []string{key.ID, key.Role, key.Advertiser, key.Name, key.Created.Format(time.RFC3339), strconv.FormatBool(key.Revoked)}
	})
}

type keyRevokeCommand struct {
	ID string `arg:"" help:"The key's id, as key list shows it."`
}

func (k *keyRevokeCommand) Run(ctx context.Context, server *client.Client) error {
	key, err := server.RevokeKey(ctx, k.ID)
	if err == nil {
		say("Revoked the %s key %s.", key.Role, key.ID)
	}
	return err
}
