package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/folder"
)

// command returns a process that no PERMILLE_ variable moves from its default settings.
func command(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "PERMILLE_") })
	return cmd
}

// output runs a process to its end and returns what it printed.
func output(cmd *exec.Cmd) ([]byte, error) {
	var complaints bytes.Buffer
	cmd.Stderr = &complaints
	printed, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s%s", cmd, err, printed, &complaints)
	}
	return printed, nil
}

// peakMB is the most memory that an ended process had resident.
func peakMB(cmd *exec.Cmd) float64 {
	peak := float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
	if runtime.GOOS != "darwin" {
		peak *= 1024
	}
	return peak / 1e6
}

func (s *suite) permille(ctx context.Context, data string, args ...string) *exec.Cmd {
	return command(ctx, s.binary, append([]string{"--data", data}, args...)...)
}

// server is a running `permille serve`.
type server struct {
	*client.Client
	folder.Server
	cmd *exec.Cmd
}

func (s *suite) serve(ctx context.Context, data string, flags ...string) (*server, error) {
	cmd := s.permille(ctx, data, append([]string{"serve", "--listen", "127.0.0.1:0"}, flags...)...)
	cmd.Stderr = os.Stderr
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	running := &server{cmd: cmd}
	for range 3000 {
		if found, err := folder.FindServer(data); err == nil && found != nil {
			running.Client, running.Server = client.New(found.URL, found.Key), *found
			return running, nil
		}
		time.Sleep(10 * time.Millisecond)
	}
	return nil, errors.Join(errors.New("the server did not start"), running.stop())
}

func (s *server) stop() error {
	return errors.Join(s.cmd.Process.Signal(syscall.SIGTERM), s.cmd.Wait())
}

// timed runs a command as a whole process, with no writes pending.
func (s *suite) timed(ctx context.Context, data string, args ...string) (seconds, peak float64, err error) {
	syscall.Sync()
	cmd, started := s.permille(ctx, data, args...), time.Now()
	if _, err := output(cmd); err != nil {
		return 0, 0, err
	}
	return time.Since(started).Seconds(), peakMB(cmd), nil
}
