package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/permille/permille/internal/testcluster"
)

// services are a Kafka broker and ClickHouse's engine, on the same cores as everything else.
type services struct {
	kafka, clickHouse       string
	kafkaPID, clickHousePID int
	admin                   *kadm.Client
	stop                    func() error
}

func (s *suite) startServices(ctx context.Context) (*services, error) {
	cmd := command(context.WithoutCancel(ctx), "scripts/with-cluster", "sh", "-c", "echo $PERMILLE_KAFKA $PERMILLE_CLICKHOUSE $SERVICE_PIDS; cat")
	cmd.Env, cmd.Stderr = append(cmd.Env, "TMPDIR="+s.work, "KAFKA_JIT_LEVEL=4"), os.Stderr
	hold, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	said, err := cmd.StdoutPipe()
	if err = errors.Join(err, cmd.Start()); err != nil {
		return nil, err
	}
	running := &services{stop: func() error { return errors.Join(hold.Close(), cmd.Wait()) }}
	if _, err = fmt.Fscan(bufio.NewReader(said), &running.kafka, &running.clickHouse, &running.kafkaPID, &running.clickHousePID); err == nil {
		running.admin, err = kadm.NewOptClient(kgo.SeedBrokers(running.kafka))
	}
	if err != nil {
		return nil, errors.Join(err, running.stop())
	}
	return running, nil
}

func (v *services) namespace() *testcluster.Namespace {
	return testcluster.On([]string{v.kafka}, v.clickHouse)
}

// topicBytes adds up the size of a namespace's topics, by the second part of their names.
func (v *services) topicBytes(ctx context.Context, namespace string) (map[string]float64, error) {
	dirs, err := v.admin.DescribeAllLogDirs(ctx, nil)
	sizes := map[string]float64{}
	dirs.Each(func(dir kadm.DescribedLogDir) {
		dir.Topics.Each(func(p kadm.DescribedLogDirPartition) {
			if parts := strings.Split(p.Topic, "."); parts[0] == namespace && len(parts) > 1 {
				sizes[parts[1]] += float64(p.Size)
			}
		})
	})
	return sizes, err
}

// cpuSeconds is what a process has used so far, or 0 where there is no /proc.
func cpuSeconds(pid int) float64 {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return 0
	}
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')'):]))
	user, _ := strconv.ParseFloat(fields[12], 64)
	system, _ := strconv.ParseFloat(fields[13], 64)
	return (user + system) / 100
}

func folderBytes(dir string) (size float64, err error) {
	err = filepath.Walk(dir, func(_ string, info os.FileInfo, err error) error {
		if err == nil {
			size += float64(info.Size())
		}
		return err
	})
	return size, err
}
