package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strconv"
	"syscall"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/demo"
	"github.com/permille/permille/internal/folder"
)

type serveCommand struct {
	Listen string `env:"PERMILLE_LISTEN" default:"127.0.0.1:8420" placeholder:"HOST:PORT" help:"Where to listen (default: 127.0.0.1:8420)."`

	Cluster clusterFlags `embed:"" group:"As a node of a cluster:"`
	Roles   []string     `env:"PERMILLE_ROLES" default:"serve,process" enum:"serve,process" placeholder:"ROLE" group:"As a node of a cluster:" help:"serve, process, or both (default: both)."`
}

func (s *serveCommand) Run(ctx context.Context, c *connection) (err error) {
	serves, processes := slices.Contains(s.Roles, "serve"), slices.Contains(s.Roles, "process")
	switch {
	case !serves && !processes:
		return usage("--roles needs serve, process or both")
	case s.Cluster.given() || !serves || !processes:
		if c.cluster, err = s.Cluster.cluster(); err != nil {
			return err
		}
		c.cluster.OnlyServe, c.cluster.OnlyProcess, c.cluster.Address = !processes, !serves, s.Listen
	}
	listener, url, err := listen(ctx, c, s.Listen)
	if err != nil {
		return err
	}
	slog.Info("serving", "address", listener.Addr().String(), "data", c.folder.Path, "docs", url+"/v1/docs")
	defer slog.Info("stopping")
	return serve(ctx, c, listener)
}

// listen opens the data folder and a socket, and tells other commands where to find them.
func listen(ctx context.Context, c *connection, address string) (_ net.Listener, url string, _ error) {
	_, port, _ := net.SplitHostPort(address)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return nil, "", usage("--listen %q is not a host and a port, such as 127.0.0.1:8420", address)
	}
	if other, err := c.open(ctx); err != nil {
		return nil, "", err
	} else if other != nil {
		return nil, "", fmt.Errorf("the server at %s already holds %s", other.URL, c.Data)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, "", err
	}
	bound := listener.Addr().(*net.TCPAddr)
	if url = "http://" + bound.String(); bound.IP.IsUnspecified() {
		url = "http://127.0.0.1:" + strconv.Itoa(bound.Port)
	}
	if err := c.folder.Announce(folder.Server{URL: url, Key: c.node.LocalKey}); err != nil {
		return nil, "", errors.Join(err, listener.Close())
	}
	return listener, url, nil
}

// serve withdraws the server's address as it starts to stop, so that new commands wait for the folder instead.
func serve(ctx context.Context, c *connection, listener net.Listener) error {
	// With so few threads, one that writes Parquet or marks memory would hold up half the requests.
	// Given more, the system's scheduler lets those in.
	if cores := runtime.NumCPU(); cores < 4 && os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(2 * cores)
	}
	go keepAuctionRoom(ctx, c.node.CountAds)
	held := c.folder
	defer context.AfterFunc(ctx, func() { _ = held.Withdraw() })()
	return c.node.Serve(ctx, listener)
}

type demoCommand struct {
	Listen  string `default:"127.0.0.1:0" placeholder:"HOST:PORT" help:"Where to listen (default: a free port on 127.0.0.1)."`
	Seconds int    `placeholder:"N" help:"Stop after this many seconds (default: run until interrupted)."`
}

func (d *demoCommand) Run(ctx context.Context, c *connection) (err error) {
	// A closed pipe or terminal would otherwise end the process before it removes its folder.
	ctx, restore := signal.NotifyContext(ctx, syscall.SIGPIPE, syscall.SIGHUP)
	defer restore()
	if c.Data, err = os.MkdirTemp("", "permille-demo-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.close(), os.RemoveAll(c.Data)) }()
	listener, url, err := listen(ctx, c, d.Listen)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	served := make(chan error, 1)
	go func() { served <- serve(ctx, c, listener) }()
	defer func() { stop(); err = errors.Join(err, <-served) }()

	key, err := c.node.Client().CreateKey(ctx, client.KeyRequest{Role: "admin", Name: "demo"})
	if err != nil {
		return err
	}
	say("Permille is serving a sample marketplace. Press Ctrl-C to stop; nothing is kept.")
	say("")
	say("  API docs  %s/v1/docs (any name; the password is the key)", url)
	say("  API key   %s", key.Secret)
	say("  Try       %s report --data %s --by campaign,reason", os.Args[0], c.Data)
	say("")
	return demo.Run(ctx, c.node.Client(), os.Stdout, d.Seconds)
}
