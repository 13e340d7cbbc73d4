package main

import (
	"bufio"
	"context"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/permille/permille/internal/testcluster"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"permille": main}) }

// TestScripts runs each story in testdata with commands that work alone, that go to a server, and that go to a node of a cluster.
func TestScripts(t *testing.T) {
	for _, mode := range []string{"alone", "served", "cluster"} {
		t.Run(mode, func(t *testing.T) {
			conditions := map[string]bool{"served": mode != "alone", "cluster": mode == "cluster"}
			if _, err := testcluster.New(); err != nil && conditions["cluster"] {
				t.Skip(err)
			}
			testscript.Run(t, testscript.Params{
				Dir: "testdata", RequireExplicitExec: true,
				Condition: func(name string) (bool, error) { return conditions[name], nil },
				Setup: func(env *testscript.Env) error {
					env.Setenv("PERMILLE_DATA", env.WorkDir+"/data")
					env.Setenv("PERMILLE_MEMORY", "256MiB")
					env.Setenv("GORACE", "atexit_sleep_ms=0 halt_on_error=1")
					if conditions["cluster"] {
						env.Vars = append(env.Vars, testcluster.For(t).Env()...)
					}
					s := &server{env: env.Vars, fail: env.T().Fatal}
					if env.Values[serverKey{}] = s; conditions["served"] {
						s.start()
						env.Defer(s.terminate)
					}
					return nil
				},
				Cmds: map[string]func(*testscript.TestScript, bool, []string){"want": want, "exits": exits, "crash": crash, "save": save},
			})
		})
	}
}

// want checks that the last command printed exactly the given lines.
func want(ts *testscript.TestScript, _ bool, lines []string) {
	if got, wanted := ts.ReadFile("stdout"), strings.Join(lines, "\n")+"\n"; got != wanted {
		ts.Fatalf("printed:\n%swanted:\n%s", got, wanted)
	}
}

// exits runs permille and checks its exit code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	if err := ts.Exec("permille", args[1:]...); err == nil || err.Error() != "exit status "+args[0] {
		ts.Fatalf("got %v, wanted exit status %s", err, args[0])
	}
}

// save puts what the last command printed in a variable.
func save(ts *testscript.TestScript, _ bool, args []string) {
	ts.Setenv(args[0], strings.TrimSpace(ts.ReadFile("stdout")))
}

// crash kills the server, if there is one, and starts another.
func crash(ts *testscript.TestScript, _ bool, _ []string) {
	if s := ts.Value(serverKey{}).(*server); s.cmd != nil {
		ts.Check(s.cmd.Process.Kill())
		_ = s.cmd.Wait()
		s.start()
	}
}

type serverKey struct{}

type server struct {
	env  []string
	fail func(...any)
	cmd  *exec.Cmd
	log  io.Reader
}

func (s *server) start() {
	s.cmd = exec.CommandContext(context.Background(), "permille", "serve", "--listen", "127.0.0.1:0")
	s.cmd.Env = s.env
	log, err := s.cmd.StderrPipe()
	if err == nil {
		err = s.cmd.Start()
	}
	if err != nil {
		s.fail(err)
	}
	reader := bufio.NewReader(log)
	for said := ""; !strings.Contains(said, "serving"); {
		line, err := reader.ReadString('\n')
		if said += line; err != nil {
			s.fail("the server said:", said)
		}
	}
	s.log = reader
}

// terminate checks that SIGTERM stops the server cleanly, and that it leaves no key behind.
func (s *server) terminate() {
	_ = s.cmd.Process.Signal(syscall.SIGTERM)
	log, _ := io.ReadAll(s.log)
	if err := s.cmd.Wait(); err != nil {
		s.fail("the server did not stop cleanly:", err, string(log))
	}
	for _, variable := range s.env {
		if data, ok := strings.CutPrefix(variable, "PERMILLE_DATA="); ok {
			if _, err := os.Stat(data + "/server.json"); err == nil {
				s.fail("the server left server.json behind")
			}
		}
	}
}
