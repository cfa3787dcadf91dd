// Package weirtest tests jobs with no sleep and no server.
//
// A [Harness] runs a job on the real runtime, with its checkpoints in memory and
// a clock that moves only when told to. An [Input] stands in for a source and an
// [Output] for a sink. Every call returns once the job has done all that follows
// from it, so the next line can assert. A failure of the job fails the test,
// unless [Harness.Failure] expects it.
//
// Use a harness, its inputs and its outputs from the test's goroutine only.
package weirtest

import (
	"context"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/weir-stream/weir/internal/bucket/buckettest"
	"github.com/weir-stream/weir/runtime"
	"github.com/weir-stream/weir/traces"
)

// never is an interval of checkpoints that no test outlasts.
const never = 1000 * time.Hour

// A Harness runs one job, through any number of crashes and upgrades.
type Harness struct {
	t       testing.TB
	store   *buckettest.Store
	clock   clock
	options []runtime.Option
	build   func(*runtime.Job)

	run       *run // the latest
	inputs    []*cursor
	journal   []func() // what to give again after a crash, in order
	unsettled bool     // records were queued and not waited for
	expecting bool     // a failure

	// mu guards what the job's goroutines share with the test's.
	mu       sync.Mutex
	changed  chan struct{} // closed and replaced at every change
	attempts int
	spans    []traces.Span
}

// New returns a harness that lasts until the test ends. The options are given to
// the job, after the harness's own: one subtask for each step, 32 MiB of memory,
// no restarts, no periodic checkpoints, and warnings in the test's output.
func New(t testing.TB, options ...runtime.Option) *Harness {
	h := &Harness{t: t, store: buckettest.New(t), changed: make(chan struct{})}
	h.options = append([]runtime.Option{
		runtime.Parallelism(1), runtime.Memory(32 << 20), runtime.NoRestarts(),
		runtime.Checkpoints(h.store.URL(), never), runtime.ProcessingClock(&h.clock),
		runtime.Logger(slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))),
		runtime.TraceReporters(traces.ReporterFunc(h.report)),
	}, options...)
	t.Cleanup(h.close)
	return h
}

// Start runs the job that build makes. Every restore calls build again, with a
// new job, as a new process would.
func (h *Harness) Start(build func(job *runtime.Job)) {
	h.t.Helper()
	h.build = build
	h.Restore()
}

// Job returns the latest job that was built, for its status and statistics.
func (h *Harness) Job() *runtime.Job {
	h.t.Helper()
	return h.started().job
}

// Checkpoint takes a checkpoint, which commits the output so far. After
// [Input.Queue], it falls wherever the job has got to.
func (h *Harness) Checkpoint() {
	h.t.Helper()
	h.barrier((*runtime.Job).Checkpoint)
	h.forget()
}

// Crash ends the job at once. All state and output since its last checkpoint are lost.
func (h *Harness) Crash() {
	h.t.Helper()
	close(h.running().crash)
	h.join()
	h.store.Crash()
}

// Stop ends the job as cancelling its context does, with a last checkpoint.
func (h *Harness) Stop() {
	h.t.Helper()
	h.running().stop()
	h.join()
	h.forget()
}

// Restore starts the job from its last checkpoint, after a crash, a stop or a
// failure. What the inputs were given since is given again, in the same order;
// the clock does not go back. The options apply from now on.
func (h *Harness) Restore(options ...runtime.Option) {
	h.t.Helper()
	if h.build == nil || h.up() {
		h.t.Fatal("weirtest: start the job: it is running or was never built (call Start once, and Restore after Crash or Stop)")
	}
	h.options = append(h.options, options...)
	h.update(func() {
		for _, in := range h.inputs {
			in.rewind()
		}
	})
	job := runtime.NewJob("test", h.options...)
	h.build(job)
	ctx, stop := context.WithCancel(context.Background())
	r := &run{job: job, stop: stop, crash: make(chan struct{}), done: make(chan struct{}), firstSpan: len(h.spans)}
	h.run = r
	go func() {
		defer close(r.done)
		defer stop()
		r.err = job.Run(ctx)
	}()
	for _, replay := range h.journal {
		replay()
	}
	if !h.unsettled {
		h.settle()
	}
}

// Rescale stops the job and restores it with another parallelism.
func (h *Harness) Rescale(parallelism int) {
	h.t.Helper()
	h.Stop()
	h.Restore(runtime.Parallelism(parallelism))
}

// Upgrade stops the job, if it is running, and restores the one that build makes in its place.
func (h *Harness) Upgrade(build func(job *runtime.Job)) {
	h.t.Helper()
	if h.up() {
		h.Stop()
	}
	h.Start(build)
}

// End ends every input and waits for the job to finish: all timers fire, and all output is committed.
func (h *Harness) End() {
	h.t.Helper()
	for _, in := range h.inputs {
		in.end()
	}
	h.Settle()
}

// Failure returns the error with which the job fails, or is refused, during
// actions. The rest of actions is skipped. If there is none, the test fails.
func (h *Harness) Failure(actions func()) (err error) {
	h.t.Helper()
	h.expecting = true
	defer func() {
		h.expecting = false
		switch p := recover().(type) {
		case nil:
		case expected:
			err = p.err
		default:
			panic(p)
		}
	}()
	actions()
	h.t.Fatal("weirtest: the job did not fail")
	return nil
}

// forget follows a checkpoint: what it holds need not be given again.
func (h *Harness) forget() {
	if h.unsettled {
		return
	}
	h.journal = nil
	for _, in := range h.inputs {
		in.saved = in.released
	}
}

func (h *Harness) close() {
	h.t.Helper()
	if h.up() {
		h.run.stop()
		h.join()
	}
}
