//go:build unix

package cli_test

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/rogpeppe/go-internal/testscript"
)

// TestScripts adds commands that follow a process while it runs:
//
//	spawn [-tty] PROGRAM ARG...  start it, with a terminal for its standard error if asked
//	await-log PATTERN            wait until its standard error matches
//	await-lines DIR N            wait until N lines are committed, and print them
//	signal INT|TERM
//	exits CODE                   wait for it, and set stdout and stderr
func TestScripts(t *testing.T) {
	commands := map[string]func(*testscript.TestScript, bool, []string){}
	for name, run := range map[string]func(*script, []string){
		"spawn": (*script).spawn, "await-log": (*script).awaitLog, "await-lines": (*script).awaitLines,
		"signal": (*script).signal, "exits": (*script).exits,
	} {
		commands[name] = func(ts *testscript.TestScript, _ bool, args []string) {
			s := ts.Value("script").(*script)
			s.TestScript = ts
			run(s, args)
		}
	}
	testscript.Run(t, testscript.Params{Dir: "testdata", Cmds: commands, RequireExplicitExec: true, Setup: func(env *testscript.Env) error {
		env.Values["script"] = &script{}
		return nil
	}})
}

type script struct {
	*testscript.TestScript
	cmd            *exec.Cmd
	stdout, stderr *buffer
	exited         chan struct{}
}

type buffer struct {
	mu   sync.Mutex
	data bytes.Buffer
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.Write(p)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.String()
}

func (s *script) spawn(args []string) {
	open := os.Pipe
	if args[0] == "-tty" {
		open, args = pty.Open, args[1:]
	}
	ours, theirs, err := open()
	s.Check(err)
	defer theirs.Close()
	cmd, stderr, exited := exec.Command(args[0], args[1:]...), &buffer{}, make(chan struct{})
	s.cmd, s.stdout, s.stderr, s.exited = cmd, &buffer{}, stderr, exited
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.Env = s.MkAbs("."), s.stdout, theirs, append(os.Environ(), "TERM=xterm")
	s.Check(cmd.Start())
	go func() {
		defer close(exited)
		defer ours.Close()
		_, _ = io.Copy(stderr, ours) // a terminal ends with an error
		_ = cmd.Wait()               // exits judges the code
	}()
	s.Defer(func() {
		_ = cmd.Process.Kill() // most have exited
		<-exited
	})
}

func (s *script) hasExited() bool {
	select {
	case <-s.exited:
		return true
	default:
		return false
	}
}

func (s *script) await(happened func() bool) {
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(5 * time.Millisecond) {
		hopeless := s.hasExited() || time.Now().After(deadline)
		if happened() {
			return
		} else if hopeless {
			s.Fatalf("that never happened; the process said:\n%s", s.stderr)
		}
	}
}

func (s *script) awaitLog(args []string) {
	pattern := regexp.MustCompile(args[0])
	s.await(func() bool { return pattern.MatchString(s.stderr.String()) })
}

func (s *script) awaitLines(args []string) {
	var text string
	s.await(func() bool {
		names, err := filepath.Glob(filepath.Join(s.MkAbs(args[0]), "[^._]*"))
		s.Check(err)
		text = ""
		for _, name := range names {
			text += s.ReadFile(name)
		}
		return strconv.Itoa(strings.Count(text, "\n")) == args[1]
	})
	fmt.Fprint(s.Stdout(), text)
}

func (s *script) signal(args []string) {
	s.Check(s.cmd.Process.Signal(map[string]os.Signal{"INT": syscall.SIGINT, "TERM": syscall.SIGTERM}[args[0]]))
}

func (s *script) exits(args []string) {
	s.await(s.hasExited)
	fmt.Fprint(s.Stdout(), s.stdout)
	fmt.Fprint(s.Stderr(), s.stderr)
	if code := strconv.Itoa(s.cmd.ProcessState.ExitCode()); code != args[0] {
		s.Fatalf("the process ended with %v", s.cmd.ProcessState)
	}
}
