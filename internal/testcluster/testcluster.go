// Package testcluster gives tests and benchmarks a namespace on the real Kafka and ClickHouse that scripts/with-cluster starts.
package testcluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Namespace is a new one, which nothing else uses.
type Namespace struct {
	Name       string
	Kafka      []string
	ClickHouse string
}

// ErrMissing means that the environment names no cluster.
var ErrMissing = errors.New("this needs Kafka and ClickHouse: run it through scripts/with-cluster")

// New returns a namespace on the services that the environment names.
func New() (*Namespace, error) {
	kafka, clickHouse := os.Getenv("PERMILLE_KAFKA"), os.Getenv("PERMILLE_CLICKHOUSE")
	if kafka == "" || clickHouse == "" {
		return nil, ErrMissing
	}
	return On(strings.Split(kafka, ","), clickHouse), nil
}

// On returns a namespace on some services.
func On(kafka []string, clickHouse string) *Namespace {
	return &Namespace{"test" + strings.ToLower(rand.Text()[:10]), kafka, clickHouse}
}

// For returns a namespace that is removed after a test. With no cluster, it skips the test.
func For(t *testing.T) *Namespace {
	t.Helper()
	n, err := New()
	if err != nil {
		t.Skip(err)
	}
	t.Cleanup(func() {
		if err := n.Remove(context.Background()); err != nil {
			t.Error(err)
		}
	})
	return n
}

// Env returns the variables that make `permille serve` a node in the namespace.
func (n *Namespace) Env() []string {
	return []string{"PERMILLE_KAFKA=" + strings.Join(n.Kafka, ","), "PERMILLE_CLICKHOUSE=" + n.ClickHouse, "PERMILLE_NAMESPACE=" + n.Name}
}

// Remove deletes the database, and each topic whose name starts with the namespace's.
func (n *Namespace) Remove(ctx context.Context) error {
	admin, err := kadm.NewOptClient(kgo.SeedBrokers(n.Kafka...))
	if err != nil {
		return err
	}
	defer admin.Close()
	topics, err := admin.ListTopics(ctx)
	if err == nil {
		_, err = admin.DeleteTopics(ctx, slices.DeleteFunc(topics.Names(), func(name string) bool { return !strings.HasPrefix(name, n.Name) })...)
	}
	return errors.Join(err, n.Exec(ctx, "DROP DATABASE IF EXISTS "+n.Name+" SYNC"))
}

// Exec runs a statement on ClickHouse.
func (n *Namespace) Exec(ctx context.Context, statement string) error {
	_, err := n.Query(ctx, statement)
	return err
}

// Query returns ClickHouse's answer to a statement.
func (n *Namespace) Query(ctx context.Context, statement string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, n.ClickHouse, strings.NewReader(statement))
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("ClickHouse answered %s to %s", answer, statement)
	}
	return string(answer), err
}
