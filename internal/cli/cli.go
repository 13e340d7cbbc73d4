// Package cli is the permille command. Every command that is not a server calls the API through
// the public client, so it does the same with a remote server, a local one, or none.
package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/signal"
	"reflect"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/table"
)

// The exit codes.
const (
	exitDone     = 0
	exitFailed   = 1
	exitUsage    = 2
	exitRejected = 3
)

// commands is the command line. A command tagged existing does not create the data folder,
// and a flag tagged filled cannot be given empty.
type commands struct {
	connection

	Demo    demoCommand    `cmd:"" help:"Serve a sample marketplace with simulated shoppers, in a temporary folder."`
	Serve   serveCommand   `cmd:"" help:"Run the API."`
	Apply   applyCommand   `cmd:"" help:"Create or update what a setup file names."`
	Import  importCommand  `cmd:"" help:"Take in files of events."`
	Auction auctionCommand `cmd:"" existing:"" help:"Run an auction, and say what became of each ad."`
	Report  reportCommand  `cmd:"" existing:"" help:"Add up the events."`
	Metrics metricsCommand `cmd:"" help:"List the metrics, with their definitions and fields."`
	Events  eventsCommand  `cmd:"" existing:"" help:"List the events behind a report's figure, with their files and lines."`
	Saved   savedCommand   `cmd:"" help:"Save reports, and send them on a schedule."`
	Account accountCommand `cmd:"" help:"List accounts, and move money."`
	Refund  refundCommand  `cmd:"" existing:"" help:"Take a click back."`
	Explain explainCommand `cmd:"" existing:"" help:"Say what happened to an event, and why."`
	Rejects rejectsCommand `cmd:"" existing:"" help:"List the lines that could not be read, or try them again."`
	Sources sourcesCommand `cmd:"" existing:"" help:"Show the quality of each source's data, and its watermark."`
	Verify  verifyCommand  `cmd:"" existing:"" help:"Check balances against the journal, and the journal against the facts."`
	Status  statusCommand  `cmd:"" existing:"" help:"Show a cluster's lag and load by partition, and its hottest keys."`
	Cluster clusterCommand `cmd:"" help:"Move a deployment into a cluster, or give one more partitions."`
	Booking bookingCommand `cmd:"" help:"Book a placement for a cpt campaign."`
	Webhook webhookCommand `cmd:"" help:"Be told when money or a budget runs out."`
	catalogCommands
	peopleCommands
	auditCommands
	repairCommands
	financeCommands
	Keys keyCommand `cmd:"" name:"key" help:"Manage API keys."`
}

// exit ends a command that has already said what there is to say.
type exit int

func (e exit) Error() string { return fmt.Sprintf("exit code %d", int(e)) }

// usageError is wrong usage that the parser cannot see.
type usageError struct{ error }

func usage(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// Main runs a command line and returns its exit code.
func Main(args []string) int {
	var root commands
	parser := kong.Must(&root, kong.Name("permille"), kong.ConfigureHelp(kong.HelpOptions{Compact: true}), reportHelp(),
		kong.Description("Permille takes ad events, bills each exactly once, and reports them."))
	if len(args) == 0 {
		args = []string{"--help"}
	}
	parsed, err := parser.Parse(args)
	if err != nil {
		warn("permille: %v (see --help)", err)
		return exitUsage
	}
	if err := checkArguments(parsed); err != nil {
		return conclude(context.Background(), err)
	}
	root.existing = parsed.Selected().Tag.Has("existing")

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once, which loses nothing acknowledged
	parsed.BindTo(ctx, (*context.Context)(nil))
	// A command that takes a client gets one; the others never open the data folder.
	if err = parsed.BindToProvider(func() (*client.Client, error) { return root.connect(ctx) }); err == nil {
		err = parsed.Run(&root.connection)
	}
	code := conclude(ctx, err)
	if err := root.close(); err != nil {
		code = conclude(ctx, err)
	}
	stop() // a signal now ends the wait for a slow reader
	if err := results.flush(); err != nil {
		return conclude(ctx, errUnwritten(err))
	}
	return code
}

// checkArguments finds what would go wrong only after the command has acted.
func checkArguments(parsed *kong.Context) error {
	for _, given := range parsed.Path {
		value := given.Positional
		if given.Flag != nil && given.Flag.Tag.Has("filled") {
			value = given.Flag.Value
		}
		// An unset variable in a script must not pass for an argument that was left out.
		if value != nil && value.Target.Kind() == reflect.String && strings.TrimSpace(value.Target.String()) == "" {
			return usage("%s cannot be empty", value.ShortSummary())
		}
	}
	var inputs []string
	command := parsed.Selected().Target.Addr().Interface()
	if reader, ok := command.(interface{ inputs() []string }); ok {
		inputs = reader.inputs()
	}
	if writer, ok := command.(interface{ checkOutput([]string) error }); ok {
		return writer.checkOutput(inputs)
	}
	return nil
}

// conclude prints an error and returns its exit code.
func conclude(ctx context.Context, err error) int {
	if err == nil {
		return exitDone
	} else if code, ok := errors.AsType[exit](err); ok {
		return int(code)
	} else if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		err = errors.New("interrupted")
	}
	refusal, refused := errors.AsType[*client.Error](err)
	if refused {
		err = refusal
	}
	for line := range strings.SplitSeq(err.Error(), "\n") {
		warn("permille: %s", line)
	}
	if _, misused := errors.AsType[usageError](err); misused || refused && refusal.Status == http.StatusBadRequest {
		return exitUsage
	}
	return exitFailed
}

// say prints a line of a result, and warn a line about it. Both may hold users' text.
func say(format string, args ...any) {
	if _, err := fmt.Fprintln(&results, table.Printable(fmt.Sprintf(format, args...))); err != nil {
		results.err = err
	}
}

func warn(format string, args ...any) {
	fmt.Fprintln(os.Stderr, table.Printable(fmt.Sprintf(format, args...)))
}
