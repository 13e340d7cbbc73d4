package main

import (
	"bytes"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	mathrand "math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// until tries again until something works. It gives up only so that a fault shows as a failure and not as a hang.
func until(t *testing.T, what string, try func(context.Context) error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	for tick := time.Tick(100 * time.Millisecond); ; <-tick {
		if err := try(ctx); err == nil {
			return
		} else if ctx.Err() != nil {
			t.Fatalf("waiting until %s: %v", what, err)
		}
	}
}

// freePort is below the ports that the system hands out, so no connection takes it while its process is down.
func freePort(t *testing.T) string {
	t.Helper()
	for {
		port := strconv.Itoa(20_000 + mathrand.IntN(10_000))
		if listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:"+port); err == nil {
			check(t, listener.Close())
			return port
		}
	}
}

// process listens on a port, and can be killed and started again. A failed test shows the end of its log.
type process struct {
	t         *testing.T
	dir, port string
	args, env []string
	log       string
	cmd       *exec.Cmd
}

func newProcess(t *testing.T) *process {
	p := &process{t: t, dir: t.TempDir(), port: freePort(t), log: filepath.Join(t.TempDir(), "log")}
	t.Cleanup(func() {
		p.kill()
		said, _ := os.ReadFile(p.log)
		if bytes.Contains(said, []byte("DATA RACE")) || bytes.Contains(said, []byte("panic:")) {
			t.Fail()
		}
		if t.Failed() {
			t.Logf("%s said:\n%s", p.args[0], said[max(len(said)-6000, 0):])
		}
	})
	return p
}

func (p *process) start() {
	log, err := os.OpenFile(p.log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	check(p.t, err)
	defer log.Close()
	p.cmd = exec.CommandContext(context.Background(), p.args[0], p.args[1:]...)
	p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = append(os.Environ(), p.env...), log, log
	check(p.t, p.cmd.Start())
}

func (p *process) kill() {
	if p.cmd != nil {
		_ = p.cmd.Process.Kill()
		_ = p.cmd.Wait()
		p.cmd = nil
	}
}

func startClickHouse(t *testing.T) *process {
	p := newProcess(t)
	p.args = []string{"../../scripts/cluster/clickhouse", p.dir, p.port}
	p.start()
	return p
}

const kafkaPassword = "correct horse"

// startSecureKafka starts a broker whose port takes only TLS, with a client's certificate and SASL.
// It returns the file of the one certificate, with its key, that both sides show and trust.
func startSecureKafka(t *testing.T) (p *process, certificate string) {
	p, certificate = newProcess(t), writeCertificate(t)
	inside, controller := freePort(t), freePort(t)
	const listener, login = "listener.name.sasl_ssl.", ".sasl.jaas.config=org.apache.kafka.common.security."
	p.args = []string{
		"../../scripts/cluster/kafka", p.dir, inside, controller,
		"listeners=PLAINTEXT://127.0.0.1:" + inside + ",CONTROLLER://127.0.0.1:" + controller + ",SASL_SSL://127.0.0.1:" + p.port,
		"ssl.keystore.type=PEM", "ssl.keystore.location=" + certificate, "ssl.truststore.type=PEM", "ssl.truststore.location=" + certificate,
		listener + "ssl.client.auth=required", listener + "sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
		listener + "plain" + login + `plain.PlainLoginModule required user_plain="` + kafkaPassword + `";`,
		listener + "scram-sha-256" + login + "scram.ScramLoginModule required;",
		listener + "scram-sha-512" + login + "scram.ScramLoginModule required;",
	}
	p.start()
	admin, err := kadm.NewOptClient(kgo.SeedBrokers("127.0.0.1:" + inside))
	check(t, err)
	defer admin.Close()
	until(t, "the broker takes its users", func(ctx context.Context) error {
		altered, err := admin.AlterUserSCRAMs(ctx, nil, []kadm.UpsertSCRAM{
			{User: "scram-sha-256", Mechanism: kadm.ScramSha256, Iterations: 4096, Password: kafkaPassword},
			{User: "scram-sha-512", Mechanism: kadm.ScramSha512, Iterations: 4096, Password: kafkaPassword},
		})
		return errors.Join(err, altered.Error())
	})
	return p, certificate
}

func writeCertificate(t *testing.T) string {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "test"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	check(t, err)
	secret, err := x509.MarshalPKCS8PrivateKey(key)
	check(t, err)
	path := filepath.Join(t.TempDir(), "test.pem")
	check(t, os.WriteFile(path, append(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: secret}),
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})...), 0o600))
	return path
}
