//go:build unix

package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/weir-stream/weir/traces"
)

// patience only turns a hang into a failure that shows the process's log.
const patience = 2 * time.Minute

// A process is one run of the program, followed through its spans.
type process struct {
	t     *testing.T
	cmd   *exec.Cmd
	spans chan traces.Span // closed when it has exited

	// These may be read after that.
	log      bytes.Buffer
	err      error
	failures int // of spans
	inFlight int // checkpoints that held queued records
}

func start(t *testing.T, args ...string) *process {
	t.Helper()
	p := &process{t: t, cmd: exec.Command("weir", append(args, "--trace-reporter", "json")...), spans: make(chan traces.Span, 1<<12)}
	p.cmd.Stderr = &p.log
	stdout, err := p.cmd.StdoutPipe()
	check(t, err)
	check(t, p.cmd.Start())
	watchdog := time.AfterFunc(patience, func() { p.signal(syscall.SIGQUIT) })
	go func() {
		defer close(p.spans)
		for spans := json.NewDecoder(stdout); ; {
			var s traces.Span
			if spans.Decode(&s) != nil {
				break
			}
			if s.Failure != "" {
				p.failures++
			} else if n, _ := s.Int("sumPersistedDataBytes"); n > 0 {
				p.inFlight++
			}
			p.spans <- s
		}
		p.err = p.cmd.Wait()
		watchdog.Stop()
	}()
	t.Cleanup(func() {
		p.signal(syscall.SIGKILL)
		p.wait()
	})
	return p
}

// signal does nothing to a process that has exited.
func (p *process) signal(s syscall.Signal) { _ = p.cmd.Process.Signal(s) }

// next returns the next successful span of a name, unless the process exits first.
func (p *process) next(name string) (traces.Span, bool) {
	for s := range p.spans {
		if s.Name == name && s.Failure == "" {
			return s, true
		}
	}
	return traces.Span{}, false
}

// await returns the checkpointId of the next successful span of a name.
func (p *process) await(name string) int64 {
	p.t.Helper()
	s, ok := p.next(name)
	if !ok {
		p.fail("exited before a " + name + " span")
	}
	id, _ := s.Int("checkpointId")
	return id
}

func (p *process) wait() {
	for range p.spans {
	}
}

func (p *process) stop() {
	p.t.Helper()
	p.signal(syscall.SIGTERM)
	p.succeed()
}

func (p *process) succeed() {
	p.t.Helper()
	if p.wait(); p.err != nil {
		p.fail("failed")
	}
}

// kill reports whether the process was still there to be killed. If not, it must have succeeded.
func (p *process) kill() bool {
	p.t.Helper()
	p.signal(syscall.SIGKILL)
	p.wait()
	if exit, ok := errors.AsType[*exec.ExitError](p.err); ok && exit.Sys().(syscall.WaitStatus).Signal() == syscall.SIGKILL {
		return true
	}
	p.succeed()
	return false
}

func (p *process) fail(what string) {
	p.t.Helper()
	p.t.Fatalf("%q %s: %v\n%s", p.cmd.Args, what, p.err, &p.log)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
