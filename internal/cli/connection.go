package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/folder"
	"github.com/permille/permille/internal/node"
)

// connection holds the flags of every command, and whatever they led it to open.
type connection struct {
	Data   string `env:"PERMILLE_DATA" default:"./permille-data" placeholder:"DIR" help:"The data folder (default: ./permille-data)."`
	URL    string `env:"PERMILLE_URL" placeholder:"URL" help:"A remote server to use instead of the data folder."`
	Key    string `env:"PERMILLE_KEY" placeholder:"KEY" help:"The API key for --url."`
	Inbox  string `env:"PERMILLE_INBOX" placeholder:"DIR" help:"Where the folders that sources name lie (default: inbox, in the data folder)."`
	Memory size   `env:"PERMILLE_MEMORY" default:"1GiB" placeholder:"SIZE" help:"About how much memory to use (default: 1GiB)."`

	existing bool // an empty new folder would give a wrong answer
	cluster  *node.Cluster
	folder   *folder.Folder
	node     *node.Node
}

type size int64

func (s *size) UnmarshalText(text []byte) error {
	bytes, err := humanize.ParseBytes(string(text))
	if err != nil || bytes < node.MinMemoryBytes || bytes > 1<<40 {
		return fmt.Errorf("%q is not a size from 256MiB to 1TiB", text)
	}
	*s = size(bytes)
	return nil
}

// connect returns a client of the remote server, of the server that holds the data folder, or of a node of its own.
func (c *connection) connect(ctx context.Context) (*client.Client, error) {
	if c.node != nil { // for a second file
		return c.node.Client(), nil
	} else if c.URL != "" {
		if !isServerURL(c.URL) {
			return nil, usage("--url must be http:// or https:// and a host, such as http://127.0.0.1:8420")
		} else if c.Key == "" {
			return nil, errors.New("--url needs an API key: set --key or PERMILLE_KEY")
		}
		return client.New(c.URL, c.Key), nil
	}
	if err := awaitNode(ctx, c.Data); err != nil {
		return nil, err
	}
	if c.existing {
		if err := folder.CheckExists(c.Data); err != nil {
			return nil, fmt.Errorf("%w; name the right one with --data or PERMILLE_DATA", err)
		}
	}
	server, err := c.open(ctx)
	if err != nil {
		return nil, err
	} else if server == nil {
		results.folder = c.folder.Path
		return c.node.Client(), nil
	}
	local := client.New(server.URL, server.Key)
	local.HTTP = &http.Client{Transport: &http.Transport{}} // never through a proxy
	return local, nil
}

func isServerURL(text string) bool {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || strings.ContainsAny(text, "?#") {
		return false
	}
	_, err = strconv.ParseUint(cmp.Or(u.Port(), "0"), 10, 16)
	return err == nil
}

// open starts a node on the data folder, or returns the server that holds it.
// If another command holds it, open waits for that to end.
func (c *connection) open(ctx context.Context) (*folder.Server, error) {
	const poll, quietPolls = 20 * time.Millisecond, 50
	for polls := 0; ; polls++ {
		held, err := folder.Hold(c.Data)
		if err == nil {
			c.folder = held
			limitHeap(int64(c.Memory) * 25 / 32) // the rest is the program's code, DuckDB's and Pebble's
			c.node, err = node.Open(node.Config{Dir: held.Path, MemoryBytes: int64(c.Memory), Inbox: c.Inbox, Cluster: c.cluster, Getenv: os.Getenv})
		}
		if !errors.Is(err, folder.ErrHeld) {
			return nil, err
		}
		if server, err := folder.FindServer(c.Data); server != nil || err != nil {
			return server, err
		}
		if polls == quietPolls {
			warn("waiting for another permille command to finish with %s", c.Data)
		}
		select {
		case <-time.After(poll):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (c *connection) close() (err error) {
	if c.node != nil {
		err = c.node.Close()
	}
	if c.folder != nil {
		err = errors.Join(err, c.folder.Release())
	}
	c.node, c.folder = nil, nil
	return err
}
