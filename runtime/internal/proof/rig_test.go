package proof_test

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir-stream/weir/internal/bucket/buckettest"
	"github.com/weir-stream/weir/runtime"
	"github.com/weir-stream/weir/traces"
)

// A rig is a store and the spans of the jobs that use it, under a clock that
// moves only when everything waits. So sleeping is free, and durations are exact.
type rig struct {
	*testing.T
	store *buckettest.Store

	mu    sync.Mutex
	spans []traces.Span
}

func inRig(t *testing.T, test func(r *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(&rig{T: t, store: buckettest.New(t)}) })
}

// cases runs test in a rig of its own for each named case.
func cases[C any](t *testing.T, all map[string]C, test func(r *rig, c C)) {
	for _, name := range slices.Sorted(maps.Keys(all)) {
		t.Run(name, func(t *testing.T) { inRig(t, func(r *rig) { test(r, all[name]) }) })
	}
}

var quiet = runtime.Logger(slog.New(slog.DiscardHandler))

const ms = time.Millisecond

// never is an interval so long that a test takes its checkpoints itself.
const never = 1000 * time.Hour

func (r *rig) every(interval time.Duration) runtime.Option {
	return runtime.Checkpoints(r.store.URL()+"/job", interval)
}

func (r *rig) job(options ...runtime.Option) *runtime.Job {
	job := runtime.NewJob("proof", quiet, runtime.Parallelism(2), runtime.Memory(16<<20), r.every(never),
		runtime.TraceReporters(traces.ReporterFunc(func(s traces.Span) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.spans = append(r.spans, s)
		})))
	job.Configure(options...)
	return job
}

// named returns the spans of that name so far.
func (r *rig) named(name string) []traces.Span {
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.spans), func(s traces.Span) bool { return s.Name != name })
}

func (r *rig) last(name string) traces.Span {
	r.Helper()
	spans := r.named(name)
	if len(spans) == 0 {
		r.Fatalf("there is no %s span", name)
	}
	return spans[len(spans)-1]
}

func (r *rig) out() []string { return published(r.store, "out") }

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// wantError checks that err wraps target, unless that is nil, and says all of words.
func wantError(t *testing.T, err, target error, words ...string) {
	t.Helper()
	if err == nil || target != nil && !errors.Is(err, target) {
		t.Fatalf("error is %v, want %v %q", err, target, words)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("error %q does not say %q", err, word)
		}
	}
}

func want[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

// fail gives a fault to requests of a kind whose key starts with prefix, until heal.
func (r *rig) fail(kind buckettest.Kind, prefix string, fault buckettest.Fault) {
	r.on(kind, prefix, func(context.Context) buckettest.Fault { return fault })
}

// stall holds such requests until their context ends or release is called.
func (r *rig) stall(kind buckettest.Kind, prefix string) (release func()) {
	released := make(chan struct{})
	r.on(kind, prefix, func(ctx context.Context) buckettest.Fault {
		select {
		case <-released:
		case <-ctx.Done():
		}
		return buckettest.None
	})
	return func() { close(released) }
}

// freeze holds the next such request, whatever its context says, until thaw is called.
func (r *rig) freeze(kind buckettest.Kind, prefix string) (thaw func()) {
	thawed := make(chan struct{})
	r.on(kind, prefix, func(context.Context) buckettest.Fault {
		r.heal()
		<-thawed
		return buckettest.None
	})
	return func() { close(thawed) }
}

func (r *rig) on(kind buckettest.Kind, prefix string, decide func(context.Context) buckettest.Fault) {
	r.store.Intercept(func(ctx context.Context, op buckettest.Op) buckettest.Fault {
		if op.Kind == kind && strings.HasPrefix(op.Key, prefix) {
			return decide(ctx)
		}
		return buckettest.None
	})
}

func (r *rig) heal() { r.store.Intercept(nil) }

// pass lets time go by, and then waits until the jobs have nothing to do.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// A process is a job that runs.
type process struct {
	*runtime.Job
	rig    *rig
	cancel context.CancelFunc
	done   chan struct{}
	err    error
}

// start returns once the job has nothing to do.
func (r *rig) start(job *runtime.Job) *process {
	ctx, cancel := context.WithCancel(r.Context())
	p := &process{Job: job, rig: r, cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(p.done)
		p.err = job.Run(ctx)
	}()
	r.Cleanup(func() { _ = p.stop() })
	synctest.Wait()
	return p
}

func (r *rig) run(job *runtime.Job) error { return r.start(job).wait() }

func (p *process) wait() error {
	p.rig.Helper()
	select {
	case <-p.done:
	case <-time.After(time.Hour):
		p.rig.Fatalf("the job has not ended within an hour: it is %v, after %v", p.Status().Phase, p.Status().LastError)
	}
	return p.err
}

func (p *process) stop() error {
	p.cancel()
	return p.wait()
}

// crash cuts the power: the job stores nothing more, and what was not synced is lost.
func (p *process) crash() {
	synctest.Wait()
	p.rig.store.Crash()
	_ = p.stop()
	p.rig.heal()
}

// checkpoint takes one of all input so far.
func (p *process) checkpoint() error {
	synctest.Wait()
	return p.Checkpoint(p.rig.Context())
}

// checkpointLater starts one, and returns once that can get no further.
func (p *process) checkpointLater() <-chan error {
	synctest.Wait()
	result := make(chan error, 1)
	go func() { result <- p.Checkpoint(context.WithoutCancel(p.rig.Context())) }()
	synctest.Wait()
	return result
}

func number(t *testing.T, s traces.Span, key string) int64 {
	t.Helper()
	n, ok := s.Int(key)
	if !ok {
		t.Errorf("span %s has no number %q: %v", s.Name, key, s.Attributes)
	}
	return n
}

func text(t *testing.T, s traces.Span, key string) string {
	t.Helper()
	value, ok := s.Text(key)
	if !ok {
		t.Errorf("span %s has no text %q: %v", s.Name, key, s.Attributes)
	}
	return value
}
