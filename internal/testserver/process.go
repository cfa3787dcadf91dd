//go:build integration

package testserver

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

const startTimeout = 2 * time.Minute

// A process is an installed program that can be run again and again.
type process struct {
	t         testing.TB
	path, dir string
	args, env []string
	litter    []string // files that it leaves outside dir
	// ready fails until the program serves.
	ready func(context.Context) error

	cancel context.CancelFunc // nil while stopped
	exited chan struct{}
}

// newProcess finds a program of the server that scripts/install-servers calls name.
func newProcess(t testing.TB, name, program string) *process {
	t.Helper()
	cache := os.Getenv("XDG_CACHE_HOME")
	if cache == "" {
		cache = filepath.Join(os.Getenv("HOME"), ".cache")
	}
	path, err := exec.LookPath(filepath.Join(cache, "weir", name, "bin", program))
	if err != nil {
		t.Fatalf("%v (run scripts/install-servers %s)", err, name)
	}
	// Not t.TempDir, whose path may be too long for a Unix socket.
	dir, err := os.MkdirTemp("", "weir-"+name+"-")
	check(t, err)
	p := &process{t: t, path: path, dir: dir}
	t.Cleanup(func() {
		p.Stop()
		if t.Failed() {
			log, _ := os.ReadFile(p.logPath())
			t.Logf("the log of %s ends:\n%s", name, log[max(len(log)-3000, 0):])
		}
		for _, path := range append(p.litter, dir) {
			check(t, os.RemoveAll(path))
		}
	})
	return p
}

func (p *process) logPath() string { return filepath.Join(p.dir, "server.log") }

// Start runs a stopped server on its ports and data, and waits until it serves.
// Call it from the test's goroutine.
func (p *process) Start() {
	p.t.Helper()
	if p.cancel != nil {
		p.t.Fatalf("%s is running already", p.path)
	}
	log, err := os.OpenFile(p.logPath(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	check(p.t, err)
	defer log.Close()

	running, cancel := context.WithCancel(context.Background())
	cmd := exec.CommandContext(running, p.path, p.args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = p.dir, log, log
	// Servers must not see the developer's credentials or configuration.
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + p.dir, "TMPDIR=" + p.dir}, p.env...)
	dieWithParent(cmd)
	if err := cmd.Start(); err != nil {
		cancel()
		p.t.Fatal(err)
	}
	exited := make(chan struct{})
	p.cancel, p.exited = cancel, exited
	go func() {
		_ = cmd.Wait() // Only a kill should end it.
		cancel()
		close(exited)
	}()
	check(p.t, p.await(running))
}

func (p *process) await(running context.Context) error {
	deadline := time.Now().Add(startTimeout)
	for ; ; time.Sleep(100 * time.Millisecond) {
		ctx, cancel := context.WithTimeout(running, 5*time.Second)
		err := p.ready(ctx)
		cancel()
		switch {
		case err == nil:
			return nil
		case running.Err() != nil:
			return errors.New(p.path + " exited while starting")
		case time.Now().After(deadline):
			return fmt.Errorf("%s does not serve after %v: %w", p.path, startTimeout, err)
		}
	}
}

// Stop kills the server, if it runs, and waits until it is gone.
func (p *process) Stop() {
	if p.cancel != nil {
		p.cancel()
		<-p.exited
		p.cancel = nil
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
