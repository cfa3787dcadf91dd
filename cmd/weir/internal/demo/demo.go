// Package demo kills a running job, restarts it, and checks its output, for
// someone watching. The job is "weir run wordcount", in child processes.
package demo

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/weir-stream/weir/cmd/weir/internal/audit"
	"github.com/weir-stream/weir/traces"
)

const (
	checkpoints = 12 // about so many in all
	// The parallelism on each side of the kill.
	before, after = 2, 3
)

// Options say what the demo runs, and on how much.
type Options struct {
	Program  string // the path of weir
	Lines    int
	Duration time.Duration // of reading them
}

type demo struct {
	Options
	view
	dir    string
	counts audit.Counts
}

func (d *demo) input() string           { return filepath.Join(d.dir, "text.txt") }
func (d *demo) output() string          { return filepath.Join(d.dir, "counts") }
func (d *demo) interval() time.Duration { return d.Duration / checkpoints }

// Run shows the demo on w. It works in a temporary folder, which it removes.
func Run(ctx context.Context, w io.Writer, options Options) (err error) {
	d := &demo{Options: options, view: newView(w), counts: audit.Counts{}}
	if d.dir, err = os.MkdirTemp("", "weir-demo-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(d.dir)) }()
	for _, act := range []func(context.Context) error{d.prepare, d.crash, d.resume, d.check} {
		if err := act(ctx); ctx.Err() != nil {
			return errors.New("the demo was interrupted")
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (d *demo) prepare(context.Context) error {
	d.heading("Weir: kill a running job, restart it, and lose nothing")
	text := audit.Text(1, d.Lines)
	d.counts.Add(text)
	d.say("The job writes each word of %s of made-up text with its running count.", size(int64(len(text))))
	d.say("Its state is %s counters. It is slowed down so that you can watch.", number(len(d.counts)))
	d.say("A checkpoint holds the state, and the output that it is about to commit.")
	return os.WriteFile(d.input(), []byte(text), 0o600)
}

func (d *demo) crash(ctx context.Context) error {
	c, err := d.start(ctx, before)
	if err != nil {
		return err
	}
	d.heading("1. Run it, at parallelism %d (process %d)", before, c.Process.Pid)
	d.checkpointHeader()
	killAt, killed := time.Now().Add(d.Duration*45/100), false
	err = c.follow(func(s traces.Span) {
		if s.Name != "Checkpoint" {
			return
		}
		if d.checkpoint(s); !killed && time.Now().After(killAt) {
			time.Sleep(d.interval() / 2) // so that there is work to lose
			killed = c.Process.Kill() == nil
		}
	})
	if err == nil {
		return errors.New("the job finished before it could be killed (try again on a less busy machine)")
	} else if !killed {
		return err
	}
	d.heading("2. %s", d.paint(red, "kill -9 %d", c.Process.Pid))
	result, err := d.counts.Check(os.DirFS(d.output()))
	d.say("It got no warning. All that it did since its last checkpoint is gone.")
	d.say("%s of %s lines are committed.", number(result.Found), number(result.Wanted))
	return err
}

func (d *demo) resume(ctx context.Context) error {
	c, err := d.start(ctx, after)
	if err != nil {
		return err
	}
	d.heading("3. Run it again, at parallelism %d and with no local state (process %d)", after, c.Process.Pid)
	return c.follow(func(s traces.Span) {
		if s.Name == "Checkpoint" {
			d.checkpoint(s)
		} else {
			d.restore(s)
			d.checkpointHeader()
		}
	})
}

func (d *demo) check(context.Context) error {
	d.heading("4. Check every committed line against a plain count of the text")
	result, err := d.counts.Check(os.DirFS(d.output()))
	if err != nil {
		return err
	}
	d.say("%s lines wanted, %s found: %s lost, %s doubled, %s wrong.",
		number(result.Wanted), number(result.Found), number(result.Lost), number(result.Doubled), number(result.Invented))
	if !result.Exact() {
		return errors.New("the output differs from the plain count, which is a bug in Weir")
	}
	d.say("%s", d.paint(green, "✓ Exactly once."))
	d.heading("Now try it on a text of your own, and kill it whenever you like")
	d.say("weir run wordcount --input PATH --output DIR\n")
	return nil
}
