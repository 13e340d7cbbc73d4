package cli

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/permille/permille/internal/node"
	"github.com/permille/permille/internal/stream/kafka"
	"github.com/permille/permille/internal/warehouse/clickhouse"
)

// clusterFlags name a cluster, and say how to reach it.
type clusterFlags struct {
	Kafka      []string `env:"PERMILLE_KAFKA" placeholder:"HOST:PORT" help:"Some of Kafka's brokers."`
	ClickHouse string   `name:"clickhouse" env:"PERMILLE_CLICKHOUSE" placeholder:"URL" help:"ClickHouse's HTTP port, as http://user:password@host:8123."`
	Namespace  string   `env:"PERMILLE_NAMESPACE" default:"permille" placeholder:"NAME" help:"Names the topics and the database (default: permille)."`
	Partitions int      `env:"PERMILLE_PARTITIONS" default:"8" placeholder:"N" help:"How many a new cluster has (default: 8)."`

	KafkaTLS      bool   `name:"kafka-tls" env:"PERMILLE_KAFKA_TLS" help:"Speak TLS to Kafka."`
	KafkaCA       string `name:"kafka-ca" env:"PERMILLE_KAFKA_CA" placeholder:"FILE" help:"Speak TLS, and trust these PEM certificates instead of the system's."`
	KafkaCert     string `name:"kafka-cert" env:"PERMILLE_KAFKA_CERT" placeholder:"FILE" help:"Speak TLS, and show the certificate and key in this PEM file."`
	KafkaSASL     string `name:"kafka-sasl" env:"PERMILLE_KAFKA_SASL" placeholder:"NAME" help:"Sign in with plain, scram-sha-256 or scram-sha-512."`
	KafkaUser     string `name:"kafka-user" env:"PERMILLE_KAFKA_USER" placeholder:"NAME" help:"The user for SASL."`
	KafkaPassword string `name:"kafka-password" env:"PERMILLE_KAFKA_PASSWORD" placeholder:"TEXT" help:"Its password. Prefer the variable, which other users cannot see."`
}

func (f *clusterFlags) given() bool { return len(f.Kafka) > 0 || f.ClickHouse != "" }

func (f *clusterFlags) cluster() (_ *node.Cluster, err error) {
	if len(f.Kafka) == 0 || f.ClickHouse == "" {
		return nil, usage("a cluster needs both --kafka and --clickhouse")
	}
	c := &node.Cluster{Kafka: kafka.Brokers{Addresses: f.Kafka}, Namespace: f.Namespace, Partitions: f.Partitions}
	c.ClickHouse, err = clickhouse.ParseAddress(f.ClickHouse)
	if err == nil && f.KafkaSASL+f.KafkaUser+f.KafkaPassword != "" {
		if slices.Contains([]string{f.KafkaSASL, f.KafkaUser, f.KafkaPassword}, "") {
			return nil, usage("SASL needs all of --kafka-sasl, --kafka-user and --kafka-password")
		}
		c.Kafka.SASL, err = kafka.SASL(f.KafkaSASL, f.KafkaUser, f.KafkaPassword)
	}
	if err = errors.Join(err, kafka.CheckNamespace(f.Namespace), kafka.CheckPartitions(f.Partitions)); err != nil {
		return nil, usageError{err}
	}
	if f.KafkaTLS || f.KafkaCA != "" || f.KafkaCert != "" {
		c.Kafka.TLS, err = f.tls()
	}
	return c, err
}

// awaitNode keeps a command that is meant for a cluster from starting books of its own in a new folder.
// The node may have been started only just before it.
func awaitNode(ctx context.Context, dir string) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	for tick := time.Tick(20 * time.Millisecond); os.Getenv("PERMILLE_KAFKA") != "" && node.IsUnused(dir); {
		select {
		case <-tick:
		case <-ctx.Done():
			return fmt.Errorf("PERMILLE_KAFKA is set, but no node runs in %s; name a node's folder with --data, "+
				"reach one with --url, or unset it to work on one machine", dir)
		}
	}
	return nil
}

func (f *clusterFlags) tls() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if f.KafkaCA != "" {
		trusted, err := os.ReadFile(f.KafkaCA)
		if err != nil {
			return nil, err
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(trusted) {
			return nil, fmt.Errorf("%s holds no PEM certificate", f.KafkaCA)
		}
	}
	if f.KafkaCert != "" {
		own, err := tls.LoadX509KeyPair(f.KafkaCert, f.KafkaCert)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", f.KafkaCert, err)
		}
		config.Certificates = []tls.Certificate{own}
	}
	return config, nil
}
